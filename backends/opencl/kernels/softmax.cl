// Softmax of floats, or its logarithm if IS_LOG.
#include "common.h"
#include "functions.h"
#include "lanes.h"
#include "team.h"
#include "line.h"

kernel void softmax(WORK, TENSOR(y), TENSOR(x), int extent, int inner, float beta) {
    TEAM_MEMORY(Vector, shared);
    TAKE_ITEM(item);
    Line line = line_of(item, extent, inner);
    global const INPUT *x = DATA(INPUT, x);
    Vector largest = -INFINITY, sum = 0;
    EACH_VECTOR(line) largest = fmax(largest, first_lanes(LOAD(INPUT, x + at), count, -INFINITY));
    FOLD_LINE(line, shared, fmax, largest);
    EACH_VECTOR(line) sum += first_lanes(exp((LOAD(INPUT, x + at) - largest) * beta), count, 0);
    FOLD_LINE(line, shared, BINARY_Add, sum);
    if (is_spare) return;
    Vector logarithm = log(sum);
    EACH_VECTOR(line) {
        Vector logit = (LOAD(INPUT, x + at) - largest) * beta;
        store(IS_LOG ? logit - logarithm : exp(logit) / sum, DATA(OUTPUT, y) + at, count);
    }
}
