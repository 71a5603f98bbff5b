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

// One word of elements. A 16-bit element is made from 8 random bits, and a 32-bit one from 32.
DEVICE unsigned elements_of(unsigned bits) {
#if defined(FP32)
    return centred(bits & 0x007FFFFFu);
#elif defined(FP16)
    return subtract_halves((bits & 0xFF) << 2 | (bits & 0xFF00) << 10 | 0x40004000u, 0x42004200u);
#elif defined(BF16)
    return centred((bits & 0x7F) << 16) >> 16 | centred((bits & 0x7F00) << 8);
#elif defined(INT8)
    return bits;
#endif
}

DEVICE Words words_at(unsigned long long seed, unsigned long long index) {
#if defined(FP16) || defined(BF16)
    unsigned long long bits = splitmix64(seed, index);
    return {{elements_of(bits), elements_of(bits >> 16), elements_of(bits >> 32),
             elements_of(bits >> 48)}};
#else
    unsigned long long low = splitmix64(seed, 2 * index), high = splitmix64(seed, 2 * index + 1);
    return {{elements_of(low), elements_of(low >> 32), elements_of(high), elements_of(high >> 32)}};
#endif
}

KERNEL(THREADS) fill(Fill job) {
#pragma unroll
    for (int store = 0; store < STORES; ++store) {
        unsigned long long index = ((unsigned long long)BLOCK * STORES + store) * THREADS + THREAD;
        Words words = words_at(job.seed, index);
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
