// Index arithmetic, loads and stores for the fused kernels.
//
// The axes form two groups: `row` indexes the first ROW_RANK axes, and `column` the rest. A thread
// loads or stores a pack of PACK adjacent elements along the last axis at once, with 16-byte
// accesses where it can. Each element of a pack is a lane.

// A coordinate on each axis. `index_t` is i32, unless a count or a distance needs 64 bits.
typedef struct { index_t axis[RANK]; } Position;

// A kernel gets its `Operands` as `op`. At high ranks the struct can exceed the device's limit on
// arguments, and then it comes in a buffer.
#if OPERANDS_IN_MEMORY
#define OPERANDS_PARAM GLOBAL const Operands *operands
#define load_operands() Operands op = *operands
#else
#define OPERANDS_PARAM Operands op
#define load_operands()
#endif

INLINE index_t divide(index_t n, Divisor by) { return sizeof(index_t) == 8 ? n / (index_t)by.value : quotient((int)n, by); }

// Converts the index `flat` to coordinates on the axes from `first` to `last`.
INLINE void unravel(const Operands *op, index_t flat, int first, int last, Position *at) {
    UNROLLED for (int axis = RANK - 1; axis >= 0; axis--) {
        if (axis < first || axis > last) continue;
        index_t carried = axis == first ? 0 : divide(flat, op->extents[axis]);
        at->axis[axis] = flat - carried * (index_t)op->extents[axis].value;
        flat = carried;
    }
}

INLINE Position locate(const Operands *op, index_t row, index_t column) {
    Position at;
    unravel(op, row, 0, ROW_RANK - 1, &at);
    unravel(op, column, ROW_RANK, RANK - 1, &at);
    return at;
}

// Strides of 0 and 1 can be compiled in, which lets the compiler share and merge loads.
INLINE index_t stride_of(const Operands *op, int set, int axis) {
    int bit = set * RANK + axis;
    if (bit < 64 && ((ZERO_STRIDES | UNIT_STRIDES) >> bit & 1)) return UNIT_STRIDES >> bit & 1;
    return (index_t)op->strides[set][axis];
}

INLINE index_t displacement(const Operands *op, int set, Position at) {
    index_t sum = 0;
    UNROLLED for (int axis = 0; axis < RANK; axis++) sum += at.axis[axis] * stride_of(op, set, axis);
    return sum;
}

// The storage position of an operand's element. The sum has no parentheses on purpose, so that its
// terms are added to a pointer one by one. The first is the same for all threads, and the second
// then takes one instruction.
#define place(op, operand, set, at) (op)->offsets[operand] + displacement(op, set, at)

#define WHOLE (PACK + 1)
#define LANE_STRIDE(set) stride_of(op, set, RANK - 1)
#define EACH_LANE UNROLLED for (int lane = 0; lane < PACK; lane++)
#define EACH_WORD(T, Word) UNROLLED for (int word = 0; word < PACK * sizeof(T) / sizeof(Word); word++)

// Defines a pack of `T`, and its loads and stores, which move one `Word` at a time. Only the first
// `count` lanes exist in memory, and a load fills the others with copies of the last. Alignment is
// tested at run time, so a new offset or length needs no new kernel. A caller that has already
// tested the alignment passes WHOLE as `count`.
#define DEFINE_PACK(T, Word)                                                                       \
    typedef union { T lanes[PACK]; Word words[PACK * sizeof(T) / sizeof(Word)]; } Pack_##T;        \
                                                                                                   \
    INLINE Pack_##T load_strided_##T(GLOBAL const T *from, index_t stride, int count) {            \
        Pack_##T pack;                                                                             \
        if (count >= PACK) {                                                                       \
            EACH_LANE pack.lanes[lane] = from[(i64)lane * stride];                                 \
        } else {                                                                                   \
            EACH_LANE pack.lanes[lane] = from[MAX(MIN(lane, count - 1), 0) * stride];              \
        }                                                                                          \
        return pack;                                                                               \
    }                                                                                              \
                                                                                                   \
    INLINE Pack_##T load_dense_##T(GLOBAL const T *from, int count) {                              \
        if (PACK == 1 || count < PACK || (count != WHOLE && (size_t)from % sizeof(Word)))          \
            return load_strided_##T(from, 1, count);                                               \
        Pack_##T pack;                                                                             \
        EACH_WORD(T, Word) pack.words[word] = ((GLOBAL const Word *)from)[word];                   \
        return pack;                                                                               \
    }                                                                                              \
                                                                                                   \
    INLINE void store_##T(GLOBAL T *to, index_t stride, int count, Pack_##T pack) {                \
        if (PACK > 1 && stride == 1 && count == PACK && (size_t)to % sizeof(Word) == 0) {          \
            EACH_WORD(T, Word) ((GLOBAL Word *)to)[word] = pack.words[word];                       \
        } else {                                                                                   \
            EACH_LANE if (lane < count) to[lane * stride] = pack.lanes[lane];                      \
        }                                                                                          \
    }
