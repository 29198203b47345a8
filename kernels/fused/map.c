// The element-wise kernel: evaluates the expression and stores its elements. The plan orders the
// axes so that the output has its smallest stride along the last one.

// Returns how many lanes of the pack at this position are in bounds.
INLINE int lanes_at(const Operands *op, Position at) {
    return PACK == 1 ? 1 : (int)MIN((index_t)PACK, (index_t)op->extents[RANK - 1].value - at.axis[RANK - 1]);
}

INLINE void store_pack(GLOBAL output_t *out, const Operands *op, Position at, int count, const Inputs *fetched) {
    OutputPack pack;
    EACH_LANE pack.lanes[lane] = compute(op, fetched, lane);
    store_output(out + place(op, INPUTS, OUTPUT_SET, at), LANE_STRIDE(OUTPUT_SET), count, pack);
}

#ifndef TILE

// Each thread takes ITEMS packs, THREADS packs apart, and issues all their loads before it
// computes. With ALIGNS_ROWS, ITEMS is 1, and a row has a spare pack that may be empty.
KERNEL map(GLOBAL output_t *out, INPUT_PARAMS OPERANDS_PARAM, MapPlan plan) {
    begin_kernel();
    load_operands();
    index_t first = (index_t)block_id() * (THREADS * ITEMS) + thread_id(), left = (index_t)plan.packs - first;
    if (left <= 0) return;
    Position at[ITEMS];
    Inputs fetched[ITEMS];
    int counts[ITEMS];
    UNROLLED for (int item = 0; item < ITEMS; item++) {
        index_t pack = item * THREADS < left ? first + item * THREADS : first;
        index_t row = ROW_RANK == 0 ? 0 : divide(pack, plan.packs_per_row);
        at[item] = locate(&op, row, (pack - row * (index_t)plan.packs_per_row.value) * PACK);
#if ALIGNS_ROWS
        int is_first = at[item].axis[RANK - 1] == 0, shift = (place(&op, INPUTS, OUTPUT_SET, at[item])) & (PACK - 1);
        if (!is_first) at[item].axis[RANK - 1] -= shift;
        counts[item] = is_first ? PACK - shift : lanes_at(&op, at[item]);
        if (counts[item] <= 0) return;
#else
        counts[item] = lanes_at(&op, at[item]);
#endif
        fetched[item] = fetch(INPUT_ARGS &op, at[item], counts[item], 0);
    }
    issue_loads();
    UNROLLED for (int item = 0; item < ITEMS; item++)
        if (item * THREADS < left) store_pack(out, &op, at[item], counts[item], &fetched[item]);
}

#else

// Each block takes one tile of the last two axes. It stages transposed inputs in shared memory, or
// if the program folds pairs, gives each thread a square of FOLD_ROWS packs.
KERNEL map(GLOBAL output_t *out, INPUT_PARAMS OPERANDS_PARAM, TiledMapPlan plan) {
    begin_kernel();
    load_operands();
    index_t band = divide((index_t)block_id(), plan.tiles_across);
    index_t matrix = divide(band, plan.tiles_down);
    Position corner;
    unravel(&op, matrix, 0, RANK - 3, &corner);
    corner.axis[RANK - 2] = (band - matrix * (index_t)plan.tiles_down.value) * TILE;
    corner.axis[RANK - 1] = ((index_t)block_id() - band * (index_t)plan.tiles_across.value) * TILE;

#if FOLD_ROWS > 1
    // A warp takes 4 by 8 squares, and each quarter of it 4 by 2, so that it reads few points.
    int down = ((thread_id() >> 6) * 4 + (thread_id() & 3)) * FOLD_ROWS;
    int across = ((thread_id() >> 5 & 1) * 8 + (thread_id() >> 2 & 7)) * PACK;
    int rows = MIN(tile_extent(&op, corner, RANK - 2) - down, FOLD_ROWS);
    if (rows <= 0 || across >= tile_extent(&op, corner, RANK - 1)) return;
    corner.axis[RANK - 2] += down;
    corner.axis[RANK - 1] += across;
    Inputs fetched[FOLD_ROWS];
    Position at[FOLD_ROWS];
    UNROLLED for (int row = 0; row < FOLD_ROWS; row++) {
        at[row] = corner;
        at[row].axis[RANK - 2] += MIN(row, rows - 1);
        fetched[row] = fetch(INPUT_ARGS &op, at[row], lanes_at(&op, corner), 0);
    }
    fetch_folds(INPUT_ARGS &op, corner, rows, lanes_at(&op, corner), fetched);
    UNROLLED for (int row = 0; row < FOLD_ROWS; row++)
        if (row < rows) store_pack(out, &op, at[row], lanes_at(&op, corner), &fetched[row]);
#else
    SHARED uint4 tiles[TILE_BYTES / 16];
    stage_inputs(INPUT_ARGS &op, corner, (LOCAL u8 *)tiles);
    block_barrier();

    int rows = tile_extent(&op, corner, RANK - 2), columns = tile_extent(&op, corner, RANK - 1);
    for (int first = thread_id() * PACK; first < TILE * TILE; first += THREADS * PACK) {
        if (first / TILE >= rows || first % TILE >= columns) continue;
        Position at = corner;
        at.axis[RANK - 2] += first / TILE;
        at.axis[RANK - 1] += first % TILE;
        Inputs fetched = fetch(INPUT_ARGS &op, at, lanes_at(&op, at), (LOCAL u8 *)tiles);
        store_pack(out, &op, at, lanes_at(&op, at), &fetched);
    }
#endif
}

#endif
