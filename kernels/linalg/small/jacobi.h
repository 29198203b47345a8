// What the two Jacobi methods share. Both rotate pairs of columns until no pair needs it. A sweep
// visits every pair in ROUNDS rounds, as a round-robin tournament does, so the pairs of one round
// have no column in common and can be rotated at once.

#define PAIRS ((COLUMNS + 1) / 2)
#define ROUNDS (2 * PAIRS - 1)
// Convergence is quadratic, and takes about ten sweeps for the largest matrices.
#define MAX_SWEEPS 60

// Defines the columns `p` and `q` of a pair. With an odd number of columns, one `q` is past the end.
#define COLUMNS_OF(pair) int p = (round + (pair)) % ROUNDS, q = (pair) == 0 ? ROUNDS : (round + ROUNDS - (pair)) % ROUNDS

// Runs `round_body` until no team of the block sets `has_rotated` in a whole sweep. A matrix that
// has converged is not changed by the sweeps that its neighbours still need.
#define UNTIL_CONVERGED(round_body)                                      \
    for (int sweep = 1, is_busy = 1; is_busy; sweep++) {                 \
        int has_rotated = 0;                                             \
        ROLLED for (int round = 0; round < ROUNDS; round++) { round_body } \
        if (has_rotated && sweep == MAX_SWEEPS) FAIL();                  \
        is_busy = any_thread(has_rotated, 1, &vote) && sweep < MAX_SWEEPS; \
        block_barrier();                                                 \
    }

// The tangent of the rotation that makes the symmetric matrix [[first, off], [off, last]] diagonal.
INLINE value_t tangent_of(value_t first, value_t off, value_t last) {
    value_t gap = (last - first) / 2, squares = fma(gap, gap, off * off);
    return off / (gap + copysign(squares >= TINY ? sqrt(squares) : hypot(gap, off), gap));
}

// `turn` holds the cosine and the sine.
INLINE void rotate_pair(LOCAL value_t *x, LOCAL value_t *y, LOCAL const value_t *turn) {
    value_t cosine = turn[0], sine = turn[1], old_x = *x, old_y = *y;
    *x = fma(cosine, old_x, -sine * old_y);
    *y = fma(sine, old_x, cosine * old_y);
}

INLINE void set_turn(LOCAL value_t *turn, value_t tangent) {
    value_t cosine = tangent == 0 ? 1 : 1 / sqrt(fma(tangent, tangent, (value_t)1));
    turn[0] = cosine, turn[1] = tangent * cosine;
}

// Scales a matrix by a power of two, so that its largest element is near 1, and returns the exponent
// that undoes it. A matrix that is not finite becomes zero, and the result is then HIGHEST_i32.
INLINE int normalize_matrix(LOCAL value_t *x, LOCAL value_t *scratch, int member) {
    EACH(column, 0, COLUMNS) scratch[column] = largest_of(x + column, PITCH, ROWS);
    team_barrier();
    value_t largest = largest_of(scratch, 1, COLUMNS);
    int exponent = 0, is_finite = largest < INFINITY;
    if (is_finite) frexp(largest, &exponent);
    EACH_ROW(0, ROWS) EACH_COLUMN(0, COLUMNS) x[row * PITCH + column] = is_finite ? ldexp(x[row * PITCH + column], -exponent) : 0;
    team_barrier();
    return is_finite ? exponent : HIGHEST_i32;
}

// The place of `values[column]` in ascending order, if `direction` is 1, or in descending order.
INLINE int rank_of(LOCAL const value_t *values, int stride, int column, int direction) {
    value_t own = direction * values[column * stride];
    int rank = 0;
    for (int other = 0; other < COLUMNS; other++) {
        value_t theirs = direction * values[other * stride];
        rank += theirs < own || (theirs == own && other < column);
    }
    return rank;
}

// The sign of a vector's first element that is about its largest. Multiplying by it gives the
// vector the same direction on every device.
INLINE value_t sign_of(LOCAL const value_t *vector) {
    value_t threshold = largest_of(vector, PITCH, COLUMNS) * 0.999f, sign = 1;
    for (int row = COLUMNS - 1; row >= 0; row--)
        if (fabs(vector[row * PITCH]) >= threshold) sign = vector[row * PITCH] < 0 ? -1 : 1;
    return sign;
}
