//! Gets the elements that a pass of `reduce` takes in.
//!
//! Most are computed a block at a time. Two kinds of work are so quick that this would take half of
//! their time, and so avoid it. Dense inputs are read where they are, in runs of any length. A sum of
//! products gets both factors, so that the products are never stored.

use std::ops::Range;

use smallvec::SmallVec;

use super::stack::Run;
use crate::backend::cpu::interpreter::evaluator::{Evaluator, walk_inputs};
use crate::backend::cpu::interpreter::prefetch;
use crate::backend::walk::Walk;
use crate::ir::{Address, Op, Opcode, Program, Value};

/// The most elements evaluated at once.
pub(super) const BLOCK: usize = 2048;

type Values = SmallVec<[Value; 2]>;

/// What the threads of a pass share.
pub(super) struct Source<'a> {
    program: &'a Program,
    walks: SmallVec<[Walk; 4]>,
    /// One for each reduction, or the two factors of `product`.
    values: Values,
    product: Option<Value>,
    /// The first element of each value, if all are read where they are.
    stored: Option<SmallVec<[Address; 2]>>,
    pub prefetches: bool,
}

impl<'a> Source<'a> {
    /// With `takes_factors`, there must be one value, whose reduction can multiply for itself. Inputs
    /// that need prefetching are read in place only if the reductions `can_prefetch`.
    pub fn new(
        program: &'a Program,
        axes: &[usize],
        values: Values,
        takes_factors: bool,
        can_prefetch: impl Fn() -> bool,
    ) -> Self {
        let opcode = |value: Value| program.instructions[value.index()].opcode;
        let mut readers = program.instructions.iter().map(|instruction| instruction.opcode);
        let is_needed = readers
            .any(|own| !matches!(own, Opcode::Reduce(..)) && own.operands().contains(&values[0]));
        let takes_factors = takes_factors && !is_needed;
        let (product, values) = match opcode(values[0]) {
            Opcode::Apply(Op::Mul, [x, y]) if takes_factors => (Some(values[0]), [x, y].into()),
            Opcode::Apply(Op::Square, [x, _]) if takes_factors => (Some(values[0]), [x, x].into()),
            _ => (None, values),
        };
        let (walks, prefetches) = (walk_inputs(program, axes), prefetch::helps_reading(program));
        let first = |&value: &Value| match opcode(value) {
            Opcode::Load(input) if !prefetches || can_prefetch() => {
                let walk = &walks[usize::from(input)];
                walk.dense_run(0, walk.len()).map(Address)
            }
            _ => None,
        };
        let stored = values.iter().map(first).collect();
        Self { program, walks, values, product, stored, prefetches }
    }

    /// Whether more than a block can be read at once.
    pub fn is_stored(&self) -> bool {
        self.stored.is_some()
    }
}

/// One thread's use of a [`Source`].
pub(super) struct Reader<'a> {
    source: &'a Source<'a>,
    /// Stored values need none.
    evaluator: Option<Evaluator<'a>>,
    /// The fewest elements to evaluate, so that tiny panels still fill a block.
    read_ahead: usize,
    prefetches: bool,
    total: usize,
    held: Range<usize>,
}

impl<'a> Reader<'a> {
    pub fn new(source: &'a Source, [panels, panel_len]: [usize; 2], may_prefetch: bool) -> Self {
        let total = panels * panel_len;
        let evaluator = source.stored.is_none().then(|| {
            let Source { program, walks, values, .. } = source;
            let mut evaluator = Evaluator::keeping(program, walks, BLOCK.min(total), values);
            source.product.inspect(|&product| evaluator.skip(product));
            evaluator
        });
        let helps = match evaluator {
            Some(_) => source.prefetches,
            None => prefetch::helps_each_step(source.program),
        };
        let (read_ahead, prefetches) = (BLOCK / panel_len * panel_len, helps && may_prefetch);
        Self { source, evaluator, read_ahead, prefetches, total, held: 0..0 }
    }

    /// Calls `take` with the number of each reduction and its run of these elements. They must be at most
    /// a block, unless the source [is stored](Source::is_stored).
    #[inline]
    pub fn read(&mut self, elements: Range<usize>, mut take: impl FnMut(usize, Run)) {
        assert!(elements.end <= self.total);
        if let Some(evaluator) = &mut self.evaluator
            && (elements.start < self.held.start || elements.end > self.held.end)
        {
            let len = elements.len().max(self.read_ahead);
            self.held = elements.start..self.total.min(elements.start + len);
            // SAFETY: the job's inputs are readable.
            unsafe { evaluator.evaluate(elements.start, self.held.len(), None) };
            if self.prefetches {
                evaluator.prefetch_inputs(self.held.len(), 0..self.held.len());
            }
        }
        let Source { program, values, stored, product, .. } = self.source;
        let first = |number: usize| match (&self.evaluator, stored) {
            (Some(own), _) => own.element(values[number], elements.start - self.held.start),
            (None, stored) => {
                let skipped = elements.start * program.dtype(values[number]).size();
                stored.as_ref().expect("else it is evaluated")[number].0.wrapping_add(skipped)
            }
        };
        // SAFETY: each run lies within its input, or within the block that was evaluated last.
        unsafe {
            let prefetches = self.prefetches && stored.is_some();
            let run = |number| Run::new(first(number), elements.len()).prefetching(prefetches);
            match product {
                Some(_) => take(0, run(0).times(first(1))),
                None => (0..values.len()).for_each(|number| take(number, run(number))),
            }
        }
    }
}
