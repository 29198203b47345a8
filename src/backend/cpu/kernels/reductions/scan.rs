//! Running totals.
//!
//! The elements are treated as a stack of matrices, and the totals run down each column.
//!
//! Floats are first accumulated in ordinary arithmetic. If a total overflows or underflows, the
//! task is repeated with a slower kind of total that has a wider range. The repeat gives the same
//! bits for the columns that were in range.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::slice;

use super::totals::{Extreme, Plain, Prod, RunningSum, ScanOp, WrappingProd, WrappingSum};
use crate::backend::api::jobs::{Job, Scan};
use crate::backend::cpu::interpreter::evaluator::{Evaluator, threads_for, walk_inputs};
use crate::backend::cpu::interpreter::loops::cast_loop;
use crate::backend::cpu::interpreter::simd::with_narrow_simd;
use crate::backend::threads;
use crate::base::dtype::{DType, with_types};
use crate::base::layout::Dims;
use crate::ir::{Address, Loop, LoopArgs, Reducer};

const BLOCK: usize = 1024;
/// Totals are kept on three levels: a *run* has this many steps, and this many runs make a group.
/// Rounding errors then grow with this number rather than with the length of the axis.
const RUN: usize = 256;
/// A task takes several narrow matrices, up to about this many elements.
const TASK: usize = 1 << 16;

pub(crate) fn run(scan: &Job<Scan>) {
    let working = working_type(scan);
    match scan.reducer {
        Reducer::Sum if working.is_float() => {
            with_types!(working, T => totals::<Plain<T, false>, RunningSum<T>>(scan);
                F32 f32, F64 f64)
        }
        Reducer::Prod if working.is_float() => {
            with_types!(working, T => totals::<Plain<T, true>, Prod<T>>(scan); F32 f32, F64 f64)
        }
        Reducer::Sum => totals::<WrappingSum, WrappingSum>(scan),
        Reducer::Prod => totals::<WrappingProd, WrappingProd>(scan),
        Reducer::Max => {
            with_types!(working, T => totals::<Extreme<T, true>, Extreme<T, true>>(scan);
                F32 f32, F64 f64, I64 i64, U64 u64)
        }
        _ => {
            with_types!(working, T => totals::<Extreme<T, false>, Extreme<T, false>>(scan);
                F32 f32, F64 f64, I64 i64, U64 u64)
        }
    }
}

/// The type of the totals. Narrow integers are widened, so that fewer loops are compiled.
fn working_type(scan: &Scan) -> DType {
    match scan.working_type() {
        own if !own.is_float() && own.size() < 8 => DType::I64,
        own => own,
    }
}

/// The state of a scan that is part of the way down a strip of columns.
struct Columns<F: ScanOp> {
    step: usize,
    /// For each column, the totals of the current run, of the earlier runs in the current group,
    /// and of all earlier groups.
    levels: [Vec<F::Total>; 3],
    /// The total of all earlier runs.
    carries: Vec<F::Total>,
    is_in_range: bool,
}

impl<T: Copy, F: ScanOp<Value = T>> Columns<F> {
    fn new() -> Self {
        Self { step: 0, levels: Default::default(), carries: Vec::new(), is_in_range: true }
    }

    #[inline(never)]
    fn restart(&mut self, width: usize) {
        self.step = 0;
        for totals in self.levels.iter_mut().chain([&mut self.carries]) {
            totals.clear();
            totals.resize(width, F::identity());
        }
    }

    #[inline(never)]
    fn close_run(&mut self) {
        let [run, runs, rest] = &mut self.levels;
        for column in 0..run.len() {
            runs[column] =
                F::combine(runs[column], std::mem::replace(&mut run[column], F::identity()));
            self.carries[column] = F::combine(rest[column], runs[column]);
            self.is_in_range &= F::is_in_range(runs[column]) & F::is_in_range(self.carries[column]);
            if self.step.is_multiple_of(RUN * RUN) {
                (rest[column], runs[column]) = (self.carries[column], F::identity());
            }
        }
    }

    /// Consumes whole rows, and writes a running total for each element to `totals`. A matrix has
    /// `count` rows.
    #[inline(always)]
    fn advance(&mut self, mut rows: &[T], mut totals: &mut [MaybeUninit<T>], count: usize) {
        let width = self.carries.len();
        while !rows.is_empty() {
            let steps = (rows.len() / width).min(RUN - self.step % RUN).min(count - self.step);
            let (now, running) =
                (rows.split_off(..steps * width).expect("it fits"), &mut self.levels[0]);
            let (results, mut is_in_range) =
                (totals.split_off_mut(..now.len()).expect("it fits"), true);
            if let ([total], &[carry]) = (&mut running[..], &self.carries[..]) {
                // A total with a wider range takes long to turn into a result. That step gets a loop of its own,
                // which can use vectors.
                let is_wide = const { size_of::<F::Total>() > size_of::<T>() };
                let mut held = [MaybeUninit::uninit(); RUN];
                let mut own = *total;
                for at in 0..results.len().min(RUN) {
                    own = F::extend(own, now[at]);
                    is_in_range &= !F::has_underflowed(own);
                    match is_wide {
                        true => _ = held[at].write(own),
                        false => _ = results[at].write(F::value(F::combine(carry, own))),
                    }
                }
                *total = own;
                for at in 0..if is_wide { results.len().min(RUN) } else { 0 } {
                    // SAFETY: each step has written its total.
                    results[at]
                        .write(F::value(F::combine(carry, unsafe { held[at].assume_init() })));
                }
            } else {
                for (row, slots) in now.chunks_exact(width).zip(results.chunks_exact_mut(width)) {
                    let columns = running.iter_mut().zip(&self.carries);
                    for ((total, &carry), (&x, slot)) in columns.zip(row.iter().zip(slots)) {
                        *total = F::combine(*total, F::of(x));
                        is_in_range &= !F::has_underflowed(*total);
                        slot.write(F::value(F::combine(carry, *total)));
                    }
                }
            }
            self.is_in_range &=
                running.iter().fold(is_in_range, |all, &total| all & F::is_in_range(total));
            self.step += steps;
            if self.step == count {
                self.restart(width);
            } else if self.step.is_multiple_of(RUN) {
                self.close_run();
            }
        }
    }
}

fn totals<Fast, Fallback>(scan: &Job<Scan>)
where
    Fast: ScanOp,
    Fallback: ScanOp<Value = Fast::Value>,
{
    let (working, output) =
        (working_type(scan), scan.reducer.result_type(scan.program.result_type()));
    assert_eq!(size_of::<Fast::Value>(), working.size());
    let program = &scan.program.clone().cast_to(working);
    let narrow = (output.size() < working.size()).then(|| cast_loop(working, output));
    let extents @ [outer, count, inner] = scan.extents();
    let walks = walk_inputs(program, &(0..program.shape.len()).collect::<Dims>());
    let strips = inner.div_ceil(BLOCK);
    let matrices_per_task = if strips > 1 { 1 } else { TASK.div_ceil(count * inner) };
    let threads = threads_for(program, outer * count * inner);

    threads::parallel_for(outer.div_ceil(matrices_per_task) * strips, threads, &|tasks| {
        let mut worker = Worker {
            evaluator: Evaluator::new(program, &walks, BLOCK.min(outer * count * inner)),
            wide: Vec::with_capacity(if narrow.is_some() { BLOCK } else { 0 }),
            target: scan.target,
            output,
            narrow,
            extents,
        };
        let (mut fast, mut fallback) = (Columns::<Fast>::new(), Columns::<Fallback>::new());
        for task in tasks {
            let (first, left) = (task / strips * matrices_per_task, task % strips * BLOCK);
            let rows = first * count..outer.min(first + matrices_per_task) * count;
            // SAFETY: the worker is made from the job, and only one task handles each strip of each
            // matrix.
            unsafe {
                if !worker.scan(&mut fast, rows.clone(), left) {
                    worker.scan(&mut fallback, rows, left);
                }
            }
        }
    });
}

struct Worker<'a, T> {
    evaluator: Evaluator<'a>,
    /// Converts the totals, if the output has a narrower type. They wait for that in `wide`.
    narrow: Option<Loop>,
    wide: Vec<T>,
    target: Address,
    output: DType,
    extents: [usize; 3],
}

impl<T: Copy> Worker<'_, T> {
    /// Scans the strip of columns that starts at `left`. Stops and returns `false` if a total may
    /// have overflowed or underflowed.
    ///
    /// # Safety
    ///
    /// The worker must be made from a job, and no other thread may use this strip of these rows.
    #[inline(never)]
    unsafe fn scan<F: ScanOp<Value = T>>(
        &mut self,
        columns: &mut Columns<F>,
        rows: Range<usize>,
        left: usize,
    ) -> bool {
        let [_, count, inner] = self.extents;
        let (width, rows_per_block) = (BLOCK.min(inner - left), (BLOCK / inner).max(1));
        let narrow = self.narrow;
        columns.restart(width);
        columns.is_in_range = true;
        rows.clone().step_by(rows_per_block).all(|row| {
            let (start, len) = (row * inner + left, rows_per_block.min(rows.end - row) * width);
            // SAFETY: the block lies within this thread's strip, and `wide` has space for a block
            // whenever it is used. A scan's target is new, so it overlaps no input.
            unsafe {
                let elements = self.evaluator.evaluate(start, len, None);
                let result = self.target.0.add(start * self.output.size());
                let totals = if narrow.is_some() { self.wide.as_mut_ptr() } else { result.cast() };
                let elements = slice::from_raw_parts(elements.cast(), len);
                let slots = slice::from_raw_parts_mut(totals.cast(), len);
                if const { F::IS_COMMON } {
                    with_narrow_simd(
                        #[inline(always)]
                        || columns.advance(elements, slots, count),
                    );
                } else {
                    columns.advance(elements, slots, count);
                }
                if let Some(narrow) = narrow {
                    narrow(&LoopArgs { len, operands: [totals.cast(); 3], result });
                }
            }
            columns.is_in_range
        })
    }
}
