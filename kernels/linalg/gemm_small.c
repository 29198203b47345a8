// c = alpha * a * b + beta * c for matrices with few terms in each sum, in batches of any length.
//
// Such products wait for memory, not for arithmetic, so nothing is staged in shared memory. A thread
// computes ITEMS patches of SIDE by SIDE results, and the cache serves the loads that threads share.
// A patch's rows and columns are spread out, so that adjacent threads touch adjacent elements.

#define EACH(index, count) UNROLLED for (int index = 0; index < (count); index++)
// Every distance within an operand fits 32 bits.
#define START(lines) (outer * (int)(lines).outer_stride + inner * (int)(lines).batch_stride)

KERNEL gemm_small(GLOBAL output_t *c, GLOBAL const output_t *a, GLOBAL const output_t *b, SmallGemmPlan plan) {
    begin_kernel();
    int first = block_id() * (ITEMS * THREADS) + thread_id(), m = (int)plan.m, n = (int)plan.n;
    int down = (int)plan.down.value, across = (int)plan.across.value;
    a += plan.a.offset, b += plan.b.offset, c += plan.c.offset;
    int a_at[ITEMS][SIDE], b_at[ITEMS][SIDE], c_at[ITEMS], top[ITEMS], left[ITEMS];
    value_t sums[ITEMS][SIDE][SIDE];
    EACH(item, ITEMS) {
        int patch = MIN(first + item * THREADS, (int)plan.patches - 1);
        int band = quotient(patch, plan.across), number = quotient(band, plan.down);
        int outer = quotient(number, plan.batch), inner = number - outer * (int)plan.batch.value;
        top[item] = band - number * down, left[item] = patch - band * across;
        c_at[item] = START(plan.c);
        EACH(i, SIDE) {
            a_at[item][i] = START(plan.a) + MIN(top[item] + i * down, m - 1) * (int)plan.a.line_stride;
            b_at[item][i] = START(plan.b) + MIN(left[item] + i * across, n - 1) * (int)plan.b.line_stride;
            EACH(j, SIDE) sums[item][i][j] = 0;
        }
    }
#if SIDE * ITEMS == 1
    _Pragma("unroll 32")
#else
    _Pragma("unroll 4")
#endif
    for (int depth = 0; depth < (int)plan.k; depth++, a += plan.a.depth_stride, b += plan.b.depth_stride) {
        EACH(item, ITEMS) EACH(i, SIDE) EACH(j, SIDE)
            sums[item][i][j] = MULTIPLY_ADD(WIDEN(a[a_at[item][i]]), WIDEN(b[b_at[item][j]]), sums[item][i][j]);
    }

    value_t alpha = FROM_BITS(plan.alpha), beta = FROM_BITS(plan.beta);
    EACH(item, ITEMS) EACH(i, SIDE) EACH(j, SIDE) {
        int row = top[item] + i * down, column = left[item] + j * across;
        if (first + item * THREADS >= plan.patches || row >= m || column >= n) continue;
        GLOBAL output_t *to = c + (c_at[item] + row * (int)plan.c.line_stride + column * (int)plan.c.depth_stride);
        value_t scaled = alpha * sums[item][i][j];
        *to = NARROW(beta == 0 ? scaled : MULTIPLY_ADD(beta, WIDEN(*to), scaled));
    }
}
