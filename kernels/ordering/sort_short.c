// Sorts rows that fit in shared memory, several to a block, with a bitonic network.
//
// Rows are padded to a power of two. Ties are broken by original position, which makes the sort
// stable.

KERNEL sort_short(GLOBAL word_t *values, GLOBAL i64 *indices, GLOBAL const word_t *in,
                  GLOBAL const i64 *ranks, SortShortPlan plan) {
    begin_kernel();
    SHARED word_t keys[SLOTS];
    SHARED u16 origins[SLOTS];
    int slot_bits = (int)plan.slot_bits, width = 1 << slot_bits, length = (int)plan.length;
    i64 top = (i64)block_id() * (SLOTS >> slot_bits);
    int rows = (int)MIN((i64)(SLOTS >> slot_bits), plan.rows - top), slots = rows << slot_bits;
    in += plan.offset + top * length;

    for (int slot = thread_id(); slot < slots; slot += THREADS) {
        int column = slot & (width - 1);
        keys[slot] = column < length ? key_of(in[(slot >> slot_bits) * length + column], plan.order) : LAST_KEY;
        origins[slot] = column;
    }
    block_barrier();

    // Merges pairs of sorted runs of `run` slots. The first step of a merge compares mirrored
    // slots, so that every comparison sorts in ascending order.
    for (int run = 1, apart = 1; run < width;) {
        for (int pair = thread_id(); pair < slots / 2; pair += THREADS) {
            int low = 2 * pair - (pair & (apart - 1));
            int high = low ^ (apart == run ? 2 * run - 1 : apart);
            word_t low_key = keys[low], high_key = keys[high];
            u16 low_origin = origins[low], high_origin = origins[high];
            if (high_key < low_key || (high_key == low_key && high_origin < low_origin)) {
                keys[low] = high_key, origins[low] = high_origin;
                keys[high] = low_key, origins[high] = low_origin;
            }
        }
        block_barrier();
        if (apart == 1) apart = run *= 2;
        else apart /= 2;
    }

    for (i64 result = thread_id(); result < rows * plan.kept; result += THREADS) {
        int row = (int)(result / plan.kept);
        i64 to = top * plan.kept + result;
        int origin = origins[(row << slot_bits) + (int)(ranks ? ranks[to] : result - row * plan.kept)];
        if (values) values[to] = in[row * length + origin];
        if (indices) indices[to] = origin;
    }
}
