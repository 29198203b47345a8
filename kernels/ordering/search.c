// Binary search: finds where needles belong in sorted rows.
//
// If a block's needles all have one row, it first copies every `step`th key of that row to shared
// memory, where most steps of each search then run. Otherwise `step` is longer than the rows, and
// there are no such samples. Every search takes the same number of steps, so that a thread can
// overlap the loads of several.

// In a row that is larger than the cache, overlapping searches would only evict each other's keys.
#define IN_FLIGHT (IS_LONG ? 1 : 4)
#define LAST (IS_LONG ? 9 : 1)
#define EACH_NEEDLE UNROLLED for (int i = 0; i < IN_FLIGHT; i++)
#define IS_BEFORE(key, needle) ((key) < (needle) || (plan.is_right_side && (key) == (needle)))

// With `is_found` in place of `places`, it says whether the row holds each needle.
KERNEL search(GLOBAL i64 *places, GLOBAL u8 *is_found, GLOBAL const word_t *sorted, GLOBAL const word_t *needles,
              SearchPlan plan) {
    begin_kernel();
    SHARED word_t samples[SAMPLES];
    i64 segment = (u32)block_id() / (u32)plan.blocks_per_segment;
    i64 first = segment * plan.segment_length + (block_id() - segment * plan.blocks_per_segment) * plan.per_block;
    i64 end = MIN(first + plan.per_block, (segment + 1) * plan.segment_length);
    int count = (int)(plan.length / plan.step);
    sorted += plan.offset + segment * plan.length;
    for (int sample = thread_id(); sample < count; sample += THREADS)
        samples[sample] = key_of(sorted[(sample + 1) * plan.step - 1], plan.order);
    block_barrier();

    for (i64 next = first + thread_id(); next < end; next += IN_FLIGHT * THREADS) {
        word_t needle[IN_FLIGHT];
        GLOBAL const word_t *row[IN_FLIGHT];
        int below[IN_FLIGHT];
        i64 place[IN_FLIGHT];
        EACH_NEEDLE {
            i64 number = MIN(next + i * THREADS, end - 1);
            needle[i] = key_of(needles[plan.needle_offset + number], plan.order);
            row[i] = count ? sorted : sorted + number / plan.needles_per_row * plan.length;
            below[i] = 0;
        }
        // `options` counts the places that are still possible.
        for (int options = count + 1; options > 1; options -= options / 2) {
            EACH_NEEDLE {
                word_t key = samples[below[i] + options / 2 - 1];
                if (IS_BEFORE(key, needle[i])) below[i] += options / 2;
            }
        }
        EACH_NEEDLE place[i] = below[i] * plan.step;
        i64 options = plan.step;
        for (; options > LAST; options -= options / 2) {
            EACH_NEEDLE {
                i64 probe = place[i] + options / 2 - 1;
                word_t key = key_of(row[i][MIN(probe, plan.length - 1)], plan.order);
                if (probe < plan.length && IS_BEFORE(key, needle[i])) place[i] = probe + 1;
            }
        }
        // The last few keys are loaded together, because the cache may not keep them between steps.
        EACH_NEEDLE {
            int before = 0, left = (int)MIN(options - 1, plan.length - place[i]);
            UNROLLED for (int at = 0; at < LAST - 1; at++)
                if (at < left) before += IS_BEFORE(key_of(row[i][place[i] + at], plan.order), needle[i]);
            place[i] += before;
        }
        EACH_NEEDLE {
            i64 number = next + i * THREADS;
            if (number >= end) continue;
            if (places) places[number] = place[i];
            else is_found[number] = !is_nan_key(needle[i], plan.order)
                && key_of(row[i][MIN(place[i], plan.length - 1)], plan.order) == needle[i];
        }
    }
}
