// From floats to 8 or 16 bits, by a search among the floats at which the result steps up. A division would not be exact on
// every device. thresholds[n] is the least float that gives lowest + n.
#include "common.h"
#include "walk.h"

kernel void quantize(
    WORK, global const int *walk, TENSOR(y), TENSOR(x), global const float *thresholds, int lowest, int of_nan
) {
    TAKE_ITEM(item);
    Run run = locate(item, walk);
    for (int at = run.start.s0; run.count--; at++) {
        float x = READ(INPUT, DATA(INPUT, x) + at);
        int steps = 0;
        UNROLLED for (int bit = 1 << (8 * sizeof(OUTPUT) - 1); bit; bit >>= 1) steps += x >= thresholds[steps + bit] ? bit : 0;
        DATA(OUTPUT, y)[at] = isnan(x) ? of_nan : lowest + steps;
    }
}
