// The OpenCL C 1.2 dialect. The other files use only what this one and prelude_cuda.h both define.

// Fusing a multiplication and an addition into an FMA would round differently from the host.
#pragma OPENCL FP_CONTRACT OFF

typedef uchar u8;
typedef char i8;
typedef ushort u16;
typedef short i16;
typedef uint u32;
typedef int i32;
typedef ulong u64;
typedef long i64;
typedef float f32;
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double f64;
#define HAS_F64 1
#endif

#define KERNEL __kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void
// Oclgrind cannot interpret the code that forced inlining produces, so INLINE can be overridden.
#ifndef INLINE
#define INLINE static inline __attribute__((always_inline))
#endif
#define GLOBAL __global
#define LOCAL __local
#define SHARED __local
#define ALIGNED(bytes) __attribute__((aligned(bytes)))
#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("nounroll")

#define thread_id() ((int)get_local_id(0))
#define block_id() get_group_id(0)
#define block_count() get_num_groups(0)
#define block_barrier() barrier(CLK_LOCAL_MEM_FENCE)
#define global_barrier() barrier(CLK_GLOBAL_MEM_FENCE)
#define warp_barrier block_barrier
#define count_up(counter) atomic_inc(counter)
#define add_atomically(word, change) atomic_add(word, change)
#define raise_atomically(word, least) atomic_max(word, least)
#define peek(word) atomic_or(word, 0u)
#define replace_zero_atomically(word, value) atomic_cmpxchg(word, 0u, value)
#define count_ones(bits) popcount(bits)
#define leading_zeros(bits) ((int)clz((u64)(bits)))
#define begin_kernel()
#define issue_loads()

#define f32_from_bits(bits) as_float((u32)(bits))
#define f32_to_bits(x) as_uint(x)
#define f64_from_bits(bits) as_double((u64)(bits))
#define f64_to_bits(x) as_ulong(x)
#define high_product(a, b) mul_hi(a, b)
#define quick_divide(a, b) ((a) / (b))

// The hardware's approximations, which fast math uses.
#define fast_exp native_exp
#define fast_log native_log
#define fast_log2 native_log2
#define fast_sin native_sin
#define fast_cos native_cos
#define fast_rsqrt native_rsqrt
#define fast_divide native_divide

// Loading and storing halves needs no extension, unlike computing with them.
INLINE f32 f32_from_f16(u16 bits) { return vload_half(0, (const __private half *)&bits); }

INLINE u16 f16_from_f32(f32 x) {
    u16 bits;
    vstore_half_rte(x, 0, (__private half *)&bits);
    return bits;
}

// OpenCL 1.2 has no shuffles, so every exchange goes through shared memory.
#define WARP 1
#define swap_in_warp(mine, distance) (mine)

// Whether `flag` is set in any thread of the block. Every thread must make the call, and a barrier
// must come between two calls.
INLINE int any_thread(int flag, int of_block, LOCAL int *vote) {
    if (thread_id() == 0) *vote = 0;
    block_barrier();
    if (flag) atomic_or(vote, 1);
    block_barrier();
    return *vote;
}

// Returns a mask with a bit for each thread in this group of 32 whose `byte` equals this thread's.
// A barrier must come between two calls.
INLINE u32 equals_in_warp(u32 byte, LOCAL u32 *scratch) {
    scratch[thread_id()] = byte;
    block_barrier();
    u32 equals = 0;
    for (int lane = 0; lane < 32; lane++)
        equals |= (u32)(scratch[(thread_id() & ~31) + lane] == byte) << lane;
    return equals;
}

// OpenCL drivers for CPUs take very long to compile a kernel with many barriers.
#define UNROLLED_AROUND_BARRIERS ROLLED
