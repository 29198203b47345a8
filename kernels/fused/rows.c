// Runs a row program, such as a softmax, reading each input once.
//
// A team of threads takes one row, and each thread takes ITEMS runs of LANES columns. The values that a
// later stage needs stay in registers: in `held` if they differ along the row, and in `row` if not.
// src/backend/gpu/codegen/rows.rs generates the functions that compute them.

INLINE void store_elements(OUTPUT_PARAMS INPUT_PARAMS const Operands *op, Team team, const Row *row, Held (*held)[LANES]) {
#ifdef ELEMENTS_AT
    EACH_ITEM({
        UNROLLED for (int start = 0; start < LANES; start += PACK) {
            OutputPack pack;
            EACH_LANE pack.lanes[lane] = compute_output(op, row, INPUTS_OF(*fetched, start + lane), &held[item][start + lane]);
            Position at = locate(op, team.row, COLUMN(item) + start);
            if (start < COUNT(item)) store_output(ELEMENTS_AT(at), LANE_STRIDE(OUTPUT_SET), MIN(COUNT(item), PACK), pack);
        }
    })
#endif
}

KERNEL run_rows(OUTPUT_PARAMS INPUT_PARAMS OPERANDS_PARAM, ReducePlan plan) {
    begin_kernel();
    load_operands();
    SHARED u64 scratch[THREADS * ((sizeof(AnyState) + 7) / 8)];
    SHARED int votes[STAGES];
    Team team = find_team(&plan);
    Position start = locate(&op, team.columns > 0 ? team.row : 0, 0);
    Inputs per_row = fetch(INPUT_ARGS &op, start, 1, 0);
    Row row;
    Held held[ITEMS][LANES];

#define RUN_STAGE(n)                   \
    update_row_##n(&op, &per_row, &row); \
    run_stage_##n(INPUT_ARGS &op, &plan, team, &row, held, (LOCAL State_##n *)scratch, &votes[n]);
    EACH_STAGE(RUN_STAGE)
    PASTE(update_row_, STAGES)(&op, &per_row, &row);

    store_elements(OUTPUT_ARGS INPUT_ARGS &op, team, &row, held);
    if (team.member == 0 && team.columns > 0) store_row(OUTPUT_ARGS &op, start, &row);
}
