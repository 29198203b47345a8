// Helpers for the operations in src/ir/table.rs. This file is included once for each float type `T`
// that needs them.

#define NAMED(name) PASTE(name##_, T)

INLINE u8 NAMED(sign_bit)(T x) { return PASTE(T, _to_bits)(x) >> (8 * sizeof(T) - 1); }

// The largest normal power of two that is at most |x|, or 1 for zero and NaN. The result is clamped
// so that it and its reciprocal are both normal.
INLINE T NAMED(power_of_two)(T x) {
    T size = fmin(fmax(fabs(x), NAMED(LEAST_NORMAL)), 1 / NAMED(LEAST_NORMAL));
    T power = PASTE(T, _from_bits)(PASTE(T, _to_bits)(size) & PASTE(T, _to_bits)((T)INFINITY));
    return fabs(x) > 0 ? power : (T)1;
}

// `pow` costs as much as dozens of multiplications, and these exponents are the common ones.
INLINE T NAMED(power)(T x, T y) {
    if (y == 2 || y == 3 || y == 4) return x * x * (y == 2 ? (T)1 : y == 3 ? x : x * x);
    if ((fabs(y) == (T)0.5 || fabs(y) == (T)1.5) && x > (T)1e-20 && x < (T)1e20) {
        T power = fabs(y) > 1 ? x * sqrt(x) : sqrt(x);
        return y < 0 ? 1 / power : power;
    }
    return pow(x, y);
}

// The argument of `exp` is never positive, so nothing overflows.
INLINE T NAMED(sigmoid)(T x) {
    T small = exp(-fabs(x));
    return (x >= 0 ? (T)1 : small) / (1 + small);
}

INLINE T NAMED(logaddexp)(T x, T y) {
    // Subtracting equal infinities would give NaN.
    T gap = x == y ? (T)0 : fabs(x - y);
    return (x > y ? x : y) + log1p(exp(-gap));
}

// `x * gate`, except that a zero gate gives -0 even if `x` is infinite.
INLINE T NAMED(gated)(T x, T gate) { return gate == 0 ? -gate : x * gate; }

INLINE T NAMED(gelu)(T x) { return NAMED(gated)(x, (T)0.5 * erfc(x * (T)-0.70710678118654752440)); }

// (1 + tanh u) / 2 is sigmoid(2u), which neither cancels nor overflows.
INLINE T NAMED(gelu_tanh)(T x) {
    T factor = fma(x * x, (T)0.07135481627260025, (T)1.5957691216057308);
    return NAMED(gated)(x, NAMED(sigmoid)(x * factor));
}

// Some drivers' `lgamma` overflows just below the largest finite result. For such large `x`, the
// leading terms of Stirling's formula are accurate to full precision.
INLINE T NAMED(log_gamma)(T x) { return x > (T)1e30 ? x * (log(x) - 1) : lgamma(x); }

INLINE T NAMED(remainder)(T x, T y) {
    T truncated = fmod(x, y);
    if (truncated == 0) return copysign((T)0, y);
    return (truncated < 0) != (y < 0) ? truncated + y : truncated;
}

// Built on the exact fmod, because floor(x / y) can round up across an integer.
INLINE T NAMED(floor_divide)(T x, T y) {
    if (y == 0) return x / y;
    T truncated = fmod(x, y);
    T quotient = (x - truncated) / y;
    if (truncated != 0 && (truncated < 0) != (y < 0)) quotient -= 1;
    if (quotient == 0) return copysign((T)0, x / y);
    T whole = floor(quotient);
    return quotient - whole > (T)0.5 ? whole + 1 : whole;
}

#undef NAMED
