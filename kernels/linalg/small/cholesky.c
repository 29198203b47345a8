// The Cholesky factor, from the lower triangle. Each step finishes one column, and subtracts its
// outer product from the columns to its right.

#define SIDE ROWS
#define A(row, column) own[(row) * PITCH + (column)]

KERNEL cholesky(SMALL_PARAMS) {
    begin_kernel();
    BEGIN_TEAMS();
    FOR_BLOCK(SIDE, SIDE, A(row, column) = ELEMENT(a, row, column))
    block_barrier();
    UNROLLED_IF_TINY for (int step = 0; step < SIDE; step++) {
        value_t pivot = A(step, step), root = sqrt(pivot);
        if (!(pivot > 0 && is_ordinary(pivot, 2))) FAIL();
        team_barrier();
        EACH(row, step, SIDE) A(row, step) = row == step ? root : A(row, step) / root;
        team_barrier();
        EACH_COLUMN(step + 1, SIDE) {
            value_t x = A(column, step);
            EACH_ROW(column, SIDE) A(row, column) = fma(-A(row, step), x, A(row, column));
        }
        team_barrier();
    }
    block_barrier();
    STORE(first, SIDE, SIDE, column <= row ? A(row, column) : 0)
    END_TEAMS();
}
