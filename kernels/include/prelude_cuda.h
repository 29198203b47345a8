// The CUDA dialect. The other files use only what this one and prelude_opencl.h both define.
// NVRTC has no headers, so even the integer types and INFINITY are spelled out.

typedef unsigned char u8;
typedef signed char i8;
typedef unsigned short u16;
typedef short i16;
typedef unsigned int u32;
typedef int i32;
typedef unsigned long long u64;
typedef long long i64;
typedef float f32;
typedef double f64;
#define HAS_F64 1

#define KERNEL extern "C" __global__ __launch_bounds__(THREADS, RESIDENT_BLOCKS) void
#define INLINE static __device__ __forceinline__
#define GLOBAL
#define LOCAL
#define SHARED __shared__
#define ALIGNED(bytes) __align__(bytes)
#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")

#define thread_id() ((int)threadIdx.x)
#define block_id() blockIdx.x
#define block_count() gridDim.x
#define block_barrier() __syncthreads()
#define global_barrier() __syncthreads()
#define warp_barrier() __syncwarp()
#define count_up(counter) atomicAdd(counter, 1u)
#define add_atomically(word, change) atomicAdd(word, change)
#define raise_atomically(word, least) atomicMax(word, least)
// Reads a word that other threads change atomically. The value may be out of date.
#define peek(word) (*(word))
#define replace_zero_atomically(word, value) atomicCAS(word, 0u, value)
#define count_ones(bits) __popc(bits)
#define leading_zeros(bits) __clzll((i64)(bits))

// Programmatic dependent launch: from Hopper on, a kernel's blocks can be scheduled while the
// previous kernel finishes, which hides the gap between launches. This macro waits for the previous
// kernel, so every kernel must call it before touching memory.
#if __CUDA_ARCH__ >= 900
#define begin_kernel() asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory")
#else
#define begin_kernel()
#endif

// A compiler barrier that keeps earlier loads above this point. Without it, the compiler moves the
// loads below the branch in each division, and then waits for them one by one.
#define issue_loads() asm volatile("" ::: "memory")

#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fffffff)
#define f32_from_bits(bits) __uint_as_float(bits)
#define f32_to_bits(x) __float_as_uint(x)
#define f64_from_bits(bits) __longlong_as_double((i64)(bits))
#define f64_to_bits(x) ((u64)__double_as_longlong(x))
#define high_product(a, b) __umulhi(a, b)

// Accurate to 2 ulp in `f32`, for divisors of moderate size.
INLINE f32 quick_divide(f32 a, f32 b) { return __fdividef(a, b); }
INLINE f64 quick_divide(f64 a, f64 b) { return a / b; }

// The hardware's approximations, which fast math uses.
#define fast_exp __expf
#define fast_log __logf
#define fast_log2 __log2f
#define fast_sin __sinf
#define fast_cos __cosf
#define fast_rsqrt rsqrtf
#define fast_divide __fdividef

INLINE f32 f32_from_f16(u16 bits) {
    f32 x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
}

INLINE u16 f16_from_f32(f32 x) {
    u16 bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    return bits;
}

// Threads whose numbers differ by less than this swap values without shared memory.
#define WARP 32

template <typename T> INLINE T swap_in_warp(T mine, int distance) {
    union { T value; int words[(sizeof(T) + 3) / 4]; } parts = {mine};
    UNROLLED for (int word = 0; word < (sizeof(T) + 3) / 4; word++)
        parts.words[word] = __shfl_xor_sync(0xffffffff, parts.words[word], distance);
    return parts.value;
}

// Whether `flag` is set in any thread of the block or, if `of_block` is false, of the warp. All of
// those threads must make the call.
#define any_thread(flag, of_block, vote) ((of_block) ? __syncthreads_or(flag) : __any_sync(0xffffffff, flag))

// Returns a mask with a bit for each thread of the warp whose `byte` equals this thread's.
INLINE u32 equals_in_warp(u32 byte, u32 *scratch) {
    u32 equals = ~0u;
    UNROLLED for (int bit = 0; bit < 8; bit++) {
        // This is PTX because the same code in C makes a whole sort a fifth slower.
        u32 agreeing;
        asm volatile("{ .reg .pred is_set; and.b32 %0, %1, %2; setp.ne.u32 is_set, %0, 0;"
                     "  vote.sync.ballot.b32 %0, is_set, 0xffffffff; @!is_set not.b32 %0, %0; }"
                     : "=r"(agreeing) : "r"(byte), "r"(1 << bit));
        equals &= agreeing;
    }
    return equals;
}

#define UNROLLED_AROUND_BARRIERS UNROLLED
