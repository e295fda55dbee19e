// From one type to another, as C converts: floats are truncated and integers wrap.
#include "common.h"
#include "walk.h"

kernel void cast(WORK, global const int *walk, TENSOR(y), TENSOR(x)) {
    TAKE_ITEM(item);
    Run run = locate(item, walk);
    for (int at = run.start.s0; run.count--; at++) {
        NUMBER x = READ(INPUT, DATA(INPUT, x) + at);
        WRITE(OUTPUT, TO_BOOL ? x != 0 : x, DATA(OUTPUT, y) + at);
    }
}
