// Radix select: finds the elements that given ranks of long rows would hold if the rows were
// sorted, without moving any element.
//
// The answer's key is found one byte at a time, from the most significant. `count_candidates`
// builds a histogram of the next digit, over the keys that match the prefix found so far.
// `choose_digit` then finds the bin that contains the rank. Ranks come in pairs, and each pair
// shares one read of the row.

// The state of one search: the prefix found so far, and the rank among the keys with that prefix.
typedef struct { u64 prefix; i64 rank; } Search;

#define IS_FIRST_PASS (plan.shift == WORD_BITS - 8)

KERNEL count_candidates(GLOBAL u32 *counts, GLOBAL const word_t *in, GLOBAL const Search *searches,
                        SelectPlan plan) {
    begin_kernel();
    SHARED u32 bins[2][DIGITS];
    i64 pair = (u32)block_id() / (u32)plan.splits, split = block_id() - pair * plan.splits;
    int size = (int)MIN(plan.split_length, plan.length - split * plan.split_length);
    in += plan.offset + pair / plan.pairs * plan.length + split * plan.split_length;
    word_t prefix_mask = 0, low = 0, high = 0;
    if (!IS_FIRST_PASS) {
        prefix_mask = LAST_KEY << (plan.shift + 8);
        low = (word_t)searches[2 * pair].prefix, high = (word_t)searches[2 * pair + 1].prefix;
    }
    bins[0][thread_id()] = bins[1][thread_id()] = 0;
    block_barrier();

    enum { IN_FLIGHT = 8 };
    for (int next = thread_id(); next < size; next += IN_FLIGHT * THREADS) {
        word_t held[IN_FLIGHT];
        UNROLLED for (int i = 0; i < IN_FLIGHT; i++) held[i] = in[MIN(next + i * THREADS, size - 1)];
        UNROLLED for (int i = 0; i < IN_FLIGHT; i++) {
            word_t key = key_of(held[i], plan.order), prefix = key & prefix_mask;
            if (next + i * THREADS < size && (prefix == low || prefix == high))
                count_up(&bins[prefix != low][digit_of(key, plan.shift)]);
        }
    }
    block_barrier();
    counts += (2 * pair * plan.splits + split) * DIGITS + thread_id();
    counts[0] = bins[0][thread_id()];
    counts[plan.splits * DIGITS] = bins[low != high][thread_id()];
}

DEFINE_TEAM_SCAN(scan_block, i64, PLUS)

// Each block takes one rank, and each thread one digit.
KERNEL choose_digit(GLOBAL word_t *out, GLOBAL Search *searches, GLOBAL const u32 *counts,
                    GLOBAL const i64 *ranks, SelectPlan plan) {
    begin_kernel();
    SHARED i64 scratch[THREADS];
    Search search = {0, ranks[block_id()]};
    if (!IS_FIRST_PASS) search = searches[block_id()];
    counts += block_id() * plan.splits * DIGITS + thread_id();
    i64 total = 0, below = 0;
    for (i64 split = 0; split < plan.splits; split++) total += counts[split * DIGITS];
    scan_block(total, &below, THREADS, scratch);
    global_barrier();
    if (search.rank < below || search.rank >= below + total) return;
    search.prefix |= (u64)thread_id() << plan.shift;
    search.rank -= below;
    searches[block_id()] = search;
    if (plan.shift == 0) out[block_id()] = bits_of((word_t)search.prefix, plan.order);
}
