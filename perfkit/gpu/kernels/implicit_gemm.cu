// A forward convolution as a tiled matrix product that never builds its matrices. For each group,
// M counts output channels, N output pixels, and K input channels times filter taps.

#define COLUMNS (TILE_N / THREAD_N)
#define THREADS (TILE_M / THREAD_M * COLUMNS)
#define TAPS (FILTER_D * FILTER_H * FILTER_W)

static_assert(THREADS % TILE_N == 0, "each thread must gather one pixel's inputs");

struct Tile {
    int group, first_m, first_n, first_k, end_k;
};

DEVICE int tiles(int size, int tile) { return (size + tile - 1) / tile; }

DEVICE int pixel_count(const Convolution& p) { return p.batch * p.out.d * p.out.h * p.out.w; }

DEVICE Tile own_tile(const Convolution& p) {
    unsigned index = BLOCK;
    int first_m = peel(index, tiles(p.out_per_group, TILE_M)) * TILE_M;
    int first_n = peel(index, tiles(pixel_count(p), TILE_N)) * TILE_N;
    int group = peel(index, p.groups);
    int depth = p.in_per_group * TAPS, share = tiles(depth, TILE_K * SPLIT_K) * TILE_K;
    int first_k = index * share;
    return {group, first_m, first_n, first_k, first_k + share < depth ? first_k + share : depth};
}

DEVICE float weight(const Convolution& p, const Tile& tile, int m, unsigned k) {
    if (m >= p.out_per_group || k >= tile.end_k) return 0;
    Axes tap = peel(k, Axes{FILTER_D, FILTER_H, FILTER_W});
    return widen(p.w[offset(p.w_strides, tile.group * p.out_per_group + m, k, tap.d, tap.h, tap.w)]);
}

DEVICE float input(const Convolution& p, const Tile& tile, int image, Axes corner, unsigned k) {
    if (image >= p.batch || k >= tile.end_k) return 0;
    Axes tap = peel(k, Axes{FILTER_D, FILTER_H, FILTER_W});
    int d = corner.d + tap.d * p.dilation.d;
    int h = corner.h + tap.h * p.dilation.h;
    int w = corner.w + tap.w * p.dilation.w;
    if (!within(d, p.in.d) || !within(h, p.in.h) || !within(w, p.in.w)) return 0;
    return widen(p.x[offset(p.x_strides, image, tile.group * p.in_per_group + k, d, h, w)]);
}

DEVICE void store(const Convolution& p, const Tile& tile, float (&sums)[THREAD_M][THREAD_N]) {
#pragma unroll
    for (int j = 0; j < THREAD_N; ++j) {
        unsigned image = tile.first_n + j * COLUMNS + THREAD % COLUMNS;
        Axes at = peel(image, p.out);
#pragma unroll
        for (int i = 0; i < THREAD_M; ++i) {
            int m = tile.first_m + THREAD / COLUMNS * THREAD_M + i;
            if (image >= p.batch || m >= p.out_per_group) continue;
            int channel = tile.group * p.out_per_group + m;
            long long place = offset(p.y_strides, image, channel, at.d, at.h, at.w);
            if (SPLIT_K > 1) add_atomically(p.partial_sums + place, sums[i][j]);
            else p.y[place] = narrow(sums[i][j]);
        }
    }
}

KERNEL(THREADS) implicit_gemm(Convolution p) {
    // The padding keeps one channel's weights out of a single memory bank.
    SHARED float weights[TILE_K][TILE_M + 4] __attribute__((aligned(16)));
    SHARED float inputs[TILE_K][TILE_N];
    Tile tile = own_tile(p);
    unsigned image = tile.first_n + THREAD % TILE_N;
    Axes at = peel(image, p.out);
    Axes corner = {at.d * p.stride.d - p.pad.d, at.h * p.stride.h - p.pad.h,
                   at.w * p.stride.w - p.pad.w};
    float sums[THREAD_M][THREAD_N] = {};

    for (int first_k = tile.first_k; first_k < tile.end_k; first_k += TILE_K) {
#pragma unroll
        for (int first = 0; first < TILE_M * TILE_K; first += THREADS) {
            int m = (first + THREAD) / TILE_K, k = (first + THREAD) % TILE_K;
            if (m < TILE_M) weights[k][m] = weight(p, tile, tile.first_m + m, first_k + k);
        }
#pragma unroll
        for (int first = 0; first < TILE_K; first += THREADS / TILE_N) {
            int k = first + THREAD / TILE_N;
            if (k < TILE_K) inputs[k][THREAD % TILE_N] = input(p, tile, image, corner, first_k + k);
        }
        barrier();
#pragma unroll
        for (int k = 0; k < TILE_K; ++k)
#pragma unroll
            for (int i = 0; i < THREAD_M; ++i)
#pragma unroll
                for (int j = 0; j < THREAD_N; ++j)
                    sums[i][j] += weights[k][THREAD / COLUMNS * THREAD_M + i] *
                                  inputs[k][j * COLUMNS + THREAD % COLUMNS];
        barrier();
    }
    store(p, tile, sums);
}

// Split-K's last step: round the float sums into the output.
KERNEL(THREADS) round_sums(Convolution p) {
#pragma unroll
    for (int step = 0; step < ROUNDS_PER_THREAD; ++step) {
        long long place = ((long long)BLOCK * ROUNDS_PER_THREAD + step) * THREADS + THREAD;
        if (place < (long long)p.batch * p.y_strides.n) p.y[place] = narrow(p.partial_sums[place]);
    }
}
