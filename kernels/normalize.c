// Softmax, log-softmax or layer norm in one pass: a team of threads holds a whole row in registers,
// ITEMS runs of LANES columns each. A row that is not dense in the output is one thread's, singly.

typedef struct { i64 rows, team_bits; u64 eps; } Plan;

INLINE value_t plus(value_t a, value_t b) { return a + b; }
// It may skip a NaN: the sum that follows spreads it.
INLINE value_t larger(value_t a, value_t b) { return fmax(a, b); }
DEFINE_TEAM_MERGE(team_sum, value_t, plus)
DEFINE_TEAM_MERGE(team_max, value_t, larger)

// What layer norm first gathers of a row: its sum, that sum where it cannot overflow, and its largest magnitude.
typedef struct { value_t total, shrunk, largest; } Survey;

INLINE Survey merge_surveys(Survey a, Survey b) {
    Survey both = {a.total + b.total, a.shrunk + b.shrunk, larger(a.largest, b.largest)};
    return both;
}
DEFINE_TEAM_MERGE(team_survey, Survey, merge_surveys)

#define EACH_VALUE UNROLLED for (int item = 0; item < ITEMS; item++) EACH_LANE
#define EACH_PRESENT_VALUE UNROLLED for (int item = 0; item < ITEMS; item++) if (COLUMN(item) < columns) EACH_LANE
#define COLUMN(item) (((item) * team + member) * LANES)
#define COUNT(item) lanes_left(COLUMN(item), columns)
#define X x[item][lane]

// What stands in for the columns past the end, so that they add nothing.
#ifdef LAYER_NORM
#define PADDING ((value_t)0)
#else
#define PADDING ((value_t)-INFINITY)
#endif

KERNEL normalize_rows(GLOBAL output_t *out, INPUT_PARAMS OPERANDS_PARAM, Plan plan) {
    begin_kernel();
    load_operands();
    SHARED value_t scratch[THREADS];
    int team = 1 << plan.team_bits, member = thread_id() & (team - 1);
    index_t row = (index_t)block_id() * (THREADS >> plan.team_bits) + (thread_id() >> plan.team_bits);
    // Teams past the last row still take part in the barriers.
    index_t columns = row < (index_t)plan.rows ? (index_t)op.extents[RANK - 1].value : 0;

    value_t x[ITEMS][LANES];
    if (IS_LIGHT && op.is_aligned && columns > 0 && columns % LANES == 0) {
        // Every load is issued before the first is waited for. Runs past the end read the row's first.
        Lanes fetched[ITEMS];
        UNROLLED for (int item = 0; item < ITEMS; item++)
            fetched[item] = fetch_lanes(INPUT_ARGS &op, row, COLUMN(item) < columns ? COLUMN(item) : 0, LANES, 1);
        EACH_VALUE X = COLUMN(item) < columns ? lane_value(&op, &fetched[item], lane) : PADDING;
    } else {
        UNROLLED for (int item = 0; item < ITEMS; item++) {
            EACH_LANE X = PADDING;
            if (COUNT(item) == 0) continue;
            Lanes fetched = fetch_lanes(INPUT_ARGS &op, row, COLUMN(item), COUNT(item), 0);
            EACH_LANE if (lane < COUNT(item)) X = lane_value(&op, &fetched, lane);
        }
    }

#ifdef LAYER_NORM
    SHARED Survey surveys[THREADS];
    value_t eps = PASTE(value_t, _from_bits)(plan.eps);
    Survey survey = {0, 0, sqrt(eps)};
    EACH_VALUE {
        survey.total += X;
        survey.shrunk = fma(X, OF_VALUE(SCALE_DOWN), survey.shrunk);
        survey.largest = larger(survey.largest, fabs(X));
    }
    survey = team_survey(survey, 1, team, surveys);
    // The row is brought near 1, exactly, so that its squares stay in range.
    value_t factor = 1 / OF_VALUE(power_of_two)(survey.largest);
    value_t total = isfinite(survey.total) ? survey.total * factor : survey.shrunk * (OF_VALUE(SCALE_UP) * factor);
    value_t mean = total / (value_t)columns;
    if (eps > 0) eps = larger(eps * factor * factor, OF_VALUE(LEAST_NORMAL));
    // A thread's values that exist come before its padding.
    int existing = 0;
    UNROLLED for (int item = 0; item < ITEMS; item++) existing += COUNT(item);
    value_t rest = 0, squares = 0;
    EACH_VALUE {
        if (item * LANES + lane < existing) X = fma(X, factor, -mean);
        rest += X;
        squares = fma(X, X, squares);
    }
    // What rounding left of a large mean.
    rest = team_sum(rest, 1, team, scratch) / (value_t)columns;
    value_t variance = fmax(fma(-rest, rest, team_sum(squares, 1, team, scratch) / (value_t)columns), (value_t)0);
    value_t scale = 1 / sqrt(variance + eps);
    EACH_VALUE X = (X - rest) * scale;
#else
    value_t total = 0, largest = PADDING;
    EACH_VALUE largest = larger(largest, X);
    largest = team_max(largest, 1, team, scratch);
#ifdef SOFTMAX
    EACH_PRESENT_VALUE total += X = exp(X - largest);
    value_t scale = 1 / team_sum(total, 1, team, scratch);
    EACH_VALUE X *= scale;
#else
    EACH_PRESENT_VALUE total += exp(X -= largest);
    value_t log_total = log(team_sum(total, 1, team, scratch));
    EACH_VALUE X -= log_total;
#endif
#endif

    UNROLLED for (int item = 0; item < ITEMS; item++) {
        if (COUNT(item) == 0) continue;
        OutputPack pack;
        EACH_LANE pack.lanes[lane] = NARROW(X);
        store_output(out + place(&op, INPUTS, OUTPUT_SET, locate(&op, row, COLUMN(item))), 1, COUNT(item), pack);
    }
}
