// The argument of every convolution kernel, which operands.py mirrors, and its element type.

#if defined(FP32)
typedef float Element;
DEVICE float widen(Element value) { return value; }
DEVICE Element narrow(float value) { return value; }
#elif defined(FP16)
typedef unsigned short Element;
DEVICE float widen(Element bits) { return from_half(bits); }
DEVICE Element narrow(float value) { return to_half(value); }
#elif defined(BF16)
typedef unsigned short Element;
DEVICE float widen(Element bits) { return float_of((unsigned)bits << 16); }
DEVICE Element narrow(float value) {  // to nearest, ties to even
    unsigned bits = bits_of(value);
    return (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}
#endif

struct Axes {
    int d, h, w;
};

// In elements. A filter's `n` steps through output channels.
struct Strides {
    int n, c, d, h, w;
};

struct Convolution {
    Element *x, *w, *y;
    float* partial_sums;
    int batch, groups, in_per_group, out_per_group;
    Axes in, out, filter, stride, pad, dilation;
    Strides x_strides, w_strides, y_strides;
};

DEVICE long long offset(Strides s, int n, int c, int d, int h, int w) {
    return (long long)n * s.n + (c * s.c + d * s.d + h * s.h + w * s.w);
}

DEVICE bool within(int index, int size) { return (unsigned)index < (unsigned)size; }

// Take the fastest-varying coordinate off a flat index.
template <typename Index>
DEVICE int peel(Index& index, int size) {
    int coordinate = index % size;
    index /= size;
    return coordinate;
}

template <typename Index>
DEVICE Axes peel(Index& index, Axes sizes) {
    int w = peel(index, sizes.w), h = peel(index, sizes.h), d = peel(index, sizes.d);
    return {d, h, w};
}
