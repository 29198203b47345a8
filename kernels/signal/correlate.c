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
#define HELD_ROWS (TILE_ROWS + CHUNK_ROWS - 1)
// This many adjacent threads copy each row to and from shared memory.
#define COPIERS (TILE_ROWS == 1 ? THREADS : 32)
#define FOR_OWN_ROWS(y, i, count) UNROLLED for (int i = 0, y = thread_id() / COPIERS; i * (THREADS / COPIERS) < (count); i++, y += THREADS / COPIERS)
#define FOR_OWN_COLUMNS(x, j, count) UNROLLED for (int j = 0, x = thread_id() % COPIERS; j * COPIERS < (count); j++, x += COPIERS)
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

// Adds the products of `count` weights, at most RUN. The second half of `window` holds the elements under the
// first weight, and `next` points to those that follow them.
INLINE void add_products(value_t *sums, value_t *window, LOCAL const value_t *next, LOCAL const value_t *weights, int count) {
    UNROLLED for (int i = 0; i < RUN; i++) window[i] = window[RUN + i];
    UNROLLED for (int i = 0; i < RUN; i++) window[RUN + i] = next[i];
    UNROLLED for (int tap = 0; tap < RUN; tap++) {
        value_t weight = weights[tap];
        if (tap < count) UNROLLED for (int i = 0; i < RUN; i++) sums[i] = MULTIPLY_ADD(window[tap + i], weight, sums[i]);
    }
}

KERNEL correlate(GLOBAL value_t *out, GLOBAL const value_t *source, GLOBAL const value_t *weights, CorrelationPlan plan) {
    begin_kernel();
    SHARED value_t held[HELD_ROWS * PITCH];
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
            value_t loaded[(HELD_ROWS * COPIERS + THREADS - 1) / THREADS][(HELD_COLUMNS + COPIERS - 1) / COPIERS];
            FOR_OWN_ROWS(y, i, HELD_ROWS) {
                GLOBAL const value_t *row = source + corner + y * plan.input_columns;
                FOR_OWN_COLUMNS(x, j, HELD_COLUMNS) loaded[i][j] = y >= low_y && y < high_y && x >= low_x && x < high_x ? row[x] : 0;
            }
            FOR_OWN_ROWS(y, i, HELD_ROWS) FOR_OWN_COLUMNS(x, j, HELD_COLUMNS) {
                if (y < HELD_ROWS && x < HELD_COLUMNS) held[y * PITCH + SPREAD(thread_id() % COPIERS) + j * SPREAD(COPIERS)] = loaded[i][j];
            }
            int tap_y = thread_id() / CHUNK_COLUMNS, tap_x = thread_id() % CHUNK_COLUMNS;
            if (tap_y < height) taps[thread_id()] = tap_x < width ? weights[(y0 + tap_y) * plan.kernel_columns + x0 + tap_x] : 0;
            block_barrier();

            // Summing each chunk apart keeps long sums accurate.
            value_t parts[RUN], window[2 * RUN];
            UNROLLED for (int i = 0; i < RUN; i++) parts[i] = 0;
            for (int y = 0; y < height; y++) {
                LOCAL const value_t *next = own + y * PITCH;
                UNROLLED for (int i = 0; i < RUN; i++) window[RUN + i] = next[i];
                int x = 0;
                for (; x + RUN <= width; x += RUN) add_products(parts, window, next += RUN + 1, taps + y * CHUNK_COLUMNS + x, RUN);
                if (x < width) add_products(parts, window, next + RUN + 1, taps + y * CHUNK_COLUMNS + x, width - x);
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
    bool has_nan = false;
    FOR_OWN_ROWS(y, i, TILE_ROWS) {
        GLOBAL value_t *row = out + y * plan.output_columns;
        FOR_OWN_COLUMNS(x, j, TILE_COLUMNS) {
            value_t sum = held[y * PITCH + SPREAD(thread_id() % COPIERS) + j * SPREAD(COPIERS)];
            has_nan |= sum != sum;
            if (y < rows && x < columns) row[x] = sum;
        }
    }
    if (!has_nan) return;

    // A zero from beyond an edge may have met a weight that is not finite.
    for (int y = thread_id() / COPIERS; y < rows; y += THREADS / COPIERS) {
        for (int x = thread_id() % COPIERS; x < columns; x += COPIERS) {
            value_t sum = held[y * PITCH + SPREAD(x)];
            bool is_at_edge = top + y < 0 || left + x < 0 || top + y + plan.kernel_rows > plan.input_rows || left + x + plan.kernel_columns > plan.input_columns;
            if (sum != sum && is_at_edge) out[y * plan.output_columns + x] = exact_sum(source, weights, &plan, top + y, left + x);
        }
    }
}
