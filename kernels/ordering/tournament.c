// Finds the first few elements of long rows in sorted order, with one read of the rows.
//
// `find_winners` deals a row's entries into groups, and keeps the first entry of each group. That is
// repeated on the winners, which gives a pyramid of ever shorter levels. The first `kept` entries of
// a level can only be in the groups of the first `kept` winners. So `pick_best` walks back down the
// pyramid, and looks at just those groups of each level.
//
// Entry `i` belongs to group `i % groups`, so that adjacent threads read adjacent entries. The
// lowest level is the row itself, which has no `positions`.

// Positions break ties, which makes the order stable.
typedef struct { word_t key; u32 position; } Entry;

INLINE int precedes(Entry a, Entry b) { return a.key < b.key || (a.key == b.key && a.position < b.position); }

INLINE Entry entry_at(GLOBAL const word_t *keys, GLOBAL const u32 *positions, i64 start, u32 at, KeyOrder order) {
    Entry entry = {keys[start + at], positions ? positions[start + at] : at};
    if (!positions) entry.key = key_of(entry.key, order);
    return entry;
}

KERNEL find_winners(GLOBAL word_t *winner_keys, GLOBAL u32 *winner_positions, GLOBAL const word_t *keys,
                    GLOBAL const u32 *positions, TournamentPlan plan) {
    begin_kernel();
    i64 winner = (i64)block_id() * THREADS + thread_id(), row = winner / plan.groups;
    if (row >= plan.rows) return;
    i64 start = plan.offset + row * plan.length;
    u32 group = (u32)(winner - row * plan.groups), groups = (u32)plan.groups;
    int last = (int)(((u32)plan.length - 1 - group) / groups);

    enum { IN_FLIGHT = 8 };
    Entry best = {LAST_KEY, HIGHEST_u32};
    for (int next = 0; next <= last; next += IN_FLIGHT) {
        Entry held[IN_FLIGHT];
        UNROLLED for (int i = 0; i < IN_FLIGHT; i++)
            held[i] = entry_at(keys, positions, start, group + MIN(next + i, last) * groups, plan.order);
        UNROLLED for (int i = 0; i < IN_FLIGHT; i++) if (precedes(held[i], best)) best = held[i];
    }
    winner_keys[winner] = best.key, winner_positions[winner] = best.position;
}

// A block takes a row, and writes the numbers of the level's first `kept` entries, in order.
// `best_groups` is the same for the level above. The top level has none, and all its entries count.
KERNEL pick_best(GLOBAL i64 *best, GLOBAL word_t *values, GLOBAL const word_t *keys, GLOBAL const u32 *positions,
                 GLOBAL const i64 *best_groups, GLOBAL const word_t *winner_keys,
                 GLOBAL const u32 *winner_positions, TournamentPlan plan) {
    begin_kernel();
    SHARED word_t found_keys[SLOTS];
    SHARED u32 found_positions[SLOTS], found;
    SHARED u16 found_candidates[SLOTS];
    i64 row = block_id(), start = plan.offset + row * plan.length;
    int kept = (int)plan.kept, candidates = (int)plan.length;
    // At least `kept` entries come no later than the last of the best winners.
    Entry limit = {LAST_KEY, HIGHEST_u32};
    if (best_groups) {
        best_groups += row * kept;
        limit = entry_at(winner_keys, winner_positions, row * plan.groups, (u32)best_groups[kept - 1], plan.order);
        candidates = kept * (int)((plan.length + plan.groups - 1) / plan.groups);
    }
#define NUMBER(candidate) (best_groups ? best_groups[(candidate) % kept] + (candidate) / kept * plan.groups : (candidate))
    if (thread_id() == 0) found = 0;
    block_barrier();

    for (int candidate = thread_id(); candidate < candidates; candidate += THREADS) {
        i64 number = NUMBER(candidate);
        if (number >= plan.length) continue;
        Entry entry = entry_at(keys, positions, start, (u32)number, plan.order);
        if (precedes(limit, entry)) continue;
        u32 slot = count_up(&found);
        found_keys[slot] = entry.key, found_positions[slot] = entry.position, found_candidates[slot] = candidate;
    }
    block_barrier();

    // Usually only a few more than `kept` are left, so each finds its rank by counting.
    int count = found;
    for (int slot = thread_id(); slot < count; slot += THREADS) {
        Entry own = {found_keys[slot], found_positions[slot]};
        int rank = 0;
        for (int other = 0; other < count; other++) {
            Entry theirs = {found_keys[other], found_positions[other]};
            rank += precedes(theirs, own);
        }
        if (rank >= kept) continue;
        i64 number = NUMBER(found_candidates[slot]);
        if (best) best[row * kept + rank] = number;
        if (values) values[row * kept + rank] = keys[start + number];
    }
}
