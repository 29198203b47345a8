// Joins the reductions of one stage into a single reducer, so that they share a pass.
//
// EACH_REDUCTION(M) calls the macro M with the number of each. `Values` has the operand of each
// reduction at one element, or the scale of each in a retry. See reducers.h for the functions.

#define STATE_FIELD(n) State##n of##n;
#define VALUE_FIELD(n) value_t##n of##n;
typedef struct { EACH_REDUCTION(STATE_FIELD) } State;
typedef struct { EACH_REDUCTION(VALUE_FIELD) } Values;

#define EMPTY(n) all.of##n = empty##n();
INLINE State empty() { State all; EACH_REDUCTION(EMPTY) return all; }

#define PUSH(n) all.of##n = push##n(all.of##n, x.of##n, position);
INLINE State push(State all, Values x, index_t position) { EACH_REDUCTION(PUSH) return all; }

#define MERGE(n) a.of##n = merge##n(a.of##n, b.of##n);
INLINE State merge(State a, State b) { EACH_REDUCTION(MERGE) return a; }

DEFINE_TEAM_MERGE(merge_team, State, merge)

// Merges a thread's lanes as the first levels of the team's tree.
INLINE State merge_lanes(State *states) {
    UNROLLED for (int apart = 1; apart < LANES; apart *= 2)
        UNROLLED for (int lane = 0; lane + apart < LANES; lane += 2 * apart)
            states[lane] = merge(states[lane], states[lane + apart]);
    return states[0];
}

#define ONE(n) scales.of##n = 1;
INLINE Values unscaled() { Values scales; EACH_REDUCTION(ONE) return scales; }

#define SCALE_FOR(n) scales.of##n = scale_for##n(all.of##n);
INLINE Values scale_for(State all) { Values scales; EACH_REDUCTION(SCALE_FOR) return scales; }

#define DIFFERS(n) | (scales.of##n != 1)
INLINE int is_scaled(Values scales) { return 0 EACH_REDUCTION(DIFFERS); }

#define MULTIPLY(n) x.of##n *= scales.of##n;
INLINE Values scaled(Values x, Values scales) { EACH_REDUCTION(MULTIPLY) return x; }

// The state that a split would have at these scales. `retried` is its state at its own scales.
#define RESCALE(n) \
    if (scales.of##n != 1) \
        all.of##n = scale_for##n(all.of##n) == scales.of##n ? retried->of##n : rescaled##n(all.of##n, scales.of##n);
INLINE State rescaled(State all, GLOBAL const State *retried, Values scales) { EACH_REDUCTION(RESCALE) return all; }
