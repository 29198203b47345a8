// c = alpha * a * b + beta * c for a batch of matrices with any strides.
//
// This is a shared-memory tiled product with register blocking. A block computes a 128 by 128 tile
// of c, and each thread keeps 8 by 8 of those sums in registers. The block walks along k in slices
// of DEPTH, which it stages in shared memory. The next slice is prefetched into registers while the
// current one is multiplied.
//
// With another term in place of the product, the same kernel gives distances between rows and columns.

#define SIDE 128
#define DEPTH (64 / (int)sizeof(value_t))
#define LOADS (SIDE * DEPTH / THREADS)

INLINE value_t add_term(value_t x, value_t y, value_t sum) {
#if TERM_PRODUCT
    return MULTIPLY_ADD(x, y, sum);
#elif TERM_MANHATTAN
    return sum + fabs(x - y);
#elif TERM_CHEBYSHEV
    value_t gap = fabs(x - y);
    return gap > sum || gap != gap ? gap : sum;
#else
    return fma(x - y, x - y, sum);
#endif
}

// Four adjacent values, aligned so that a thread can read them with vector loads.
typedef struct ALIGNED(16) { value_t at[4]; } Quad;
// A slice of a matrix, which is seen as lines that run along k: the rows of a or the columns of b.
// The extra quad is padding against bank conflicts when one line is stored.
typedef struct { Quad quads[DEPTH][SIDE / 4 + 1]; } Slice;

// The line and the depth, within a slice, of a thread's load number `i`. Adjacent threads follow
// the direction in which the matrix is dense, so the loads are coalesced.
INLINE int line_of(int dense_in_depth, int i) {
    return dense_in_depth ? thread_id() / DEPTH + i * (THREADS / DEPTH) : thread_id() % SIDE;
}

INLINE int depth_of(int dense_in_depth, int i) {
    return dense_in_depth ? thread_id() % DEPTH : thread_id() / SIDE + i * (THREADS / SIDE);
}

INLINE void load_slice(GLOBAL const output_t *corner, Lines matrix, int dense_in_depth, int lines,
                       int depths, value_t *held) {
    GLOBAL const output_t *from = corner + line_of(dense_in_depth, 0) * matrix.line_stride
                                         + depth_of(dense_in_depth, 0) * matrix.depth_stride;
    i64 hop = dense_in_depth ? THREADS / DEPTH * matrix.line_stride : THREADS / SIDE * matrix.depth_stride;
    UNROLLED for (int i = 0; i < LOADS; i++) {
        int exists = line_of(dense_in_depth, i) < lines && depth_of(dense_in_depth, i) < depths;
        held[i] = exists ? WIDEN(from[i * hop]) : 0;
    }
}

INLINE void stage_slice(LOCAL Slice *slice, int dense_in_depth, const value_t *held) {
    UNROLLED for (int i = 0; i < LOADS; i++) {
        int line = line_of(dense_in_depth, i);
        slice->quads[depth_of(dense_in_depth, i)][line / 4].at[line % 4] = held[i];
    }
}

KERNEL gemm(GLOBAL output_t *c, GLOBAL const output_t *a, GLOBAL const output_t *b, GemmPlan plan) {
    begin_kernel();
    SHARED Slice a_slice, b_slice;
    i64 band = (i64)block_id() / plan.tiles_across, matrix = band / plan.tiles_down;
    i64 top = band % plan.tiles_down * SIDE, left = (i64)block_id() % plan.tiles_across * SIDE;
    int rows = (int)MIN(SIDE, plan.m - top), columns = (int)MIN(SIDE, plan.n - left);
    i64 outer = matrix / plan.batch, inner = matrix - outer * plan.batch;
    a += MATRIX_AT(plan.a, outer, inner) + top * plan.a.line_stride;
    b += MATRIX_AT(plan.b, outer, inner) + left * plan.b.line_stride;
    c += MATRIX_AT(plan.c, outer, inner) + top * plan.c.line_stride + left * plan.c.depth_stride;

    // A thread has two quads each way, half a tile apart, so a warp reads shared memory densely.
    int down = thread_id() / 16, across = thread_id() % 16;
    value_t sums[8][8], a_held[LOADS], b_held[LOADS];
    UNROLLED for (int i = 0; i < 64; i++) sums[i / 8][i % 8] = 0;

    load_slice(a, plan.a, A_DENSE_IN_DEPTH, rows, (int)MIN(DEPTH, plan.k), a_held);
    load_slice(b, plan.b, B_DENSE_IN_DEPTH, columns, (int)MIN(DEPTH, plan.k), b_held);
    for (i64 remaining = plan.k; remaining > 0; remaining -= DEPTH) {
        stage_slice(&a_slice, A_DENSE_IN_DEPTH, a_held);
        stage_slice(&b_slice, B_DENSE_IN_DEPTH, b_held);
        block_barrier();
        a += DEPTH * plan.a.depth_stride;
        b += DEPTH * plan.b.depth_stride;
        load_slice(a, plan.a, A_DENSE_IN_DEPTH, rows, (int)MIN(DEPTH, remaining - DEPTH), a_held);
        load_slice(b, plan.b, B_DENSE_IN_DEPTH, columns, (int)MIN(DEPTH, remaining - DEPTH), b_held);
        UNROLLED for (int depth = 0; depth < DEPTH; depth++) {
            Quad x[2] = {a_slice.quads[depth][down], a_slice.quads[depth][16 + down]};
            Quad y[2] = {b_slice.quads[depth][across], b_slice.quads[depth][16 + across]};
            UNROLLED for (int i = 0; i < 8; i++)
                UNROLLED for (int j = 0; j < 8; j++)
                    sums[i][j] = add_term(x[i / 4].at[i % 4], y[j / 4].at[j % 4], sums[i][j]);
        }
        block_barrier();
    }

#define ROW(i) ((i) / 4 * 64 + down * 4 + (i) % 4)
#define COLUMN(j) ((j) / 4 * 64 + across * 4 + (j) % 4)
#define RESULT(i, j) c[ROW(i) * plan.c.line_stride + COLUMN(j) * plan.c.depth_stride]
    value_t alpha = FROM_BITS(plan.alpha), beta = FROM_BITS(plan.beta);
    u64 out_of_range = 0;
    UNROLLED for (int i = 0; i < 8; i++) {
        UNROLLED for (int j = 0; j < 8; j++) {
            if (ROW(i) >= rows || COLUMN(j) >= columns) continue;
#if TERM_EUCLIDEAN
            if (sums[i][j] < OF_VALUE(SMALL_SQUARES) || sums[i][j] == INFINITY) out_of_range |= (u64)1 << (8 * i + j);
            RESULT(i, j) = sqrt(sums[i][j]);
#else
            value_t scaled = alpha * sums[i][j];
            RESULT(i, j) = NARROW(beta == 0 ? scaled : MULTIPLY_ADD(beta, WIDEN(RESULT(i, j)), scaled));
#endif
        }
    }

#if TERM_EUCLIDEAN
    // Repeat the sums that overflowed or underflowed, from scaled differences.
    i64 passed = (plan.k + DEPTH - 1) / DEPTH * DEPTH;
    while (out_of_range) {
        int at = 63 - leading_zeros(out_of_range), i = at / 8, j = at % 8;
        out_of_range ^= (u64)1 << at;
        value_t scale = RESULT(i, j) < 1 ? OF_VALUE(SCALE_UP) : OF_VALUE(SCALE_DOWN), sum = 0;
        for (i64 depth = -passed; depth < plan.k - passed; depth++) {
            value_t x = a[ROW(i) * plan.a.line_stride + depth * plan.a.depth_stride];
            value_t y = b[COLUMN(j) * plan.b.line_stride + depth * plan.b.depth_stride];
            sum = fma((x - y) * scale, (x - y) * scale, sum);
        }
        RESULT(i, j) = sqrt(sum) / scale;
    }
#endif
}
