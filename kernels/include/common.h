// Types, conversions and arithmetic that every kernel may use.
//
// The structs that kernels take, such as `MapPlan`, are generated from
// src/backend/gpu/codegen/parameters.rs. Settings such as THREADS, PACK and `value_t` are defined
// by source.rs in the same folder. src/backend/gpu/plans/mod.rs explains the terms pack, lane,
// item, team and split.

// 16-bit floats are carried as bits and widened for any arithmetic.
typedef u16 f16;
typedef u16 bf16;

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define PLUS(a, b) ((a) + (b))
#define PASTE_(a, b) a##b
#define PASTE(a, b) PASTE_(a, b)

// Divides a number below 2^31 by a multiplication and a shift. `Divisor::new` makes the constants.
INLINE int quotient(int n, Divisor by) { return (high_product((u32)n, (u32)by.magic) + (u32)n) >> (u32)(by.magic >> 32); }

// The position of a matrix in an operand of a product.
#define MATRIX_AT(lines, outer, inner) ((lines).offset + (outer) * (lines).outer_stride + (inner) * (lines).batch_stride)

// Numbers the blocks backwards. When consecutive kernels run in opposite directions, each starts on
// the data that the previous kernel left in the cache.
#define block_from_end() (block_count() - 1 - block_id())

#define LOWEST_u8 0
#define HIGHEST_u8 255
#define LOWEST_i8 (-128)
#define HIGHEST_i8 127
#define LOWEST_u16 0
#define HIGHEST_u16 65535
#define LOWEST_i16 (-32768)
#define HIGHEST_i16 32767
#define LOWEST_u32 0
#define HIGHEST_u32 (~(u32)0)
#define LOWEST_i32 (-HIGHEST_i32 - 1)
#define HIGHEST_i32 2147483647
#define LOWEST_u64 0
#define HIGHEST_u64 (~(u64)0)
#define LOWEST_i64 (-HIGHEST_i64 - 1)
#define HIGHEST_i64 ((i64)(HIGHEST_u64 >> 1))
#define LOWEST_f32 (-INFINITY)
#define HIGHEST_f32 INFINITY
#define LOWEST_f64 (-INFINITY)
#define HIGHEST_f64 INFINITY
#define LEAST_NORMAL_f32 0x1p-126f
#define LEAST_NORMAL_f64 0x1p-1022

// These mirror `FloatLimits` in src/base/dtype/limits.rs, which explains them.
#define LEAST_f32 0x1p-149f
#define LEAST_f64 0x1p-1074
#define SCALE_UP_f32 0x1p90f
#define SCALE_UP_f64 0x1p600
#define SCALE_DOWN_f32 0x1p-90f
#define SCALE_DOWN_f64 0x1p-600
#define SMALL_SQUARES_f32 0x1p-80f
#define SMALL_SQUARES_f64 0x1p-900
#define LARGE_FRACTION_f32 0x1p60f
#define LARGE_FRACTION_f64 0x1p500
#define SMALL_FRACTION_f32 0x1p-60f
#define SMALL_FRACTION_f64 0x1p-500
// Picks the version of a constant or function for `value_t`: OF_VALUE(LEAST) can be LEAST_f32.
#define OF_VALUE(name) PASTE(name##_, value_t)

// Converts a float to an integer like Rust's `as`. A C cast is undefined for NaN and for values out
// of range.
#define SATURATE(To, From, x)                               \
    (x != x                      ? (To)0                    \
     : x <= (From)LOWEST_##To    ? (To)LOWEST_##To          \
     : x >= (From)HIGHEST_##To   ? (To)HIGHEST_##To         \
                                 : (To)x)

// A complex number is a vector of its two parts.
#define DEFINE_PAIR(Complex, Part) \
    INLINE Complex pair_##Complex(Part re, Part im) { Complex z; z.x = re, z.y = im; return z; }
DEFINE_PAIR(float2, f32)
#ifdef HAS_F64
DEFINE_PAIR(double2, f64)
#endif

INLINE f32 f32_from_bf16(bf16 bits) { return f32_from_bits((u32)bits << 16); }

// Rounds to nearest, ties to even. The instruction for this is missing before sm_80.
INLINE bf16 bf16_from_f32(f32 x) {
#if __CUDA_ARCH__ >= 800
    bf16 rounded;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(rounded) : "f"(x));
    return rounded;
#else
    u32 bits = f32_to_bits(x);
    return x != x ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#endif
}

#ifdef HAS_F64
// Rounds to odd: truncates, and sets the last bit if anything was lost. Rounding the result to 16
// bits then has no double-rounding error.
INLINE f32 narrow_to_odd(f64 x) {
    f32 nearest = (f32)x;
    if ((f64)nearest == x || x != x) return nearest;
    return f32_from_bits((f32_to_bits(nearest) - (fabs((f64)nearest) > fabs(x))) | 1);
}
#endif

// Sets `theirs` to the value of `mine` in thread `thread_id() ^ apart`. It uses a shuffle within a
// warp, and shared memory otherwise.
#define EXCHANGE(theirs, mine, apart, scratch)   \
    if (WARP > 1 && apart < WARP) {              \
        theirs = swap_in_warp(mine, apart);      \
    } else {                                     \
        scratch[thread_id()] = mine;             \
        block_barrier();                         \
        theirs = scratch[thread_id() ^ apart];   \
        block_barrier();                         \
    }

// Defines `name(mine, from, to, scratch)`, a butterfly all-reduce. It merges the values of the
// threads whose numbers differ only in the bits `from`, `2 * from` and so on, below `to`. Both
// bounds are powers of two. Each of those threads gets the result, merged in a fixed order. Every
// thread of the block must make the call.
#define DEFINE_TEAM_MERGE(name, State, merge)                                    \
    INLINE State name(State mine, int from, int to, LOCAL State *scratch) {      \
        for (int apart = from; apart < to; apart *= 2) {                         \
            State theirs;                                                        \
            EXCHANGE(theirs, mine, apart, scratch)                               \
            State lower = mine, upper = theirs;                                  \
            if (thread_id() & apart) lower = theirs, upper = mine;               \
            mine = merge(lower, upper);                                          \
        }                                                                        \
        return mine;                                                             \
    }

// Defines `name(mine, before, team, scratch)`, a butterfly scan over `team` adjacent threads. It
// returns the team's total, and merges the values of the lower-numbered threads into `*before`.
// Every thread of the block must make the call.
#define DEFINE_TEAM_SCAN(name, State, merge)                                     \
    INLINE State name(State mine, State *before, int team, LOCAL State *scratch) { \
        for (int apart = 1; apart < team; apart *= 2) {                          \
            State theirs;                                                        \
            EXCHANGE(theirs, mine, apart, scratch)                               \
            State lower = mine, upper = theirs;                                  \
            if (thread_id() & apart) {                                           \
                lower = theirs, upper = mine;                                    \
                *before = merge(theirs, *before);                                \
            }                                                                    \
            mine = merge(lower, upper);                                          \
        }                                                                        \
        return mine;                                                             \
    }
