// All that differs between the vendors. No header is included, so a bare compiler is enough, and
// no kernel uses a wavefront's lanes, whose number varies.

#if defined(__AMDGCN__)
#define THREAD ((int)__builtin_amdgcn_workitem_id_x())
#define BLOCK ((int)__builtin_amdgcn_workgroup_id_x())
#define DEVICE static __attribute__((device)) inline
#define SHARED __attribute__((shared))
#define KERNEL(threads) \
    extern "C" __attribute__((global, amdgpu_flat_work_group_size(1, threads))) void

typedef _Float16 HalfPair __attribute__((vector_size(4)));

DEVICE void barrier() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
DEVICE void add_atomically(float* sum, float value) {
    __hip_atomic_fetch_add(sum, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}
DEVICE float float_of(unsigned bits) { return __builtin_bit_cast(float, bits); }
DEVICE unsigned bits_of(float value) { return __builtin_bit_cast(unsigned, value); }
DEVICE float from_half(unsigned short bits) { return __builtin_bit_cast(_Float16, bits); }
DEVICE unsigned short to_half(float value) {
    return __builtin_bit_cast(unsigned short, (_Float16)value);
}
DEVICE unsigned subtract_halves(unsigned a, unsigned b) {
    HalfPair difference = __builtin_bit_cast(HalfPair, a) - __builtin_bit_cast(HalfPair, b);
    return __builtin_bit_cast(unsigned, difference);
}

#else
#define THREAD ((int)threadIdx.x)
#define BLOCK ((int)blockIdx.x)
#define DEVICE static __device__ __forceinline__
#define SHARED __shared__
#define KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads)

DEVICE void barrier() { __syncthreads(); }
DEVICE void add_atomically(float* sum, float value) { atomicAdd(sum, value); }
DEVICE float float_of(unsigned bits) { return __uint_as_float(bits); }
DEVICE unsigned bits_of(float value) { return __float_as_uint(value); }
DEVICE float from_half(unsigned short bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}
DEVICE unsigned short to_half(float value) {
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}
DEVICE unsigned subtract_halves(unsigned a, unsigned b) {
    unsigned difference;
    asm("sub.f16x2 %0, %1, %2;" : "=r"(difference) : "r"(a), "r"(b));
    return difference;
}
#endif
