// Convolution of every kind: plain, grouped, DEPTHWISE, TRANSPOSED, and POINTWISE, which serves dense layers too.
// A work-item keeps a tile in registers: PIXELS pixels of one output row by SLICES slices of channels, a block.
// Weights are [block][row][column][step of the depth][slice][lane], less their zero point, and padded with zeros.
#ifdef HALF_PRODUCTS
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#endif
#include "common.h"
#include "functions.h"
#include "rescale.h"
#include "epilogue.h"
#include "window.h"
#include "team.h"
#include "dot.h"
#include "weights.h"
#include "products.h"

// How tiles are dealt out. `sharers` neighbouring items take tiles of the same blocks, and so read the same weights.
// Each item goes through a stretch of blocks.
typedef struct {
    int sharers, stretch, stretches, blocks, row_tiles, tiles;
} Grid;

// They are in a buffer because every argument slows a launch.
typedef struct {
    Axis rows, columns;
    Grid grid;
    int groups, depth, group_outputs, x_zero_point;
} Sizes;

#ifdef TAPS
#define CELLS ((PIXELS - 1) * STRIDE + TAPS)

// One row of a depthwise window. With its TAPS and STRIDE known, a cell is loaded once for all the pixels that it
// serves. Only the `edge` cells at each end may be padding.
INLINE void add_row(
    Sums sums[PIXELS][SLICES], global const INPUT *cell, int channels, int column, uint width,
    global const INPUT *padding, WEIGHTS, Cursor w, int edge
) {
    Sums factors[TAPS][SLICES];
    UNROLLED for (int tap = 0; tap < TAPS; tap++)
        EACH_SLICE factors[tap][slice] = CONVERT(SUM, LOAD_WEIGHTS(w + tap * BLOCK + slice * LANES));
    UNROLLED for (int at = 0; at < CELLS; at++, cell += channels) {
        bool is_inside = (at >= edge && at < CELLS - edge) || (uint)(column + at) < width;
        global const INPUT *source = is_inside ? cell : padding;
        EACH_SLICE {
            Sums values = CONVERT(SUM, LOAD_SOME(INPUT, LANES, source + slice * LANES));
            EACH_PIXEL {
                int tap = at - pixel * STRIDE;
                if (tap >= 0 && tap < TAPS) sums[pixel][slice] += values * factors[tap][slice];
            }
        }
    }
}
#endif

kernel void convolution(
    WORK, TENSOR(y), TENSOR(x), global const Sizes *sizes, WEIGHTS,
#ifdef WEIGHT_BITS
    global const float *scales, global const uchar *zero_points, int block_bits,
#endif
    global const NUMBER *all_terms, global const INPUT *padding, EPILOGUE_PARAMETERS
) {
#ifdef WEIGHTS_IN_LOCAL
    local int staged[LOCAL_WORDS];
#else
    TEAM_MEMORY(Sums, shared);
#endif
    TAKE_ITEM(item);
    Axis rows = sizes->rows, columns = sizes->columns;
    Grid grid = sizes->grid;
    Epilogue epilogue = *stored_epilogue;
    int groups = sizes->groups, depth = sizes->depth, group_outputs = sizes->group_outputs;
    int x_zero_point = sizes->x_zero_point;
    // Divisions are slow, and these are mostly by one.
    int tile = grid.sharers > 1 ? take(&item, grid.sharers) : 0;
    int block = grid.stretches > 1 ? take(&item, grid.stretches) * grid.stretch : 0;
    tile += item * grid.sharers;
    is_spare |= tile >= grid.tiles;
#ifndef IN_TEAMS
    if (is_spare) return;
#endif
    tile = AT_MOST(tile, grid.tiles - 1);

#ifdef TRANSPOSED
    // Pixels a stride apart meet the input under the same taps.
    int spacing = columns.stride, pixel_step = 1;
#else
    int spacing = 1, pixel_step = columns.stride;
#endif
#ifdef POINTWISE
    int first = tile * PIXELS, output_row = 0;
    rows.taps = columns.taps = 1;
#else
    int first = take(&tile, spacing);
    first += take(&tile, grid.row_tiles) * PIXELS * spacing;
    int output_row = tile, row = take(&tile, rows.output), batch = tile;
#endif
#ifdef DEPTHWISE
    int input_channels = group_outputs, tap_size = BLOCK;
#else
    int input_channels = groups * depth, tap_size = ceil_div(depth, DEPTH_STEP) * STEP_WEIGHTS;
#endif
    int block_size = rows.taps * columns.taps * tap_size;

#ifndef IN_TEAMS
    for (int stop = AT_MOST(block + grid.stretch, grid.blocks); block < stop; block++)
#endif
    {
#if defined(DEPTHWISE) || defined(POINTWISE)
        int group = 0, channel = block * BLOCK;
#else
        int group = block, channel = take(&group, ceil_div(group_outputs, BLOCK)) * BLOCK;
#endif
#ifdef WEIGHTS_IN_LOCAL
        // The whole work-group has one block.
        global const int *source = (global const int *)(weights + block * block_size);
        for (int at = get_local_id(0); at < block_size * sizeof(WEIGHT) / sizeof(int); at += get_local_size(0))
            staged[at] = source[at];
        barrier(CLK_LOCAL_MEM_FENCE);
        Cursor block_weights = (Cursor)staged;
#else
        Cursor block_weights = FIRST_WEIGHT + block * block_size;
#endif
#ifdef WEIGHT_BITS
        int first_scale = block * (((depth - 1) >> block_bits) + 1) * BLOCK;
        Scaling scaling = {scales + first_scale, zero_points + first_scale, block_bits};
#else
        Scaling scaling = {0};
#endif
        global const INPUT *cells[PIXELS];
        Sums sums[PIXELS][SLICES];
        EACH_PIXEL EACH_SLICE sums[pixel][slice] = 0;

        int pixel_size = groups * group_outputs;
        int corner = (output_row * columns.output + first) * pixel_size + group * group_outputs + channel;
        EACH_PIXEL for (int at = 0; at < BLOCK; at += LINE_BYTES / sizeof(OUTPUT))
            PREFETCH(DATA(OUTPUT, y) + corner + at + (PIXELS + pixel) * (ptrdiff_t)pixel_size);

#define ADD_DEPTH(w)                                                                             \
    for (size_t step = member; step < ceil_div(depth, DEPTH_STEP); step += team)                 \
        add_products(sums, cells, step * DEPTH_STEP, x_zero_point, weights, w + step * STEP_WEIGHTS, scaling)

#ifdef POINTWISE
        EACH_PIXEL cells[pixel] = DATA(INPUT, x) + AT_MOST(first + pixel, columns.output - 1) * depth;
        ADD_DEPTH(block_weights);
#else
        global const INPUT *image = DATA(INPUT, x) + batch * rows.input * columns.input * input_channels;
#ifdef DEPTHWISE
        image += channel;
#else
        image += group * depth;
#endif
        for (int tap_row = 0; tap_row < rows.taps; tap_row++) {
            int input_row = under(rows, row, tap_row);
            uint width = (uint)input_row < (uint)rows.input ? columns.input : 0;
#if defined(TRANSPOSED) || !defined(ROUNDING)
            if (!width) continue;
#endif
            global const INPUT *line = image + (width ? input_row : 0) * columns.input * input_channels;
            Cursor w = block_weights + tap_row * columns.taps * tap_size;

#ifdef TAPS
            int column = under(columns, first, 0);
            global const INPUT *cell = line + (ptrdiff_t)column * input_channels;
#ifdef ON_CPU
            // The tiles above have already read the other rows.
            if (sizeof(INPUT) > 1 && tap_row + rows.stride >= rows.taps)
                UNROLLED for (int at = PIXELS * STRIDE; at < 2 * PIXELS * STRIDE; at++)
                    EACH_SLICE PREFETCH(cell + at * (ptrdiff_t)input_channels + slice * LANES);
            if (column + TAPS / 2 >= 0 && column + CELLS - TAPS / 2 <= (int)width)
                add_row(sums, cell, input_channels, column, width, padding, weights, w, TAPS / 2);
            else
#endif
                add_row(sums, cell, input_channels, column, width, padding, weights, w, CELLS);
#else
            for (int tap = 0; tap < columns.taps; tap++, w += tap_size) {
#ifdef TRANSPOSED
                if ((first + columns.pad - tap * columns.dilation) % spacing) continue;
#endif
                int column = under(columns, first, tap);
                global const INPUT *cell = line + (ptrdiff_t)column * input_channels;
                EACH_PIXEL {
                    cells[pixel] = (uint)column < width ? cell : padding;
                    column += pixel_step, cell += (ptrdiff_t)pixel_step * input_channels;
                }
#ifdef DEPTHWISE
                EACH_SLICE {
                    Sums factors = CONVERT(SUM, LOAD_WEIGHTS(w + slice * LANES));
                    EACH_PIXEL sums[pixel][slice] +=
                        OFFSET(CONVERT(SUM, LOAD_SOME(INPUT, LANES, cells[pixel] + slice * LANES))) * factors;
                }
#else
                ADD_DEPTH(w);
#endif
            }
#endif
        }
#endif

#ifndef WEIGHTS_IN_LOCAL
        EACH_PIXEL EACH_SLICE FOLD_TEAM(shared, BINARY_Add, sums[pixel][slice]);
#endif
        int pixels = LEADS_TEAM && first < columns.output ? ceil_div(columns.output - first, spacing) : 0;
        EACH_SLICE {
            int own = channel + slice * LANES, at = corner + slice * LANES;
            Vector terms[TERMS], results[PIXELS];
            load_terms(terms, all_terms + (block * SLICES + slice) * TERMS * LANES);
#if defined(ON_CPU) && !defined(ROUNDING) && !defined(FUNCTION)
            // This epilogue is short enough to unroll, for whole slices of whole tiles.
            if (pixels >= PIXELS && own + LANES <= group_outputs) {
                EACH_PIXEL {
                    finish(sums[pixel][slice], terms, DATA(OUTPUT, y), at, LANES, EPILOGUE_ARGUMENTS);
                    at += spacing * pixel_size;
                }
                continue;
            }
#endif
            EACH_PIXEL results[pixel] = CONVERT(NUMBER, sums[pixel][slice]);
#ifdef ON_CPU
            // Unrolled, the epilogue would take most of the time to build the program. A GPU cannot index registers.
            _Pragma("unroll 1")
#else
            UNROLLED
#endif
            for (int pixel = 0; pixel < PIXELS; pixel++, at += spacing * pixel_size) {
                if (pixel < pixels && own < group_outputs)
                    finish(results[pixel], terms, DATA(OUTPUT, y), at, group_outputs - own, EPILOGUE_ARGUMENTS);
            }
        }
    }
}
