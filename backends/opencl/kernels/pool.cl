// Pooling of the KIND given. An item is one slice of one pixel.
#include "common.h"
#include "functions.h"
#include "team.h"
#include "window.h"

#define Average 1
#define L2 2
#define Max 3

#if KIND == Max
#define COMBINED BINARY_Maximum
#else
#define COMBINED BINARY_Add
#endif

kernel void pool(
    WORK, TENSOR(y), TENSOR(x), global const Axis *axes, int channels, global const int *cell_counts,
    global const NUMBER *start_and_bounds
) {
    TEAM_MEMORY(Vector, shared);
    TAKE_ITEM(item);
    Axis rows = axes[0], columns = axes[1];
    int channel = take(&item, ceil_div(channels, LANES)) * LANES, pixel = item;
    int column = take(&item, columns.output), row = take(&item, rows.output);
    global const INPUT *image = DATA(INPUT, x) + item * rows.input * columns.input * channels + channel;

    // A team spreads across the window, and then down it.
    int across = team;
    while (across > columns.taps) across /= 2;
    Vector y = start_and_bounds[0];
    for (int tap_row = member / across; tap_row < rows.taps; tap_row += team / across) {
        int input_row = under(rows, row, tap_row);
        if ((uint)input_row >= (uint)rows.input) continue;
        // Summing each row by itself keeps the rounding error of large windows small.
        Vector part = start_and_bounds[0];
        for (int tap = member % across; tap < columns.taps; tap += across) {
            int at = under(columns, column, tap);
            if ((uint)at >= (uint)columns.input) continue;
            Vector x = LOAD(INPUT, image + (input_row * columns.input + at) * channels);
            if (KIND == L2) x *= x;
            part = COMBINED(part, x);
        }
        y = COMBINED(y, part);
    }
    FOLD_TEAM(shared, COMBINED, y);
#if KIND != Max
    NUMBER count = cell_counts[row * columns.output + column];
#ifdef IS_INTEGER
    y += y < 0 ? (Vector)(-count / 2) : (Vector)(count / 2);
#endif
    y /= count;
#endif
#if KIND == L2
    y = sqrt(y);
#endif
    y = BOUNDED(y, (Vector)start_and_bounds[1], (Vector)start_and_bounds[2]);
    if (LEADS_TEAM) store(y, DATA(OUTPUT, y) + pixel * channels + channel, channels - channel);
}
