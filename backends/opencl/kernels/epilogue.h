// What becomes of a slice of sums before it is stored. layers/epilogue.py fills the parameters. The common steps are
// chosen as it runs, so that layers share programs.

#ifdef ROUNDING
#define CENTERED(v, zero_point) ((v) - (zero_point))
#define TERMS 4
// A table, if there is one, follows in the same buffer.
typedef struct {
    int has_residual, low, high, zero_point, has_table;
} Epilogue;
#else
#define CENTERED(v, zero_point) (v)
#define TERMS 2
typedef struct {
    float has_residual, low, high, last_low, last_high, p, q;
} Epilogue;
#endif

#define EPILOGUE_PARAMETERS TENSOR(residual), global const Epilogue *stored_epilogue
#define EPILOGUE_ARGUMENTS epilogue, residual_buffer, residual_offset, stored_epilogue

// A slice's per-channel constants: the bias, and then the words of the rescale or the slopes of a PRelu.
INLINE void load_terms(Vector terms[TERMS], global const NUMBER *stored) {
    UNROLLED for (int term = 0; term < TERMS; term++) terms[term] = LOAD(NUMBER, stored + term * LANES);
}

INLINE void finish(
    Vector sums, Vector terms[TERMS], global OUTPUT *out, int at, int count, Epilogue epilogue, EPILOGUE_PARAMETERS
) {
    Vector y = sums + terms[0];
#ifdef ROUNDING
    y = RESCALE(y, terms[1], terms[2], terms[3]);
    Vector zero_point = epilogue.zero_point;
    y = BOUNDED(y, epilogue.low - zero_point, epilogue.high - zero_point) + zero_point;
    if (sizeof(OUTPUT) == 1 && epilogue.has_table) {
        global const OUTPUT *table = (global const OUTPUT *)(stored_epilogue + 1);
        y &= 255;
        if (epilogue.has_residual) y += LOAD(uchar, DATA(uchar, residual) + at) << 8;
        NUMBER entries[LANES];
        STORE_SOME(NUMBER, LANES, y, entries);
        for (int lane = 0; lane < AT_MOST(count, LANES); lane++) out[at + lane] = table[entries[lane]];
        return;
    }
#else
    y = BOUNDED(y, (Vector)epilogue.low, (Vector)epilogue.high);
    if (epilogue.has_residual) {
        y += LOAD(OUTPUT, DATA(OUTPUT, residual) + at);
        y = BOUNDED(y, (Vector)epilogue.last_low, (Vector)epilogue.last_high);
    }
#ifdef HAS_SLOPES
    y = BINARY_PRelu(y, terms[1]);
#endif
#ifdef FUNCTION
    y = FUNCTION(y, epilogue.p, epilogue.q);
#endif
#endif
    store(y, out + at, count);
}
