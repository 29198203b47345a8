// The QR factorisation, with no negative element on the diagonal of `R`.

#define R(row, column) own[(row) * PITCH + (column)]
#define Q(row, column) R(ROWS + (row), column)

KERNEL qr(SMALL_PARAMS) {
    begin_kernel();
    BEGIN_TEAMS();
    FOR_BLOCK(ROWS, COLUMNS, R(row, column) = ELEMENT(a, row, column))
    block_barrier();
    // Columns of very small or very large numbers need the scaling of the general method.
    EACH(column, 0, COLUMNS) {
        value_t largest = largest_of(&R(0, column), PITCH, ROWS);
        if (largest != 0 && !is_ordinary(largest, 2)) FAIL();
    }
    if (!factorize(&R(0, 0), &Q(0, 0), &Q(ROWS, 0), member)) FAIL();
    block_barrier();
    STORE(first, ROWS, STEPS, Q(row, column) + 0)
    STORE(second, STEPS, COLUMNS, column < row ? 0 : R(row, row) < 0 ? -R(row, column) : R(row, column))
    END_TEAMS();
}
