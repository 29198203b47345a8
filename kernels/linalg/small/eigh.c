// The eigenvalues and eigenvectors of a symmetric matrix, by the two-sided Jacobi method. Each
// rotation is applied to two columns and to the same two rows, and makes their common elements zero.

#define SIDE ROWS
#define A(row, column) own[(row) * PITCH + (column)]
#define V(row, column) A(SIDE + (row), column)
// After the two matrices come four values for each pair, and later three for each column.
#define EXTRA(at) own[2 * SIDE * PITCH + (at)]

KERNEL eigh(SMALL_PARAMS) {
    begin_kernel();
    BEGIN_TEAMS();
    FOR_BLOCK(SIDE, SIDE, A(row, column) = ELEMENT(a, MAX(row, column), MIN(row, column)); V(row, column) = row == column)
    block_barrier();
    int exponent = normalize_matrix(own, &EXTRA(0), member), rows = second ? 2 * SIDE : SIDE;
    if (exponent == HIGHEST_i32) FAIL();

    UNTIL_CONVERGED(
        EACH(pair, 0, PAIRS) {
            COLUMNS_OF(pair);
            value_t tangent = 0;
            if (q < SIDE) {
                value_t low = A(p, p);
                value_t high = A(q, q);
                value_t off = A(MAX(p, q), MIN(p, q));
                // Comparing with the diagonal keeps small eigenvalues accurate beside large ones.
                value_t squares = off * off;
                int matters = squares >= TINY ? squares > EPSILON * EPSILON / 4 * fabs(low * high)
                                              : fabs(off) > fmax(TINY, EPSILON * sqrt(fabs(low)) * sqrt(fabs(high)));
                if (matters) tangent = tangent_of(low, off, high);
                EXTRA(4 * pair + 2) = fma(-tangent, off, low);
                EXTRA(4 * pair + 3) = fma(tangent, off, high);
            }
            set_turn(&EXTRA(4 * pair), tangent);
            has_rotated |= tangent != 0;
        }
        team_barrier();
        EACH_ROW(0, PAIRS) if (EXTRA(4 * row + 1) != 0) {
            COLUMNS_OF(row);
            EACH_COLUMN(0, rows) rotate_pair(&A(column, p), &A(column, q), &EXTRA(4 * row));
        }
        team_barrier();
        EACH_ROW(0, PAIRS) if (EXTRA(4 * row + 1) != 0) {
            COLUMNS_OF(row);
            EACH_COLUMN(0, SIDE) {
                if (column != p && column != q) {
                    rotate_pair(&A(p, column), &A(q, column), &EXTRA(4 * row));
                } else {
                    A(column, column) = EXTRA(4 * row + 2 + (column == q));
                    A(p + q - column, column) = 0;
                }
            }
        }
        team_barrier();
    )

    EACH(column, 0, SIDE) {
        int rank = rank_of(own, PITCH + 1, column, 1);
        EXTRA(3 * rank) = ldexp(A(column, column), exponent);
        EXTRA(3 * rank + 1) = column;
        EXTRA(3 * rank + 2) = sign_of(&V(0, column));
    }
    block_barrier();
    STORE(first, 1, SIDE, EXTRA(3 * column))
    if (second) STORE(second, SIDE, SIDE, V(row, (int)EXTRA(3 * column + 1)) * EXTRA(3 * column + 2) + 0)
    END_TEAMS();
}
