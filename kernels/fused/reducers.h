// The state of each reducer, and how two states become one. src/backend/cpu/folds.rs is their twin.
//
//   empty()                   the state of no elements
//   push(state, x, position)  takes in one element
//   merge(a, b)               takes in another state
//   first_result(state, count), and for the moments second_result(state, ddof, takes_root, unit)
//
// Those with RESCALES can leave the type's range on the way to a result within it, and also have:
//
//   scale_for(state)          1 if the state is sound, else what to multiply the elements by for a second try
//   rescaled(state, scale)    the state that such elements would have given
//
// Those that a scan can use have a state of one value, or else WIDE_STATE, and also have:
//
//   state_of(x)               the state of one element
//   value_of(state)           a state as one value, which is not finite if it has left the range
//   join(a, b)                `merge` on such values
//   guard(x)                  such a value, or one that is not finite if it is too small to go on with

#if LARGEST
#define BEATS(a, b) ((a) > (b))
#define WORST ((value_t)PASTE(LOWEST_, value_t))
#else
#define BEATS(a, b) ((a) < (b))
#define WORST ((value_t)PASTE(HIGHEST_, value_t))
#endif

#if RESCALES
// Added to a sum of squares, this keeps it from underflowing to the zero that means "all were zero".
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

// Of a count that is exact in `f32`. Two of Newton's steps cost far less than a division in `f64`.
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
    value_t a_lean = a.sum * (unit * b.count), b_lean = b.sum * (unit * a.count);
    value_t gap = (b.centre - a.centre) + (b_lean - a_lean);
    value_t mean = a.centre + fma(gap, b_share, a_lean);
    both.centre = isfinite(mean) ? mean : a.centre;
    both.sum = fma(a.count, a.centre - both.centre, a.sum) + fma(b.count, b.centre - both.centre, b.sum);
    both.squares = fma(gap, gap * (a.count * b_share), a.squares + b.squares) + trace_of(gap);
    return both;
}

INLINE value_t first_result(State state, i64 count) { return state.centre + state.sum / state.count; }

INLINE value_t second_result(State state, u64 ddof, int takes_root, value_t unit) {
    value_t variance = state.squares / fmax(state.count - (value_t)ddof, (value_t)0);
    return (takes_root ? sqrt(variance) : variance * unit) * unit;
}

INLINE value_t scale_for(State state) { return scale_for_squares(state.squares); }

INLINE State rescaled(State state, value_t scale) {
    State scaled = {state.count, state.centre * scale, state.sum * scale, state.squares * scale * scale};
    return scaled;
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

// The product is `fraction` times SCALE_UP to the power of `steps`, so no part of it leaves the range.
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

// Three steps take any fraction out of the range.
INLINE value_t first_result(State state, i64 count) {
    UNROLLED for (int step = 0; step < 3; step++)
        state.fraction *= state.steps > step ? OF_VALUE(SCALE_UP) : state.steps < -step ? OF_VALUE(SCALE_DOWN) : (value_t)1;
    return state.fraction;
}

#define WIDE_STATE
INLINE value_t join(value_t a, value_t b) { return a * b; }
INLINE value_t guard(value_t x) { return fabs(x) >= OF_VALUE(LEAST_NORMAL) ? x : (value_t)INFINITY; }
INLINE value_t value_of(State state) { return guard(first_result(state, 0)); }

#elif defined(RUNNING_SUM)

// The total of a block can overflow although no running total does, so a smaller copy goes with it.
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
INLINE value_t join(value_t a, value_t b) { return a + b; }
INLINE value_t guard(value_t x) { return x; }
INLINE value_t value_of(State state) { return state.whole; }

#elif defined(ARG_EXTREME)

// The position of the first NaN, or else of the first of the best elements.
typedef struct { value_t best; index_t position; } State;

INLINE State empty() {
    State none = {WORST, PASTE(HIGHEST_, index_t)};
    return none;
}

// `x` is better or NaN, and `y` is not NaN.
INLINE int wins(value_t x, value_t y) { return !(LARGEST ? x <= y : x >= y) & (y == y); }

INLINE State merge(State a, State b) {
    if (wins(b.best, a.best) | (!wins(a.best, b.best) & (b.position < a.position))) return b;
    return a;
}

// Positions rise, so a tie changes nothing.
INLINE State push(State state, value_t x, index_t position) {
    State single = {x, position};
    if (wins(x, state.best)) return single;
    return state;
}

// If no element has won, all are the worst there is.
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
INLINE value_t value_of(State state) { return state; }
INLINE value_t join(value_t a, value_t b) { return merge(a, b); }
INLINE value_t guard(value_t x) { return x; }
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
