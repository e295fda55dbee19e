// Tells whether a dot product that the device claims builds, and is exact.
#include "common.h"
#include "dot.h"

kernel void dot_probe(global int *sums, global const int *words) {
    STORE_SOME(int, LANES, add_dots((Ints)1, words[LANES], LOAD(int, words)), sums);
}
