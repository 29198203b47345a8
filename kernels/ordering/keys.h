// Maps elements to unsigned keys of the same size, whose order is the sort order. The host's
// version is `SortKey` in src/ir/ordering.rs.
//
// Kernels move the elements' own bits and work out keys as they go, so -0 and NaN arrive unchanged.

#define WORD_BITS (8 * (int)sizeof(word_t))
#define SIGN ((word_t)1 << (WORD_BITS - 1))
#define LAST_KEY ((word_t)~(word_t)0)
// A radix pass takes one byte of the key, and a block has one thread for each value of that byte.
#define DIGITS 256

INLINE word_t key_of(word_t bits, KeyOrder order) {
#if IS_FLOAT
    word_t magnitude = bits & (SIGN - 1);
    word_t key = (bits & SIGN ? SIGN - magnitude : SIGN + magnitude) ^ (word_t)order.flip;
    return magnitude > (word_t)order.infinity ? (word_t)order.nan : key;
#else
    return bits ^ (word_t)order.flip;
#endif
}

// The inverse of `key_of`: returns the bits of an element that has this key.
INLINE word_t bits_of(word_t key, KeyOrder order) {
    word_t bits = key ^ (word_t)order.flip;
#if IS_FLOAT
    if (key == (word_t)order.nan) return SIGN - 1;
    return bits >= SIGN ? bits - SIGN : (SIGN - bits) | SIGN;
#else
    return bits;
#endif
}

INLINE int digit_of(word_t key, i64 shift) { return (int)(key >> (int)shift) & (DIGITS - 1); }

INLINE int is_nan_key(word_t key, KeyOrder order) { return IS_FLOAT && key == (word_t)order.nan; }

// Whether elements with different bits can have this key, as the two zeros and all NaNs do.
INLINE int is_shared_key(word_t key, KeyOrder order) {
    return is_nan_key(key, order) || (IS_FLOAT && key == key_of(0, order));
}
