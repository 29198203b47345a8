//! Running totals.
//!
//! Floats are first taken in plain arithmetic. A task in which that leaves the type's range is done again
//! with totals that cannot, which is slower and gives the same bits for the columns that were in range.

use std::ops::Range;
use std::slice;

use super::folds::{Extreme, Plain, Prod, Running, RunningSum, WrappingProd, WrappingSum};
use crate::backend::api::jobs::{Job, Scan};
use crate::backend::cpu::interpreter::evaluator::{Evaluator, threads_for, walk_inputs};
use crate::backend::cpu::interpreter::loops::{cast_loop, with_integer, with_primitive};
use crate::backend::cpu::interpreter::simd::with_simd;
use crate::backend::threads;
use crate::base::dtype::{DType, with_types};
use crate::base::layout::Dims;
use crate::ir::{Address, LoopArgs, Reducer};

const BLOCK: usize = 1024;
/// A total starts afresh after this many steps, and so does the total of those totals. Rounding
/// errors then grow with this, not with the length of the axis.
const RUN: usize = 256;
/// Narrow matrices are taken several to a task, up to this many elements.
const TASK: usize = 1 << 16;

pub(crate) fn run(scan: &Job<Scan>) {
    let working = scan.working_type();
    match scan.reducer {
        Reducer::Sum if working.is_float() => {
            with_types!(working, T => totals::<Plain<T, false>, RunningSum<T>>(scan); F32 f32, F64 f64)
        }
        Reducer::Prod if working.is_float() => {
            with_types!(working, T => totals::<Plain<T, true>, Prod<T>>(scan); F32 f32, F64 f64)
        }
        Reducer::Sum => totals::<WrappingSum, WrappingSum>(scan),
        Reducer::Prod => totals::<WrappingProd, WrappingProd>(scan),
        Reducer::Max => {
            with_primitive!(working, T => totals::<Extreme<T, true>, Extreme<T, true>>(scan))
        }
        _ => {
            with_primitive!(working, T => totals::<Extreme<T, false>, Extreme<T, false>>(scan))
        }
    }
}

/// The state of some columns part of the way down.
struct Columns<F: Running> {
    step: usize,
    /// The totals of this run, of the earlier runs in this run of runs, and of all before that.
    levels: [Vec<F::Total>; 3],
    /// The total of all earlier runs.
    carries: Vec<F::Total>,
    is_sound: bool,
}

impl<T: Copy, F: Running<Value = T>> Columns<F> {
    fn new() -> Self {
        Self { step: 0, levels: Default::default(), carries: Vec::new(), is_sound: true }
    }

    fn restart(&mut self, width: usize) {
        self.step = 0;
        for totals in self.levels.iter_mut().chain([&mut self.carries]) {
            totals.clear();
            totals.resize(width, F::none());
        }
    }

    fn close_run(&mut self) {
        let [run, runs, rest] = &mut self.levels;
        for column in 0..run.len() {
            runs[column] = F::join(runs[column], std::mem::replace(&mut run[column], F::none()));
            self.carries[column] = F::join(rest[column], runs[column]);
            self.is_sound &= F::is_sound(runs[column]) & F::is_sound(self.carries[column]);
            if self.step.is_multiple_of(RUN * RUN) {
                (rest[column], runs[column]) = (self.carries[column], F::none());
            }
        }
    }

    /// Takes in whole rows, of which `count` make a matrix, and writes their totals.
    #[inline(always)]
    fn advance(&mut self, mut rows: &[T], mut totals: *mut T, count: usize) {
        let width = self.carries.len();
        while !rows.is_empty() {
            let steps = (rows.len() / width).min(RUN - self.step % RUN).min(count - self.step);
            let (now, running) =
                (rows.split_off(..steps * width).expect("it fits"), &mut self.levels[0]);
            // SAFETY: there is room for a total of each element.
            let mut write = |total: T| unsafe {
                totals.write(total);
                totals = totals.add(1);
            };
            let mut is_sound = true;
            if let ([total], &[carry]) = (&mut running[..], &self.carries[..]) {
                *total = now.iter().fold(*total, |total, &x| {
                    let total = F::join(total, F::of(x));
                    is_sound &= F::is_sound(total);
                    write(F::value(F::join(carry, total)));
                    total
                });
            } else {
                for row in now.chunks_exact(width) {
                    for ((total, &carry), &x) in running.iter_mut().zip(&self.carries).zip(row) {
                        *total = F::join(*total, F::of(x));
                        is_sound &= F::is_sound(*total);
                        write(F::value(F::join(carry, *total)));
                    }
                }
            }
            self.is_sound &= is_sound;
            self.step += steps;
            if self.step == count {
                self.restart(width);
            } else if self.step.is_multiple_of(RUN) {
                self.close_run();
            }
        }
    }
}

fn totals<Quick, Careful>(scan: &Job<Scan>)
where
    Quick: Running,
    Careful: Running<Value = Quick::Value>,
{
    let (input, working) = (scan.program.result_type(), scan.working_type());
    assert_eq!(size_of::<Quick::Value>(), working.size());
    let (program, output) =
        (&scan.program.clone().cast_to(working), if input.is_half() { input } else { working });
    let extents @ [outer, count, inner] = scan.extents();
    let walks = walk_inputs(program, &(0..program.shape.len()).collect::<Dims>());
    let strips = inner.div_ceil(BLOCK);
    let matrices_per_task = if strips > 1 { 1 } else { TASK.div_ceil(count * inner) };
    let threads = threads_for(program, outer * count * inner);

    threads::share(outer.div_ceil(matrices_per_task) * strips, threads, &|tasks| {
        let mut worker = Worker {
            evaluator: Evaluator::new(program, &walks, BLOCK.min(outer * count * inner)),
            wide: Vec::with_capacity(if output.is_half() { BLOCK } else { 0 }),
            target: scan.target,
            output,
            extents,
        };
        let (mut quick, mut careful) = (Columns::<Quick>::new(), Columns::<Careful>::new());
        for task in tasks {
            let (first, left) = (task / strips * matrices_per_task, task % strips * BLOCK);
            let rows = first * count..outer.min(first + matrices_per_task) * count;
            // SAFETY: the worker is made from the job, and each element belongs to one task.
            unsafe {
                if !worker.scan(&mut quick, rows.clone(), left) {
                    worker.scan(&mut careful, rows, left);
                }
            }
        }
    });
}

struct Worker<'a, T> {
    evaluator: Evaluator<'a>,
    /// Totals on their way to a 16-bit output.
    wide: Vec<T>,
    target: Address,
    output: DType,
    extents: [usize; 3],
}

impl<T: Copy> Worker<'_, T> {
    /// Scans the strip of columns that starts at `left`. Gives up, with `false`, if a total is not sound.
    ///
    /// # Safety
    ///
    /// The worker must be made from a job, and no other thread may have this strip of these rows.
    unsafe fn scan<F: Running<Value = T>>(
        &mut self,
        columns: &mut Columns<F>,
        rows: Range<usize>,
        left: usize,
    ) -> bool {
        let [_, count, inner] = self.extents;
        let (width, rows_per_block) = (BLOCK.min(inner - left), (BLOCK / inner).max(1));
        let narrow = self.output.is_half().then(|| cast_loop(DType::F32, self.output));
        columns.restart(width);
        columns.is_sound = true;
        rows.clone().step_by(rows_per_block).all(|row| {
            let (start, len) = (row * inner + left, rows_per_block.min(rows.end - row) * width);
            // SAFETY: the block lies within this thread's strip, and `wide` has room for a block.
            unsafe {
                let elements = self.evaluator.evaluate(start, len, None);
                let result = self.target.0.add(start * self.output.size());
                let totals = if narrow.is_some() { self.wide.as_mut_ptr() } else { result.cast() };
                with_simd(
                    #[inline(always)]
                    || columns.advance(slice::from_raw_parts(elements.cast(), len), totals, count),
                );
                if let Some(narrow) = narrow {
                    narrow(&LoopArgs { len, operands: [totals.cast(); 3], result });
                }
            }
            columns.is_sound
        })
    }
}
