// A strided copy, which serves every op that only moves values. IS_PLACED, `y_start` says which of the
// positions, found by the host in this run, is the start.
#include "common.h"
#include "walk.h"

kernel void copy(
    WORK, global const int *walk, TENSOR(y), int y_start, TENSOR(x), int x_start
#ifdef IS_PLACED
    , TENSOR(positions)
#endif
) {
    TAKE_ITEM(item);
#ifdef IS_PLACED
    y_start = DATA(int, positions)[y_start];
#endif
    Run run = locate(item, walk);
    global OUTPUT *y = DATA(OUTPUT, y) + y_start + run.start.s0;
    global const OUTPUT *x = DATA(OUTPUT, x) + x_start + run.start.s1;
    int at = 0;
    if (run.step.s0 == 1 && run.step.s1 == 1)
        for (; at + LANES <= run.count; at += LANES)
            STORE_SOME(OUTPUT, LANES, LOAD_SOME(OUTPUT, LANES, x + at), y + at);
    for (; at < run.count; at++) y[at * run.step.s0] = x[at * run.step.s1];
}
