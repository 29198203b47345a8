// One pass of a least-significant-digit radix sort of long rows: a stable reordering by one byte of
// the keys.
//
// `count_digits` builds a histogram of each tile's digits. The scan kernel then sums those counts,
// ordered by digit and within a digit by tile. That gives the position at which each tile's
// elements with each digit end. `place_digits` moves the elements there.

#define TILE (THREADS * ITEMS)
#define WARPS (THREADS / 32)
#define EACH_ITEM UNROLLED for (int item = 0; item < ITEMS; item++)

typedef struct { i64 row, column, first, counter; int size; } Tile;

// Finds a block's tile. `counter` is the index of the tile's count for this thread's digit.
INLINE Tile find_tile(const SortLongPlan *plan, u32 block) {
    Tile tile;
    tile.row = block / (u32)plan->tiles;
    i64 number = block - tile.row * plan->tiles;
    tile.column = number * TILE;
    tile.first = tile.row * plan->length + tile.column;
    tile.size = (int)MIN((i64)TILE, plan->length - tile.column);
    tile.counter = (tile.row * DIGITS + thread_id()) * plan->tiles + number;
    return tile;
}

#if BY_THRESHOLD
// The order above the threshold does not matter. Spreading those keys keeps threads from all
// counting in one bin. Each row has its threshold twice, because ranks are selected in pairs.
#define DIGIT(bits) digit_beside(key_of(bits, plan.order), key_of(thresholds[2 * tile.row], plan.order))
INLINE int digit_beside(word_t key, word_t threshold) {
    return key > threshold ? DIGITS / 2 | digit_of(key, 0) : key == threshold;
}
#else
#define DIGIT(bits) digit_of(key_of(bits, plan.order), plan.shift)
#endif

KERNEL count_digits(GLOBAL u32 *counts, GLOBAL const word_t *in, GLOBAL const word_t *thresholds, SortLongPlan plan) {
    begin_kernel();
    SHARED u32 bins[DIGITS];
    Tile tile = find_tile(&plan, block_from_end());
    in += plan.offset + tile.first;
    word_t held[ITEMS];
    EACH_ITEM held[item] = in[MIN(item * THREADS + thread_id(), tile.size - 1)];
    bins[thread_id()] = 0;
    block_barrier();
    EACH_ITEM if (item * THREADS + thread_id() < tile.size)
        count_up(&bins[DIGIT(held[item])]);
    block_barrier();
    counts[tile.counter] = bins[thread_id()];
}

DEFINE_TEAM_SCAN(scan_block, u32, PLUS)

// Without `in_indices`, each element's index is its position. The last pass widens the indices.
KERNEL place_digits(GLOBAL word_t *out, GLOBAL index_t *out_indices, GLOBAL const word_t *in,
                    GLOBAL const index_t *in_indices, GLOBAL const i64 *ends, GLOBAL const word_t *thresholds,
                    SortLongPlan plan) {
    begin_kernel();
    SHARED word_t staged[TILE];
    SHARED u16 origins[WITH_INDICES ? TILE : 1];
    SHARED u16 counters[WARPS][DIGITS];
    SHARED i64 moves[DIGITS];
    SHARED u32 scratch[THREADS];
    Tile tile = find_tile(&plan, block_id());
    in += plan.offset + tile.first;
    int warp = thread_id() / 32, lane = thread_id() % 32;
    // Each warp takes a contiguous part of the tile, 32 adjacent elements at a time.
#define POSITION ((warp * ITEMS + item) * 32 + lane)

    word_t held[ITEMS];
    EACH_ITEM held[item] = in[MIN(POSITION, tile.size - 1)];
    i64 end = ends[tile.counter];
    UNROLLED for (int other = 0; other < WARPS; other++) counters[other][thread_id()] = 0;
    block_barrier();

    // Each entry is `rank * DIGITS + digit`, where `rank` counts the warp's earlier elements with
    // the same digit.
    u32 ranked[ITEMS];
    UNROLLED_AROUND_BARRIERS for (int item = 0; item < ITEMS; item++) {
        // Positions past the end get the largest digit, so they sort last. They are never written.
        u32 digit = POSITION < tile.size ? DIGIT(held[item]) : DIGITS - 1;
        u32 equals = equals_in_warp(digit, scratch), earlier = counters[warp][digit];
        u32 rank = earlier + count_ones(equals & ((1u << lane) - 1));
        warp_barrier();
        if (equals >> lane == 1) counters[warp][digit] = rank + 1;
        warp_barrier();
        ranked[item] = rank * DIGITS + digit;
    }
    block_barrier();

    // Each thread takes one digit, and replaces each warp's count with the slot at which that
    // warp's elements with the digit start.
    u32 total = 0, start = 0, shares[WARPS];
    UNROLLED for (int other = 0; other < WARPS; other++) total += shares[other] = counters[other][thread_id()];
    scan_block(total, &start, THREADS, scratch);
    moves[thread_id()] = end - MIN((int)(start + total), tile.size);
    UNROLLED for (int other = 0; other < WARPS; other++) {
        counters[other][thread_id()] = start;
        start += shares[other];
    }
    block_barrier();

    // Sorting the tile in shared memory first lets neighbouring threads write neighbouring elements.
    EACH_ITEM {
        int slot = counters[warp][ranked[item] % DIGITS] + ranked[item] / DIGITS;
        staged[slot] = held[item];
        if (WITH_INDICES) origins[slot] = POSITION;
    }
    block_barrier();

    // The indices are loaded first, so that their loads overlap.
    index_t indices[ITEMS];
    if (WITH_INDICES) EACH_ITEM {
        int origin = MIN((int)origins[item * THREADS + thread_id()], tile.size - 1);
        indices[item] = in_indices ? in_indices[tile.first + origin] : (index_t)tile.column + origin;
    }
    EACH_ITEM {
        int slot = item * THREADS + thread_id();
        word_t bits = staged[slot];
        i64 to = moves[DIGIT(bits)] + slot;
        if (slot >= tile.size || to >= plan.kept) continue;
        to += tile.row * plan.kept;
        if (!WITH_INDICES || out) out[to] = bits;
        if (WITH_INDICES && plan.is_last) ((GLOBAL i64 *)out_indices)[to] = indices[item];
        else if (WITH_INDICES) out_indices[to] = indices[item];
    }
}

// Finishes the sort of a row that is in order on all but the lowest `shift` bits of its keys. Each
// element finds its place by looking at the neighbours that it ties with, which must be few.
KERNEL order_ties(GLOBAL i64 *out_indices, GLOBAL const word_t *in, GLOBAL const i64 *in_indices, SortLongPlan plan) {
    begin_kernel();
    i64 from = (i64)block_id() * THREADS + thread_id(), to = from;
    if (from >= plan.length) return;
    word_t own = key_of(in[from], plan.order), key;
#define TIES(at) (((key = key_of(in[at], plan.order)) ^ own) >> plan.shift == 0)
    for (i64 at = from - 1; at >= 0 && TIES(at); at--) to -= key > own;
    for (i64 at = from + 1; at < plan.length && TIES(at); at++) to += key < own;
    out_indices[to] = in_indices[from];
}
