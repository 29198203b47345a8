// How the threads of a row program divide its rows. See rows.c.

typedef struct {
    int member;
    index_t row;
    // The length of the row. It is 0 for a team past the last row, which still takes part in barriers.
    index_t columns;
} Team;

#define TEAMS (THREADS / TEAM)

// Neighbouring threads read neighbouring elements. Those are in one row if the rows are dense
// (ALONG_COLUMNS), and in neighbouring rows otherwise.
INLINE Team find_team(const ReducePlan *plan) {
    u32 thread = thread_id();
    index_t row = (index_t)block_id() * TEAMS + (ALONG_COLUMNS ? thread / TEAM : thread % TEAMS);
    Team team = {(int)(ALONG_COLUMNS ? thread % TEAM : thread / TEAMS), row, row < (index_t)plan->outputs ? (index_t)plan->count : 0};
    return team;
}

#define MERGE_TEAM(state, is_needed) \
    merge_team(state, ALONG_COLUMNS ? 1 : TEAMS, !(is_needed) ? 0 : ALONG_COLUMNS ? TEAM : THREADS, scratch)

#define COLUMN(item) (((item) * TEAM + team.member) * LANES)
// Unless the row IS_SINGLE, ITEMS is the least power of two that covers it, so the first half always exists.
#define EXISTS(item) ((!IS_SINGLE && (item) < ITEMS / 2) || COLUMN(item) < team.columns)
// Only a single row can end in a part of a run.
#define COUNT(item) (IS_SINGLE ? lanes_left(COLUMN(item), team.columns) : LANES)

// Fetches those of `batch` runs that exist, from item `first` on.
INLINE void fetch_batch(INPUT_PARAMS const Operands *op, Team team, int first, int batch, Lanes *fetched) {
    if (LANES == 1 || (op->is_aligned && !IS_SINGLE)) {
        UNROLLED for (int item = first; item < first + batch; item++)
            if (EXISTS(item)) fetched[item - first] = fetch_lanes(INPUT_ARGS op, team.row, COLUMN(item), LANES, 1);
    } else {
        UNROLLED for (int item = first; item < first + batch; item++)
            if (EXISTS(item)) fetched[item - first] = fetch_lanes(INPUT_ARGS op, team.row, COLUMN(item), COUNT(item), 0);
    }
}

// Runs a statement for each `item` of the thread, with its inputs in `fetched`. The thread loads BATCH
// runs before it waits for the first.
#define EACH_ITEM(statement)                                                           \
    if (team.columns > 0) UNROLLED for (int first = 0; first < ITEMS; first += BATCH) { \
        Lanes batch[BATCH];                                                            \
        fetch_batch(INPUT_ARGS op, team, first, BATCH, batch);                         \
        UNROLLED for (int item = first; item < first + BATCH; item++) {                \
            const Lanes *fetched = &batch[item - first];                               \
            if (EXISTS(item)) statement                                                \
        }                                                                              \
    }
