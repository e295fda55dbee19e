// The sum, difference or product of two broadcast int16 inputs, with the bits of ops/elementwise.py. `numbers` holds
// the three words of the rescales of a, b and the result, then the three zero points, the headroom and the bounds.
#include "common.h"
#include "functions.h"
#include "rescale.h"
#include "walk.h"

INLINE Ints rescaled(Ints values, global const int *words) {
    return RESCALE(values, (Ints)words[0], (Ints)words[1], (Ints)words[2]);
}

kernel void rescaled_binary(WORK, global const int *walk, TENSOR(y), TENSOR(a), TENSOR(b), global const int *numbers) {
    TAKE_ITEM(item);
    Run run = locate(item, walk);
    int zero_point = numbers[11], headroom = numbers[12];
    Ints low = numbers[13] - zero_point, high = numbers[14] - zero_point;
    for (int at = 0; at < run.count; at += LANES) {
        Ints a = FETCH(INPUT, a, run, s1, at) - numbers[9], b = FETCH(INPUT, b, run, s2, at) - numbers[10];
        if (headroom) a = rescaled(a << headroom, numbers), b = rescaled(b << headroom, numbers + 3);
        Ints y = rescaled(FUNCTION(a, b), numbers + 6);
        store(BOUNDED(y, low, high) + zero_point, DATA(OUTPUT, y) + run.start.s0 + at, run.count - at);
    }
}
