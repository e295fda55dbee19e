// A camera's frame as an image. A work-item computes a span of one row, in the integer steps of FitFrame.evaluate().
#include "common.h"

// Along one axis, a pixel blends `first` and the next. The weight is that of the next, or -1 in the border.
typedef struct {
    int first, weight;
} Sample;

#define ROUNDED(v, bits) (((v) + (1 << ((bits) - 1))) >> (bits))
#define BETWEEN(a, b, weight) (((a) << WEIGHT_BITS) + ((b) - (a)) * (weight))
#define COMPONENT(NAME, start, row_bytes) frame[start + y / NAME##_ROWS * row_bytes + x / NAME##_PIXELS * NAME##_STEP]

// Red, green and blue. The frame's three components have these starts, and rows of these lengths.
INLINE int3 color(global const uchar *frame, int3 starts, int3 row_bytes, uint y, uint x) {
    int3 stored = (int3)(
        COMPONENT(FIRST, starts.x, row_bytes.x), COMPONENT(SECOND, starts.y, row_bytes.y),
        COMPONENT(THIRD, starts.z, row_bytes.z)
    );
#ifdef GAIN
    int u = stored.y - 128, v = stored.z - 128;
    int3 tints = (int3)(v * V_TO_RED, u * U_TO_GREEN + v * V_TO_GREEN, u * U_TO_BLUE);
    return clamp(ROUNDED(max(stored.x - BLACK, 0) * GAIN + tints, COLOR_BITS), 0, 255);
#else
    return stored;
#endif
}

kernel void fit_frame(
    WORK, TENSOR(image), TENSOR(frame), global const Sample *rows, global const Sample *columns, int first_start,
    int first_row_bytes, int second_start, int second_row_bytes, int third_start, int third_row_bytes, int width,
    int span, int fill
) {
    TAKE_ITEM(item);
    int3 starts = (int3)(first_start, second_start, third_start);
    int3 row_bytes = (int3)(first_row_bytes, second_row_bytes, third_row_bytes);
    int first = take(&item, ceil_div(width, span)) * span;
    Sample row = rows[item];
    for (int at = first; at < min(first + span, width); at++) {
        int pixel = item * width + at;
        Sample column = columns[at];
        int3 rgb = fill;
        if (row.weight >= 0 && column.weight >= 0) {
            int3 lines[2];
            UNROLLED for (int tap = 0; tap < 2; tap++) {
                int y = row.first + (tap && row.weight);
                int3 left = color(DATA(uchar, frame), starts, row_bytes, y, column.first);
                int3 right = color(DATA(uchar, frame), starts, row_bytes, y, column.first + (column.weight > 0));
                lines[tap] = BETWEEN(left, right, column.weight);
            }
            rgb = ROUNDED(BETWEEN(lines[0], lines[1], row.weight), 2 * WEIGHT_BITS);
        }
#if defined(MAKES_L)
        DATA(uchar, image)[pixel] = ROUNDED(rgb.x * RED_SHARE + rgb.y * GREEN_SHARE + rgb.z * BLUE_SHARE, COLOR_BITS);
#elif defined(MAKES_BGR)
        vstore3(convert_uchar3(rgb.zyx), pixel, DATA(uchar, image));
#else
        vstore3(convert_uchar3(rgb), pixel, DATA(uchar, image));
#endif
    }
}
