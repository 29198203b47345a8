// One thread's reduction of DEPTH terms, for each of FOLD_ROWS by FOLD_LANES results. Neighbouring
// results of pairs or windows read the same elements, and the compiler loads those only once.
//
// The order is that of a team in reduce.c: way `w` takes the terms `w`, `w + WAYS` and so on, and the
// ways are merged as a tree. Here the tree is walked depth first, a group of ways at a time, and
// `waiting` holds the left half at each level. This file is included once for each fold.

#define GROUP MIN(WAYS, 4)
#define EACH_RESULT UNROLLED for (int result = 0; result < FOLD_ROWS * FOLD_LANES; result++)

#if RESCALES
// Computes a result that overflowed or underflowed again, in the same order, from scaled terms.
INLINE value_t retry_fold(const Operands *op, Starts starts, value_t scale) {
    State waiting[LEVELS + 3], state;
    ROLLED for (int way = 0; way < WAYS; way++) {
        int level = 0;
        state = empty();
        ROLLED for (int k = way; k < DEPTH; k += WAYS) state = push(state, term(op, starts, 0, k, 0) * scale, k);
        ROLLED for (; way >> level & 1; level++) state = merge(waiting[level], state);
        waiting[level] = state;
    }
    return first_result(state, DEPTH) * (1 / scale);
}
#endif

// Only `rows` rows and `count` lanes exist. The others repeat the last one. `is_whole` must be a
// constant, which says that `count` is PACK.
INLINE void fold_tile(INPUT_PARAMS const Operands *op, Position at, int rows, int count, int is_whole, Inputs *got) {
#define STARTS(result) starts_at(INPUT_ARGS op, at, MIN(result / FOLD_LANES, rows - 1), MAX(MIN(result % FOLD_LANES, count - 1), 0), is_whole)
#define PUSH(quads) ways[result][way] = push(ways[result][way], term(op, STARTS(result), quads, start + way, way), start + way)
    State waiting[LEVELS + 1][FOLD_ROWS * FOLD_LANES];
#if DEPTH * FOLD_ROWS <= 64
    UNROLLED
#else
    ROLLED
#endif
    for (int group = 0; group < WAYS / GROUP; group++) {
        State ways[FOLD_ROWS * FOLD_LANES][GROUP];
        EACH_RESULT UNROLLED for (int way = 0; way < GROUP; way++) ways[result][way] = empty();
#if FOLD_ROWS > 1
        ROLLED
#else
        UNROLLED
#endif
        for (int first = 0; first < DEPTH; first += WAYS) {
            int start = first + group * GROUP;
            if (first + WAYS <= DEPTH || start + GROUP <= DEPTH) {
                EACH_RESULT {
                    Quads quads;
                    if (GROUP == 4) quads = load_quads(STARTS(result), start, first + WAYS < DEPTH || start + 4 < DEPTH);
                    UNROLLED for (int way = 0; way < GROUP; way++) PUSH(GROUP == 4 ? &quads : 0);
                }
            } else if (DEPTH % GROUP != 0 && start < DEPTH) {
                EACH_RESULT UNROLLED for (int way = 0; way < DEPTH % GROUP; way++) PUSH(0);
            }
        }
        EACH_RESULT UNROLLED for (int apart = 1; apart < GROUP; apart *= 2)
            UNROLLED for (int way = 0; way < GROUP; way += 2 * apart)
                ways[result][way] = merge(ways[result][way], ways[result][way + apart]);
#if FOLD_ROWS > 1
        // A level that is chosen at run time keeps `waiting` out of the registers.
        int level = 0;
        ROLLED for (; group >> level & 1; level++) EACH_RESULT ways[result][0] = merge(waiting[level][result], ways[result][0]);
        EACH_RESULT waiting[level][result] = ways[result][0];
#else
        UNROLLED for (int level = 0; level <= LEVELS; level++) {
            int mask = (2 << level) - 1;
            if ((group & mask) == mask) EACH_RESULT ways[result][0] = merge(waiting[level][result], ways[result][0]);
            if ((group & mask) == mask >> 1) EACH_RESULT waiting[level][result] = ways[result][0];
        }
#endif
    }
    result_t results[FOLD_ROWS * FOLD_LANES];
    EACH_RESULT results[result] = first_result(waiting[LEVELS][result], DEPTH);

#if RESCALES
    int downs = 0, ups = 0;
    EACH_RESULT downs |= (scale_for(waiting[LEVELS][result]) < 1) << result;
    EACH_RESULT ups |= (scale_for(waiting[LEVELS][result]) > 1) << result;
    ROLLED for (int own = 0; (downs | ups) >> own; own++) {
        if (!((downs | ups) >> own & 1)) continue;
        value_t again = retry_fold(op, STARTS(own), downs >> own & 1 ? 1 / FOLD_SCALE : FOLD_SCALE);
        EACH_RESULT if (result == own) results[result] = again;
    }
#endif
    UNROLLED for (int row = 0; row < FOLD_ROWS; row++)
        EACH_LANE KEEP(got[row], lane, results[row * FOLD_LANES + lane % FOLD_LANES]);
}
