// Rotates pairs of values. The walk visits the first of each pair, and the second lies a fixed way further on.
#include "common.h"
#include "walk.h"

kernel void rotary(WORK, global const int *walk, TENSOR(y), TENSOR(x), TENSOR(sines), TENSOR(cosines),
                   int to_second, int to_second_sine, int to_second_cosine) {
    TAKE_ITEM(item);
    Run run = locate(item, walk);
    global const INPUT *values = DATA(INPUT, x), *sin_of = DATA(INPUT, sines), *cos_of = DATA(INPUT, cosines);
    for (int4 a = run.start; run.count--; a += run.step) {
        int4 b = a + (int4)(to_second, to_second, to_second_sine, to_second_cosine);
        float first = READ(INPUT, values + a.s1), second = READ(INPUT, values + b.s1);
        WRITE(OUTPUT, first * READ(INPUT, cos_of + a.s3) - second * READ(INPUT, sin_of + a.s2), DATA(OUTPUT, y) + a.s0);
        WRITE(OUTPUT, second * READ(INPUT, cos_of + b.s3) + first * READ(INPUT, sin_of + b.s2), DATA(OUTPUT, y) + b.s0);
    }
}
