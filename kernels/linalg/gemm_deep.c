// c = alpha * a * b + beta * c where the result is small and the sums are long, as in the Gram matrix of
// a table. A tile of gemm.c would be mostly empty.
//
// A block computes one whole result, which has DOWN by ACROSS patches of 4 by 4 sums. Its threads form
// groups with one thread for each patch. The block stages a slice of both factors in shared memory, and
// the groups take the slice's depths in turn. With IS_SYMMETRIC, b is the transpose of a, so only a is
// staged, and only the patches up to the diagonal are computed.

#define SPACE (16 * THREADS)
#define PATCHES (IS_SYMMETRIC ? DOWN * (DOWN + 1) / 2 : DOWN * ACROSS)
#define GROUPS (THREADS / PATCHES)
// At each depth, a slice has the lines of a and then those of b.
#define B_START (IS_SYMMETRIC ? 0 : 4 * DOWN)
#define WIDTH (B_START + 4 * ACROSS)
#define DEPTH (SPACE / WIDTH / GROUPS * GROUPS)
#define EACH_LOAD UNROLLED for (int i = 0, at = thread_id(); i < 16; i++, at += THREADS)

// A patch's lines come in runs of 16 bytes, and neighbouring patches have neighbouring runs. A warp
// therefore reads shared memory densely.
#define RUN (16 / (int)sizeof(value_t))
#define LINE(patch, patches, i) (((i) / RUN * (patches) + (patch)) * RUN + (i) % RUN)
typedef struct ALIGNED(16) { value_t at[RUN]; } Run;

INLINE void locate_patch(int patch, int *down, int *across) {
    *down = IS_SYMMETRIC ? 0 : patch / ACROSS, *across = IS_SYMMETRIC ? patch : patch % ACROSS;
    while (IS_SYMMETRIC && *across > *down) *across -= ++*down;
}

// Lines must be adjacent in memory, and a slice must span fewer than 2^31 elements.
INLINE void load_slice(GLOBAL const value_t *a, GLOBAL const value_t *b, const GemmPlan *plan, i64 first, value_t *held) {
    int depths = (int)MIN(DEPTH, plan->k - first);
    a += first * plan->a.depth_stride, b += first * plan->b.depth_stride - B_START;
    EACH_LOAD {
        int depth = at / WIDTH, line = at % WIDTH, is_of_a = IS_SYMMETRIC || line < B_START;
        GLOBAL const value_t *from = is_of_a ? a + depth * (int)plan->a.depth_stride : b + depth * (int)plan->b.depth_stride;
        held[i] = depth < depths && line < (int)(is_of_a ? plan->m : B_START + plan->n) ? from[line] : 0;
    }
}

INLINE void store_result(GLOBAL value_t *c, const GemmPlan *plan, int row, int column, value_t sum) {
    value_t scaled = FROM_BITS(plan->alpha) * sum, beta = FROM_BITS(plan->beta);
    c += row * plan->c.line_stride + column * plan->c.depth_stride;
    if (row < plan->m && column < plan->n) *c = beta == 0 ? scaled : fma(beta, *c, scaled);
}

KERNEL gemm_deep(GLOBAL value_t *c, GLOBAL const value_t *a, GLOBAL const value_t *b, GemmPlan plan) {
    begin_kernel();
    SHARED Run runs[SPACE / RUN];
    LOCAL value_t *shared = (LOCAL value_t *)runs;
    i64 outer = (i64)block_id() / plan.batch, inner = (i64)block_id() - outer * plan.batch;
    a += MATRIX_AT(plan.a, outer, inner), b += MATRIX_AT(plan.b, outer, inner), c += MATRIX_AT(plan.c, outer, inner);

    // The threads that are left over repeat the last group.
    int group = MIN(thread_id() / PATCHES, GROUPS - 1), down, across;
    locate_patch(thread_id() % PATCHES, &down, &across);
    value_t sums[16], held[16];
    UNROLLED for (int i = 0; i < 16; i++) sums[i] = 0;
    load_slice(a, b, &plan, 0, held);
    for (i64 first = 0; first < plan.k; first += DEPTH) {
        EACH_LOAD shared[at] = held[i];
        block_barrier();
        load_slice(a, b, &plan, first + DEPTH, held);
        for (int step = 0; step < DEPTH / GROUPS; step++) {
            LOCAL const Run *lines = runs + (step * GROUPS + group) * (WIDTH / RUN);
            Run x[4 / RUN], y[4 / RUN];
            UNROLLED for (int i = 0; i < 4 / RUN; i++) x[i] = lines[i * DOWN + down], y[i] = lines[B_START / RUN + i * ACROSS + across];
            UNROLLED for (int i = 0; i < 16; i++) sums[i] = fma(x[i / 4 / RUN].at[i / 4 % RUN], y[i % 4 / RUN].at[i % RUN], sums[i]);
        }
        block_barrier();
    }

    EACH_LOAD shared[at] = sums[i];
    block_barrier();
    for (int result = thread_id(); result < 16 * PATCHES; result += THREADS) {
        int i = result / PATCHES, patch = result % PATCHES;
        value_t sum = 0;
        for (group = 0; group < GROUPS; group++) sum += shared[i * THREADS + group * PATCHES + patch];
        locate_patch(patch, &down, &across);
        int row = LINE(down, DOWN, i / 4), column = LINE(across, ACROSS, i % 4);
        store_result(c, &plan, row, column, sum);
        if (IS_SYMMETRIC && down != across) store_result(c, &plan, column, row, sum);
    }
}
