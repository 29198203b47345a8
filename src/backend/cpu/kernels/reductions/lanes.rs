//! The inner loops of a reduction. An array of accumulators, called lanes, takes in several rows of
//! a narrow panel at once, or one row of a wide one.

use half::{bf16, f16};

use super::folds::Fold;
use crate::backend::cpu::interpreter::simd::{with_narrow_simd, with_simd_for};
use crate::base::dtype::{DType, Element, Float, Scalar};
use crate::ir::{Address, Reducer};

/// The lanes of a narrow panel: enough to hide the latency of an addition.
pub(super) const LANES: usize = 64;

/// The type that the lanes take in.
#[inline]
pub(super) fn working_type(reducer: Reducer, input: DType) -> DType {
    match (reducer, reducer.working_type(input)) {
        // Each lane holds a 64-bit position beside its value, so narrow integers would gain nothing.
        (Reducer::ArgMin | Reducer::ArgMax, own) if !own.is_float() && own != DType::U64 => {
            DType::I64
        }
        (_, own) => own,
    }
}

/// A shorter run does not repay the setup of [`Fold::push_run`].
const MIN_RUN_LEN: usize = 24;

/// How many rows the lanes take in at once.
#[inline]
pub(super) fn ways_for(rows: usize, columns: usize) -> usize {
    let ways = (LANES / columns).min(rows / 4);
    if ways * columns >= 8 { 1 << ways.ilog2() } else { 1 }
}

/// Adds rows to the lanes. Each lane is given the number of the first row of its step as the
/// position, and [`merge_ways`] later adds the lane's offset within the step.
pub(super) fn push_rows<F: Fold>(
    lanes: &mut [F::State],
    elements: &[F::Input],
    first_row: usize,
    ways: usize,
) {
    // With a lane for each way, the rows are single elements, and lane 0 has no offset to add.
    if lanes.len() == ways
        && elements.len() >= MIN_RUN_LEN
        && let Some(state) = F::push_run(lanes[0], elements, first_row)
    {
        lanes[0] = state;
        return;
    }
    if let [lane] = lanes {
        *lane =
            elements.iter().zip(first_row..).fold(*lane, |state, (&x, row)| F::push(state, x, row));
        return;
    }
    with_simd_for::<F::Input>(
        #[inline(always)]
        || {
            for (step, run) in elements.chunks(lanes.len()).enumerate() {
                for (lane, &x) in lanes.iter_mut().zip(run) {
                    *lane = F::push(*lane, x, first_row + step * ways);
                }
            }
        },
    );
}

pub(super) fn merge_lanes<F: Fold>(lanes: &mut [F::State], others: &[F::State]) {
    with_narrow_simd(
        #[inline(always)]
        || {
            for (lane, &other) in lanes.iter_mut().zip(others) {
                *lane = F::merge(*lane, other);
            }
        },
    );
}

/// Halves the lanes until the first `width` of them hold one column each.
pub(super) fn merge_ways<F: Fold>(mut lanes: &mut [F::State], width: usize) {
    while lanes.len() > width {
        let half = lanes.len() / 2;
        let (first, second) = lanes.split_at_mut(half);
        for (lane, &other) in first.iter_mut().zip(&*second) {
            *lane = F::merge(*lane, F::shifted(other, half / width));
        }
        lanes = first;
    }
}

/// # Safety
///
/// `output` must have that element, of `dtype`.
pub(super) unsafe fn write<T: Element>(output: Address, index: usize, dtype: DType, value: T) {
    // SAFETY: the element exists, and any output type but these two has the size of `T`.
    unsafe {
        match dtype {
            DType::F16 | DType::BF16 => {
                output.0.cast::<u16>().add(index).write(half_bits(Scalar::new(value), dtype))
            }
            _ => output.0.cast::<T>().add(index).write(value),
        }
    }
}

#[inline(never)]
fn half_bits(value: Scalar, dtype: DType) -> u16 {
    let value = value.to_f64();
    if dtype == DType::F16 { f16::of(value).to_bits() } else { bf16::of(value).to_bits() }
}
