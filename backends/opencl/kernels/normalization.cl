// The last step of a normalization: it scales x by statistics that reduce.cl has left, and applies gain and offset.
// `squares` holds mean squares, or with TO_UNIT_LENGTH their sums.
#include "common.h"
#include "walk.h"

kernel void normalization(
    WORK, global const int *walk, TENSOR(y), TENSOR(x), TENSOR(means), TENSOR(squares), TENSOR(gain),
    TENSOR(offset), float epsilon
) {
    TAKE_ITEM(item);
    Run run = locate(item, walk);
    for (int at = 0; at < run.count; at += LANES) {
        Vector y = FETCH(INPUT, x, run, s0, at), squares = FETCH(float, squares, run, s1, at);
#ifdef IS_CENTERED
        y -= FETCH(float, means, run, s1, at);
#endif
#ifdef TO_UNIT_LENGTH
        y /= BOUNDED(sqrt(squares), (Vector)epsilon, (Vector)INFINITY);
#else
        y /= sqrt(squares + epsilon);
#endif
        y = y * FETCH(INPUT, gain, run, s2, at) + FETCH(INPUT, offset, run, s3, at);
        store(y, DATA(OUTPUT, y) + run.start.s0 + at, run.count - at);
    }
}
