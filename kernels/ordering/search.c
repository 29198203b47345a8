// Binary search: each thread finds where one needle belongs in its sorted row.

KERNEL search(GLOBAL i64 *out, GLOBAL const word_t *sorted, GLOBAL const word_t *needles, SearchPlan plan) {
    begin_kernel();
    i64 number = (i64)block_id() * THREADS + thread_id();
    if (number >= plan.needles) return;
    sorted += plan.offset + number / plan.needles_per_row * plan.length;
    word_t needle = key_of(needles[plan.needle_offset + number], plan.order);
    i64 low = 0, high = plan.length;
    while (low < high) {
        i64 middle = (low + high) >> 1;
        word_t key = key_of(sorted[middle], plan.order);
        if (key < needle || (plan.is_right_side && key == needle)) low = middle + 1;
        else high = middle;
    }
    out[number] = low;
}
