// How the threads of a row program divide its rows. See rows.c.

typedef struct {
    int size, member;
    index_t row;
    // The length of the row. It is 0 for a team past the last row, which still takes part in barriers.
    index_t columns;
} Team;

// Neighbouring threads read neighbouring elements. Those are in one row if the rows are dense
// (ALONG_COLUMNS), and in neighbouring rows otherwise.
INLINE Team find_team(const ReducePlan *plan) {
    int size = 1 << plan->team_bits, teams = THREADS >> plan->team_bits;
    int member = ALONG_COLUMNS ? thread_id() & (size - 1) : thread_id() >> (THREAD_BITS - plan->team_bits);
    int own = ALONG_COLUMNS ? thread_id() >> plan->team_bits : thread_id() & (teams - 1);
    index_t row = (index_t)block_id() * teams + own;
    Team team = {size, member, row, row < (index_t)plan->outputs ? (index_t)plan->count : 0};
    return team;
}

#define MERGE_TEAM(state, is_needed)                                                   \
    merge_team(state, ALONG_COLUMNS ? 1 : THREADS >> plan->team_bits,                  \
               !(is_needed) ? 0 : ALONG_COLUMNS ? team.size : THREADS, scratch)

#define COLUMN(item) (((item) * team.size + team.member) * LANES)
// Only a single row can end in a part of a run.
#define COUNT(item) (HAS_PARTIAL_RUN ? lanes_left(COLUMN(item), team.columns) : LANES)
// How many runs a thread loads before it waits for the first.
#define BATCH MIN(ITEMS, IN_FLIGHT / LANES)

// Fetches BATCH runs, from item `first` on. A run past the end of the row rereads the thread's first.
INLINE void fetch_batch(INPUT_PARAMS const Operands *op, Team team, int first, Lanes *fetched) {
#define EXISTING(i) (COLUMN(first + i) < team.columns ? first + i : 0)
    if (LANES == 1 || (op->is_aligned && !HAS_PARTIAL_RUN)) {
        UNROLLED for (int i = 0; i < BATCH; i++)
            fetched[i] = fetch_lanes(INPUT_ARGS op, team.row, COLUMN(EXISTING(i)), LANES, 1);
    } else {
        UNROLLED for (int i = 0; i < BATCH; i++)
            fetched[i] = fetch_lanes(INPUT_ARGS op, team.row, COLUMN(EXISTING(i)), COUNT(EXISTING(i)), 0);
    }
}

// Runs a statement for each `item` of the thread, with its inputs in `fetched`.
#define EACH_ITEM(statement)                                                           \
    UNROLLED for (int first = 0; first < ITEMS; first += BATCH) {                      \
        if (COLUMN(first) >= team.columns) continue;                                   \
        Lanes batch[BATCH];                                                            \
        fetch_batch(INPUT_ARGS op, team, first, batch);                                \
        UNROLLED for (int item = first; item < first + BATCH; item++) {                \
            const Lanes *fetched = &batch[item - first];                               \
            if (COLUMN(item) < team.columns) statement                                 \
        }                                                                              \
    }
