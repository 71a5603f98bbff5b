// Fill a buffer with splitmix64's stream: uniform floats in [-1, 1), or any int8. Every step is
// exact, so random_inputs.py gives the same bits on the host.

struct Fill {
    unsigned char* out;
    unsigned long long bytes, seed;
};

struct alignas(16) Words {
    unsigned word[4];
};

DEVICE unsigned long long splitmix64(unsigned long long seed, unsigned long long index) {
    unsigned long long z = seed + (index + 1) * 0x9E3779B97F4A7C15ull;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ull;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBull;
    return z ^ (z >> 31);
}

// A random mantissa under the exponent of 2 is uniform in [2, 4).
DEVICE unsigned centred(unsigned mantissa) { return bits_of(float_of(mantissa | 0x40000000u) - 3); }

DEVICE unsigned elements_of(unsigned bits) {
#if defined(FP32)
    return centred(bits & 0x007FFFFFu);
#elif defined(FP16)
    return subtract_halves((bits & 0x03FF03FFu) | 0x40004000u, 0x42004200u);
#elif defined(BF16)
    return centred(bits & 0x007F0000u) | centred(bits << 16 & 0x007F0000u) >> 16;
#elif defined(INT8)
    return bits;
#endif
}

KERNEL(THREADS) fill(Fill job) {
#pragma unroll
    for (int store = 0; store < STORES; ++store) {
        unsigned long long index = ((unsigned long long)BLOCK * STORES + store) * THREADS + THREAD;
        unsigned long long low = splitmix64(job.seed, 2 * index);
        unsigned long long high = splitmix64(job.seed, 2 * index + 1);
        Words words = {{elements_of(low), elements_of(low >> 32), elements_of(high),
                        elements_of(high >> 32)}};
        if (16 * index + 16 <= job.bytes) {
            ((Words*)job.out)[index] = words;
        } else {
#pragma unroll
            for (int byte = 0; byte < 16; ++byte)
                if (16 * index + byte < job.bytes)
                    job.out[16 * index + byte] = words.word[byte / 4] >> byte % 4 * 8;
        }
    }
}
