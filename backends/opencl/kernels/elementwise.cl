// FUNCTION of one or two broadcast inputs, clamped.
#include "common.h"
#include "functions.h"
#include "walk.h"

kernel void elementwise(
    WORK, global const int *walk, TENSOR(y), TENSOR(a),
#ifdef IS_BINARY
    TENSOR(b), int which,
#else
    float p, float q,
#endif
    global const NUMBER *bounds
) {
    TAKE_ITEM(item);
    Run run = locate(item, walk);
    Vector low = bounds[0], high = bounds[1];
    for (int at = 0; at < run.count; at += LANES) {
        Vector a = FETCH(INPUT, a, run, s1, at);
#ifdef IS_BINARY
        Vector b = FETCH(INPUT, b, run, s2, at);
        Vector y = FUNCTION(a, b);
#else
        Vector y = FUNCTION(a, p, q);
#endif
        store(BOUNDED(y, low, high), DATA(OUTPUT, y) + run.start.s0 + at, run.count - at);
    }
}
