// Softmax of 8-bit or 16-bit values along the middle axis of [outer, extent, inner], with the bits of ops/softmax.py.
// Qn is a number with n integer bits and 31 - n fractional ones.
#include "common.h"
#include "functions.h"
#include "rescale.h"
#include "team.h"

INLINE long times(long a, long b) { return (a * b + (1L << 30)) >> 31; }

INLINE long shifted_down(long positive, int bits) { return (positive + (1L << bits >> 1)) >> bits; }

INLINE long saturated(long value) { return clamp(value, (long)INT_MIN, (long)INT_MAX); }

// The Q0 reciprocal of `leading`, a number from 1 to 2 with 31 fractional bits, by three of Newton's steps in Q2.
INLINE long reciprocal(long leading) {
    const long one = 1 << 29, forty_eight_17ths = 1515870810, thirty_two_17ths = 1010580540;
    long halved = leading >> 1, estimate = forty_eight_17ths + times(halved, -thirty_two_17ths);
    for (int step = 0; step < 3; step++) estimate += saturated(4 * times(estimate, one - times(halved, estimate)));
    return saturated(2 * estimate);
}

// The top 9 bits of a 16-bit number choose the entry, and the others weigh the next one in.
INLINE int interpolated(global const int *table, long position) {
    int x = BOUNDED(position, SHRT_MIN, SHRT_MAX), index = 256 + (x >> 7);
    return table[index] + (((table[index + 1] - table[index]) * (x & 127) + 64) >> 7);
}

// Of a distance below the largest value. For 8 bits the table holds each one's Q0 exponential. For 16 bits it holds
// the three words of a rescale, and then two tables to interpolate: of exponentials and of reciprocals.
INLINE long exponential(global const int *table, int distance) {
#ifdef ROUNDING
    return interpolated(table + 3, RESCALE((Ints)(-distance), (Ints)table[0], (Ints)table[1], (Ints)table[2]).s0 + 32767L);
#else
    return table[distance];
#endif
}

#define EACH_VALUE for (int index = member, at = start + member * inner; index < extent; index += team, at += team * inner)

kernel void integer_softmax(
    WORK, TENSOR(y), TENSOR(x), int extent, int inner, global const int *table, int lowest, int highest
) {
    TEAM_MEMORY(long, shared);
    TAKE_ITEM(item);
    int start = item / inner * extent * inner + item % inner;
    global const INPUT *x = DATA(INPUT, x);
    global OUTPUT *y = DATA(OUTPUT, y);
    long largest = x[start], sum = 0;
    EACH_VALUE largest = AT_LEAST(largest, x[at]);
    FOLD_TEAM(shared, AT_LEAST, largest);
    EACH_VALUE sum += shifted_down(exponential(table, largest - x[at]), sizeof(INPUT) == 1 ? 12 : 0);
    FOLD_TEAM(shared, BINARY_Add, sum);
    if (is_spare) return;
    int exponent = 63 - clz(sum);
#ifdef ROUNDING
    long leading = (((sum << 31) >> (exponent + 1)) + (1 << 13)) >> 14;
    long inverse = interpolated(table + 3 + 513, leading - 3 * (1 << 15));
    EACH_VALUE y[at] = clamp(shifted_down(exponential(table, largest - x[at]) * inverse, exponent), 0L, 32767L);
#else
    int bits = exponent + 12 - 8 * sizeof(OUTPUT);
    long inverse = reciprocal(exponent < 31 ? sum << (31 - exponent) : sum >> (exponent - 31));
    EACH_VALUE y[at] = min(shifted_down(times(inverse, exponential(table, largest - x[at])), bits) + lowest, (long)highest);
#endif
}
