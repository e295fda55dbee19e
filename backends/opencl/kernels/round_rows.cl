// Dynamic-range quantization by the RULE given, as in ops/dynamic_range.py. It leaves the real numbers that the
// integers stand for. reduce.cl has found the least and largest value of each row, or 0.
#pragma OPENCL FP_CONTRACT OFF
#include "common.h"
#include "walk.h"

#define SYMMETRIC 1
#define ASYMMETRIC 2
#define WHOLE_TENSOR 3
#define BLOCKWISE 4

// A device's division may be some units off in the last place, and one unit can change an integer.
INLINE Vector divided(Vector a, Vector b) {
    Vector estimate = a / b, correction = fma(-estimate, b, a) / b;
    return isfinite(correction) ? estimate + correction : estimate;
}

kernel void round_rows(WORK, global const int *walk, TENSOR(y), TENSOR(x), TENSOR(lows), TENSOR(highs), float least) {
    TAKE_ITEM(item);
    Run run = locate(item, walk);
    const Vector one = 1, lowest = -128, highest = 127;
    for (int at = 0; at < run.count; at += LANES) {
        Vector x = FETCH(INPUT, x, run, s0, at);
        Vector low = FETCH(float, lows, run, s1, at), high = FETCH(float, highs, run, s1, at);
#if RULE == SYMMETRIC
        Vector reach = low == high ? highest : AT_LEAST(-low, high);
        Vector steps = round(x * divided(highest, reach));
        Vector y = BOUNDED(steps, lowest, highest) * divided(reach, highest);
#elif RULE == BLOCKWISE
        Vector reach = AT_LEAST(AT_LEAST(-low, high), (Vector)least);
        Vector y = rint(x * divided(highest, reach)) * divided(reach, highest);
#elif RULE == WHOLE_TENSOR
        Vector scale = low == high ? one : divided(high - low, 255), zero_point = rint(divided(-low, scale));
        zero_point = BOUNDED(zero_point, (Vector)0, (Vector)255) - 128;
        Vector steps = rint(divided(x, scale)) + zero_point;
        Vector y = (BOUNDED(steps, lowest, highest) - zero_point) * scale;
#else
        // The rule takes the range in float64, so what float32 drops of it is put back.
        Vector larger = AT_LEAST(-low, high), range = high - low, dropped = AT_MOST(-low, high) - (range - larger);
        range = range == 0 ? one : range;  // a row of zeros stays so under any scale
        Vector scale = range / 255;
        scale += (fma(-scale, (Vector)255, range) + dropped) / 255;
        Vector zero_point = round(-128 - 255 * divided(low, range));
        Vector steps = round(x * divided(one, scale) + zero_point);
        Vector y = (BOUNDED(steps, lowest, highest) - zero_point) * scale;
#endif
        store(y, DATA(OUTPUT, y) + run.start.s0 + at, run.count - at);
    }
}
