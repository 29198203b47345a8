//! Sums and extremes of long, dense rows of floats, in one loop.
//!
//! The lanes take in a part of such a row so quickly that the calls which open and merge them would
//! take as long again. This loop does all of those steps itself, in the same order.

use std::mem::MaybeUninit;

use super::folds::Fold;
use super::lanes::{LANES, SERIAL_STEPS, halve_lanes, push_held};
use crate::backend::cpu::interpreter::simd::with_simd;

const PART: usize = SERIAL_STEPS * LANES;
/// These are enough for a row of 2^42 elements.
const LEVELS: usize = 32;

/// Reduces each `len` elements to one of `states`. With `MULTIPLIES`, each element is first multiplied by
/// its element of `factors`.
pub(super) fn fold_long<F: Fold, const MULTIPLIES: bool>(
    states: &mut [F::State],
    [elements, factors]: [&[F::Input]; 2],
    len: usize,
    prefetches: bool,
) {
    with_simd(
        #[inline(always)]
        || {
            let mut waiting = [MaybeUninit::<[F::State; LANES]>::uninit(); LEVELS];
            for (row, state) in states.iter_mut().enumerate() {
                let (mut top, parts) = (0, len.div_ceil(PART));
                for part in 0..parts {
                    let own = row * len + part * PART..row * len + len.min((part + 1) * PART);
                    let mut lanes = push_held::<F, MULTIPLIES>(
                        [F::empty(); LANES],
                        [&elements[own.clone()], &factors[own]],
                        prefetches,
                    );
                    // Halving merges the parts as a binary counter carries, and all that are left at the end.
                    let is_last = part + 1 == parts;
                    for _ in 0..if is_last { top } else { part.trailing_ones() as usize } {
                        top -= 1;
                        // SAFETY: the sets below `top` have been written.
                        let earlier = unsafe { waiting[top].assume_init_ref() };
                        (0..LANES).for_each(|at| lanes[at] = F::merge(earlier[at], lanes[at]));
                    }
                    if is_last {
                        *state = halve_lanes::<F>(lanes);
                    } else {
                        waiting[top].write(lanes);
                        top += 1;
                    }
                }
            }
        },
    );
}
