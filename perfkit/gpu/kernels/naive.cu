// The plainest convolution, on the grid of MIOpen's naive solver. A block owns a run of the
// result's elements, its threads take them in turn, and each element is one serial sum.

struct Naive {
    Convolution p;
    int items_per_block;
};

struct Item {
    int image, group, channel;
    Axes at;
};

DEVICE Item activation(unsigned long long index, const Convolution& p, int channels, Axes sizes) {
    Item item;
    if (CHANNELS_LAST) {
        item.channel = peel(index, channels);
        item.at = peel(index, sizes);
        item.image = peel(index, p.batch);
        item.group = index;
    } else {
        item.at = peel(index, sizes);
        item.channel = peel(index, channels);
        item.group = peel(index, p.groups);
        item.image = index;
    }
    return item;
}

#define EACH_ITEM(index)                                                      \
    for (long long first = (long long)BLOCK * job.items_per_block, index = first + THREAD; \
         index < first + job.items_per_block; index += THREADS)

#define EACH_POINT(point, sizes)                   \
    for (Axes point = {}; point.d < sizes.d; ++point.d) \
        for (point.h = 0; point.h < sizes.h; ++point.h) \
            for (point.w = 0; point.w < sizes.w; ++point.w)

// The input under one filter tap of one output; zero in the padding.
DEVICE float input(const Convolution& p, int image, int channel, Axes out, Axes tap) {
    int d = out.d * p.stride.d - p.pad.d + tap.d * p.dilation.d;
    int h = out.h * p.stride.h - p.pad.h + tap.h * p.dilation.h;
    int w = out.w * p.stride.w - p.pad.w + tap.w * p.dilation.w;
    if (!within(d, p.in.d) || !within(h, p.in.h) || !within(w, p.in.w)) return 0;
    return widen(p.x[offset(p.x_strides, image, channel, d, h, w)]);
}

// The output whose tap lies on an input position, or -1.
DEVICE int output_over(int in, int tap, int stride, int pad, int dilation, int size) {
    int start = in + pad - tap * dilation;
    return start >= 0 && start % stride == 0 && start / stride < size ? start / stride : -1;
}

KERNEL(THREADS) naive_fwd(Naive job) {
    const Convolution& p = job.p;
    EACH_ITEM(index) {
        Item y = activation(index, p, p.out_per_group, p.out);
        int k = y.group * p.out_per_group + y.channel;
        float sum = 0;
        for (int c = 0; c < p.in_per_group; ++c) EACH_POINT(tap, p.filter) {
            sum += input(p, y.image, y.group * p.in_per_group + c, y.at, tap) *
                   widen(p.w[offset(p.w_strides, k, c, tap.d, tap.h, tap.w)]);
        }
        p.y[offset(p.y_strides, y.image, k, y.at.d, y.at.h, y.at.w)] = narrow(sum);
    }
}

KERNEL(THREADS) naive_bwd(Naive job) {
    const Convolution& p = job.p;
    EACH_ITEM(index) {
        Item x = activation(index, p, p.in_per_group, p.in);
        float sum = 0;
        for (int k = x.group * p.out_per_group; k < (x.group + 1) * p.out_per_group; ++k)
            EACH_POINT(tap, p.filter) {
                int d = output_over(x.at.d, tap.d, p.stride.d, p.pad.d, p.dilation.d, p.out.d);
                int h = output_over(x.at.h, tap.h, p.stride.h, p.pad.h, p.dilation.h, p.out.h);
                int w = output_over(x.at.w, tap.w, p.stride.w, p.pad.w, p.dilation.w, p.out.w);
                if (d < 0 || h < 0 || w < 0) continue;
                sum += widen(p.y[offset(p.y_strides, x.image, k, d, h, w)]) *
                       widen(p.w[offset(p.w_strides, k, x.channel, tap.d, tap.h, tap.w)]);
            }
        int c = x.group * p.in_per_group + x.channel;
        p.x[offset(p.x_strides, x.image, c, x.at.d, x.at.h, x.at.w)] = narrow(sum);
    }
}

KERNEL(THREADS) naive_wrw(Naive job) {
    const Convolution& p = job.p;
    EACH_ITEM(index) {
        unsigned long long k = index;
        int c = CHANNELS_LAST ? peel(k, p.in_per_group) : 0;
        Axes tap = peel(k, p.filter);
        if (!CHANNELS_LAST) c = peel(k, p.in_per_group);
        int channel = (int)k / p.out_per_group * p.in_per_group + c;
        float sum = 0;
        for (int image = 0; image < p.batch; ++image) EACH_POINT(out, p.out) {
            sum += input(p, image, channel, out, tap) *
                   widen(p.y[offset(p.y_strides, image, k, out.d, out.h, out.w)]);
        }
        p.w[offset(p.w_strides, k, c, tap.d, tap.h, tap.w)] = narrow(sum);
    }
}
