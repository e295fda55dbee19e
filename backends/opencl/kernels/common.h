// Types, loads and stores. The build options name the stored types INPUT and OUTPUT, the type NUMBER that a kernel
// computes in, and the LANES of a vector. Half can be loaded and stored without any extension.

#define PASTE_(a, b) a##b
#define PASTE(a, b) PASTE_(a, b)
#define VECTOR(type) PASTE(type, LANES)
#define CONVERT(type, v) CONVERT_SOME(type, LANES, v)
#define AS(type, v) PASTE(as_, VECTOR(type))(v)
#define UNROLLED _Pragma("unroll")
#define INLINE static inline __attribute__((always_inline))

typedef VECTOR(NUMBER) Vector;
typedef VECTOR(int) Ints;
typedef VECTOR(float) Floats;

// A tensor is passed as a buffer and a byte offset, because sub-buffers must not overlap.
#define TENSOR(name) global uchar *name##_buffer, uint name##_offset
#define DATA(type, name) ((global type *)(name##_buffer + name##_offset))

// A launch has `items` of work, and is rounded up to whole work-groups. IN_TEAMS, each item is shared by a team of
// neighbouring work-items. All must reach the barriers, so the spare ones repeat the last item, and store nothing.
#ifdef IN_TEAMS
#define WORK int items, int team
#define TAKE_ITEM(item)                                                        \
    int item = get_global_id(0) / team, member = get_local_id(0) & (team - 1); \
    bool is_spare = item >= items;                                             \
    item = min(item, items - 1)
#else
#define WORK int items
#define TAKE_ITEM(item)             \
    const int team = 1, member = 0; \
    bool is_spare = false;          \
    int item = get_global_id(0);    \
    if (item >= items) return
#endif
#define LEADS_TEAM (member == 0 && !is_spare)

#define ACCESS_char plain
#define ACCESS_uchar plain
#define ACCESS_short plain
#define ACCESS_ushort plain
#define ACCESS_int plain
#define ACCESS_uint plain
#define ACCESS_long plain
#define ACCESS_ulong plain
#define ACCESS_float plain
#define ACCESS_half half
#define BY_ACCESS(verb, type) PASTE(verb, PASTE(ACCESS_, type))

#define READ_plain(p) (*(p))
#define READ_half(p) vload_half(0, p)
#define WRITE_plain(v, p) (*(p) = (v))
#define WRITE_half(v, p) vstore_half((float)(v), 0, p)
#define LOAD_half(type, n, p) vload_half##n(0, p)
#define STORE_half(type, n, v, p) vstore_half##n(CONVERT_SOME(float, n, v), 0, p)

#if defined(ON_CPU) && defined(__clang__) && !defined(__SPIR__)
// PoCL's library may have been built for another processor than the kernel, and each of its functions is then a call.
#define CONVERT_SOME(type, n, v) __builtin_convertvector(v, PASTE(type, n))
#define LOAD_plain(type, n, p) ({ type##n loaded; __builtin_memcpy(&loaded, p, sizeof loaded); loaded; })
#define STORE_plain(type, n, v, p) \
    ({ type##n stored = CONVERT_SOME(type, n, v); __builtin_memcpy(p, &stored, sizeof stored); })
// A tile's strided accesses defeat a processor's own prefetching.
#define PREFETCH(p) __builtin_prefetch((void *)(size_t)(p))
#else
#define CONVERT_SOME(type, n, v) PASTE(convert_, PASTE(type, n))(v)
#define LOAD_plain(type, n, p) vload##n(0, p)
#define STORE_plain(type, n, v, p) vstore##n(CONVERT_SOME(type, n, v), 0, p)
#define PREFETCH(p) (void)0
#endif
#define LINE_BYTES 64

#define READ(type, p) BY_ACCESS(READ_, type)(p)
#define WRITE(type, v, p) BY_ACCESS(WRITE_, type)(v, p)
#define LOAD_SOME(type, n, p) BY_ACCESS(LOAD_, type)(type, n, p)
#define STORE_SOME(type, n, v, p) BY_ACCESS(STORE_, type)(type, n, v, p)

// It may reach into the spare values that follow every tensor.
#define LOAD(type, p) CONVERT(NUMBER, LOAD_SOME(type, LANES, p))

// Unlike max(), min() and clamp(), they keep a NaN in `v`.
#define AT_LEAST(v, low) ((low) > (v) ? (low) : (v))
#define AT_MOST(v, high) ((high) < (v) ? (high) : (v))
#define BOUNDED(v, low, high) AT_MOST(AT_LEAST(v, low), high)

// The first `count` lanes, or all of them if there are fewer.
INLINE void store(Vector v, global OUTPUT *p, int count) {
    if (count >= LANES) {
        STORE_SOME(OUTPUT, LANES, v, p);
        return;
    }
#if LANES > 8
    if (count & 8) {
        STORE_SOME(OUTPUT, 8, v.lo, p);
        v.lo = v.hi, p += 8;
    }
#endif
#if LANES > 4
    if (count & 4) {
        STORE_SOME(OUTPUT, 4, v.s0123, p);
        v.s0123 = v.s4567, p += 4;
    }
#endif
    if (count & 2) {
        STORE_SOME(OUTPUT, 2, v.s01, p);
        v.s0 = v.s2, p += 2;
    }
    if (count & 1) WRITE(OUTPUT, v.s0, p);
}

// Splits the fastest-changing coordinate off an index.
INLINE int take(int *index, int extent) {
    int coordinate = (uint)*index % (uint)extent;
    *index = (uint)*index / (uint)extent;
    return coordinate;
}

INLINE int ceil_div(int count, int size) { return (uint)(count + size - 1) / (uint)size; }
