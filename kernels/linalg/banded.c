// Multiplies a stack of matrices from the left by one banded matrix, as a filter along an axis does.
//
// A thread computes the same element of ITEMS results, which share their weights and positions.

KERNEL banded(GLOBAL value_t *out, GLOBAL const input_t *source, GLOBAL const u32 *starts, GLOBAL const value_t *weights,
              BandedPlan plan) {
    begin_kernel();
    i64 thread = (i64)block_id() * THREADS + thread_id(), plane = plan.rows * plan.columns;
    i64 first = thread / plane * ITEMS, element = thread % plane;
    if (first >= plan.batch) return;
    i64 row = element / plan.columns, column = element - row * plan.columns;
    source += plan.offset + MIN((i64)starts[row], plan.depth - plan.width) * plan.columns + column;
    weights += row * plan.width;

    i64 matrices[ITEMS];
    value_t sums[ITEMS];
    UNROLLED for (int i = 0; i < ITEMS; i++) matrices[i] = MIN(first + i, plan.batch - 1) * plan.depth * plan.columns, sums[i] = 0;
    for (int tap = 0; tap < (int)plan.width; tap++, source += plan.columns) {
        value_t weight = weights[tap];
        UNROLLED for (int i = 0; i < ITEMS; i++) {
            value_t term = weight * (value_t)source[matrices[i]];
            sums[i] += weight != 0 ? term : 0;
        }
    }
    UNROLLED for (int i = 0; i < ITEMS; i++) if (first + i < plan.batch) out[(first + i) * plane + element] = sums[i];
}
