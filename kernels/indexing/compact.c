// Stream compaction: keeps the elements at which a mask is true, in order.
//
// A block takes a tile of the mask. `count_true` counts each tile, and the host then learns the
// size of the result from the running counts. `place_true` writes each tile's part of the result.

#define PER_THREAD 16

typedef union { uint4 whole; u32 words[4]; u8 bytes[PER_THREAD]; } Flags;

// The thread's adjacent elements of the mask, each 0 or 1.
INLINE Flags load_flags(GLOBAL const u8 *mask, const CompactPlan *plan) {
    i64 first = (i64)block_id() * TILE + thread_id() * PER_THREAD;
    mask += plan->mask_offset + first;
    Flags flags;
    if (first + PER_THREAD <= plan->length && (size_t)mask % PER_THREAD == 0) {
        flags.whole = *(GLOBAL const uint4 *)mask;
    } else {
        UNROLLED for (int i = 0; i < PER_THREAD; i++) flags.bytes[i] = first + i < plan->length ? mask[i] : 0;
    }
    return flags;
}

INLINE int count_flags(Flags flags) {
    return count_ones(flags.words[0] | flags.words[1] << 1 | flags.words[2] << 2 | flags.words[3] << 3);
}

DEFINE_TEAM_SCAN(scan_block, int, PLUS)

KERNEL count_true(GLOBAL u32 *counts, GLOBAL const u8 *mask, CompactPlan plan) {
    begin_kernel();
    SHARED int scratch[THREADS];
    int before = 0, total = scan_block(count_flags(load_flags(mask, &plan)), &before, THREADS, scratch);
    if (thread_id() == 0) counts[block_id()] = total;
}

// Without a `source`, each element is its own position, and `word_t` is u64.
KERNEL place_true(GLOBAL word_t *out, GLOBAL const u8 *mask, GLOBAL const i64 *ends, GLOBAL const word_t *source,
                  CompactPlan plan) {
    begin_kernel();
    SHARED int scratch[THREADS];
    SHARED u16 kept[TILE];
    Flags flags = load_flags(mask, &plan);
    int slot = 0, total = scan_block(count_flags(flags), &slot, THREADS, scratch);
    // Listing the positions first lets neighbouring threads write neighbouring elements.
    UNROLLED for (int i = 0; i < PER_THREAD; i++)
        if (flags.words[i / 4] >> i % 4 * 8 & 1) kept[slot++] = thread_id() * PER_THREAD + i;
    block_barrier();

    enum { IN_FLIGHT = 4 };
    out += ends[block_id()] - total;
    for (int next = thread_id(); next < total; next += IN_FLIGHT * THREADS) {
        word_t held[IN_FLIGHT];
        UNROLLED for (int i = 0; i < IN_FLIGHT; i++) {
            i64 position = (i64)block_id() * TILE + kept[MIN(next + i * THREADS, total - 1)];
            union { u64 position; word_t word; } own = {(u64)position};
            held[i] = source ? source[plan.source_offset + position] : own.word;
        }
        UNROLLED for (int i = 0; i < IN_FLIGHT; i++) if (next + i * THREADS < total) out[next + i * THREADS] = held[i];
    }
}
