// Integers times real factors, with the bits of ops/quantized.py. ROUNDING names the rule; each factor comes as three
// words, which layers/rescale.py prepares.

#ifdef ROUNDING  // float kernels must build without 64-bit integers, which the embedded profile may lack
typedef VECTOR(long) Longs;
typedef VECTOR(ulong) ULongs;

// Two neighbouring lanes as one long. Processors multiply alternate lanes without moving them.
#define PAIRS_4 long2
#define PAIRS_8 long4
#define PAIRS_16 long8
typedef PASTE(PAIRS_, LANES) Pairs;
#define AS_PAIRS(v) PASTE(as_, PASTE(PAIRS_, LANES))(v)

// (a * b + 2^(bits - 1)) >> bits, for 31 or 32 bits.
INLINE Ints high_product(Ints a, Ints b, int bits) {
    Pairs x = AS_PAIRS(a), y = AS_PAIRS(b), tie = 1L << (bits - 1);
    Pairs lower = (x << 32 >> 32) * (y << 32 >> 32) + tie, upper = (x >> 32) * (y >> 32) + tie;
    return AS(int, ((lower >> bits) & 0xffffffffL) | ((upper << (32 - bits)) & ~0xffffffffL));
}

INLINE Ints rescale_TWICE(Ints values, Ints multiplier, Ints left, Ints right) {
#ifdef ONLY_SHRINKS
    // The host has proved that the values have a bit to spare, and that every factor is below a half.
    Ints product = high_product(values + values, multiplier, 32);
    return (product + ((Ints)1 << right >> 1) + (product >> 31)) >> right;
#else
    Ints product = high_product(values << left, multiplier, 31), sign = product >> 31;
    VECTOR(uint) magnitude = AS(uint, (product ^ sign) - sign), bits = AS(uint, right);
    return (AS(int, (magnitude + ((VECTOR(uint))1 << bits >> 1)) >> bits) ^ sign) - sign;
#endif
}

INLINE Longs rescale_ONCE_15_BIT(Longs values, Longs multiplier, Longs tie, Longs shift) {
    return (values * multiplier + tie) >> shift;
}

// Without float64: the factor is (high * 2^32 + low) * 2^(exponent - 63), and the exact product is first rounded to
// the 53 bits that a float64 would keep.
INLINE Ints rescale_FLOAT64_AWAY(Ints values, Ints high, Ints low, Ints exponent) {
    VECTOR(uint) magnitude = abs(values), zeros = clz(magnitude | 1);
    ULongs normal = CONVERT(ulong, magnitude << zeros);
    ULongs product = normal * CONVERT(ulong, high) + (normal * CONVERT(ulong, CONVERT(uint, low)) >> 32);
    product += (ULongs)256 << (product >> 62);
    Ints shift = 30 + CONVERT(int, zeros) - exponent;
    ULongs halves = product >> CONVERT(ulong, BOUNDED(shift, (Ints)0, (Ints)63));
    Ints rounded = CONVERT(int, min((halves + 1) >> 1, (ULongs)(1 << 30))) & (values != 0);
    return values < 0 ? -rounded : rounded;
}

INLINE Ints rescale_FLOAT32_EVEN(Ints values, Ints factor, Ints unused, Ints also_unused) {
    Floats product = CONVERT(float, values) * AS(float, factor);
    return CONVERT(int, rint(BOUNDED(product, (Floats)-0x1p30f, (Floats)0x1p30f)));
}

#define RESCALE PASTE(rescale_, ROUNDING)
#endif
