// The index of the largest (IS_MAX) or smallest value along the middle axis of [outer, extent, inner].
#include "common.h"
#include "team.h"

// An integer that is larger for a better value. As in NumPy, a NaN is best.
INLINE int merit(NUMBER value) {
#ifdef IS_INTEGER
    int order = value;
#else
    int magnitude = as_int(value) & INT_MAX, order = as_int(value) < 0 ? -magnitude : magnitude;
    if (magnitude > as_int(INFINITY)) return INT_MAX;
#endif
    return IS_MAX ? order : ~order;
}

// Of two candidates, each a merit and then a rank that settles ties.
INLINE int2 better(int2 a, int2 b) { return a.s0 > b.s0 || (a.s0 == b.s0 && a.s1 > b.s1) ? a : b; }

kernel void arg_extreme(WORK, TENSOR(y), TENSOR(x), int extent, int inner, int prefers_last) {
    TEAM_MEMORY(int2, shared);
    TAKE_ITEM(item);
    global const INPUT *x = DATA(INPUT, x) + item / inner * extent * inner + item % inner;
    int direction = prefers_last ? 1 : -1;
    int2 best = INT_MIN;
    for (int at = member; at < extent; at += team)
        best = better(best, (int2)(merit(READ(INPUT, x + at * inner)), at * direction));
    FOLD_TEAM(shared, better, best);
    if (LEADS_TEAM) DATA(OUTPUT, y)[item] = best.s1 * direction;
}
