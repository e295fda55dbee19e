// Packed weights, and the memory that they are read through. A Cursor is a position among them, counted in values.

#if defined(WEIGHTS_IN_IMAGE)
// A pixel is a slice, and the image's width is a power of two.
#define READ_IMAGE_float read_imagef
#define READ_IMAGE_half read_imagef
#define READ_IMAGE_char read_imagei
#define READ_IMAGE_short read_imagei
#define READ_IMAGE_int read_imagei
#define WEIGHTS read_only image2d_t weights
#define FIRST_WEIGHT 0
#define LOAD_WEIGHTS(cursor) \
    PASTE(READ_IMAGE_, WEIGHT)(weights, (int2)((cursor) / LANES % IMAGE_WIDTH, (cursor) / LANES / IMAGE_WIDTH))
typedef uint Cursor;
#else
#define FIRST_WEIGHT weights
#define LOAD_WEIGHTS(cursor) LOAD_SOME(WEIGHT, LANES, cursor)
#if defined(WEIGHTS_IN_CONSTANT)
#define WEIGHTS constant WEIGHT *weights
typedef constant WEIGHT *Cursor;
#elif defined(WEIGHTS_IN_LOCAL)
#define WEIGHTS global const WEIGHT *weights
typedef local const WEIGHT *Cursor;
#else
#define WEIGHTS global const WEIGHT *weights
typedef global const WEIGHT *Cursor;
#endif
#endif
