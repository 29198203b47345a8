// LANES neighbouring columns of the expression, for kernels that combine elements.
//
// LANES depends on the element type alone, because it decides the order of combining. It is one
// pack, unless the columns span several axes and a pack could straddle two; then PACK is 1.

typedef struct { Inputs packs[LANES / PACK]; } Lanes;

// Fetching and computing are apart so that a kernel can have several fetches in flight.
INLINE Lanes fetch_lanes(INPUT_PARAMS const Operands *op, index_t row, index_t column, int count) {
    Lanes fetched;
    UNROLLED for (int first = 0; first < LANES; first += PACK) {
        Position at = locate(op, row, first < count ? column + first : column);
        fetched.packs[first / PACK] = fetch(INPUT_ARGS op, at, MIN(count, PACK), 0);
    }
    return fetched;
}

INLINE value_t lane_value(const Operands *op, const Lanes *fetched, int lane) {
    return compute(op, &fetched->packs[lane / PACK], lane % PACK);
}

// How many of the lanes from `column` on exist. Not positive past the end.
INLINE int lanes_left(index_t column, index_t columns) {
    return column >= columns ? 0 : (int)MIN((index_t)LANES, columns - column);
}
