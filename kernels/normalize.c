// Softmax, log-softmax or layer norm in one pass: a team of threads holds a whole row in registers,
// ITEMS runs of LANES columns each.

typedef struct { i64 rows, team_bits; u64 eps; } Plan;

INLINE value_t plus(value_t a, value_t b) { return a + b; }
// It may skip a NaN: the sum that follows spreads it.
INLINE value_t larger(value_t a, value_t b) { return fmax(a, b); }
DEFINE_TEAM_MERGE(team_sum, value_t, plus)
DEFINE_TEAM_MERGE(team_max, value_t, larger)

#define EACH_VALUE UNROLLED for (int item = 0; item < ITEMS; item++) EACH_LANE
#define COLUMN(item) (((item) * team + member) * LANES)
#define COUNT(item) lanes_left(COLUMN(item), columns)
#define X x[item][lane]

// What stands in for the columns past the end, so that they add nothing.
#ifdef LAYER_NORM
#define PADDING ((value_t)0)
#else
#define PADDING ((value_t)-INFINITY)
#endif

KERNEL normalize_rows(GLOBAL output_t *out, INPUT_PARAMS Operands op, Plan plan) {
    SHARED value_t scratch[THREADS];
    int team = 1 << plan.team_bits, member = thread_id() & (team - 1);
    index_t row = (index_t)block_id() * (THREADS >> plan.team_bits) + (thread_id() >> plan.team_bits);
    // Teams past the last row still take part in the barriers.
    index_t columns = row < (index_t)plan.rows ? (index_t)op.extents[RANK - 1].value : 0;

    value_t x[ITEMS][LANES];
    UNROLLED for (int first = 0; first < ITEMS; first += IN_FLIGHT) {
        Lanes fetched[IN_FLIGHT];
        UNROLLED for (int i = 0; i < IN_FLIGHT; i++)
            if (COUNT(first + i) > 0)
                fetched[i] = fetch_lanes(INPUT_ARGS &op, row, COLUMN(first + i), COUNT(first + i));
        UNROLLED for (int i = 0; i < IN_FLIGHT; i++)
            EACH_LANE x[first + i][lane] = lane < COUNT(first + i) ? lane_value(&op, &fetched[i], lane) : PADDING;
    }

    value_t total = 0;
#ifdef LAYER_NORM
    // The second round removes what rounding left of a large mean.
    UNROLLED for (int turn = 0; turn < 2; turn++) {
        EACH_VALUE total += X;
        value_t mean = team_sum(total, 1, team, scratch) / (value_t)columns;
        EACH_VALUE if (lane < COUNT(item)) X -= mean;
        total = 0;
    }
    EACH_VALUE total = fma(X, X, total);
    value_t variance = team_sum(total, 1, team, scratch) / (value_t)columns;
    value_t scale = 1 / sqrt(variance + PASTE(value_t, _from_bits)(plan.eps));
    EACH_VALUE X *= scale;
#else
    value_t largest = PADDING;
    EACH_VALUE largest = larger(largest, X);
    largest = team_max(largest, 1, team, scratch);
#ifdef SOFTMAX
    EACH_VALUE total += X = exp(X - largest);
    value_t scale = 1 / team_sum(total, 1, team, scratch);
    EACH_VALUE X *= scale;
#else
    EACH_VALUE total += exp(X -= largest);
    value_t log_total = log(team_sum(total, 1, team, scratch));
    EACH_VALUE X -= log_total;
#endif
#endif

    UNROLLED for (int item = 0; item < ITEMS; item++) {
        if (COUNT(item) <= 0) continue;
        OutputPack pack;
        EACH_LANE pack.lanes[lane] = NARROW(X);
        store_output(out + row * columns + COLUMN(item), 1, COUNT(item), pack);
    }
}
