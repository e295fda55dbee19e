// Copies rows of `length` values, up to `span` of them in a work-item. The host has checked the row numbers.
#include "common.h"

kernel void gather(WORK, TENSOR(y), TENSOR(x), TENSOR(rows), int length, int span) {
    TAKE_ITEM(item);
    int first = take(&item, ceil_div(length, span)) * span, stop = min(first + span, length);
    global const OUTPUT *x = DATA(OUTPUT, x) + DATA(int, rows)[item] * length;
    for (int at = first; at < stop; at += LANES)
        store(LOAD(OUTPUT, x + at), DATA(OUTPUT, y) + item * length + at, stop - at);
}
