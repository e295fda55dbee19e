// What becomes of a slice of sums before it is stored. layers/epilogue.py fills the parameters. The common steps are
// chosen by arguments, so that layers share programs.

#ifdef ROUNDING
#define CENTERED(v, zero_point) ((v) - (zero_point))
#define TERMS 4
#define EPILOGUE_PARAMETERS \
    TENSOR(residual), int has_residual, int low, int high, int zero_point, int has_table, global const OUTPUT *table
#define EPILOGUE_ARGUMENTS residual_buffer, residual_offset, has_residual, low, high, zero_point, has_table, table
#else
#define CENTERED(v, zero_point) (v)
#define TERMS 2
#define EPILOGUE_PARAMETERS \
    TENSOR(residual), int has_residual, float low, float high, float last_low, float last_high, float p, float q
#define EPILOGUE_ARGUMENTS residual_buffer, residual_offset, has_residual, low, high, last_low, last_high, p, q
#endif

// A slice's per-channel constants: the bias, and then the words of the rescale or the slopes of a PRelu.
INLINE void load_terms(Vector terms[TERMS], global const NUMBER *stored) {
    UNROLLED for (int term = 0; term < TERMS; term++) terms[term] = LOAD(NUMBER, stored + term * LANES);
}

INLINE void finish(Vector sums, Vector terms[TERMS], global OUTPUT *out, int at, int count, EPILOGUE_PARAMETERS) {
    Vector y = sums + terms[0];
#ifdef ROUNDING
    y = RESCALE(y, terms[1], terms[2], terms[3]);
    y = BOUNDED(y, (Vector)(low - zero_point), (Vector)(high - zero_point)) + zero_point;
    if (sizeof(OUTPUT) == 1 && has_table) {
        y &= 255;
        if (has_residual) y += LOAD(uchar, DATA(uchar, residual) + at) << 8;
        NUMBER entries[LANES];
        STORE_SOME(NUMBER, LANES, y, entries);
        for (int lane = 0; lane < AT_MOST(count, LANES); lane++) out[at + lane] = table[entries[lane]];
        return;
    }
#else
    y = BOUNDED(y, (Vector)low, (Vector)high);
    if (has_residual) {
        y += LOAD(OUTPUT, DATA(OUTPUT, residual) + at);
        y = BOUNDED(y, (Vector)last_low, (Vector)last_high);
    }
#ifdef HAS_SLOPES
    y = BINARY_PRelu(y, terms[1]);
#endif
#ifdef FUNCTION
    y = FUNCTION(y, p, q);
#endif
#endif
    store(y, out + at, count);
}
