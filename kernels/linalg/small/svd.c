// The singular value decomposition, by the one-sided Jacobi method. Rotations make the columns
// orthogonal, and their lengths are then the singular values. `U` comes from a QR factorisation of
// those columns, which also gives directions to the columns that are zero.

#define A(row, column) own[(row) * PITCH + (column)]
#define V(row, column) A(ROWS + (row), column)
#define SORTED(row, column) A(ROWS + COLUMNS + (row), column)
// After the matrices come five lists with a value for each column.
#define LIST(list, at) SORTED(ROWS + (list), at)

KERNEL svd(SMALL_PARAMS) {
    begin_kernel();
    BEGIN_TEAMS();
    FOR_BLOCK(ROWS, COLUMNS, A(row, column) = ELEMENT(a, row, column); if (row < COLUMNS) V(row, column) = row == column)
    block_barrier();
    int exponent = normalize_matrix(own, &LIST(0, 0), member), rows = second ? ROWS + COLUMNS : ROWS;
    if (exponent == HIGHEST_i32) FAIL();

    UNTIL_CONVERGED(
        EACH(pair, 0, PAIRS) {
            COLUMNS_OF(pair);
            value_t low = 0;
            value_t off = 0;
            value_t high = 0;
            if (q < COLUMNS) for (int row = 0; row < ROWS; row++) {
                value_t x = A(row, p);
                value_t y = A(row, q);
                low = fma(x, x, low);
                off = fma(x, y, off);
                high = fma(y, y, high);
            }
            int matters = fmin(low, high) >= TINY && fabs(off) > EPSILON * sqrt(ROWS * low) * sqrt(high);
            set_turn(&LIST(0, 2 * pair), matters ? tangent_of(low, off, high) : 0);
            has_rotated |= LIST(0, 2 * pair + 1) != 0;
        }
        team_barrier();
        EACH_ROW(0, PAIRS) if (LIST(0, 2 * row + 1) != 0) {
            COLUMNS_OF(row);
            EACH_COLUMN(0, rows) rotate_pair(&A(column, p), &A(column, q), &LIST(0, 2 * row));
        }
        team_barrier();
    )

    EACH(column, 0, COLUMNS) LIST(0, column) = length_of(&A(0, column), PITCH, ROWS);
    team_barrier();
    EACH(column, 0, COLUMNS) {
        int rank = rank_of(&LIST(0, 0), 1, column, -1);
        value_t length = LIST(0, column), sign = sign_of(&V(0, column));
        LIST(1, rank) = ldexp(length, exponent), LIST(2, rank) = column, LIST(3, rank) = sign;
        // A column that is too short to have been rotated has no direction worth keeping.
        for (int row = 0; row < ROWS; row++) SORTED(row, rank) = length * length >= TINY ? sign * A(row, column) / length : 0;
    }
    team_barrier();
    if (second && !factorize(&SORTED(0, 0), own, &LIST(4, 0), member)) FAIL();
    block_barrier();
    STORE(first, 1, COLUMNS, LIST(1, column))
    if (second) {
        STORE(second, ROWS, COLUMNS, A(row, column) + 0)
        STORE(third, COLUMNS, COLUMNS, V(column, (int)LIST(2, row)) * LIST(3, row) + 0)
    }
    END_TEAMS();
}
