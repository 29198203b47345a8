//! The states of one reduction on one thread.
//!
//! Halving a panel leaves one set of lanes waiting at each level, so they form a stack. The code that
//! walks the panels sees it as a trait object, and so is compiled once for all reducers.

use std::any::Any;
use std::ops::Range;
use std::slice;

use super::folds::{Fold, with_fold};
use super::lanes::{
    LANES, SERIAL_STEPS, fold_short, is_short, merge_lanes, merge_ways, push_products, push_rows,
};
use super::long::fold_long;
use super::outputs::Outputs;
use crate::base::dtype::{DType, Element, with_types};
use crate::ir::Reducer;

/// Dense elements of the reducer's working type.
#[derive(Clone, Copy)]
pub(super) struct Run {
    first: *const u8,
    /// What each element is to be multiplied by.
    factors: Option<*const u8>,
    len: usize,
    prefetches: bool,
}

impl Run {
    /// # Safety
    ///
    /// There must be `len` elements of the type that the stack which gets them was made for.
    pub unsafe fn new(first: *const u8, len: usize) -> Self {
        Self { first, factors: None, len, prefetches: false }
    }

    /// The products with another run. Only a sum of floats takes these, and not in [short](is_short) rows.
    ///
    /// # Safety
    ///
    /// As for [`Self::new`].
    pub unsafe fn times(self, factors: *const u8) -> Self {
        Self { factors: Some(factors), ..self }
    }

    /// Asks a stack that [can](Stack::can_prefetch) to load the memory ahead of these elements.
    pub fn prefetching(self, prefetches: bool) -> Self {
        Self { prefetches, ..self }
    }

    fn elements<T>(&self) -> &[T] {
        // SAFETY: `new` states this.
        unsafe { slice::from_raw_parts(self.first.cast(), self.len) }
    }

    fn factors<F: Fold>(&self) -> Option<&[F::Input]> {
        debug_assert!(F::TAKES_PRODUCTS || self.factors.is_none());
        // SAFETY: `times` states this.
        self.factors.map(|first| unsafe { slice::from_raw_parts(first.cast(), self.len) })
    }
}

/// A step of [`halve`].
pub(super) enum Step {
    /// Start a new set of lanes, and give it these rows.
    Read(Range<usize>),
    /// Merge the last two sets.
    Merge,
}

/// Cuts rows in two until the lanes can take each part serially, which makes sums pairwise.
pub(super) fn halve(rows: Range<usize>, ways: usize, visit: &mut dyn FnMut(Step)) {
    if rows.len() <= SERIAL_STEPS * ways {
        return visit(Step::Read(rows));
    }
    let middle = rows.start + rows.len().next_power_of_two() / 2;
    halve(rows.start..middle, ways, visit);
    halve(middle..rows.end, ways, visit);
    visit(Step::Merge);
}

pub(super) trait Stack: Any + Send {
    /// Adds empty states.
    fn open(&mut self, lanes: usize);

    /// Gives rows to the last `lanes` states. See [`push_rows`].
    fn push(&mut self, lanes: usize, run: Run, first_row: usize, ways: usize);

    /// Adds one state for each `len` elements, which are a whole row.
    fn push_whole(&mut self, run: Run, len: usize);

    /// Adds one state for each `len` elements, which a full set of lanes takes in. Their positions start at
    /// `first_row`.
    fn push_long(&mut self, run: Run, len: usize, first_row: usize);

    /// Whether [`Self::push_long`] can prefetch as it goes.
    fn can_prefetch(&self) -> bool;

    /// Merges the last `lanes` states into those before them.
    fn merge(&mut self, lanes: usize);

    /// Merges the last `lanes` states into `width`, one for each column.
    fn merge_ways(&mut self, lanes: usize, width: usize);

    /// Writes all states as the outputs from number `first` on, and removes them.
    fn finish(&mut self, outputs: &Outputs, first: usize);

    /// Moves all states into another stack of the same reduction, from position `at` on.
    fn move_to(&mut self, other: &mut dyn Stack, at: usize);

    /// Merges `parts`, which have `slot` states each, and writes the outputs in `numbers`.
    fn finish_parts(
        &mut self,
        parts: Range<usize>,
        slot: usize,
        outputs: &Outputs,
        numbers: Range<usize>,
    );
}

/// An empty stack, for elements of the working type `dtype`.
pub(super) fn stack_for(reducer: Reducer, dtype: DType) -> Box<dyn Stack> {
    with_fold!(reducer, dtype, F => States::boxed::<F>())
}

type FoldRows<S> = fn(&mut [S], Run, usize);

/// The loops are pointers, so that folds with the same type of state share the code around them.
struct States<S> {
    states: Vec<S>,
    empty: S,
    element_size: usize,
    push_rows: fn(&mut [S], Run, usize, usize),
    fold_short: FoldRows<S>,
    fold_long: Option<FoldRows<S>>,
    merge_lanes: fn(&mut [S], &[S]),
    merge_ways: fn(&mut [S], usize),
    finish: fn(&Outputs, usize, &[S]),
}

impl<S: Copy + Send + 'static> States<S> {
    fn boxed<F: Fold<State = S>>() -> Box<dyn Stack> {
        Box::new(Self {
            states: Vec::new(),
            empty: F::empty(),
            element_size: size_of::<F::Input>(),
            push_rows: |lanes, run, row, ways| match run.factors::<F>() {
                Some(factors) if F::TAKES_PRODUCTS => {
                    push_products::<F>(lanes, run.elements(), factors)
                }
                _ => push_rows::<F>(lanes, run.elements(), row, ways),
            },
            fold_short: |states, run, len| fold_short::<F>(states, run.elements(), len),
            fold_long: if const {
                matches!(F::Input::DTYPE, DType::F32 | DType::F64)
                    && size_of::<S>() == size_of::<F::Input>()
            } {
                Some(|states, run, len| match run.factors::<F>() {
                    Some(factors) if F::TAKES_PRODUCTS => {
                        fold_long::<F, true>(states, [run.elements(), factors], len, run.prefetches)
                    }
                    _ => fold_long::<F, false>(states, [run.elements(); 2], len, run.prefetches),
                })
            } else {
                None
            },
            merge_lanes: merge_lanes::<F>,
            merge_ways: merge_ways::<F>,
            finish: Outputs::finish::<F>,
        })
    }

    /// Merges `parts` into the first of them, pairwise.
    fn merge_parts(&mut self, parts: Range<usize>, slot: usize) {
        if parts.len() > 1 {
            let middle = parts.start + parts.len() / 2;
            self.merge_parts(parts.start..middle, slot);
            self.merge_parts(middle..parts.end, slot);
            let (first, second) = self.states.split_at_mut(middle * slot);
            (self.merge_lanes)(&mut first[parts.start * slot..][..slot], second);
        }
    }
}

impl<S: Copy + Send + 'static> Stack for States<S> {
    #[inline(never)]
    fn open(&mut self, lanes: usize) {
        self.states.resize(self.states.len() + lanes, self.empty);
    }

    fn push(&mut self, lanes: usize, run: Run, first_row: usize, ways: usize) {
        let base = self.states.len() - lanes;
        (self.push_rows)(&mut self.states[base..], run, first_row, ways);
    }

    fn push_whole(&mut self, run: Run, len: usize) {
        if !is_short(len, 1) {
            return self.push_long(run, len, 0);
        }
        debug_assert!(run.factors.is_none());
        let base = self.states.len();
        self.open(run.len / len);
        (self.fold_short)(&mut self.states[base..], run, len);
    }

    fn push_long(&mut self, run: Run, len: usize, first_row: usize) {
        if let Some(fold_long) = self.fold_long {
            let base = self.states.len();
            self.open(run.len / len);
            return fold_long(&mut self.states[base..], run, len);
        }
        debug_assert!(run.factors.is_none());
        for start in (0..run.len).step_by(len) {
            halve(0..len, LANES, &mut |step| match step {
                Step::Merge => self.merge(LANES),
                Step::Read(part) => {
                    let first = run.first.wrapping_add((start + part.start) * self.element_size);
                    self.open(LANES);
                    self.push(
                        LANES,
                        Run { first, len: part.len(), ..run },
                        first_row + part.start,
                        LANES,
                    );
                }
            });
            self.merge_ways(LANES, 1);
        }
    }

    fn can_prefetch(&self) -> bool {
        self.fold_long.is_some()
    }

    fn merge(&mut self, lanes: usize) {
        let top = self.states.len() - lanes;
        let (first, second) = self.states.split_at_mut(top);
        (self.merge_lanes)(&mut first[top - lanes..], second);
        self.states.truncate(top);
    }

    fn merge_ways(&mut self, lanes: usize, width: usize) {
        let base = self.states.len() - lanes;
        (self.merge_ways)(&mut self.states[base..], width);
        self.states.truncate(base + width);
    }

    fn finish(&mut self, outputs: &Outputs, first: usize) {
        (self.finish)(outputs, first, &self.states);
        self.states.clear();
    }

    fn move_to(&mut self, other: &mut dyn Stack, at: usize) {
        let other: &mut Self = (other as &mut dyn Any).downcast_mut().expect("it is the same fold");
        other.states[at..][..self.states.len()].copy_from_slice(&self.states);
        self.states.clear();
    }

    fn finish_parts(
        &mut self,
        parts: Range<usize>,
        slot: usize,
        outputs: &Outputs,
        numbers: Range<usize>,
    ) {
        self.merge_parts(parts.clone(), slot);
        (self.finish)(outputs, numbers.start, &self.states[parts.start * slot..][..numbers.len()]);
    }
}
