// What the kernels for small matrices share. `SmallMatrices` in src/backend/api/small.rs describes
// their job.
//
// A team of TEAM threads works on one matrix of ROWS by COLUMNS, in SPACE values of shared memory
// that it calls `own`. The whole block loads and stores the matrices of its teams together, so those
// accesses are coalesced. Every team takes the same steps, because on some devices a barrier stops
// the whole block. A team past the end of the batch repeats the last matrix.

#define TEAMS (THREADS / TEAM)
// The distance between rows. An odd one spreads a column over all banks of shared memory.
#define PITCH ((COLUMNS + SIDES) | 1)
#define EPSILON (value_t)(sizeof(value_t) == 4 ? 0x1p-23f : 0x1p-52f)
// Squares below this have lost digits.
#define TINY (OF_VALUE(LEAST_NORMAL) / EPSILON)
#define SMALL_PARAMS                                                                                   \
    GLOBAL output_t *first, GLOBAL output_t *second, GLOBAL output_t *third, GLOBAL u8 *failures,       \
    GLOBAL const output_t *a, GLOBAL const output_t *b, SmallPlan plan

// The number of rounds is the same for all threads, so a compiler that knows the bounds can unroll them.
#define EVERY(index, from, to, own, step) \
    for (int index##_base = (from), index = index##_base + (step == 1 ? 0 : own); index##_base < (to); index##_base += step, index += step) \
        if (step == 1 || index < (to))

// Each thread of a team takes every TEAMth number.
#define EACH(index, from, to) EVERY(index, from, to, member, TEAM)
// The same for the cells of a rectangle, with adjacent threads along its rows.
#define ACROSS MIN(TEAM, COLUMNS <= 8 ? 8 : COLUMNS <= 16 ? 16 : 32)
#define EACH_COLUMN(from, to) EVERY(column, from, to, member % ACROSS, ACROSS)
#define EACH_ROW(from, to) EVERY(row, from, to, member / ACROSS, TEAM / ACROSS)

// With known steps, the loops of a tiny matrix need no counters.
#if ROWS <= 8
#define UNROLLED_IF_TINY UNROLLED_AROUND_BARRIERS
#else
#define UNROLLED_IF_TINY
#endif

#if TEAM == 1
#define team_barrier()
#elif TEAM <= 32
#define team_barrier() warp_barrier()
#else
#define team_barrier() block_barrier()
#endif

// A task is one matrix with one panel of its right-hand sides.
#define BEGIN_TEAMS()                                                  \
    SHARED value_t space[TEAMS * SPACE];                               \
    SHARED int has_failed[TEAMS], vote;                                \
    int member = thread_id() % TEAM, first_task = block_id() * TEAMS;  \
    LOCAL value_t *own = space + thread_id() / TEAM * SPACE;           \
    int stored_nan = 0;                                                \
    if (thread_id() < TEAMS) has_failed[thread_id()] = 0

#define FAIL() has_failed[thread_id() / TEAM] = 1

// Runs `body` for each `row` and `column` of a matrix of each team, with all threads of the block.
#define FOR_BLOCK(rows, columns, body)                                                                \
    _Pragma("unroll 8") for (int at = thread_id(); at < TEAMS * (rows) * (columns); at += THREADS) {  \
        int team = at / ((rows) * (columns)), row = at / (columns) % (rows), column = at % (columns); \
        int task = MIN(first_task + team, (int)plan.tasks - 1), matrix = quotient(task, plan.panels); \
        int panel = task - matrix * (int)plan.panels.value;                                           \
        LOCAL value_t *own = space + team * SPACE;                                                    \
        body;                                                                                         \
    }

#define ELEMENT(of, row, column) \
    (value_t)of[plan.of.offset + matrix * plan.of.batch_stride + (row) * plan.of.line_stride + (column) * plan.of.depth_stride]

// Writes a result inside FOR_BLOCK. It is NaN if the team has failed, or if it overflows `output_t`.
#define PUT(place, value, may_be_infinite)                                                  \
    if (first_task + team < plan.tasks) {                                                   \
        output_t result = (output_t)(value);                                                \
        if (has_failed[team] || !(may_be_infinite || fabs(result) < INFINITY)) result = NAN; \
        stored_nan |= result != result;                                                     \
        place = result;                                                                     \
    }

#define STORE(out, rows, columns, value) \
    FOR_BLOCK(rows, columns, PUT(out[(i64)first_task * ((rows) * (columns)) + at], value, 0))

#define END_TEAMS()                                 \
    stored_nan = any_thread(stored_nan, 1, &vote);  \
    if (thread_id() == 0) failures[block_id()] = stored_nan != 0

// Whether a product of 2 or 4 `factors` of this size stays well within the range. The host's version
// is `ordinary_range`.
INLINE int is_ordinary(value_t x, int factors) {
    value_t limit = factors == 2 ? OF_VALUE(LARGE_FRACTION) : sqrt(OF_VALUE(LARGE_FRACTION));
    return fabs(x) <= limit && fabs(x) * limit >= 1;
}

// The largest magnitude among `count` values that lie `stride` apart, or NaN if one is NaN.
INLINE value_t largest_of(LOCAL const value_t *x, int stride, int count) {
    value_t largest = 0;
    for (int i = 0; i < count; i++) {
        value_t size = fabs(x[i * stride]);
        largest = size > largest || size != size ? size : largest;
    }
    return largest;
}

// The Euclidean length of such values, without overflow or underflow on the way.
INLINE value_t length_of(LOCAL const value_t *x, int stride, int count) {
    value_t squares = 0;
    for (int i = 0; i < count; i++) squares = fma(x[i * stride], x[i * stride], squares);
    if (squares >= TINY && squares < INFINITY) return sqrt(squares);
    value_t scale = squares < TINY ? OF_VALUE(SCALE_UP) : OF_VALUE(SCALE_DOWN);
    squares = 0;
    for (int i = 0; i < count; i++) squares = fma(x[i * stride] * scale, x[i * stride] * scale, squares);
    return sqrt(squares) / scale;
}
