// Helpers for a gather. Each input's address is advanced by the index times that input's `jump`,
// which is its stride along the indexed axis.

// The last scalar is the length of the indexed axis.
#define PICKED_EXTENT ((i64)op->scalars[SCALARS - 1])

// Wraps a negative index, and clamps the result. Indices are checked elsewhere, but the clamp makes
// sure that no bad index can read outside the buffer.
INLINE i64 picked(const Operands *op, i64 index) {
    if (index < 0) index += PICKED_EXTENT;
    return MIN((u64)index, (u64)PICKED_EXTENT - 1);
}

// Returns each lane's distance from the pack's base address, when each lane has its own index.
INLINE Pack_u64 lane_jumps(const Operands *op, Pack_i64 indices, int set, i64 jump, int count) {
    Pack_u64 jumps;
    EACH_LANE {
        index_t along = (lane < count ? lane : 0) * LANE_STRIDE(set);
        jumps.lanes[lane] = along + picked(op, indices.lanes[lane]) * jump;
    }
    return jumps;
}

#define DEFINE_PICK(T)                                                     \
    INLINE Pack_##T load_picked_##T(GLOBAL const T *from, Pack_u64 jumps) { \
        Pack_##T pack;                                                     \
        EACH_LANE pack.lanes[lane] = from[(i64)jumps.lanes[lane]];         \
        return pack;                                                       \
    }

INLINE Pack_u64 picked_positions(i64 first, Pack_u64 jumps) {
    EACH_LANE jumps.lanes[lane] += first;
    return jumps;
}
