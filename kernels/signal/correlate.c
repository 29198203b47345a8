// Direct correlation. The host's version is src/backend/cpu/kernels/signal/correlate.rs.
//
// A block computes a tile of results, and a thread RUN adjacent ones. The kernel is taken in chunks. For
// each, the block copies the elements under its tile to shared memory, and a thread slides a window over
// them in registers, so that one load serves RUN products.

#define RUN 8
#define TILE_ROWS (THREADS / ACROSS)
#define TILE_COLUMNS (ACROSS * RUN)
#define CHUNK_ROWS (TILE_ROWS == 1 ? 1 : 8)
#define CHUNK_COLUMNS (TILE_ROWS == 1 ? 256 : 16)
#define HELD_COLUMNS (TILE_COLUMNS + CHUNK_COLUMNS)
// A gap after each run, and for 32-bit values some more after each row, put a warp's loads in different banks.
#define SPREAD(column) ((column) + (column) / RUN)
#define PITCH (SPREAD(HELD_COLUMNS) + (sizeof(value_t) == 4 ? (SPREAD(TILE_COLUMNS) - SPREAD(HELD_COLUMNS)) & 31 : 0))

// One result, with the terms beyond the edges left out instead of taken as zeros.
INLINE value_t exact_sum(GLOBAL const value_t *source, GLOBAL const value_t *weights, const CorrelationPlan *plan, i64 top, i64 left) {
    value_t sum = 0;
    for (i64 y = MAX(-top, 0); y < MIN(plan->kernel_rows, plan->input_rows - top); y++)
        for (i64 x = MAX(-left, 0); x < MIN(plan->kernel_columns, plan->input_columns - left); x++)
            sum = MULTIPLY_ADD(source[(top + y) * plan->input_columns + left + x], weights[y * plan->kernel_columns + x], sum);
    return sum;
}

KERNEL correlate(GLOBAL value_t *out, GLOBAL const value_t *source, GLOBAL const value_t *weights, CorrelationPlan plan) {
    begin_kernel();
    SHARED value_t held[(TILE_ROWS + CHUNK_ROWS - 1) * PITCH];
    SHARED value_t taps[CHUNK_ROWS * CHUNK_COLUMNS];
    int band = quotient((int)block_id(), plan.tiles_across), matrix = quotient(band, plan.tiles_down);
    i64 first_row = (band - matrix * plan.tiles_down.value) * TILE_ROWS;
    i64 first_column = ((i64)block_id() - band * plan.tiles_across.value) * TILE_COLUMNS;
    i64 top = first_row - plan.rows_before, left = first_column - plan.columns_before;
    source += plan.source_offset + matrix * plan.input_rows * plan.input_columns;
    weights += plan.weight_offset;
    LOCAL value_t *own = held + thread_id() / ACROSS * PITCH + SPREAD(thread_id() % ACROSS * RUN);

    value_t sums[RUN];
    UNROLLED for (int i = 0; i < RUN; i++) sums[i] = 0;
    // Only these weights meet the input anywhere in the tile.
    i64 end_y = MIN(plan.kernel_rows, plan.input_rows - top), end_x = MIN(plan.kernel_columns, plan.input_columns - left);
    for (i64 y0 = MAX(1 - TILE_ROWS - top, 0); y0 < end_y; y0 += CHUNK_ROWS) {
        for (i64 x0 = MAX(1 - TILE_COLUMNS - left, 0); x0 < end_x; x0 += CHUNK_COLUMNS) {
            int height = (int)MIN(end_y - y0, (i64)CHUNK_ROWS), width = (int)MIN(end_x - x0, (i64)CHUNK_COLUMNS);
            // The bounds of the input, counted from the corner of what is held.
            int low_y = (int)MAX(-(top + y0), 0), high_y = (int)MIN(plan.input_rows - (top + y0), (i64)(TILE_ROWS + height - 1));
            int low_x = (int)MAX(-(left + x0), 0), high_x = (int)MIN(plan.input_columns - (left + x0), (i64)(TILE_COLUMNS + width - 1));
            i64 corner = (top + y0) * plan.input_columns + left + x0;
            enum { HELD = (TILE_ROWS + CHUNK_ROWS - 1) * HELD_COLUMNS, LOADS = (HELD + THREADS - 1) / THREADS };
            value_t loaded[LOADS];
            UNROLLED for (int i = 0; i < LOADS; i++) {
                int y = (i * THREADS + thread_id()) / HELD_COLUMNS, x = (i * THREADS + thread_id()) % HELD_COLUMNS;
                loaded[i] = y >= low_y && y < high_y && x >= low_x && x < high_x ? source[corner + y * plan.input_columns + x] : 0;
            }
            UNROLLED for (int i = 0; i < LOADS; i++) {
                int at = i * THREADS + thread_id();
                if (at < HELD) held[at / HELD_COLUMNS * PITCH + SPREAD(at % HELD_COLUMNS)] = loaded[i];
            }
            int tap_y = thread_id() / CHUNK_COLUMNS, tap_x = thread_id() % CHUNK_COLUMNS;
            if (tap_y < height && tap_x < width) taps[thread_id()] = weights[(y0 + tap_y) * plan.kernel_columns + x0 + tap_x];
            block_barrier();

            // Summing each chunk apart keeps long sums accurate.
            value_t parts[RUN], window[2 * RUN];
            UNROLLED for (int i = 0; i < RUN; i++) parts[i] = 0;
            for (int y = 0; y < height; y++) {
                UNROLLED for (int i = 0; i < RUN; i++) window[RUN + i] = own[y * PITCH + i];
                for (int x = 0; x < width; x += RUN) {
                    UNROLLED for (int i = 0; i < RUN; i++) window[i] = window[RUN + i];
                    UNROLLED for (int tap = 0; tap < RUN; tap++) {
                        if (x + tap >= width) break;
                        value_t weight = taps[y * CHUNK_COLUMNS + x + tap];
                        window[RUN + tap] = own[y * PITCH + SPREAD(x + RUN) + tap];
                        UNROLLED for (int i = 0; i < RUN; i++) parts[i] = MULTIPLY_ADD(window[tap + i], weight, parts[i]);
                    }
                }
            }
            UNROLLED for (int i = 0; i < RUN; i++) sums[i] += parts[i];
            block_barrier();
        }
    }

    // Passing through shared memory lets neighbouring threads store neighbouring results.
    UNROLLED for (int i = 0; i < RUN; i++) own[i] = sums[i];
    block_barrier();
    int rows = (int)MIN(plan.output_rows - first_row, (i64)TILE_ROWS), columns = (int)MIN(plan.output_columns - first_column, (i64)TILE_COLUMNS);
    out += (matrix * plan.output_rows + first_row) * plan.output_columns + first_column;
    for (int at = thread_id(); at < rows * TILE_COLUMNS; at += THREADS) {
        int y = at / TILE_COLUMNS, x = at % TILE_COLUMNS;
        if (x >= columns) continue;
        value_t sum = held[y * PITCH + SPREAD(x)];
        // A zero from beyond an edge may have met a weight that is not finite.
        if (sum != sum && (top + y < 0 || left + x < 0 || top + y + plan.kernel_rows > plan.input_rows || left + x + plan.kernel_columns > plan.input_columns))
            sum = exact_sum(source, weights, &plan, top + y, left + x);
        out[y * plan.output_columns + x] = sum;
    }
}
