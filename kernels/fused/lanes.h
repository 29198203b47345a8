// Fetches LANES columns of the expression, LANE_GAP apart, for kernels that combine elements.
//
// Adjacent lanes are normally loaded as one pack. PACK is 1 instead if the lanes have gaps, or if
// the columns span several axes and a pack could straddle two of them.

typedef struct { Inputs packs[LANES / PACK]; } Lanes;

// `is_whole` must be a constant. If it is set, the caller guarantees that each pack is complete and
// aligned. The loads then have no branches between them, so the loads of several calls can overlap.
INLINE Lanes fetch_lanes(INPUT_PARAMS const Operands *op, index_t row, index_t column, int count,
                         int is_whole) {
    Lanes fetched;
    UNROLLED for (int first = 0; first < LANES; first += PACK) {
        Position at = locate(op, row, first < count ? column + first * LANE_GAP : column);
        fetched.packs[first / PACK] = fetch(INPUT_ARGS op, at, is_whole ? WHOLE : MIN(count, PACK), 0);
    }
    return fetched;
}

// The two arguments by which a generated function finds one lane's inputs.
#define INPUTS_OF(fetched, lane) &(fetched).packs[(lane) / PACK], (lane) % PACK

// Returns how many of the lanes that start at `column` are in bounds.
INLINE int lanes_left(index_t column, index_t columns) {
    return column >= columns ? 0 : (int)MIN((index_t)LANES, (columns - column + LANE_GAP - 1) / LANE_GAP);
}
