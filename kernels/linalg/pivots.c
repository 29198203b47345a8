// Turns the row swaps of an LU factorisation, as LAPACK records them, into an order of rows.

// Each thread follows one row through all the swaps.
KERNEL order_rows(GLOBAL i64 *order, GLOBAL i64 *swap_counts, GLOBAL const i32 *swaps, PivotsPlan plan) {
    begin_kernel();
    i64 thread = (i64)block_id() * THREADS + thread_id(), matrix = thread / plan.rows;
    if (matrix >= plan.matrices) return;
    swaps += matrix * plan.swaps;
    int row = (int)(thread - matrix * plan.rows), place = row, count = 0;
    for (int step = 0; step < (int)plan.swaps; step++) {
        // LAPACK counts rows from 1. A NaN in the matrix can produce a swap with an invalid row.
        int other = swaps[step] - 1;
        if (other < step || other >= (int)plan.rows) other = step;
        count += other != step;
        place = place == step ? other : place == other ? step : place;
    }
    order[matrix * plan.rows + place] = row;
    if (row == 0) swap_counts[matrix] = count;
}
