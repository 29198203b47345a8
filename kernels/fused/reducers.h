// The state of each reducer, and how to merge two states. The host's version of this file is
// src/backend/cpu/kernels/reductions/folds.rs and totals.rs. Every reducer defines:
//
//   empty()                   the state of no elements
//   push(state, x, position)  adds one element to a state
//   merge(a, b)               combines two states
//   first_result(state, count), and for some second_result(state, count, ddof, takes_root, unit)
//
// A reducer with RESCALES can overflow or underflow on the way to a result that is in range. It
// also defines:
//
//   scale_for(state)          1 if the state is in range, else the elements' factor for a retry
//   rescaled(state, scale)    the state that elements multiplied by `scale` would have given
//
// A kernel with several reductions includes this file once for each, under numbered names.
//
// A reducer that a scan can use defines `state_of(x)`, the state of one element. If a state is more
// than one value, it also defines WIDE_STATE, and a cheaper form of the state for a few thousand
// elements:
//
//   Quick, quick_of(x)        that form, and its value for one element
//   join(a, b)                `merge` for that form
//   quick_result(quick)       `first_result` for that form
//   shortened, widened        convert a state to that form, and back
//   fits(quick)               with MAY_NOT_FIT, whether nothing overflowed in it

#if LARGEST
#define BEATS(a, b) ((a) > (b))
#define WORST ((value_t)PASTE(LOWEST_, value_t))
#else
#define BEATS(a, b) ((a) < (b))
#define WORST ((value_t)PASTE(HIGHEST_, value_t))
#endif

#if RESCALES
// Returns the smallest positive value, or 0 if `x` is 0. Adding this to a sum of squares keeps the
// sum from underflowing to 0, so a sum of 0 always means that every term was 0.
INLINE value_t trace_of(value_t x) { return fmin(fabs(x), OF_VALUE(LEAST)); }

INLINE value_t scale_for_squares(value_t squares) {
    if (!isfinite(squares)) return OF_VALUE(SCALE_DOWN);
    return squares > 0 && squares < OF_VALUE(SMALL_SQUARES) ? OF_VALUE(SCALE_UP) : (value_t)1;
}
#endif

#if defined(MOMENTS)

// The mean and the variance in one pass, by the updates of Youngs and Cramer and of Chan, Golub
// and LeVeque. `sum` adds up distances from a centre near the data, so a large mean cancels
// nothing; `squares` adds up squared distances from the mean.
typedef struct { value_t count, centre, sum, squares; } State;

INLINE State empty() {
    State none = {0, 0, 0, 0};
    return none;
}

// The reciprocal of a count that is exact in `f32`. For `f64`, two Newton steps cost far less than
// a division.
INLINE value_t reciprocal(value_t whole) {
    value_t guess = quick_divide(1.0f, (f32)whole);
    UNROLLED for (int step = 0; step < (sizeof(value_t) == 8 ? 2 : 0); step++)
        guess = fma(guess, fma(-guess, whole, (value_t)1), guess);
    return guess;
}

INLINE State push(State state, value_t x, index_t position) {
    if (SKIPS_NAN && x != x) return state;
    value_t before = state.count;
    if (before == 0 && isfinite(x)) state.centre = x;
    state.count += 1;
    state.sum += x - state.centre;
    value_t lead = fma(state.count, x - state.centre, -state.sum);
    state.squares = fma(lead, lead * reciprocal(fmax(state.count * before, (value_t)1)), state.squares) + trace_of(lead);
    return state;
}

INLINE State merge(State a, State b) {
    if (a.count == 0) return b;
    if (b.count == 0) return a;
    State both;
    both.count = a.count + b.count;
    value_t unit = quick_divide((value_t)1, a.count * b.count), b_share = quick_divide(b.count, both.count);
    value_t a_offset = a.sum * (unit * b.count), b_offset = b.sum * (unit * a.count);
    value_t gap = (b.centre - a.centre) + (b_offset - a_offset);
    value_t mean = a.centre + fma(gap, b_share, a_offset);
    both.centre = isfinite(mean) ? mean : a.centre;
    both.sum = fma(a.count, a.centre - both.centre, a.sum) + fma(b.count, b.centre - both.centre, b.sum);
    both.squares = fma(gap, gap * (a.count * b_share), a.squares + b.squares) + trace_of(gap);
    return both;
}

INLINE value_t first_result(State state, i64 count) { return state.centre + state.sum / state.count; }

INLINE value_t second_result(State state, i64 count, u64 ddof, int takes_root, value_t unit) {
    value_t variance = state.squares / fmax(state.count - (value_t)ddof, (value_t)0);
    return (takes_root ? sqrt(variance) : variance * unit) * unit;
}

INLINE value_t scale_for(State state) { return scale_for_squares(state.squares); }

INLINE State rescaled(State state, value_t scale) {
    State scaled = {state.count, state.centre * scale, state.sum * scale, state.squares * scale * scale};
    return scaled;
}

#elif defined(CENTRED_MOMENTS)

// The same for elements whose mean is near 0, so that subtracting its square cancels nothing.
typedef struct { value_t count, sum, squares; } State;

INLINE State empty() {
    State none = {0, 0, 0};
    return none;
}

// The count matters only if NaN is skipped.
INLINE State merge(State a, State b) {
    State both = {SKIPS_NAN ? a.count + b.count : 0, a.sum + b.sum, a.squares + b.squares};
    return both;
}

INLINE State push(State state, value_t x, index_t position) {
    State single = {1, x, fma(x, x, trace_of(x))};
    if (SKIPS_NAN && x != x) return state;
    return merge(state, single);
}

INLINE value_t first_result(State state, i64 count) { return state.sum / (SKIPS_NAN ? state.count : (value_t)count); }

INLINE value_t second_result(State state, i64 count, u64 ddof, int takes_root, value_t unit) {
    value_t squares = fma(-state.sum, first_result(state, count), state.squares);
    value_t freedom = fmax((SKIPS_NAN ? state.count : (value_t)count) - (value_t)ddof, (value_t)0);
    value_t variance = (squares < 0 ? 0 : squares) / freedom;
    return (takes_root ? sqrt(variance) : variance * unit) * unit;
}

INLINE value_t scale_for(State state) { return scale_for_squares(state.squares); }

// A row program is never split.
INLINE State rescaled(State state, value_t scale) { return state; }

#elif defined(SUM_OF_POWERS)

// The maximum and the sum of `exp(x - maximum)` in one pass, as in Milakov and Gimelshein's softmax.
typedef struct { value_t largest, sum; } State;

INLINE State empty() {
    State none = {-INFINITY, 0};
    return none;
}

INLINE State merge(State a, State b) {
    State high = a, low = b;
    if (b.largest > a.largest || b.largest != b.largest) high = b, low = a;
    high.sum = fma(low.sum, exp(low.largest == high.largest ? 0 : low.largest - high.largest), high.sum);
    return high;
}

INLINE State push(State state, value_t x, index_t position) {
    State single = {x, 1};
    return merge(state, single);
}

INLINE value_t first_result(State state, i64 count) { return state.largest; }

// An infinity minus itself is NaN.
INLINE value_t second_result(State state, i64 count, u64 ddof, int takes_root, value_t unit) {
    return state.sum + (state.largest - state.largest);
}

#elif defined(NORM)

typedef value_t State;

INLINE State empty() { return 0; }
INLINE State push(State state, value_t x, index_t position) { return state + (x * x + trace_of(x)); }
INLINE State merge(State a, State b) { return a + b; }
INLINE value_t first_result(State state, i64 count) { return sqrt(state); }
INLINE value_t scale_for(State state) { return scale_for_squares(state); }
INLINE State rescaled(State state, value_t scale) { return state * scale * scale; }

#elif defined(FLOAT_PROD)

// The product is `fraction` times SCALE_UP to the power of `steps`. With the exponent kept apart,
// no intermediate product overflows or underflows.
typedef struct { value_t fraction; i32 steps; } State;

INLINE State empty() {
    State one = {1, 0};
    return one;
}

INLINE State balanced(value_t fraction, i32 steps) {
    int is_large = fabs(fraction) > OF_VALUE(LARGE_FRACTION), is_small = fabs(fraction) < OF_VALUE(SMALL_FRACTION);
    State state = {fraction * (is_large ? OF_VALUE(SCALE_DOWN) : is_small ? OF_VALUE(SCALE_UP) : (value_t)1),
                   MAX(MIN(steps + is_large - is_small, HIGHEST_i32 / 4), LOWEST_i32 / 4)};
    return state;
}

INLINE State merge(State a, State b) { return balanced(a.fraction * b.fraction, a.steps + b.steps); }
INLINE State state_of(value_t x) { return balanced(x, 0); }
INLINE State push(State state, value_t x, index_t position) { return merge(state, state_of(x)); }

// Three steps make any fraction overflow or underflow, so further steps would change nothing.
INLINE value_t first_result(State state, i64 count) {
    UNROLLED for (int step = 0; step < 3; step++)
        state.fraction *= state.steps > step ? OF_VALUE(SCALE_UP) : state.steps < -step ? OF_VALUE(SCALE_DOWN) : (value_t)1;
    return state.fraction;
}

#define WIDE_STATE
#define STEP_BITS (sizeof(value_t) == 4 ? 90 : 600)

// The product is `fraction` times 2 to the power of `exponent`. The size of an ordinary fraction is
// from 1/2 to 1.
typedef struct { value_t fraction; i32 exponent; } Quick;

INLINE Quick quick_of(value_t x) {
    int exponent;
    Quick quick = {frexp(x, &exponent), 0};
    quick.exponent = exponent;
    return quick;
}

INLINE Quick join(Quick a, Quick b) {
    value_t fraction = a.fraction * b.fraction;
    int is_small = fabs(fraction) < (value_t)0.5f;
    Quick both = {is_small ? fraction + fraction : fraction, a.exponent + b.exponent - is_small};
    return both;
}

// This is `ldexp` without its branches. Only the second multiplication can round.
INLINE value_t quick_result(Quick quick) {
    enum { BIAS = sizeof(value_t) == 4 ? 127 : 1023, FRACTION_BITS = sizeof(value_t) == 4 ? 23 : 52 };
    int exponent = MAX(MIN(quick.exponent, 2 * BIAS - 8), 8 - 2 * BIAS), first = exponent >> 1;
#define TWO_TO(power) PASTE(value_t, _from_bits)((u64)((power) + BIAS) << FRACTION_BITS)
    return quick.fraction * TWO_TO(first) * TWO_TO(exponent - first);
}

// A few thousand elements cannot undo a million steps, so more need not be counted.
INLINE Quick shortened(State state) {
    Quick quick = quick_of(state.fraction);
    quick.exponent += MAX(MIN(state.steps, 1 << 20), -(1 << 20)) * STEP_BITS;
    return quick;
}

INLINE State widened(Quick quick) {
    return balanced(ldexp(quick.fraction, quick.exponent % STEP_BITS), quick.exponent / STEP_BITS);
}

#elif defined(RUNNING_SUM)

// A block's total can overflow although no running total does. So the state also keeps the total
// times 2^-32, which is used when the plain total is not finite.
typedef struct { value_t whole, shrunk; } State;

INLINE State state_of(value_t x) {
    State state = {x, x * (value_t)0x1p-32f};
    return state;
}

INLINE State empty() { return state_of(0); }

INLINE State merge(State a, State b) {
    State both = {a.whole + b.whole, a.shrunk + b.shrunk};
    return both;
}

INLINE value_t first_result(State state, i64 count) {
    return isfinite(state.whole) ? state.whole : state.shrunk * (value_t)0x1p32f;
}

#define WIDE_STATE
#define MAY_NOT_FIT
typedef value_t Quick;
INLINE Quick quick_of(value_t x) { return x; }
INLINE Quick join(Quick a, Quick b) { return a + b; }
INLINE value_t quick_result(Quick quick) { return quick; }
INLINE int fits(Quick quick) { return isfinite(quick); }
INLINE Quick shortened(State state) { return state.whole; }
INLINE State widened(Quick quick) { return state_of(quick); }

#elif defined(ARG_EXTREME)

// Finds the position of the first NaN or, if there is none, of the first extreme element.
typedef struct { value_t best; index_t position; } State;

INLINE State empty() {
    State none = {WORST, PASTE(HIGHEST_, index_t)};
    return none;
}

// Whether `x` is better than `y` or is NaN. It is always false if `y` is NaN.
INLINE int wins(value_t x, value_t y) { return !(LARGEST ? x <= y : x >= y) & (y == y); }

INLINE State merge(State a, State b) {
    if (wins(b.best, a.best) | (!wins(a.best, b.best) & (b.position < a.position))) return b;
    return a;
}

// Positions arrive in increasing order, so on a tie the state already has the first one.
INLINE State push(State state, value_t x, index_t position) {
    State single = {x, position};
    if (wins(x, state.best)) return single;
    return state;
}

// If no element replaced the empty state, every element equals WORST, so the answer is 0.
INLINE i64 first_result(State state, i64 count) { return state.position < count ? state.position : 0; }

#else

typedef value_t State;

#if defined(SUM) || defined(MEAN)
INLINE State empty() { return 0; }
INLINE State merge(State a, State b) { return a + b; }
#elif defined(PROD)
INLINE State empty() { return 1; }
INLINE State merge(State a, State b) { return a * b; }
#elif SKIPS_NAN
INLINE State empty() { return NAN; }
INLINE State merge(State a, State b) { return BEATS(b, a) || a != a ? b : a; }
#else
INLINE State empty() { return WORST; }
INLINE State merge(State a, State b) { return BEATS(b, a) || b != b ? b : a; }
#endif

INLINE State state_of(value_t x) { return x; }
INLINE State push(State state, value_t x, index_t position) { return merge(state, x); }

#if RESCALES
INLINE value_t scale_for(State state) { return isfinite(state) ? (value_t)1 : OF_VALUE(SCALE_DOWN); }
INLINE State rescaled(State state, value_t scale) { return state * scale; }
#endif

INLINE value_t first_result(State state, i64 count) {
#ifdef MEAN
    return state / (value_t)count;
#else
    return state;
#endif
}

#endif

#if !RESCALES
INLINE value_t scale_for(State state) { return 1; }
INLINE State rescaled(State state, value_t scale) { return state; }
#endif

#undef BEATS
#undef WORST
