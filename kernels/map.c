// Stores the expression's elements. The last axis is the one along which the output is densest.

INLINE void store_pack(GLOBAL output_t *out, INPUT_PARAMS const Operands *op, Position at,
                       LOCAL u8 *tiles) {
    int count = (int)MIN((index_t)PACK, (index_t)op->extents[RANK - 1].value - at.axis[RANK - 1]);
    Inputs fetched = fetch(INPUT_ARGS op, at, count, tiles);
    OutputPack pack;
    EACH_LANE pack.lanes[lane] = compute(op, &fetched, lane);
    store_output(out + place(op, INPUTS, OUTPUT_SET, at), LANE_STRIDE(OUTPUT_SET), count, pack);
}

#ifndef TILE

typedef struct { i64 packs; Divisor packs_a_row; } Plan;

// One pack a thread.
KERNEL map(GLOBAL output_t *out, INPUT_PARAMS Operands op, Plan plan) {
    index_t pack = (index_t)block_id() * THREADS + thread_id();
    if (pack >= (index_t)plan.packs) return;
    index_t row = ROW_RANK == 0 ? 0 : divide(pack, plan.packs_a_row);
    index_t column = (pack - row * (index_t)plan.packs_a_row.value) * PACK;
    store_pack(out, INPUT_ARGS &op, locate(&op, row, column), 0);
}

#else

typedef struct { Divisor tiles_down, tiles_across; } Plan;

// One tile of the last two axes a block, with the transposed inputs staged in shared memory.
KERNEL map(GLOBAL output_t *out, INPUT_PARAMS Operands op, Plan plan) {
    SHARED u64 tiles[TILE_BYTES / 8];
    index_t band = divide((index_t)block_id(), plan.tiles_across);
    index_t matrix = divide(band, plan.tiles_down);
    Position corner;
    unravel(&op, matrix, 0, RANK - 3, &corner);
    corner.axis[RANK - 2] = (band - matrix * (index_t)plan.tiles_down.value) * TILE;
    corner.axis[RANK - 1] = ((index_t)block_id() - band * (index_t)plan.tiles_across.value) * TILE;

    stage_inputs(INPUT_ARGS &op, corner, (LOCAL u8 *)tiles);
    block_barrier();

    int rows = tile_extent(&op, corner, RANK - 2), columns = tile_extent(&op, corner, RANK - 1);
    for (int first = thread_id() * PACK; first < TILE * TILE; first += THREADS * PACK) {
        if (first / TILE >= rows || first % TILE >= columns) continue;
        Position at = corner;
        at.axis[RANK - 2] += first / TILE;
        at.axis[RANK - 1] += first % TILE;
        store_pack(out, INPUT_ARGS &op, at, (LOCAL u8 *)tiles);
    }
}

#endif
