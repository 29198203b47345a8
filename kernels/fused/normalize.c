// Softmax, log-softmax or layer norm, reading the input once.
//
// A team of threads holds a whole row in registers, as ITEMS runs of LANES columns per thread. If
// the output is not dense along the row, one thread takes the whole row, one element at a time.
// Softmax subtracts the row's maximum so that `exp` cannot overflow. Layer norm finds the variance
// by the corrected two-pass algorithm.

INLINE value_t plus(value_t a, value_t b) { return a + b; }
// `fmax` ignores a NaN. That is harmless, because the sum that follows propagates the NaN.
INLINE value_t larger(value_t a, value_t b) { return fmax(a, b); }
DEFINE_TEAM_MERGE(team_sum, value_t, plus)
DEFINE_TEAM_MERGE(team_max, value_t, larger)

// The sum of a row's deviations from its rounded mean, and of their squares.
typedef struct { value_t sum, squares; } Deviations;

INLINE Deviations merge_deviations(Deviations a, Deviations b) {
    Deviations both = {a.sum + b.sum, a.squares + b.squares};
    return both;
}
DEFINE_TEAM_MERGE(team_deviations, Deviations, merge_deviations)

#define EACH_VALUE UNROLLED for (int item = 0; item < ITEMS; item++) EACH_LANE
#define EACH_PRESENT_VALUE UNROLLED for (int item = 0; item < ITEMS; item++) if (COLUMN(item) < columns) EACH_LANE
#define COLUMN(item) (((item) * team + member) * LANES)
#define COUNT(item) lanes_left(COLUMN(item), columns)
#define X x[item][lane]

// The value of the columns past the end of a row, chosen so that they add nothing to the sums.
#ifdef LAYER_NORM
#define PADDING ((value_t)0)
#else
#define PADDING ((value_t)-INFINITY)
#endif

KERNEL normalize_rows(GLOBAL output_t *out, INPUT_PARAMS OPERANDS_PARAM, NormalizePlan plan) {
    begin_kernel();
    load_operands();
    SHARED value_t scratch[THREADS];
    int team = 1 << plan.team_bits, member = thread_id() & (team - 1);
    index_t row = (index_t)block_id() * (THREADS >> plan.team_bits) + (thread_id() >> plan.team_bits);
    // Teams past the last row still take part in the barriers.
    index_t columns = row < (index_t)plan.rows ? (index_t)op.extents[RANK - 1].value : 0;

    value_t x[ITEMS][LANES];
    if (IS_LIGHT && op.is_aligned && columns > 0 && columns % LANES == 0) {
        // Issue every load before waiting for any. Runs past the end reread the row's first run.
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
    SHARED Deviations deviations_scratch[THREADS];
    SHARED int vote;
    value_t eps = PASTE(value_t, _from_bits)(plan.eps), mean, mean_error, variance;
    // A thread's real values come before its padding, so a count is enough to tell them apart.
    int existing = 0;
    UNROLLED for (int item = 0; item < ITEMS; item++) existing += COUNT(item);
    UNROLLED for (int pass = 0; pass < 2; pass++) {
        value_t total = 0;
        EACH_VALUE total += X;
        mean = team_sum(total, 1, team, scratch) / (value_t)columns;
        Deviations deviations = {0, 0};
        EACH_VALUE {
            value_t deviation = item * LANES + lane < existing ? X - mean : 0;
            deviations.sum += deviation;
            deviations.squares = fma(deviation, deviation, deviations.squares);
        }
        deviations = team_deviations(deviations, 1, team, deviations_scratch);
        // The rounding error of the mean, which matters when the mean is large.
        mean_error = deviations.sum / (value_t)columns;
        value_t mean_square = deviations.squares / (value_t)columns;
        variance = fmax(fma(-mean_error, mean_error, mean_square), (value_t)0);

        int is_in_range = columns == 0 || (isfinite(mean_square + eps) && mean_square + eps >= OF_VALUE(SMALL_SQUARES));
        if (pass == 1 || !any_thread(!is_in_range, team > WARP, &vote)) break;
        // If a row's squares overflowed or underflowed, scale the row to near 1 and try again. The
        // factor is a power of two, so the scaling is exact.
        value_t largest = sqrt(eps);
        EACH_VALUE largest = larger(largest, fabs(X));
        largest = team_max(largest, 1, team, scratch);
        value_t factor = is_in_range ? 1 : 1 / OF_VALUE(power_of_two)(largest);
        EACH_VALUE X *= factor;
        if (eps > 0 && !is_in_range) eps = larger(eps * factor * factor, OF_VALUE(LEAST_NORMAL));
    }
    value_t scale = 1 / sqrt(variance + eps);
    EACH_VALUE X = (X - mean - mean_error) * scale;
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
