// Reduces the expression along its columns (ALONG_COLUMNS) or along its rows.
//
// In both cases a thread's lanes lie along the columns, where the input is densest. Each thread of
// a team accumulates its share of the steps along the reduced axes, and the team then merges its
// states as a tree. If one block would take too many steps, they are split among several blocks,
// which write partial states for `finish` to merge. The order of merging never depends on timing.
//
// With RESCALES, a team whose state overflowed or underflowed repeats its steps on scaled elements.
// A rescaled partial state is stored in the second half of `partials`. The original state stays in
// the first half, because `scale_for` of the original tells `finish` which scale was used.

DEFINE_TEAM_MERGE(merge_team, State, merge)

// Writes the results of one output. `state` was built from elements divided by `unit`.
INLINE void write_results(GLOBAL output_t *first, GLOBAL output_t *second, const ReducePlan *plan,
                          index_t output, State state, value_t unit) {
#if RESCALES
    if (first) first[output] = NARROW(first_result(state, plan->count) * unit);
#else
    if (first) first[output] = NARROW(first_result(state, plan->count));
#endif
#ifdef MOMENTS
    if (second) second[output] = NARROW(second_result(state, plan->ddof, (int)plan->takes_root, unit));
#endif
}

KERNEL reduce(GLOBAL output_t *first, GLOBAL output_t *second, GLOBAL State *partials,
              INPUT_PARAMS OPERANDS_PARAM, ReducePlan plan) {
    begin_kernel();
    load_operands();
    SHARED State scratch[THREADS];
    int team = 1 << plan.team_bits, teams = THREADS >> plan.team_bits;
    index_t outputs = (index_t)plan.outputs;
    index_t block = (index_t)block_from_end(), split = divide(block, plan.groups);
    index_t group = block - split * (index_t)plan.groups.value;
    // Neighbouring threads read neighbouring columns.
#if ALONG_COLUMNS
    int member = thread_id() & (team - 1);
    index_t output = group * teams + (thread_id() >> plan.team_bits);
#define ROW(step) output
#define COLUMN(step) ((step) * LANES)
#define COUNT(step) lanes_left(COLUMN(step), (index_t)plan.count)
#define POSITION(step, lane) (COLUMN(step) + lane)
#else
    int member = thread_id() >> (THREAD_BITS - plan.team_bits);
    index_t run = group * teams + (thread_id() & (teams - 1));
    index_t output = run / LANE_GAP * (LANE_GAP * LANES) + run % LANE_GAP;
#define ROW(step) (step)
#define COLUMN(step) output
#define COUNT(step) lanes_left(output, outputs)
#define POSITION(step, lane) (step)
#endif

    State states[LANES];
    UNROLLED for (int lane = 0; lane < LANES; lane++) states[lane] = empty();
    index_t begin = split * (index_t)plan.steps_per_split;
    index_t end = output < outputs ? MIN((index_t)plan.steps, begin + (index_t)plan.steps_per_split) : 0;
    index_t next = begin + member;
#if IS_LIGHT
// Takes up to `limit` steps, for as long as `exists` holds, with all their loads in flight
// together. If `swap_pairs` is 1, each pair of loads is issued in reverse. The elements are still
// combined in the same order as in the plain loop below.
#define TAKE_WHOLE_STEPS(limit, exists, swap_pairs) {                                              \
        Lanes fetched[limit];                                                                      \
        UNROLLED for (int i = 0; i < (limit); i++) {                                               \
            index_t step = next + (i ^ (swap_pairs)) * team;                                       \
            if (!(exists)) step = next;                                                            \
            fetched[i] = fetch_lanes(INPUT_ARGS &op, ROW(step), COLUMN(step), WHOLE_COUNT, 1);     \
        }                                                                                          \
        UNROLLED for (int i = 0; i < (limit); i++, next += team) {                                 \
            index_t step = next;                                                                   \
            if (!(exists)) break;                                                                  \
            UNROLLED for (int lane = 0; lane < LANES; lane++) {                                    \
                value_t x = lane_value(&op, &fetched[i], lane);                                    \
                value_t partner = lane_value(&op, &fetched[(i ^ 1) % (limit)], lane);              \
                states[lane] = push(states[lane], (swap_pairs) ? partner : x, POSITION(step, lane)); \
            }                                                                                      \
        }                                                                                          \
    }
    // Along columns, only the last step can be a partial pack. Down rows, lanes past the last
    // output reread the first lane, and their states are discarded.
#define WHOLE_COUNT (LANE_GAP > 1 ? COUNT(0) : LANES)
    index_t whole_end = ALONG_COLUMNS ? MIN(end, (index_t)plan.count / LANES) : end;
    if (LANES > 1 && !op.is_aligned) whole_end = 0;
    // Odd rows swap their loads. Otherwise small teams on adjacent rows would all read the same
    // cache banks at the same time.
    int swap_pairs = ALONG_COLUMNS && LANES > 1 ? output & 1 : 0;
    enum { IN_FLIGHT = LANES > 1 ? 4 : sizeof(Inputs) > 8 ? 8 : sizeof(Inputs) > 2 ? 16 : 32 };
    while (next + (IN_FLIGHT - 1) * team < whole_end) TAKE_WHOLE_STEPS(IN_FLIGHT, 1, swap_pairs)
    while (next + (LANES > 1) * team < whole_end) TAKE_WHOLE_STEPS(LANES > 1 ? 3 : 4, step < whole_end, 0)
#endif
    for (; next < end; next += team) {
        Lanes fetched = fetch_lanes(INPUT_ARGS &op, ROW(next), COLUMN(next), COUNT(next), 0);
        UNROLLED for (int lane = 0; lane < LANES; lane++)
            if (lane < COUNT(next))
                states[lane] = push(states[lane], lane_value(&op, &fetched, lane), POSITION(next, lane));
    }

#if ALONG_COLUMNS
#define RESULTS 1
    UNROLLED for (int apart = 1; apart < LANES; apart *= 2)
        UNROLLED for (int lane = 0; lane < LANES; lane += 2 * apart)
            states[lane] = merge(states[lane], states[lane + apart]);
    states[0] = merge_team(states[0], 1, team, scratch);
#else
#define RESULTS LANES
    UNROLLED for (int lane = 0; lane < LANES; lane++)
        states[lane] = merge_team(states[lane], teams, THREADS, scratch);
#endif

    UNROLLED for (int lane = 0; lane < RESULTS; lane++) {
        index_t result = output + lane * LANE_GAP;
        if (member != 0 || result >= outputs) continue;
        if (plan.splits == 1) write_results(first, second, &plan, result, states[lane], 1);
        else partials[(i64)split * outputs + result] = states[lane];
    }

#if RESCALES
    SHARED int vote;
    int downs = 0, ups = 0;
    UNROLLED for (int lane = 0; lane < RESULTS; lane++) {
        value_t scale = output + lane * LANE_GAP < outputs ? scale_for(states[lane]) : 1;
        downs |= (scale < 1) << lane;
        ups |= (scale > 1) << lane;
    }
    int retries = any_thread(downs | ups, team > (ALONG_COLUMNS ? WARP : 1), &vote) ? RESULTS : 0;
    ROLLED for (int own = 0; own < retries; own++) {
        int is_needed = (downs | ups) >> own & 1;
        value_t scale = downs >> own & 1 ? OF_VALUE(SCALE_DOWN) : OF_VALUE(SCALE_UP);
        State state = empty();
        ROLLED for (next = begin + member; next < (is_needed ? end : 0); next += team) {
            Lanes fetched = fetch_lanes(INPUT_ARGS &op, ROW(next), COLUMN(next), COUNT(next), 0);
            State step = empty();
            ROLLED for (int lane = own; lane < (ALONG_COLUMNS ? COUNT(next) : own + 1); lane++)
                step = push(step, lane_value(&op, &fetched, lane) * scale, 0);
            state = merge(state, step);
        }
        state = merge_team(state, ALONG_COLUMNS ? 1 : teams, ALONG_COLUMNS ? team : THREADS, scratch);
        index_t result = output + own * LANE_GAP;
        if (member == 0 && is_needed && plan.splits == 1) write_results(first, second, &plan, result, state, 1 / scale);
        if (member == 0 && is_needed && plan.splits > 1) partials[(plan.splits + split) * outputs + result] = state;
    }
#endif
}

// Merges the partial states of each output. One team takes one output.
KERNEL finish(GLOBAL output_t *first, GLOBAL output_t *second, GLOBAL const State *partials, ReducePlan plan) {
    begin_kernel();
    SHARED State scratch[THREADS];
    int team = 1 << plan.team_bits, teams = THREADS >> plan.team_bits;
    int member = thread_id() >> (THREAD_BITS - plan.team_bits);
    index_t output = (index_t)block_id() * teams + (thread_id() & (teams - 1));
    index_t splits = output < (index_t)plan.outputs ? (index_t)plan.splits : 0;

    // Each run of partial states is loaded together and merged as a tree, which keeps long sums
    // accurate.
    enum { RUN = sizeof(State) > 16 ? 4 : 8 };
    State total = empty();
    for (index_t next = member; next < splits; next += RUN * team) {
        State held[RUN];
        UNROLLED for (int i = 0; i < RUN; i++) {
            held[i] = empty();
            if (next + i * team < splits) held[i] = partials[(next + i * team) * plan.outputs + output];
        }
        UNROLLED for (int apart = 1; apart < RUN; apart *= 2)
            UNROLLED for (int i = 0; i < RUN; i += 2 * apart) held[i] = merge(held[i], held[i + apart]);
        total = merge(total, held[0]);
    }
    total = merge_team(total, teams, THREADS, scratch);
    if (member == 0 && splits != 0) write_results(first, second, &plan, output, total, 1);

#if RESCALES
    SHARED int vote;
    value_t scale = scale_for(total);
    int is_retried = any_thread(scale != 1, 1, &vote);
    total = empty();
    ROLLED for (index_t next = member; next < (scale != 1 ? splits : 0); next += RUN * RUN * team) {
        State run = empty();
        ROLLED for (index_t split = next; split < MIN(splits, next + RUN * RUN * team); split += team) {
            State part = partials[split * plan.outputs + output];
            if (scale_for(part) == scale) part = partials[(plan.splits + split) * plan.outputs + output];
            else part = rescaled(part, scale);
            run = merge(run, part);
        }
        total = merge(total, run);
    }
    total = merge_team(total, teams, is_retried ? THREADS : 0, scratch);
    if (member == 0 && scale != 1) write_results(first, second, &plan, output, total, 1 / scale);
#endif
}
