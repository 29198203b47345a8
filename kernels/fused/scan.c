// Computes the running totals (a prefix scan) of the expression along its columns (ALONG_COLUMNS)
// or down its rows.
//
// A long axis is cut into splits and scanned by reduce-then-scan. The first launch has no `out`,
// and writes the total of each split. Those totals are then scanned. The second launch scans each
// split, starting from the total of the splits before it. The work is linear, no block waits for
// another, and the order of merging never depends on timing.
//
// With LOOKS_BACK, one launch does both passes, and `totals` holds the tables of look_back.h.

INLINE void store_values(GLOBAL output_t *to, const value_t *values, int count) {
    UNROLLED for (int first = 0; first < LANES; first += PACK) {
        OutputPack pack;
        EACH_LANE pack.lanes[lane] = NARROW(values[first + lane]);
        if (first < count) store_output(to + first, 1, MIN(count, PACK), pack);
    }
}

// With TAKES_STATES, the input and the output hold states. This is how the splits' totals are
// scanned when a state is more than one value.
#if TAKES_STATES
#define STATE_AT(position, fetched, lane) ((GLOBAL const State *)in0)[(position) + (lane)]

INLINE void store_states(GLOBAL output_t *out, i64 position, const State *states, int count) {
    UNROLLED for (int lane = 0; lane < LANES; lane++)
        if (lane < count) ((GLOBAL State *)out)[position + lane] = states[lane];
}
#else
#define STATE_AT(position, fetched, lane) state_of(compute(&op, INPUTS_OF(*(fetched), lane)))

INLINE void store_states(GLOBAL output_t *out, i64 position, const State *states, int count) {
    value_t values[LANES];
    UNROLLED for (int lane = 0; lane < LANES; lane++) values[lane] = first_result(states[lane], 0);
    store_values(out + position, values, count);
}
#endif

// The second launch runs backwards, because the end of the input is still in the cache.
#define BLOCK ((index_t)(!LOOKS_BACK && out && totals ? block_from_end() : block_id()))
#define EACH_ITEM UNROLLED for (int item = 0; item < ITEMS; item++)
#define ALL_LANES UNROLLED for (int lane = 0; lane < LANES; lane++)

#if ALONG_COLUMNS

// A team scans its split in rounds. A round has ITEMS segments, and each thread holds LANES
// adjacent elements of each segment. A round is first computed in the quick form of the states. If
// that overflows, the round is repeated in full states, one segment at a time.
#ifndef WIDE_STATE
typedef State Quick;
#define quick_of state_of
#define join merge
#define quick_result(quick) (quick)
#define shortened(state) (state)
#define widened(quick) (quick)
#endif

typedef struct { Quick of[ITEMS]; } Items;

INLINE Items join_items(Items a, Items b) {
    EACH_ITEM a.of[item] = join(a.of[item], b.of[item]);
    return a;
}

DEFINE_TEAM_SCAN(scan_items, Items, join_items)
DEFINE_TEAM_SCAN(scan_states, State, merge)
DEFINE_TEAM_MERGE(join_team, Quick, join)

#if defined(MAY_NOT_FIT) || TAKES_STATES
#define RETRIES
#else
#define fits(quick) 1
#endif

KERNEL scan(GLOBAL output_t *out, GLOBAL State *totals, INPUT_PARAMS OPERANDS_PARAM, ScanPlan plan) {
    begin_kernel();
    load_operands();
    SHARED Items scratch[THREADS];
#ifdef RETRIES
    SHARED int vote;
#endif
    int team = 1 << plan.team_bits, member = thread_id() & (team - 1);
    index_t unit = BLOCK * (THREADS >> plan.team_bits) + (thread_id() >> plan.team_bits);
#if LOOKS_BACK
    // Even blocks compute totals, and odd blocks scan.
    if (totals) {
        if (unit % 2 == 0) out = 0;
        unit = out ? unit / 2 - (index_t)plan.lead : unit / 2;
        if (unit < 0 || unit >= plan.outer * plan.splits.value) return;
    }
#endif
    index_t row = divide(unit, plan.splits), split = unit - row * (index_t)plan.splits.value;
    index_t columns = row < (index_t)plan.outer ? (index_t)plan.count : 0;
#if LOOKS_BACK
    Level table = {(u64 *)totals + row * plan.table_words, (index_t)plan.splits.value, split};
    State carry = empty();
#else
    State carry = out && totals && columns && split ? totals[unit - 1] : empty();
#endif
#define COLUMN (start + (item * team + member) * LANES)
#define COUNT lanes_left(COLUMN, columns)

    for (index_t done = 0; done < (index_t)plan.steps; done += ITEMS * team * LANES) {
        index_t start = split * (index_t)plan.steps + done;
        Lanes fetched[ITEMS];
        if (op.is_aligned && start + ITEMS * team * LANES <= columns) {
            EACH_ITEM fetched[item] = fetch_lanes(INPUT_ARGS &op, row, COLUMN, LANES, 1);
        } else {
            EACH_ITEM fetched[item] = fetch_lanes(INPUT_ARGS &op, COUNT ? row : 0, COUNT ? COLUMN : 0, COUNT, 0);
        }
#if LOOKS_BACK
        // A split that looks back has only one round, and its loads are in flight during the wait.
        if (out && totals) carry = look_back(table);
#endif

        State at_start = carry;
        int is_in_range = !TAKES_STATES;
#if !TAKES_STATES
        Quick running[ITEMS][LANES], identity = shortened(empty());
        Items mine, before;
        EACH_ITEM {
            before.of[item] = mine.of[item] = identity;
            ALL_LANES {
                Quick x = identity;
                if (lane < COUNT) x = quick_of(compute(&op, INPUTS_OF(fetched[item], lane)));
                running[item][lane] = mine.of[item] = join(mine.of[item], x);
            }
        }
#ifdef WIDE_STATE
        // Sums and products are commutative, so a total alone needs one team merge and no scan.
        if (!out) {
            Quick total = identity;
            EACH_ITEM total = join(total, mine.of[item]);
            total = join_team(total, 1, team, (LOCAL Quick *)scratch);
            carry = merge(carry, widened(total));
            is_in_range = fits(total);
        } else
#endif
        {
            Items segments = scan_items(mine, &before, team, scratch);
            EACH_ITEM {
                Quick earlier = join(shortened(carry), before.of[item]);
                value_t values[LANES];
                ALL_LANES values[lane] = quick_result(join(earlier, running[item][lane]));
                if (out) store_values(out + (i64)row * columns + COLUMN, values, COUNT);
                carry = merge(carry, widened(segments.of[item]));
                // An overflow shows in one of these two, unless it is in a result itself.
                is_in_range &= fits(segments.of[item]) & fits(earlier);
            }
        }
#endif

#ifdef RETRIES
        int retries = any_thread(!is_in_range, team > WARP, &vote) ? ITEMS : 0;
        if (retries) carry = at_start;
        ROLLED for (int item = 0; item < retries; item++) {
            Lanes again = fetch_lanes(INPUT_ARGS &op, COUNT ? row : 0, COUNT ? COLUMN : 0, COUNT, 0);
            State states[LANES], own = empty(), earlier = empty();
            ALL_LANES {
                State x = lane < COUNT ? STATE_AT((i64)row * columns + COLUMN, &again, lane) : empty();
                states[lane] = own = merge(own, x);
            }
            State segment = scan_states(own, &earlier, team, (LOCAL State *)scratch);
            earlier = merge(carry, earlier);
            ALL_LANES states[lane] = merge(earlier, states[lane]);
            if (out) store_states(out, (i64)row * columns + COLUMN, states, COUNT);
            carry = merge(carry, segment);
        }
#endif
    }
#if LOOKS_BACK
    if (!out) publish_total(table, carry);
#else
    if (!out && columns && member == 0) totals[unit] = carry;
#endif
}

#else

// Each thread scans LANES columns down one split, and loads ITEMS rows at a time.
KERNEL scan(GLOBAL output_t *out, GLOBAL State *totals, INPUT_PARAMS OPERANDS_PARAM, ScanPlan plan) {
    begin_kernel();
    load_operands();
    index_t thread = BLOCK * THREADS + thread_id(), unit = divide(thread, plan.runs);
    index_t column = (thread - unit * (index_t)plan.runs.value) * LANES;
    index_t matrix = divide(unit, plan.splits), split = unit - matrix * (index_t)plan.splits.value;
    if (matrix >= (index_t)plan.outer) return;
    int count = lanes_left(column, (index_t)plan.inner);
    index_t top = matrix * (index_t)plan.count, first = top + split * (index_t)plan.steps;
    index_t end = MIN(first + (index_t)plan.steps, top + (index_t)plan.count);

    State carries[LANES], running[LANES];
    ALL_LANES {
        int is_carried = out && totals && split && lane < count;
        carries[lane] = is_carried ? totals[(unit - 1) * plan.inner + column + lane] : empty();
        running[lane] = empty();
    }
    for (index_t row = first; row < end; row += ITEMS) {
        Lanes fetched[ITEMS];
        if (op.is_aligned && count == LANES) {
            EACH_ITEM fetched[item] = fetch_lanes(INPUT_ARGS &op, MIN(row + item, end - 1), column, LANES, 1);
        } else {
            EACH_ITEM fetched[item] = fetch_lanes(INPUT_ARGS &op, MIN(row + item, end - 1), column, count, 0);
        }
#if TAKES_STATES
        // There is one lane. Its loads come before any store, so that they are in flight together.
        State taken[ITEMS];
        EACH_ITEM taken[item] = STATE_AT(MIN(row + item, end - 1) * plan.inner + column, 0, 0);
#define NEXT_STATE taken[item]
#else
#define NEXT_STATE STATE_AT(0, &fetched[item], lane)
#endif
        EACH_ITEM if (row + item < end) {
            State states[LANES];
            ALL_LANES {
                running[lane] = merge(running[lane], NEXT_STATE);
                states[lane] = merge(carries[lane], running[lane]);
            }
            if (out) store_states(out, (row + item) * plan.inner + column, states, count);
        }
    }
    ALL_LANES if (!out && lane < count) totals[unit * plan.inner + column + lane] = running[lane];
}

#endif
