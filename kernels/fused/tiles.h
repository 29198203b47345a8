// A tiled transpose, for an input that is dense along the second to last axis instead of the last.
//
// The block copies a square tile to shared memory along the dense axis, and reads it back along the
// other axis, so that global reads are coalesced. Padding each line of the tile by one element
// avoids bank conflicts.

#define TILE_PITCH (TILE + 1)
#define STAGED_PER_THREAD (TILE * TILE / THREADS)

// How much of the tile at `corner` lies inside the tensor, along one axis.
INLINE int tile_extent(const Operands *op, Position corner, int axis) {
    return (int)MIN((index_t)TILE, (index_t)op->extents[axis].value - corner.axis[axis]);
}

// The position of element `i` among those that this thread stages. Past the tensor's edge, it repeats the last.
INLINE Position staged_position(const Operands *op, Position corner, int i) {
    int row = thread_id() % TILE, column = thread_id() / TILE + i * (THREADS / TILE);
    corner.axis[RANK - 2] += MIN(row, tile_extent(op, corner, RANK - 2) - 1);
    corner.axis[RANK - 1] += MIN(column, tile_extent(op, corner, RANK - 1) - 1);
    return corner;
}

#define DEFINE_TILE(T)                                                                             \
    INLINE void fill_tile_##T(const T *held, LOCAL T *tile) {                                      \
        int row = thread_id() % TILE, first_column = thread_id() / TILE;                           \
        UNROLLED for (int i = 0; i < STAGED_PER_THREAD; i++)                                       \
            tile[(first_column + i * (THREADS / TILE)) * TILE_PITCH + row] = held[i];              \
    }                                                                                              \
                                                                                                   \
    INLINE void stage_##T(GLOBAL const T *from, const Operands *op, int set, Position corner,      \
                          LOCAL T *tile) {                                                         \
        int row = thread_id() % TILE, first_column = thread_id() / TILE;                           \
        int rows = tile_extent(op, corner, RANK - 2), columns = tile_extent(op, corner, RANK - 1); \
        from += MIN(row, rows - 1) * (index_t)op->strides[set][RANK - 2];                          \
        /* All loads are issued before the first is waited for. */                                 \
        T held[STAGED_PER_THREAD];                                                                   \
        UNROLLED for (int i = 0; i < STAGED_PER_THREAD; i++)                                         \
            held[i] = from[MIN(first_column + i * (THREADS / TILE), columns - 1) * LANE_STRIDE(set)]; \
        fill_tile_##T(held, tile);                                                                 \
    }                                                                                              \
                                                                                                   \
    INLINE Pack_##T load_staged_##T(LOCAL const T *tile, Position at) {                            \
        int row = at.axis[RANK - 2] & (TILE - 1), column = at.axis[RANK - 1] & (TILE - 1);         \
        Pack_##T pack;                                                                             \
        EACH_LANE pack.lanes[lane] = tile[(column + lane) * TILE_PITCH + row];                     \
        return pack;                                                                               \
    }
