// Lets a scan read its input from memory once, where a block may wait for those before it, which CUDA
// starts first.
//
// The blocks that take the splits' totals run a little ahead of those that scan them, so the second
// read is from the cache. Each posts its total on a board, the last of every 32 posts theirs one level
// up, and so on. What comes before a split is then up to 31 entries of each level, merged in an order
// that its number alone decides.

// An entry is a word for each 32 bits of a state, with a flag above them. The board starts as zeros.
#define WORDS ((int)(sizeof(State) + 3) / 4)
typedef union { u32 words[WORDS]; State state; } Entry;

// One level of a row's board, and the place in it of the entry that covers a split.
typedef struct { volatile u64 *words; index_t entries, number; } Level;

INLINE Level above(Level level) {
    Level next = {level.words + level.entries * WORDS, (level.entries + WARP - 1) / WARP, level.number / WARP};
    return next;
}

DEFINE_TEAM_MERGE(merge_warp, State, merge)

// The total of the entries before this one among its 32. A whole warp makes the call.
INLINE State earlier_total(Level level) {
    int earlier = level.number % WARP, lane = thread_id() % WARP;
    Entry entry;
    entry.state = empty();
    for (u32 is_posted = lane >= earlier; !is_posted;) {
        is_posted = 1;
        UNROLLED for (int word = 0; word < WORDS; word++) {
            u64 flagged = level.words[(level.number - earlier + lane) * WORDS + word];
            entry.words[word] = (u32)flagged;
            is_posted &= flagged >> 32;
        }
    }
    return merge_warp(entry.state, 1, WARP, 0);
}

INLINE void post_total(Level level, State total) {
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

// The total of all earlier splits, with a warp for each level. The whole block makes the call.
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
