// QR factorisation by Householder reflections, of a matrix whose rows lie PITCH apart.

#define STEPS MIN(ROWS, COLUMNS)

// Multiplies `len` elements of the column `x` by I - tau v v', where `v` starts with an implied 1.
INLINE void reflect(LOCAL value_t *x, LOCAL const value_t *v, value_t tau, int len) {
    value_t dot = x[0];
    for (int i = 1; i < len; i++) dot = fma(v[i * PITCH], x[i * PITCH], dot);
    dot *= tau;
    x[0] -= dot;
    for (int i = 1; i < len; i++) x[i * PITCH] = fma(-dot, v[i * PITCH], x[i * PITCH]);
}

// Leaves `R` on and above the diagonal of `r`, and writes `Q`. The signs of the columns of `Q` are
// those that make the diagonal of `R` positive, but `R` is left without them. Returns false if a
// column was too short for a reflection to be accurate.
INLINE int factorize(LOCAL value_t *r, LOCAL value_t *q, LOCAL value_t *taus, int member) {
    int is_accurate = 1;
    for (int step = 0; step < STEPS; step++) {
        LOCAL value_t *v = r + step * PITCH + step;
        int len = ROWS - step, is_done = largest_of(v + PITCH, PITCH, len - 1) == 0;
        value_t head = v[0], length = is_done ? head : -copysign(length_of(v, PITCH, len), head);
        value_t tau = is_done ? 0 : (length - head) / length;
        is_accurate &= is_done || fabs(length) >= TINY;
        team_barrier();
        if (!is_done) EACH(i, 0, len) v[i * PITCH] = i == 0 ? length : v[i * PITCH] / (head - length);
        if (member == 0) taus[step] = tau;
        team_barrier();
        EACH(column, 1, COLUMNS - step) reflect(v + column, v, tau, len);
        team_barrier();
    }
    EACH(column, 0, STEPS) {
        for (int row = 0; row < ROWS; row++) q[row * PITCH + column] = 0;
        q[column * PITCH + column] = r[column * PITCH + column] < 0 ? -1 : 1;
        for (int step = column; step >= 0; step--)
            reflect(q + step * PITCH + column, r + step * PITCH + step, taus[step], ROWS - step);
    }
    return is_accurate;
}
