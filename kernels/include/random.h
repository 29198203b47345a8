// The Philox4x32-10 counter-based generator, as in src/ir/generators/random.rs. Adjacent positions
// share a block of four words. When a thread's positions are known to be aligned, the compiler
// computes that block once.

typedef struct { u32 a, b, c, d; } Block;

INLINE Block philox(u64 number, u64 key, u64 stream) {
    Block x = {(u32)number, (u32)(number >> 32), (u32)stream, (u32)(stream >> 32)};
    u32 key_low = (u32)key, key_high = (u32)(key >> 32);
    UNROLLED for (int turn = 0; turn < 10; turn++) {
        u64 a = (u64)x.a * 0xD2511F53u, c = (u64)x.c * 0xCD9E8D57u;
        Block next = {(u32)(c >> 32) ^ x.b ^ key_low, (u32)c, (u32)(a >> 32) ^ x.d ^ key_high, (u32)a};
        x = next;
        key_low += 0x9E3779B9u;
        key_high += 0xBB67AE85u;
    }
    return x;
}

INLINE u32 random_u32(u64 position, u64 key, u64 stream) {
    Block x = philox(position >> 2, key, stream);
    return position & 2 ? (position & 1 ? x.d : x.c) : (position & 1 ? x.b : x.a);
}

INLINE u64 random_u64(u64 position, u64 key, u64 stream) {
    Block x = philox(position >> 1, key, stream);
    return position & 1 ? (u64)x.d << 32 | x.c : (u64)x.b << 32 | x.a;
}
