// Any function of one 8-bit or 16-bit input, or of two broadcast 8-bit ones, from a table of all its results.
// If `shift` is not negative, the table only adds that, as one from uint8 to int8 does.
#include "common.h"
#include "walk.h"

kernel void lookup(
    WORK, global const int *walk, TENSOR(y), TENSOR(a), TENSOR(b), int row_length, int shift,
    global const OUTPUT *table
) {
    TAKE_ITEM(item);
    Run run = locate(item, walk);
    global OUTPUT *y = DATA(OUTPUT, y) + run.start.s0;
    global const INPUT *a = DATA(INPUT, a) + run.start.s1, *b = DATA(INPUT, b) + run.start.s2;
    if (row_length)
        for (int at = 0; at < run.count; at++) y[at] = table[a[at * run.step.s1] + b[at * run.step.s2] * row_length];
    else if (shift >= 0)
        for (int at = 0; at < run.count; at += LANES) store(LOAD(INPUT, a + at) + (NUMBER)shift, y + at, run.count - at);
    else
        _Pragma("unroll 4") for (int at = 0; at < run.count; at++) y[at] = table[a[at]];
}
