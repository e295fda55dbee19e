// An item's share of a tensor [outer, extent, inner] whose middle axis is normalized. If inner is 1 that is one
// line, with vectors along it; otherwise it is a line in each lane.

typedef struct {
    int start, extent, step, width;
    bool is_single;
} Line;

INLINE Line line_of(int item, int extent, int inner) {
    int channel = take(&item, ceil_div(inner, LANES)) * LANES;
    Line line = {item * extent * inner + channel, extent, inner == 1 ? LANES : inner, inner - channel, inner == 1};
    return line;
}

// Visits this member's vectors: `at` is the position of one, and `count` how many of its lanes belong to the item.
#define VALUES_EACH(line) (line.is_single ? LANES : 1)
#define EACH_VECTOR(line)                                                                                  \
    for (int at = line.start + member * line.step, left = line.extent - member * VALUES_EACH(line), count; \
         count = line.is_single ? left : line.width, left > 0;                                             \
         at += team * line.step, left -= team * VALUES_EACH(line))

#define FOLD_LINE(line, memory, combine, v) \
    FOLD_TEAM(memory, combine, v);          \
    if (line.is_single) FOLD(combine, v)
