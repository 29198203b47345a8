// Copies many matrices side by side into one, in a single launch.
//
// The rows are cut into bands, and each part's share of a band into chunks. A block copies one
// chunk. The blocks of a band run at about the same time, so the cache merges the writes of narrow
// parts. Each part is a buffer argument of its own: PART_PARAMS lists them, and PART_CASES picks one.

KERNEL join(GLOBAL word_t *out, PART_PARAMS JoinPlan plan) {
    begin_kernel();
    int band = quotient(block_id(), plan.chunks_per_band), chunk = block_id() - band * (int)plan.chunks_per_band.value;
    int number = 0;
    UNROLLED for (int step = PARTS / 2; step > 0; step /= 2)
        if (plan.parts[number + step].first_chunk <= chunk) number += step;
    JoinPart part = plan.parts[number];
    GLOBAL const word_t *from;
    switch (number) { PART_CASES }

    i64 top = (i64)band * plan.band_rows, skipped = (chunk - part.first_chunk) * (THREADS * ITEMS);
    int left = (int)MIN(MIN(plan.band_rows, plan.rows - top) * part.width - skipped, (i64)THREADS * ITEMS) - thread_id();
    from += part.offset + top * part.row_stride;
    out += top * plan.width.value + part.start;
    // Distances within a band of several rows fit 32 bits. A single row has no end within the chunk.
    int width = THREADS * (ITEMS + 1), at = thread_id();
    if (plan.band_rows > 1) width = (int)part.width, at += (int)skipped;
    else from += skipped, out += skipped;

    // A thread steps THREADS elements on, and skips the gap after each row end that it passes.
    int from_gap = (int)(part.row_stride - width), out_gap = (int)(plan.width.value - width);
    int row = (u32)at / (u32)width, column = at - row * width, down = THREADS / (u32)width, across = THREADS - down * width;
    int rows[ITEMS];
    word_t held[ITEMS];
    UNROLLED for (int item = 0; item < ITEMS; item++) {
        rows[item] = row;
        if (item * THREADS < left) held[item] = from[at + row * from_gap + item * THREADS];
        row += down, column += across;
        if (column >= width) row++, column -= width;
    }
    UNROLLED for (int item = 0; item < ITEMS; item++)
        if (item * THREADS < left) out[at + rows[item] * out_gap + item * THREADS] = held[item];
}

#if PARTS <= 8
// The same for a few narrow parts that fill the rows. A block writes a whole band, because the part
// of a row that one of them has would end in the middle of a memory transaction.
KERNEL interleave(GLOBAL word_t *out, PART_PARAMS JoinPlan plan) {
    begin_kernel();
    i64 top = (i64)block_id() * plan.band_rows;
    int width = (int)plan.width.value, count = (int)MIN(plan.band_rows, plan.rows - top) * width;
    GLOBAL const word_t *bands[PARTS], *from;
    UNROLLED for (int number = 0; number < PARTS; number++) {
        switch (number) { PART_CASES }
        bands[number] = from + (plan.parts[number].offset + top * plan.parts[number].row_stride - plan.parts[number].start);
    }
    word_t held[ITEMS];
    UNROLLED for (int item = 0; item < ITEMS; item++) {
        int at = MIN(item * THREADS + thread_id(), count - 1), row = quotient(at, plan.width), column = at - row * width, stride;
        UNROLLED for (int number = 0; number < PARTS; number++)
            if (number == 0 || column >= (int)plan.parts[number].start) from = bands[number], stride = (int)plan.parts[number].row_stride;
        held[item] = from[row * stride + column];
    }
    UNROLLED for (int item = 0; item < ITEMS; item++)
        if (item * THREADS + thread_id() < count) out[top * width + item * THREADS + thread_id()] = held[item];
}
#endif
