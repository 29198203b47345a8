// Helpers for the operations in src/ir/table.rs. This file is included once for each integer type
// `T` that needs them. Arithmetic is done in the unsigned type `U`, where overflow wraps.

#define NAMED(name) PASTE(name##_, T)
#define IS_MINUS_ONE(x) (x < 0 && x == (T)-1)

// Dividing by 0, or the lowest value by -1, is undefined in C.
INLINE T NAMED(quotient)(T x, T y) {
    return y == 0 ? (T)0 : IS_MINUS_ONE(y) ? (T)((U)0 - (U)x) : (T)(x / y);
}

INLINE T NAMED(leftover)(T x, T y) { return y == 0 || IS_MINUS_ONE(y) ? (T)0 : (T)(x % y); }

INLINE T NAMED(remainder)(T x, T y) {
    T truncated = NAMED(leftover)(x, y);
    return truncated != 0 && (truncated < 0) != (y < 0) ? (T)(truncated + y) : truncated;
}

INLINE T NAMED(floor_divide)(T x, T y) {
    return NAMED(quotient)(x, y) - (NAMED(remainder)(x, y) != NAMED(leftover)(x, y));
}

INLINE T NAMED(power)(T base, T exponent) {
    if (exponent < 0) return base != 1 && !IS_MINUS_ONE(base) ? (T)0 : exponent & 1 ? base : (T)1;
    U result = 1, square = (U)base;
    for (U bits = (U)exponent; bits != 0; bits >>= 1) {
        if (bits & 1) result *= square;
        square *= square;
    }
    return (T)result;
}

// The bits of a float grow with its magnitude, and the top one is its sign.
INLINE T NAMED(next_bits)(T x, T y) {
    T sign = (T)((U)1 << (8 * sizeof(T) - 1));
    if ((x & ~sign) == 0) return (T)((y & sign) | 1);
    return (T)(y > x && ((x ^ y) & sign) == 0 ? (U)x + 1 : (U)x - 1);
}

#undef NAMED
#undef IS_MINUS_ONE
