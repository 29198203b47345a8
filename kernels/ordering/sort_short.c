// Sorts rows that fit in shared memory, several to a block, with a stable merge sort.
//
// A team of threads takes a row, and each thread ITEMS adjacent slots of it. A thread first sorts
// its own keys in registers. The team then merges runs of doubling length through shared memory.
// A row is padded only to a multiple of ITEMS, so the cost rises smoothly with its length. ITEMS is
// odd, which spreads the threads' slots over all banks of shared memory.

#define EACH_ITEM UNROLLED for (int item = 0; item < ITEMS; item++)

// Odd-even transposition sort. It only swaps neighbours, and so is stable.
INLINE void sort_own(word_t *keys, int *origins) {
    UNROLLED for (int round = 0; round < ITEMS; round++) {
        UNROLLED for (int low = round % 2; low + 1 < ITEMS; low += 2) {
            word_t first = keys[low], second = keys[low + 1];
            int from = origins[low], other = origins[low + 1], swaps = second < first;
            keys[low] = swaps ? second : first, keys[low + 1] = swaps ? first : second;
            origins[low] = swaps ? other : from, origins[low + 1] = swaps ? from : other;
        }
    }
}

// Merges the runs `start..middle` and `middle..end`, and keeps the ITEMS results that follow the
// first `skipped`. A binary search finds how many of the skipped ones come from each run.
INLINE void merge_own(LOCAL const word_t *keys, LOCAL const u16 *origins, int start, int middle, int end,
                      int skipped, word_t *own_keys, int *own_origins) {
    int low = MAX(0, skipped - (end - middle)), high = MIN(skipped, middle - start);
    while (low < high) {
        int taken = (low + high) / 2;
        if (keys[start + taken] <= keys[middle + skipped - 1 - taken]) low = taken + 1;
        else high = taken;
    }
    int left = start + low, right = middle + skipped - low;
    word_t left_key = keys[left], right_key = keys[right];
    EACH_ITEM {
        int takes_right = right < end && (left >= middle || right_key < left_key);
        int from = takes_right ? right : left;
        own_keys[item] = takes_right ? right_key : left_key;
        own_origins[item] = origins[from];
        word_t next = keys[from + 1];
        if (takes_right) right++, right_key = next;
        else left++, left_key = next;
    }
}

// Without `in_indices`, each element's index is its position. With `ranks`, the results are the
// elements at those ranks.
KERNEL sort_short(GLOBAL word_t *values, GLOBAL i64 *indices, GLOBAL const word_t *in,
                  GLOBAL const i64 *in_indices, GLOBAL const i64 *ranks, SortShortPlan plan) {
    begin_kernel();
    // A merge reads one slot past the run that it has used up.
    SHARED word_t keys[THREADS * ITEMS + 1];
    SHARED u16 origins[THREADS * ITEMS];
    int length = (int)plan.length.value, team = (int)plan.team.value, width = team * ITEMS;
    i64 top = (i64)block_id() * plan.rows_per_block;
    int rows = (int)MIN(plan.rows_per_block, plan.rows - top);
    in += plan.offset + top * length;

    word_t own_keys[ITEMS];
    int own_origins[ITEMS];
    EACH_ITEM own_keys[item] = in[MIN(item * THREADS + thread_id(), rows * length - 1)];
    EACH_ITEM {
        int at = item * THREADS + thread_id();
        if (at < rows * length) keys[at + quotient(at, plan.length) * (width - length)] = key_of(own_keys[item], plan.order);
    }
    block_barrier();

    int row = quotient(thread_id(), plan.team), member = thread_id() - row * team, first = thread_id() * ITEMS;
    EACH_ITEM {
        own_origins[item] = member * ITEMS + item;
        own_keys[item] = row < rows && own_origins[item] < length ? keys[first + item] : LAST_KEY;
    }
    sort_own(own_keys, own_origins);
    for (int run = 1;; run *= 2) {
        EACH_ITEM keys[first + item] = own_keys[item], origins[first + item] = own_origins[item];
        block_barrier();
        if (run >= team) break;
        int leader = member & -(2 * run), base = row * width;
        if (row < rows)
            merge_own(keys, origins, base + leader * ITEMS, base + MIN(leader + run, team) * ITEMS,
                      base + MIN(leader + 2 * run, team) * ITEMS, (member - leader) * ITEMS, own_keys, own_origins);
        block_barrier();
    }

    int kept = (int)plan.kept.value;
    for (int result = thread_id(); result < rows * kept; result += THREADS) {
        row = quotient(result, plan.kept);
        i64 to = top * kept + result;
        int slot = row * width + (ranks ? (int)ranks[to] : result - row * kept);
        int origin = origins[slot];
        if (values) values[to] = is_shared_key(keys[slot], plan.order) ? in[row * length + origin] : bits_of(keys[slot], plan.order);
        if (indices) indices[to] = in_indices ? in_indices[(top + row) * length + origin] : origin;
    }
}
