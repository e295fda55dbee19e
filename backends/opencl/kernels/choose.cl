// Each value from one of two broadcast inputs, as a broadcast condition says.
#include "common.h"
#include "walk.h"

kernel void choose(WORK, global const int *walk, TENSOR(y), TENSOR(condition), TENSOR(a), TENSOR(b)) {
    TAKE_ITEM(item);
    Run run = locate(item, walk);
    for (int4 at = run.start; run.count--; at += run.step)
        DATA(OUTPUT, y)[at.s0] = DATA(uchar, condition)[at.s1] ? DATA(OUTPUT, a)[at.s2] : DATA(OUTPUT, b)[at.s3];
}
