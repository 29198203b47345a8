// Adds rows of values to destinations in a target. The host's version is
// src/backend/cpu/kernels/indexing/scatter.rs.
//
// Entries with the same destination are adjacent, and form a run. In each launch only one thread writes a
// given element, so no atomics are needed and the order of additions is fixed.

#define SCATTER_PARAMS                                                                     \
    GLOBAL value_t *target, GLOBAL const place_t *destinations, GLOBAL const i64 *columns, \
    GLOBAL const value_t *values, GLOBAL const i64 *order
#define TARGET(destination) target[(destination) + (columns ? columns[column] : 0)]
#define POSITION(entry) (plan.offset + (order ? order[entry] : entry) * plan.entry_stride + column * plan.column_stride)

// A segmented sum: each thread sums the runs in one column of CHUNK entries. The last run may
// continue in the next chunk, so its sum becomes an entry of the next launch. Long runs are thus
// summed as a tree.
KERNEL add_runs(SCATTER_PARAMS, GLOBAL place_t *open_places, GLOBAL value_t *open_sums, ScatterPlan plan) {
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

// The same sums for rows of few columns, where the threads of `add_runs` would read far apart. A
// block loads one column of THREADS entries, and the thread at the start of each run sums it.
KERNEL add_narrow_runs(SCATTER_PARAMS, GLOBAL place_t *open_places, GLOBAL value_t *open_sums, ScatterPlan plan) {
    begin_kernel();
    SHARED place_t places[THREADS];
    SHARED value_t terms[THREADS];
    i64 tile = (u32)block_id() / (u32)plan.width, column = block_id() - tile * plan.width;
    i64 entry = tile * THREADS + thread_id();
    int at = thread_id(), end = (int)MIN((i64)(at / CHUNK + 1) * CHUNK, plan.entries - tile * THREADS);
    if (at < end) places[at] = destinations[entry], terms[at] = values[POSITION(entry)];
    block_barrier();
    if (at >= end || (at % CHUNK != 0 && places[at - 1] == places[at])) return;
    place_t destination = places[at];
    value_t sum = terms[at];
    while (++at < end && places[at] == destination) sum += terms[at];
    if (at == end && open_sums) {
        open_sums[entry / CHUNK * plan.width + column] = sum;
        if (column == 0) open_places[entry / CHUNK] = destination;
    } else {
        TARGET(destination) += sum;
    }
}
