//! Reduces a few elements without a program, in the order in which `reduce` would.
//!
//! A panel this short is never halved, so one set of lanes takes in all of its rows.

use std::mem::MaybeUninit;
use std::slice;

use smallvec::SmallVec;

use super::folds::{Fold, Sum, with_fold};
use super::lanes::{LANES, merge_ways, push_products, push_rows, ways_for, working_type};
use super::outputs::Outputs;
use super::range::Scale;
use crate::backend::cpu::interpreter::loops::cast_loop;
use crate::backend::cpu::memory::COUNTERS;
use crate::backend::cpu::single::Elements;
use crate::backend::metrics::kind::OperationKind;
use crate::base::dtype::{DType, FloatLimits, with_types};
use crate::ir::{Address, LoopArgs, Reducer, Reduction};

/// The most elements that this file reduces.
pub(crate) const MAX_SHORT_LEN: usize = 1024;

type Block = MaybeUninit<[u64; MAX_SHORT_LEN]>;

/// Reduces the panels of `extents`. Returns false if an output overflowed or underflowed, and has to
/// be computed from scaled elements.
///
/// # Safety
///
/// There must be as many elements of `input` as `extents` multiply to, and at least one. Each output
/// must have an element of the result's type for each column of each panel.
pub(crate) unsafe fn reduce_short(
    reduction: &Reduction,
    input: DType,
    extents: [usize; 3],
    elements: &Elements,
    outputs: [Option<Address>; 2],
) -> bool {
    let (len, dtype) = (extents.iter().product(), working_type(reduction.reducer, input));
    assert!(len <= MAX_SHORT_LEN);
    let (mut gathered, mut widened) = (Block::uninit(), Block::uninit());
    // SAFETY: a block has space for `len` elements of any type. They are cast to the fold's input
    // type, and the caller guarantees the outputs.
    let is_done = unsafe {
        let mut first = elements.read(input, 0, len, gathered.as_mut_ptr().cast());
        if dtype != input {
            let result = widened.as_mut_ptr().cast();
            cast_loop(input, dtype)(&LoopArgs { len, operands: [first; 3], result });
            first = result;
        }
        let outputs = &Outputs::new(*reduction, input, extents, outputs);
        with_fold!(reduction.reducer, dtype, F => {
            let loops = (push_rows::<F> as _, merge_ways::<F> as _, (|outputs, first, states| Outputs::finish::<F>(outputs, first, states)) as Finish<_>);
            fold(F::empty(), loops, extents, slice::from_raw_parts(first.cast(), len), outputs);
        });
        !outputs.need_scaling()
    };
    if is_done {
        COUNTERS.operations.count_success(OperationKind::Reduction);
    }
    is_done
}

type Finish<S> = fn(&Outputs, usize, &[S]);
type Loops<S, T> = (fn(&mut [S], &[T], usize, usize), fn(&mut [S], usize), Finish<S>);

/// Takes a fold's loops as pointers, so that folds with the same types share one copy.
#[inline(never)]
fn fold<S: Copy, T>(
    empty: S,
    (push_rows, merge_ways, finish): Loops<S, T>,
    [panels, rows, columns]: [usize; 3],
    elements: &[T],
    outputs: &Outputs,
) {
    let ways = ways_for(rows, columns);
    let lanes = &mut SmallVec::<[S; LANES]>::from_elem(empty, ways * columns)[..];
    for panel in 0..panels {
        lanes.fill(empty);
        push_rows(lanes, &elements[panel * rows * columns..][..rows * columns], 0, ways);
        merge_ways(lanes, columns);
        finish(outputs, panel * columns, &lanes[..columns]);
    }
}

/// Like [`reduce_short`], for all of `len` dense elements. Each is first multiplied by its element
/// of `factors`, if there are any, which only a sum of `f32` or `f64` supports.
///
/// # Safety
///
/// `first` and `factors` must have `len` elements of `dtype`, and `output` one of the result's type.
#[inline]
pub(crate) unsafe fn total(
    reducer: Reducer,
    dtype: DType,
    len: usize,
    first: *mut u8,
    factors: Option<*const u8>,
    output: Address,
) -> bool {
    assert!(len <= MAX_SHORT_LEN);
    let reduction = &Reduction::from(reducer);
    if !matches!(
        (reducer, dtype),
        (Reducer::Sum | Reducer::Mean | Reducer::Norm, DType::F32 | DType::F64)
    ) {
        let (elements, outputs) = (&Elements::Dense(first), [Some(output), None]);
        // SAFETY: the caller guarantees the elements and the output.
        return factors.is_none()
            && unsafe { reduce_short(reduction, dtype, [1, len, 1], elements, outputs) };
    }
    with_types!(dtype, T => {
        // SAFETY: the caller guarantees the elements and the factors.
        let elements = |first: *const u8| unsafe { slice::from_raw_parts(first.cast::<T>(), len) };
        let total = match reducer {
            Reducer::Norm => sum::<T, true>(reduction, elements(first), None),
            _ => sum::<T, false>(reduction, elements(first), factors.map(elements)),
        };
        let Some(total) = total else { return false };
        // SAFETY: the output has one element of this type.
        unsafe { output.0.cast::<T>().write(total) };
    }; F32 f32, F64 f64);
    COUNTERS.operations.count_success(OperationKind::Reduction);
    true
}

/// Sums of floats are so common, and so quick, that even choosing a fold and its lanes would show.
#[inline(always)]
fn sum<T: FloatLimits, const SQUARES: bool>(
    reduction: &Reduction,
    x: &[T],
    factors: Option<&[T]>,
) -> Option<T> {
    let push = |sum, x| Sum::<T, SQUARES>::push(sum, x, 0);
    let total = match (ways_for(x.len(), 1), factors) {
        (1, None) => x.iter().copied().fold(T::zero(), push),
        (1, Some(y)) => x.iter().zip(y).map(|(&x, &y)| x * y).fold(T::zero(), push),
        (ways, _) => sum_in_lanes::<T, SQUARES>(ways, x, factors),
    };
    let is_in_range = Sum::<T, SQUARES>::scale_for(total) == Scale::One;
    is_in_range.then(|| Sum::<T, SQUARES>::finish(total, x.len(), reduction, Scale::One)[0])
}

#[inline(never)]
fn sum_in_lanes<T: FloatLimits, const SQUARES: bool>(
    ways: usize,
    x: &[T],
    factors: Option<&[T]>,
) -> T {
    let lanes = &mut [T::zero(); LANES][..ways];
    match factors {
        None => push_rows::<Sum<T, SQUARES>>(lanes, x, 0, ways),
        Some(y) => push_products::<Sum<T, false>>(lanes, x, y),
    }
    merge_ways::<Sum<T, SQUARES>>(lanes, 1);
    lanes[0]
}
