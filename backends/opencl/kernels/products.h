// One step along the depth of a convolution: DEPTH_STEP input channels of each pixel, times their weights, into a
// tile of sums of the type SUM. layers/packing.py lays the weights out for each way of multiplying.

#define BLOCK (SLICES * LANES)
#define EACH_PIXEL UNROLLED for (int pixel = 0; pixel < PIXELS; pixel++)
#define EACH_SLICE UNROLLED for (int slice = 0; slice < SLICES; slice++)
#define EACH_PART UNROLLED for (int part = 0; part < DEPTH_STEP; part++)
typedef VECTOR(SUM) Sums;

// The bias makes up for the zero point wherever every tap meets a value or padding.
#if defined(TRANSPOSED) && defined(ROUNDING)
#define OFFSET(v) ((v) - (SUM)x_zero_point)
#else
#define OFFSET(v) (v)
#endif

#if defined(DOT) || defined(WEIGHT_BITS)
#define STEP_WEIGHTS BLOCK  // a word holds a lane's weights for the whole step
#else
#define STEP_WEIGHTS (DEPTH_STEP * BLOCK)
#endif

// The scales and zero points of narrow weights, for the first block of the depth, and the logarithm of a block's length.
typedef struct {
    global const float *scales;
    global const uchar *zero_points;
    int block_bits;
} Scaling;

INLINE void add_products(
    Sums sums[PIXELS][SLICES], global const INPUT *cells[PIXELS], size_t k, int x_zero_point, WEIGHTS, Cursor w,
    Scaling scaling
) {
#if defined(DOT)
    Ints words[SLICES];
    EACH_SLICE words[slice] = LOAD_WEIGHTS(w + slice * LANES);
    EACH_PIXEL {
        int input = as_int(LOAD_SOME(INPUT, 4, cells[pixel] + k)) ^ SIGN_FLIPS;
        EACH_SLICE sums[pixel][slice] = add_dots(sums[pixel][slice], input, words[slice]);
    }

#elif defined(HALF_PRODUCTS)
    // Only the products of one step are summed in half precision.
    EACH_SLICE {
        VECTOR(half) factors[DEPTH_STEP];
        EACH_PART factors[part] = CONVERT(half, LOAD_WEIGHTS(w + part * BLOCK + slice * LANES));
        EACH_PIXEL {
            VECTOR(half) products = 0;
            EACH_PART products += cells[pixel][k + part] * factors[part];
            sums[pixel][slice] += CONVERT(float, products);
        }
    }

#else
    SUM values[PIXELS][DEPTH_STEP];
#if DEPTH_STEP == 1 || (defined(ON_CPU) && !defined(ROUNDING))
    EACH_PIXEL EACH_PART values[pixel][part] = READ(INPUT, cells[pixel] + k + part);
#else
    EACH_PIXEL STORE_SOME(SUM, DEPTH_STEP, LOAD_SOME(INPUT, DEPTH_STEP, cells[pixel] + k), values[pixel]);
#endif
    EACH_PART {
        Sums factors[SLICES];
        EACH_SLICE {
#ifdef WEIGHT_BITS
            int at = (k >> scaling.block_bits) * BLOCK + slice * LANES;
            Ints steps = (LOAD_WEIGHTS(w + slice * LANES) >> (part * WEIGHT_BITS)) & ((1 << WEIGHT_BITS) - 1);
            steps -= CONVERT(int, LOAD_SOME(uchar, LANES, scaling.zero_points + at));
            factors[slice] = CONVERT(float, steps) * LOAD(float, scaling.scales + at);
#else
            factors[slice] = CONVERT(SUM, LOAD_WEIGHTS(w + part * BLOCK + slice * LANES));
#endif
        }
        EACH_PIXEL EACH_SLICE sums[pixel][slice] += OFFSET(values[pixel][part]) * factors[slice];
    }
#endif
}
