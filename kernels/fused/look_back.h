// A variant of decoupled look-back (Merrill and Garland), which lets a scan run in one launch and
// read its input from main memory once. A block spins until earlier blocks have published their
// totals. That relies on lower-numbered blocks starting first, so only CUDA uses this file.
//
// Each split has two blocks: one computes its total, and one scans it. The first runs a little
// ahead, so the second finds the input in the cache. The totals are published in a table that is a
// 32-way tree. Every split writes an entry of the lowest level, the last of each 32 also writes
// their combined total one level up, and so on. The prefix of a split is then the merge of up to 31
// entries from each level. The order of merging depends only on the split's number, never on
// timing.

// An entry has one 64-bit word for each 32 bits of a state. Bit 32 of each word is a ready flag, so
// the data and its flag are written together. The table starts as zeros.
#define WORDS ((int)(sizeof(State) + 3) / 4)
typedef union { u32 words[WORDS]; State state; } Entry;

// One level of a row's table. `number` is the index of the entry that covers the current split.
typedef struct { volatile u64 *words; index_t entries, number; } Level;

INLINE Level above(Level level) {
    Level next = {level.words + level.entries * WORDS, (level.entries + WARP - 1) / WARP, level.number / WARP};
    return next;
}

DEFINE_TEAM_MERGE(merge_warp, State, merge)

// Waits for the earlier entries in this entry's group of 32, and returns their total. Every thread
// of the warp must make the call.
INLINE State earlier_total(Level level) {
    int earlier = level.number % WARP, lane = thread_id() % WARP;
    Entry entry;
    entry.state = empty();
    for (u32 is_ready = lane >= earlier; !is_ready;) {
        is_ready = 1;
        UNROLLED for (int word = 0; word < WORDS; word++) {
            u64 flagged = level.words[(level.number - earlier + lane) * WORDS + word];
            entry.words[word] = (u32)flagged;
            is_ready &= flagged >> 32;
        }
    }
    return merge_warp(entry.state, 1, WARP, 0);
}

// Publishes a split's total, and also the total of each group of 32 that the split completes.
INLINE void publish_total(Level level, State total) {
    if (thread_id() >= WARP) return;
    for (;; level = above(level)) {
        Entry entry = {{0}};
        entry.state = total;
        UNROLLED for (int word = 0; word < WORDS; word++)
            if (thread_id() == 0) level.words[level.number * WORDS + word] = (u64)1 << 32 | entry.words[word];
        if (level.number % WARP != WARP - 1) return;
        total = merge(earlier_total(level), total);
    }
}

// Returns the total of all earlier splits. Each warp reads one level. Every thread of the block
// must make the call.
INLINE State look_back(Level level) {
    SHARED State parts[THREADS / WARP];
    int warp = thread_id() / WARP;
    for (int step = 0; step < warp; step++) level = above(level);
    State part = level.number ? earlier_total(level) : empty();
    if (thread_id() % WARP == 0) parts[warp] = part;
    block_barrier();
    State before = empty();
    UNROLLED for (int other = 0; other < THREADS / WARP; other++) before = merge(parts[other], before);
    return before;
}
