// Products of stacks of matrices that are read where they lie. A work-item keeps ROWS rows of one slice of columns in
// registers. The right matrices are [depth, columns]; the left ones have any strides.
#include "common.h"
#include "functions.h"
#include "rescale.h"
#include "epilogue.h"
#include "team.h"
#include "walk.h"

#define EACH_ROW UNROLLED for (int row = 0; row < ROWS; row++)

kernel void matmul(
    WORK, global const int *stack_walk, TENSOR(y), TENSOR(a), TENSOR(b), int rows, int depth, int columns,
    int row_stride, int depth_stride, int a_zero_point, int b_zero_point, global const NUMBER *all_terms,
    EPILOGUE_PARAMETERS
) {
    TEAM_MEMORY(Vector, shared);
    TAKE_ITEM(item);
    int column = take(&item, ceil_div(columns, LANES)) * LANES, first = take(&item, ceil_div(rows, ROWS)) * ROWS;
    int4 matrix = locate(item, stack_walk).start;
    global const INPUT *a = DATA(INPUT, a) + matrix.s1 * rows * depth;
    global const WEIGHT *b = DATA(WEIGHT, b) + matrix.s2 * depth * columns + column;

    Vector sums[ROWS], terms[TERMS];
    EACH_ROW sums[row] = 0;
    for (int k = member; k < depth; k += team) {
        Vector factors = CENTERED(LOAD(WEIGHT, b + k * columns), b_zero_point);
        EACH_ROW {
            NUMBER value = READ(INPUT, a + AT_MOST(first + row, rows - 1) * row_stride + k * depth_stride);
            sums[row] += CENTERED(value, a_zero_point) * factors;
        }
    }
    EACH_ROW FOLD_TEAM(shared, BINARY_Add, sums[row]);
    Epilogue epilogue = *stored_epilogue;
    load_terms(terms, all_terms + column * TERMS);
    EACH_ROW {
        int at = (matrix.s0 * rows + first + row) * columns + column;
        if (LEADS_TEAM && first + row < rows)
            finish(sums[row], terms, DATA(OUTPUT, y), at, columns - column, EPILOGUE_ARGUMENTS);
    }
}
