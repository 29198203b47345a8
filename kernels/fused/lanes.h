// LANES columns of the expression, LANE_GAP apart, for kernels that combine elements.
//
// Neighbouring lanes are one pack, unless the columns span several axes and a pack could straddle
// two; then PACK is 1, as it is for lanes with gaps.

typedef struct { Inputs packs[LANES / PACK]; } Lanes;

// With `is_whole`, a constant, the caller vouches that each pack is whole and aligned. The loads
// then have no branches between them, so those of several calls are in flight together.
INLINE Lanes fetch_lanes(INPUT_PARAMS const Operands *op, index_t row, index_t column, int count,
                         int is_whole) {
    Lanes fetched;
    UNROLLED for (int first = 0; first < LANES; first += PACK) {
        Position at = locate(op, row, first < count ? column + first * LANE_GAP : column);
        fetched.packs[first / PACK] = fetch(INPUT_ARGS op, at, is_whole ? WHOLE : MIN(count, PACK), 0);
    }
    return fetched;
}

INLINE value_t lane_value(const Operands *op, const Lanes *fetched, int lane) {
    return compute(op, &fetched->packs[lane / PACK], lane % PACK);
}

// How many of the lanes from `column` on exist.
INLINE int lanes_left(index_t column, index_t columns) {
    return column >= columns ? 0 : (int)MIN((index_t)LANES, (columns - column + LANE_GAP - 1) / LANE_GAP);
}
