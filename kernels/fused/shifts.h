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
