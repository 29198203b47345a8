// QR factorisation of small column-major matrices by Householder reflections. Each thread
// factorises one matrix.

// Multiplies the `len` elements of `x` by I - tau v v', where `v` starts with an implied 1.
INLINE void reflect(GLOBAL value_t *x, GLOBAL const value_t *v, value_t tau, int len) {
    value_t dot = x[0];
    for (int i = 1; i < len; i++) dot = fma(v[i], x[i], dot);
    dot *= tau;
    x[0] -= dot;
    for (int i = 1; i < len; i++) x[i] = fma(-dot, v[i], x[i]);
}

// Finds the reflection that maps `x` onto the first axis, and returns its `tau`. Overwrites `x[0]`
// with the signed length of `x`, and the rest of `x` with the rest of `v`.
INLINE value_t make_reflector(GLOBAL value_t *x, int len) {
    value_t largest = 0, squares = 0;
    for (int i = 1; i < len; i++) largest = fmax(largest, fabs(x[i]));
    if (largest == 0) return 0;
    largest = fmax(largest, fabs(x[0]));
    for (int i = 0; i < len; i++) {
        x[i] /= largest;
        squares = fma(x[i], x[i], squares);
    }
    value_t head = x[0], length = -copysign(sqrt(squares), head);
    for (int i = 1; i < len; i++) x[i] /= head - length;
    x[0] = length * largest;
    return (length - head) / length;
}

KERNEL householder(GLOBAL value_t *a, GLOBAL value_t *q, HouseholderPlan plan) {
    begin_kernel();
    i64 matrix = (i64)block_id() * THREADS + thread_id();
    if (matrix >= plan.matrices) return;
    int m = (int)plan.rows, n = (int)plan.columns, k = MIN(m, n);
    a += matrix * m * n;
    q += matrix * m * k;

    value_t taus[MAX_SIDE];
    for (int step = 0; step < k; step++) {
        GLOBAL value_t *v = a + step * m + step;
        taus[step] = make_reflector(v, m - step);
        for (int column = step + 1; column < n; column++) reflect(a + column * m + step, v, taus[step], m - step);
    }
    for (int column = 0; column < k; column++) {
        for (int row = 0; row < m; row++) q[column * m + row] = row == column;
        for (int step = column; step >= 0; step--)
            reflect(q + column * m + step, a + step * m + step, taus[step], m - step);
    }
}
