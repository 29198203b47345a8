// Reduces a program along its columns (ALONG_COLUMNS) or along its rows. The program may have
// several reductions, which siblings.h joins into one.
//
// In both cases a thread's lanes lie along the columns, where the input is densest. Each thread of
// a team accumulates its share of the steps along the reduced axes, and the team then merges its
// states as a tree. If one block would take too many steps, they are split among several blocks,
// which write partial states for `finish` to merge. The order of merging never depends on timing.
//
// With RESCALES, a team whose state overflowed or underflowed repeats its steps on scaled elements.
// A rescaled partial state is stored in the second half of `partials`. The original state stays in
// the first half, because `scale_for` of the original tells `finish` which scale was used.

// Writes the results of one output. `state` was built from elements multiplied by `scales`.
INLINE void write_results(OUTPUT_PARAMS const ReducePlan *plan, index_t output, State state, Values scales) {
    Row row;
    take_results(plan, state, scales, &row);
    store_results(OUTPUT_ARGS output, &row);
}

// A thread that folds pairs keeps its own point in registers, so it should visit many others. It then
// stands for several members of a team in turn, and merges their states as the team's tree would.
#define TAKES_TURNS (HAS_FOLDS && !ALONG_COLUMNS && LANES == 1)

INLINE State take_turns(INPUT_PARAMS const Operands *op, const ReducePlan *plan, index_t output, int member,
                        index_t begin, index_t end, Values scales) {
    State waiting[THREAD_BITS + 4], state = empty();
    int ways = (int)plan->ways, way = 0;
    // This is one loop with no branch around its loads, so that the thread loads its own point once.
    ROLLED for (index_t next = begin + member * ways; way < (begin < end ? ways : 0);) {
        Inputs fetched = fetch(INPUT_ARGS op, locate(op, MIN(next, end - 1), output), 1, 0);
        Values x = scaled(compute(op, 0, &fetched, 0), scales);
        if (next < end) state = push(state, x, next);
        next += ways << plan->team_bits;
        if (next < end) continue;
        int level = 0;
        ROLLED for (; way >> level & 1; level++) state = merge(waiting[level], state);
        waiting[level] = state;
        next = begin + member * ways + ++way;
        if (way < ways) state = empty();
    }
    return state;
}

KERNEL reduce(OUTPUT_PARAMS GLOBAL State *partials, INPUT_PARAMS OPERANDS_PARAM, ReducePlan plan) {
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
#define COUNT(step) (LANE_GAP > 1 ? lanes_left(output, outputs) : LANES)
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
                Values x = compute(&op, 0, INPUTS_OF(fetched[i], lane));                           \
                Values partner = compute(&op, 0, INPUTS_OF(fetched[(i ^ 1) % (limit)], lane));     \
                if (swap_pairs) x = partner;                                                       \
                states[lane] = push(states[lane], x, POSITION(step, lane));                        \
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
    if (TAKES_TURNS) states[0] = take_turns(INPUT_ARGS &op, &plan, output, member, begin, end, unscaled());
    else for (; next < end; next += team) {
        Lanes fetched = fetch_lanes(INPUT_ARGS &op, ROW(next), COLUMN(next), COUNT(next), 0);
        UNROLLED for (int lane = 0; lane < LANES; lane++)
            if (lane < COUNT(next))
                states[lane] = push(states[lane], compute(&op, 0, INPUTS_OF(fetched, lane)), POSITION(next, lane));
    }

#if ALONG_COLUMNS
#define RESULTS 1
    states[0] = merge_team(merge_lanes(states), 1, team, scratch);
#else
#define RESULTS LANES
    UNROLLED for (int lane = 0; lane < LANES; lane++)
        states[lane] = merge_team(states[lane], teams, THREADS, scratch);
#endif

    UNROLLED for (int lane = 0; lane < RESULTS; lane++) {
        index_t result = output + lane * LANE_GAP;
        if (member != 0 || result >= outputs) continue;
        if (plan.splits == 1) write_results(OUTPUT_ARGS &plan, result, states[lane], unscaled());
        else partials[(i64)split * outputs + result] = states[lane];
    }

#if RESCALES
    SHARED int vote;
    int needed = 0;
    UNROLLED for (int lane = 0; lane < RESULTS; lane++)
        needed |= (output + lane * LANE_GAP < outputs && is_scaled(scale_for(states[lane]))) << lane;
    int retries = any_thread(needed, team > (ALONG_COLUMNS ? WARP : 1), &vote) ? RESULTS : 0;
    // A retry keeps the order of the first try, so a reduction that needs no scale gives the same again.
    ROLLED for (int own = 0; own < retries; own++) {
        int is_needed = needed >> own & 1;
        Values scales = unscaled();
        UNROLLED for (int lane = 0; lane < RESULTS; lane++)
            if (lane == own) scales = scale_for(states[lane]);
        State again[LANES];
        if (TAKES_TURNS) again[0] = take_turns(INPUT_ARGS &op, &plan, output, member, begin, is_needed ? end : 0, scales);
        else ROLLED for (int lane = own; lane < (ALONG_COLUMNS ? LANES : own + 1); lane++) {
            State state = empty();
            ROLLED for (next = begin + member; next < (is_needed ? end : 0) && lane < COUNT(next); next += team) {
                Inputs fetched = fetch(INPUT_ARGS &op, locate(&op, ROW(next), COLUMN(next) + lane * LANE_GAP), 1, 0);
                state = push(state, scaled(compute(&op, 0, &fetched, 0), scales), POSITION(next, lane));
            }
            again[lane - own] = state;
        }
        State state = ALONG_COLUMNS ? merge_lanes(again) : again[0];
        state = merge_team(state, ALONG_COLUMNS ? 1 : teams, ALONG_COLUMNS ? team : THREADS, scratch);
        index_t result = output + own * LANE_GAP;
        if (member == 0 && is_needed && plan.splits == 1) write_results(OUTPUT_ARGS &plan, result, state, scales);
        if (member == 0 && is_needed && plan.splits > 1) partials[(plan.splits + split) * outputs + result] = state;
    }
#endif
}

// Merges one member's share of an output's partial states. Each run of them is loaded together and
// merged as a tree, which keeps long sums accurate.
INLINE State merge_partials(GLOBAL const State *partials, const ReducePlan *plan, index_t next, index_t end, Values scales) {
    enum { RUN = 8 };
    int team = 1 << plan->team_bits;
    State total = empty();
    ROLLED for (; next < end; next += RUN * team) {
        State held[RUN];
        UNROLLED for (int i = 0; i < RUN; i++) {
            i64 split = next + i * team;
            held[i] = empty();
            if (split < end)
                held[i] = rescaled(partials[split * plan->outputs], partials + (plan->splits + split) * plan->outputs, scales);
        }
        UNROLLED for (int apart = 1; apart < RUN; apart *= 2)
            UNROLLED for (int i = 0; i < RUN; i += 2 * apart) held[i] = merge(held[i], held[i + apart]);
        total = merge(total, held[0]);
    }
    return total;
}

// Merges the partial states of each output. One team takes one output.
KERNEL finish(OUTPUT_PARAMS GLOBAL const State *partials, ReducePlan plan) {
    begin_kernel();
    SHARED State scratch[THREADS];
    int teams = THREADS >> plan.team_bits, member = thread_id() >> (THREAD_BITS - plan.team_bits);
    index_t output = (index_t)block_id() * teams + (thread_id() & (teams - 1));
    index_t splits = output < (index_t)plan.outputs ? (index_t)plan.splits : 0;

    State total = merge_partials(partials + output, &plan, member, splits, unscaled());
    total = merge_team(total, teams, THREADS, scratch);
    if (member == 0 && splits != 0) write_results(OUTPUT_ARGS &plan, output, total, unscaled());

#if RESCALES
    SHARED int vote;
    Values scales = scale_for(total);
    int is_retried = any_thread(is_scaled(scales), 1, &vote);
    total = merge_partials(partials + output, &plan, member, is_scaled(scales) ? splits : 0, scales);
    total = merge_team(total, teams, is_retried ? THREADS : 0, scratch);
    if (member == 0 && is_scaled(scales)) write_results(OUTPUT_ARGS &plan, output, total, scales);
#endif
}
