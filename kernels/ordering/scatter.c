// Writes or adds rows of values to destinations in a target. The host's version is
// src/backend/cpu/kernels/scatter.rs.
//
// Entries with the same destination are adjacent, and form a run. In each launch only one thread writes a
// given element, so no atomics are needed and the order of additions is fixed.

#define SCATTER_PARAMS                                                                     \
    GLOBAL value_t *target, GLOBAL const i64 *destinations, GLOBAL const i64 *columns,     \
    GLOBAL const value_t *values, GLOBAL const i64 *order
#define TARGET(destination) target[(destination) + (columns ? columns[column] : 0)]
#define POSITION(entry) (plan.offset + (order ? order[entry] : entry) * plan.entry_stride + column * plan.column_stride)

// The last entry for a destination wins. Without `values`, each value is its own position.
KERNEL write_runs(SCATTER_PARAMS, ScatterPlan plan) {
    begin_kernel();
    i64 thread = (i64)block_id() * THREADS + thread_id();
    i64 entry = thread / plan.width, column = thread - entry * plan.width;
    if (entry >= plan.entries) return;
    i64 destination = destinations[entry];
    if (entry + 1 < plan.entries && destinations[entry + 1] == destination) return;
    TARGET(destination) = values ? values[POSITION(entry)] : (value_t)POSITION(entry);
}

// A segmented sum: each thread sums the runs in one column of CHUNK entries. The last run may
// continue in the next chunk, so its sum becomes an entry of the next launch. Long runs are thus
// summed as a tree.
KERNEL add_runs(SCATTER_PARAMS, GLOBAL i64 *open_places, GLOBAL value_t *open_sums, ScatterPlan plan) {
    begin_kernel();
    i64 thread = (i64)block_id() * THREADS + thread_id();
    i64 chunk = thread / plan.width, column = thread - chunk * plan.width;
    i64 first = chunk * CHUNK, end = MIN(first + CHUNK, plan.entries);
    if (first >= end) return;
    i64 destination = destinations[first];
    value_t sum = values[POSITION(first)];
    for (i64 entry = first + 1; entry < end; entry++) {
        value_t x = values[POSITION(entry)];
        if (destinations[entry] == destination) {
            sum += x;
        } else {
            TARGET(destination) += sum;
            destination = destinations[entry], sum = x;
        }
    }
    if (open_sums) {
        open_sums[thread] = sum;
        if (column == 0) open_places[chunk] = destination;
    } else {
        TARGET(destination) += sum;
    }
}
