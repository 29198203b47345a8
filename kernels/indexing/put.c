// Writes rows of values to destinations in a target. The host's version is
// src/backend/cpu/kernels/indexing/scatter.rs.
//
// Of the entries with the same destination, the last must win, whichever thread runs first. So each
// entry first claims its destination, by raising a slot in a table to the entry's number plus one.
// A second launch then writes the entry that each slot names.
//
// A small target has a slot for each element. For a large one, the table is a hash table with
// linear probing, which is at most half full.

#define PUT_PARAMS                                                                         \
    GLOBAL value_t *target, GLOBAL u32 *claims, GLOBAL const place_t *destinations,        \
    GLOBAL const i64 *columns, GLOBAL const value_t *values, PutPlan plan

KERNEL claim_places(PUT_PARAMS) {
    begin_kernel();
    // Later entries go first, so that most of the others lose without writing.
    i64 claim = plan.entries - ((i64)block_id() * THREADS + thread_id());
    if (claim <= 0) return;
    destinations += plan.first;
    place_t place = destinations[claim - 1];
    u32 slot = plan.hash_shift ? (u32)(place * (u64)0x9e3779b97f4a7c15 >> plan.hash_shift) : (u32)place;
    u32 holder = peek(claims + slot);
    while (plan.hash_shift) {
        if (holder == 0) holder = replace_zero_atomically(claims + slot, (u32)claim);
        if (holder == 0) return;
        if (destinations[holder - 1] == place) break;
        slot = (slot + 1) & ((u32)plan.slots - 1);
        holder = peek(claims + slot);
    }
    if (holder < claim) raise_atomically(claims + slot, (u32)claim);
}

// A team takes a strip of one slot's columns, ITEMS for each thread.
KERNEL write_winners(PUT_PARAMS) {
    begin_kernel();
    int team = 1 << plan.team_bits, group = quotient((int)block_id(), plan.strips);
    i64 slot = ((i64)group * THREADS + thread_id()) >> plan.team_bits;
    u32 claim = slot < plan.slots ? claims[slot] : 0;
    if (claim == 0) return;
    i64 entry = plan.first + claim - 1;
    i64 left = (block_id() - group * plan.strips.value) * ITEMS * team + (thread_id() & (team - 1));
    target += plan.hash_shift ? destinations[entry] : slot;
    values += plan.offset + entry * plan.entry_stride;
    UNROLLED for (int item = 0; item < ITEMS; item++) {
        i64 column = left + item * team;
        if (column < plan.width) target[columns ? columns[column] : 0] = values[column * plan.column_stride];
    }
}
