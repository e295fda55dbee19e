// Resampling. A work-item computes up to `span` channels of one pixel.
// The rounding of uint8 results depends on each product being rounded by itself.
#pragma OPENCL FP_CONTRACT OFF
#include "common.h"

// Along one axis, an output index blends two input indices. The weight is that of the second, out of ONE.
typedef struct {
    int first, second;
    NUMBER weight;
} Sample;

kernel void resize(
    WORK, TENSOR(y), TENSOR(x), global const Sample *rows, global const Sample *columns, int input_height,
    int input_width, int height, int width, int channels, int span
) {
    TAKE_ITEM(item);
    int first = take(&item, ceil_div(channels, span)) * span, stop = min(first + span, channels), pixel = item;
    Sample column = columns[take(&item, width)], row = rows[take(&item, height)];
    global const INPUT *top = DATA(INPUT, x) + (item * input_height + row.first) * input_width * channels;
    global const INPUT *bottom = DATA(INPUT, x) + (item * input_height + row.second) * input_width * channels;
    NUMBER down = row.weight, up = ONE - down, right = column.weight, left = ONE - right;
    for (int channel = first; channel < stop; channel += LANES) {
        int near = column.first * channels + channel, far = column.second * channels + channel;
        Vector y = LOAD(INPUT, top + near);
#ifndef IS_NEAREST
        y = y * up * left + LOAD(INPUT, bottom + near) * down * left + LOAD(INPUT, top + far) * up * right
            + LOAD(INPUT, bottom + far) * down * right;
#if ONE > 1
        y = (y + ONE * ONE / 2 + (y >> 31)) >> 20;
#elif defined(ROUNDS_UP)
        y += 0.5f;
#endif
#endif
        store(y, DATA(OUTPUT, y) + pixel * channels + channel, stop - channel);
    }
}
