// Adds a weight to a bin for each of the expression's elements. `Tally` in
// src/backend/api/indexing.rs says how floats become integers.
//
// Every sum is an integer, so atomic additions give the same result in any order. A block keeps
// the first LOCAL_BINS bins in shared memory, and adds them to the totals at its end. A sum is
// WORDS 32-bit words long, because every device has atomics of that size.

#define IN_FLIGHT 8
#define EACH_ELEMENT UNROLLED for (int i = 0; i < IN_FLIGHT; i++)
#define TOTAL_WORDS MAX(WORDS, 2)
#define TALLY_PARAMS                                                                          \
    GLOBAL u32 *totals, GLOBAL u32 *exponents, GLOBAL weight_t *out, GLOBAL const weight_t *weights, \
    GLOBAL const value_t *edges, INPUT_PARAMS OPERANDS_PARAM, TallyPlan plan

// An integer as a sign and a magnitude of 128 bits.
typedef struct { u64 low, high; int is_negative; } Term;

// Defines a function that adds a term to a sum whose words lie `stride` apart. The thread whose
// addition wraps a word round carries into the next one.
#define DEFINE_ADD(name, SPACE, words)                                                     \
    INLINE void name(SPACE u32 *sum, int stride, Term term) {                              \
        u32 carry = 0;                                                                     \
        UNROLLED for (int word = 0; word < words; word++) {                                \
            u32 change = (u32)((word < 2 ? term.low : term.high) >> word % 2 * 32) + carry; \
            if (change == 0) continue;                                                     \
            u32 old = add_atomically(sum + word * stride, term.is_negative ? -change : change); \
            carry = term.is_negative ? old < change : old + change < old;                  \
        }                                                                                  \
    }

DEFINE_ADD(add_local, LOCAL, WORDS)
DEFINE_ADD(add_global, GLOBAL, TOTAL_WORDS)

#if HAS_EDGES
// Returns -1 for an element outside all bins. Edges are usually evenly spaced, so the search starts
// with a guess that assumes it.
INLINE int bin_of(value_t x, GLOBAL const value_t *edges, int bins) {
    value_t first = edges[0], last = edges[bins];
    if (!(x >= first && x <= last)) return -1;
    f32 share = quick_divide((f32)((distance_t)x - (distance_t)first), (f32)((distance_t)last - (distance_t)first));
    int guess = MIN((int)fmin(fmax(share * bins, 0.0f), 2e9f), bins - 1), low = 0, high = bins - 1;
    if (x < edges[guess]) high = guess - 1;
    else if (x >= edges[guess + 1]) low = MIN(guess + 1, high);
    else return guess;
    while (low < high) {
        int middle = high - (high - low) / 2;
        if (edges[middle] <= x) low = middle;
        else high = middle - 1;
    }
    return low;
}
#else
INLINE int bin_of(value_t x, GLOBAL const value_t *edges, int bins) { return (u64)x < (u64)bins ? (int)x : -1; }
#endif

// Runs `body` with the `bin` and the `weight` of each element that this thread takes.
#define FOR_ELEMENTS(body)                                                                         \
    for (i64 next = (i64)block_id() * (IN_FLIGHT * THREADS) + thread_id(); next < plan.length;     \
         next += (i64)block_count() * (IN_FLIGHT * THREADS)) {                                     \
        Inputs fetched[IN_FLIGHT];                                                                 \
        weight_t held[IN_FLIGHT];                                                                  \
        EACH_ELEMENT {                                                                             \
            index_t at = (index_t)MIN(next + i * THREADS, plan.length - 1);                        \
            fetched[i] = fetch(INPUT_ARGS &op, locate(&op, 0, at), 1, 0);                          \
            held[i] = WORDS == 1 ? 1 : weights[plan.weight_offset + at];                           \
        }                                                                                          \
        issue_loads();                                                                             \
        EACH_ELEMENT {                                                                             \
            int bin = bin_of(compute(&op, &fetched[i], 0), edges + plan.edge_offset, (int)plan.bins); \
            weight_t weight = held[i];                                                             \
            if (next + i * THREADS < plan.length && bin >= 0) { body; }                            \
        }                                                                                          \
    }

#define EACH_LOCAL_BIN for (int bin = thread_id(); bin < MIN(plan.bins, LOCAL_BINS); bin += THREADS)

#if WORDS == 4

#define SIGN_BIT (8 * (int)sizeof(weight_t) - 1)
#define FRACTION_BITS (SIGN_BIT == 31 ? 23 : 52)
#define NOT_FINITE ((1u << (SIGN_BIT - FRACTION_BITS)) - 1)
#define BITS_OF(x) ((u64)PASTE(weight_t, _to_bits)(x))
#define LARGEST_SHIFT (KEPT_BITS - FRACTION_BITS - 1)

// The biased exponent, which is 1 for a subnormal number too. It is 0 only for -0, which changes no sum.
INLINE u32 exponent_of(weight_t x) {
    return BITS_OF(x) == (u64)1 << SIGN_BIT ? 0 : MAX((u32)(BITS_OF(x) >> FRACTION_BITS) & NOT_FINITE, 1u);
}

INLINE Term term_of(weight_t x, u32 largest) {
    // Beside an infinity or NaN, the two halves only count the terms that go up and down without end.
    Term term = {!(x < INFINITY), !(x > -INFINITY), 0};
    if (largest == NOT_FINITE) return term;
    u64 bits = BITS_OF(x), implied = (u64)1 << FRACTION_BITS, digits = bits & (implied - 1);
    if (bits >> FRACTION_BITS & NOT_FINITE) digits |= implied;
    int shift = LARGEST_SHIFT - (int)(largest - exponent_of(x));
    term.low = shift < 0 ? digits >> MIN(-shift, 63) : digits << shift;
    term.high = shift > 0 ? digits >> (64 - shift) : 0;
    term.is_negative = (int)(bits >> SIGN_BIT);
    return term;
}

KERNEL find_exponents(TALLY_PARAMS) {
    begin_kernel();
    load_operands();
    SHARED u32 largest[LOCAL_BINS];
    EACH_LOCAL_BIN largest[bin] = 0;
    block_barrier();
    FOR_ELEMENTS(raise_atomically(&largest[bin], exponent_of(weight)))
    block_barrier();
    EACH_LOCAL_BIN if (largest[bin]) raise_atomically(&exponents[bin], largest[bin]);
}

KERNEL round_totals(TALLY_PARAMS) {
    begin_kernel();
    i64 bin = (i64)block_id() * THREADS + thread_id();
    if (bin >= plan.bins) return;
    u32 largest = exponents[bin];
    u64 low = ((GLOBAL u64 *)totals)[2 * bin], high = ((GLOBAL u64 *)totals)[2 * bin + 1];
    if (largest == NOT_FINITE) {
        out[bin] = low && high ? NAN : low ? INFINITY : -INFINITY;
        return;
    }
    int is_negative = (i64)high < 0 || largest == 0;
    if (is_negative) high = ~high + (low == 0), low = -low;
    // Keep the top 64 bits, and set the last one if any below it is set, so that they round alike.
    int dropped = high ? 64 - leading_zeros(high) : 0;
    if (high) low = high << (64 - dropped) | low >> dropped | (low << (64 - dropped) != 0);
    weight_t size = ldexp((weight_t)low, dropped + (int)largest - (int)(NOT_FINITE / 2) - (KEPT_BITS - 1));
    out[bin] = is_negative ? -size : size;
}

#else

INLINE Term term_of(weight_t x, u32 largest) {
    Term term = {x, 0, 0};
    return term;
}

#endif

// Float sums need the exponents, and so must all fit in shared memory.
KERNEL add_weights(TALLY_PARAMS) {
    begin_kernel();
    load_operands();
    SHARED u32 sums[WORDS * LOCAL_BINS], largest[WORDS == 4 ? LOCAL_BINS : 1];
    EACH_LOCAL_BIN {
        UNROLLED for (int word = 0; word < WORDS; word++) sums[word * LOCAL_BINS + bin] = 0;
        if (WORDS == 4) largest[bin] = exponents[bin];
    }
    block_barrier();
    FOR_ELEMENTS(
        Term term = term_of(weight, WORDS == 4 ? largest[bin] : 0);
        if (WORDS == 4 || bin < LOCAL_BINS) add_local(sums + bin, LOCAL_BINS, term);
        else add_global(totals + (i64)bin * TOTAL_WORDS, 1, term))
    block_barrier();
    EACH_LOCAL_BIN {
        u64 words[4] = {0, 0, 0, 0};
        UNROLLED for (int word = 0; word < WORDS; word++) words[word] = sums[word * LOCAL_BINS + bin];
        Term term = {words[1] << 32 | words[0], words[3] << 32 | words[2], 0};
        add_global(totals + bin * TOTAL_WORDS, 1, term);
    }
}
