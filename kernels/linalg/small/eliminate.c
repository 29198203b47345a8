// Gaussian elimination with partial pivoting, for solutions, inverses and determinants. The SIDES
// right-hand sides stand beside the matrix, and are eliminated with it.

#define SIDE ROWS
#define WIDTH (SIDE + SIDES)
#define A(row, column) own[(row) * PITCH + (column)]

KERNEL eliminate(SMALL_PARAMS) {
    begin_kernel();
    BEGIN_TEAMS();
    FOR_BLOCK(SIDE, SIDE, A(row, column) = ELEMENT(a, row, column))
#if SIDES
    // Without `b`, the right-hand sides are those of the identity.
#define B_COLUMN (panel * SIDES + column)
    FOR_BLOCK(SIDE, SIDES, A(row, SIDE + column) = b ? ELEMENT(b, row, MIN(B_COLUMN, (int)plan.sides - 1)) : row == B_COLUMN)
#endif
    block_barrier();
#if !SIDES
    // A zero pivot is trusted unless some element is extreme enough to have caused it by underflow.
    int has_extremes = 0;
    EACH(at, 0, SIDE * SIDE) {
        value_t x = A(at / SIDE, at % SIDE);
        has_extremes |= x != 0 && !is_ordinary(x, 4);
        if (!(fabs(x) < INFINITY)) FAIL();
    }
    // The determinant is `fraction` times 2 to the power of `exponent`.
    value_t fraction = 1;
    int exponent = 0;
#endif

    UNROLLED_IF_TINY for (int step = 0; step < SIDE; step++) {
        int best = step;
        value_t pivot = A(step, step);
        for (int row = step + 1; row < SIDE; row++) {
            value_t x = A(row, step);
            if (fabs(x) > fabs(pivot)) best = row, pivot = x;
        }
#if SIDES
        if (!is_ordinary(pivot, 2)) FAIL();
#else
        if (fraction != 0) {
            if (pivot == 0 ? has_extremes : !is_ordinary(pivot, 2)) FAIL();
            int more;
            fraction = frexp(fraction * (best == step ? pivot : -pivot), &more);
            exponent += more;
        }
#endif
        team_barrier();
        EACH(column, step, WIDTH) {
            value_t x = A(best, column);
            A(best, column) = A(step, column), A(step, column) = x;
        }
        team_barrier();
        EACH(row, step + 1, SIDE) A(row, step) /= pivot;
        team_barrier();
        EACH_COLUMN(step + 1, WIDTH) {
            value_t x = A(step, column);
            EACH_ROW(step + 1, SIDE) A(row, column) = fma(-A(row, step), x, A(row, column));
        }
        team_barrier();
    }

#if SIDES
    UNROLLED_IF_TINY for (int step = SIDE - 1; step >= 0; step--) {
        EACH(column, SIDE, WIDTH) A(step, column) /= A(step, step);
        team_barrier();
        EACH_COLUMN(SIDE, WIDTH) {
            value_t x = A(step, column);
            EACH_ROW(0, step) A(row, column) = fma(-A(row, step), x, A(row, column));
        }
        team_barrier();
    }
    block_barrier();
    FOR_BLOCK(SIDE, SIDES, if (B_COLUMN < plan.sides)
        PUT(first[((i64)matrix * SIDE + row) * plan.sides + B_COLUMN], A(row, SIDE + column), 0))
#else
    // With a second output, the results are the sign and the logarithm. Adding 0 turns -0 into 0.
    if (member == 0) {
        own[0] = second ? (fraction > 0) - (fraction < 0) : ldexp(fraction, exponent) + 0;
        // Doubling the fraction makes the logarithm of 1 exactly 0.
        if (second) own[1] = log(2 * fabs(fraction)) + (exponent - 1) * log((value_t)2);
    }
    block_barrier();
    FOR_BLOCK(1, 1, PUT(first[matrix], own[0], 1) if (second) PUT(second[matrix], own[1], 1))
#endif
    END_TEAMS();
}
