// Copies rows of `length` values, up to `span` of them in a work-item. The host has checked the row numbers. They are
// those of x, or if it SCATTERS those of y, with -1 for a row that a later one would replace.
#include "common.h"

kernel void gather(WORK, TENSOR(y), TENSOR(x), TENSOR(rows), int length, int span) {
    TAKE_ITEM(item);
    int first = take(&item, ceil_div(length, span)) * span, stop = min(first + span, length);
#ifdef SCATTERS
    int source = item, target = DATA(int, rows)[item];
    if (target < 0) return;
#else
    int source = DATA(int, rows)[item], target = item;
#endif
    global const OUTPUT *x = DATA(OUTPUT, x) + source * length;
    for (int at = first; at < stop; at += LANES)
        store(LOAD(OUTPUT, x + at), DATA(OUTPUT, y) + target * length + at, stop - at);
}
