// Helpers for an input that is rolled or padded. See src/ir/shift.rs.
//
// Each `jump` function returns how far the element that a coordinate stands for is from where the
// input's strides put it. `shift` points to four scalars:
//
//   0  what to add to the coordinate
//   1  the period, or for a border that does not repeat, the last index on the axis
//   2  the constants that divide by the period, or the fill
//   3  the stride of the axis

INLINE index_t in_period(const u64 *shift, index_t coordinate) {
    Divisor period = {(i64)shift[1], shift[2]};
    index_t at = coordinate + (index_t)shift[0];
    return at - divide(at, period) * (index_t)shift[1];
}

INLINE index_t jump_wrap(const u64 *shift, index_t coordinate) {
    return (in_period(shift, coordinate) - coordinate) * (index_t)shift[3];
}

INLINE index_t jump_reflect(const u64 *shift, index_t coordinate) {
    index_t at = in_period(shift, coordinate);
    return (MIN(at, (index_t)shift[1] - at) - coordinate) * (index_t)shift[3];
}

INLINE index_t jump_edge(const u64 *shift, index_t coordinate) {
    return (MAX(MIN(coordinate + (index_t)shift[0], (index_t)shift[1]), 0) - coordinate) * (index_t)shift[3];
}

// A constant border reads the edge, and then replaces it. That keeps the loads free of branches.
#define jump_constant jump_edge

INLINE int is_inside(const u64 *shift, index_t coordinate) {
    index_t at = coordinate + (index_t)shift[0];
    return (at >= 0) & (at <= (index_t)shift[1]);
}

// A shifted pack is rarely aligned. If its lanes are narrow, loading the words that cover it and moving
// their bytes into place is quicker than loading each lane. Every buffer ends on a whole word.
#define DEFINE_SHIFTED(T)                                                                          \
    INLINE Pack_##T load_shifted_##T(GLOBAL const T *from, int count) {                            \
        if (sizeof(T) >= 4 || PACK % 4 != 0 || count < PACK) return load_dense_##T(from, count);   \
        union { Pack_##T pack; u32 words[(sizeof(Pack_##T) + 3) / 4]; } got;                       \
        int skipped = (size_t)from % 4;                                                            \
        GLOBAL const u32 *words = (GLOBAL const u32 *)((GLOBAL const u8 *)from - skipped);         \
        u32 low = words[0];                                                                        \
        EACH_WORD(T, u32) {                                                                        \
            u32 high = word + 1 < sizeof(Pack_##T) / 4 || skipped ? words[word + 1] : 0;           \
            got.words[word] = (u32)(((u64)high << 32 | low) >> 8 * skipped);                       \
            low = high;                                                                            \
        }                                                                                          \
        return got.pack;                                                                           \
    }
