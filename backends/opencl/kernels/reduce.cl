// FUNCTION over some axes. Vectors lie along the innermost axis: ALONG_ROWS if that is reduced, else across outputs.
// An item takes one `share` of the runs of values. The results of each share follow those of the last, `kept_size` on.
#include "common.h"
#include "functions.h"
#include "lanes.h"
#include "rescale.h"
#include "team.h"
#include "walk.h"

INLINE Vector term(global const INPUT *x, Vector mean) {
#ifdef OF_SQUARES
    Vector distance = LOAD(INPUT, x) - mean;
    return distance * distance;
#else
    return LOAD(INPUT, x);
#endif
}

// `numbers` holds the neutral value, and then the divisor, or the offset, rescale, zero point and bounds.
kernel void reduce(
    WORK, global const int *kept_walk, int kept_size, global const int *reduced_walk, int runs, int share,
    TENSOR(y), TENSOR(x), global const NUMBER *numbers
#ifdef OF_SQUARES
    , TENSOR(means)
#endif
) {
    TEAM_MEMORY(Vector, shared);
    TAKE_ITEM(item);
    int part_number = take(&item, ceil_div(AT_LEAST(runs, 1), share)), first = part_number * share;
    Run kept = locate(item, kept_walk);
    Vector y = numbers[0], mean = 0;
#ifdef IS_CENTERED
    mean = LOAD(float, DATA(float, means) + kept.start.s0);
#ifdef ALONG_ROWS
    mean = mean.s0;
#endif
#endif
    for (int index = first + member; index < AT_MOST(first + share, runs); index += team) {
        Run run = locate(index, reduced_walk);
        global const INPUT *x = DATA(INPUT, x) + kept.start.s1 + run.start.s0;
        // Summing each run by itself keeps the rounding error of long sums small.
        Vector part = numbers[0];
#ifdef ALONG_ROWS
        for (int at = 0; at < run.count; at += LANES) {
            Vector v = first_lanes(term(x + at, mean), run.count - at, numbers[0]);
#else
        for (int at = 0; at < run.count; at++) {
            Vector v = term(x + at * run.step.s0, mean);
#endif
            part = FUNCTION(part, v);
        }
        y = FUNCTION(y, part);
    }
    FOLD_TEAM(shared, FUNCTION, y);
#ifdef ALONG_ROWS
    FOLD(FUNCTION, y);
#endif
#ifdef ROUNDING
    y = RESCALE(y - numbers[1], (Ints)numbers[2], (Ints)numbers[3], (Ints)numbers[4]);
    y = BOUNDED(y, (Ints)(numbers[6] - numbers[5]), (Ints)(numbers[7] - numbers[5])) + numbers[5];
#else
    y /= numbers[1];
#endif
    if (LEADS_TEAM) store(y, DATA(OUTPUT, y) + part_number * kept_size + kept.start.s0, kept.count);
}
