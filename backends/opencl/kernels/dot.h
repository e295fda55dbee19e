// Adds to each lane the products of four bytes of input with that lane's four signed bytes of weights. DOT names the
// way that the device has. The input's bytes are unsigned for VNNI, and signed for the others. All are exact.

#define KHR 1
#define ARM 2
#define ARM_ACCUMULATING 3
#define VNNI 4
#define X86 5
#define PORTABLE 6

#if DOT == VNNI
// The compiler's target may be older than the processor, which the probe has asked.
INLINE Ints add_dots(Ints sums, int input, Ints weights) {
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"((Ints)input), "v"(weights));
    return sums;
}

#elif DOT == X86
#define PAIRED_PRODUCTS_4 __builtin_ia32_pmaddwd128
#define PAIRED_PRODUCTS_8 __builtin_ia32_pmaddwd256
#define PAIRED_PRODUCTS_16 __builtin_ia32_pmaddwd512
typedef short Shorts __attribute__((vector_size(4 * LANES)));

INLINE Ints add_dots(Ints sums, int input, Ints weights) {
    Shorts x = __builtin_astype((Ints)input, Shorts), w = __builtin_astype(weights, Shorts);
    sums += AS(int, PASTE(PAIRED_PRODUCTS_, LANES)(x << 8 >> 8, w << 8 >> 8));
    return sums + AS(int, PASTE(PAIRED_PRODUCTS_, LANES)(x >> 8, w >> 8));
}

#elif defined(DOT)
#if DOT == KHR
#define ADD_DOT(sum, a, b) (sum + dot_4x8packed_ss_int(as_uint(a), as_uint(b)))
#elif DOT == ARM
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_int8 : enable
#define ADD_DOT(sum, a, b) (sum + arm_dot(as_char4(a), as_char4(b)))
#elif DOT == ARM_ACCUMULATING
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_accumulate_int8 : enable
#define ADD_DOT(sum, a, b) arm_dot_acc(as_char4(a), as_char4(b), sum)
#else
INLINE int sum_of(int4 v) { return v.s0 + v.s1 + v.s2 + v.s3; }
#define ADD_DOT(sum, a, b) (sum + sum_of(convert_int4(as_char4(a)) * convert_int4(as_char4(b))))
#endif

INLINE Ints add_dots(Ints sums, int input, Ints weights) {
    int totals[LANES], words[LANES];
    STORE_SOME(int, LANES, sums, totals);
    STORE_SOME(int, LANES, weights, words);
    UNROLLED for (int lane = 0; lane < LANES; lane++) totals[lane] = ADD_DOT(totals[lane], input, words[lane]);
    return LOAD_SOME(int, LANES, totals);
}
#endif
