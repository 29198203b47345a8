// One stage of a row program: a pass over the row, which ends with the results of its reductions.
// This file is included once for each stage, under numbered names. See rows.c.
//
// The elements are combined in exactly the order of reduce.c, so a reduction gives the same bits in
// both kernels.

INLINE void run_stage(INPUT_PARAMS const Operands *op, const ReducePlan *plan, Team team, Row *row,
                      Held (*held)[LANES], LOCAL State *scratch, LOCAL int *vote) {
    State states[LANES];
    UNROLLED for (int lane = 0; lane < LANES; lane++) states[lane] = empty();
    EACH_ITEM({
        UNROLLED for (int lane = 0; lane < LANES; lane++) {
            Values x = advance(op, row, INPUTS_OF(*fetched, lane), &held[item][lane]);
            if (lane < COUNT(item)) states[lane] = push(states[lane], x, COLUMN(item) + lane);
        }
    })
    State state = MERGE_TEAM(merge_lanes(states), 1);
    take_results(plan, state, unscaled(), row);

#if RESCALES
    Values scales = scale_for(state);
    int is_retried = any_thread(is_scaled(scales), !ALONG_COLUMNS || TEAM > WARP, vote);
    if (is_retried) {
        State again[LANES];
        ROLLED for (int lane = 0; lane < LANES; lane++) {
            state = empty();
            ROLLED for (int item = 0; COLUMN(item) + lane < team.columns; item++) {
                Inputs fetched = fetch(INPUT_ARGS op, locate(op, team.row, COLUMN(item) + lane), 1, 0);
                state = push(state, scaled(compute(op, row, &fetched, 0), scales), COLUMN(item) + lane);
            }
            again[lane] = state;
        }
        state = merge_lanes(again);
    }
    state = MERGE_TEAM(state, is_retried);
    if (is_retried) take_results(plan, state, scales, row);
#endif
}
