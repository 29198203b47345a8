//! Computes a fold for a block of elements, so that a reduction of pairs is never stored.
//!
//! A second evaluator computes the terms of a few results at a time, and a reduction's loops add them.

use super::evaluator::{Evaluator, walk_input};
use crate::backend::api::jobs::View;
use crate::backend::cpu::kernels::reductions::dense::{DenseRows, working_type};
use crate::backend::walk::Walk;
use crate::base::dtype::DType;
use crate::base::layout::{Layout, Loops};
use crate::ir::{Address, Opcode, Program, Value};

/// About this many terms are computed at once.
const TERMS: usize = 2048;

pub(super) struct Fold<'a> {
    evaluator: Evaluator<'a>,
    terms: Value,
    working: DType,
    rows: DenseRows,
    depth: usize,
    repeats: usize,
    /// The distinct results of a block, and the size of one.
    results: Vec<u64>,
    size: usize,
}

/// The walk over an input's terms. If the innermost loop moves no input of any fold, as over the
/// coordinates of a force, it is left out, and each result is repeated instead.
pub(super) fn walk_terms<'a>(
    program: &Program,
    number: usize,
    place: &dyn Fn(usize) -> (usize, &'a [isize]),
    merged: &dyn Fn(&[&[isize]]) -> Loops,
) -> Walk {
    let all: Vec<_> = program.depths.iter().map(|depth| place(depth.input).1).collect();
    let own =
        program.depths.iter().position(|depth| depth.input == number).expect("a fold reads it");
    let Loops { mut extents, mut strides } = merged(&all);
    let is_still = strides.iter().all(|strides| strides.last() == Some(&0));
    let repeats = if is_still {
        std::mem::replace(extents.last_mut().expect("there is a loop"), 1)
    } else {
        1
    };
    extents.push(program.depths[own].extent);
    strides[own].push(program.depths[own].stride);
    let loops = Loops::new(&extents, 0..extents.len(), &[&strides[own]]);
    let mut walk = walk_input(&program.inputs[number], place(number).0, loops);
    walk.repeats = repeats;
    walk
}

impl<'a> Fold<'a> {
    /// Prepares the instruction with this number, for blocks of up to `capacity` elements.
    pub fn new(program: &Program, walks: &'a [Walk], number: usize, capacity: usize) -> Self {
        let Opcode::Fold { reducer, of, depth, .. } = program.instructions[number].opcode else {
            unreachable!("it is a fold")
        };
        // The fold's own instruction gives way to the conversion of its terms.
        let (mut own, input, depth) = (program.clone(), program.dtype(of), usize::from(depth));
        own.instructions.truncate(number);
        let (working, fold) = (working_type(reducer, input), program.instructions[number]);
        let terms = own.cast(of, working);
        let last =
            own.push(Opcode::Fold { reducer, of: terms, depth: 0, ways: 0 }, fold.dtype).index();
        let block = (TERMS / depth).max(1) * depth;
        Self {
            evaluator: Evaluator::of_terms(&own, walks, block, terms, last as u16),
            terms,
            working,
            rows: DenseRows::new(reducer.into(), input),
            depth,
            repeats: walks[program.depths[0].input].repeats,
            results: vec![0; capacity + 1],
            size: fold.dtype.size(),
        }
    }

    /// # Safety
    ///
    /// The walks must be readable for these elements, and `target` writable for `len` results.
    pub unsafe fn run(&mut self, start: usize, len: usize, target: *mut u8) {
        let distinct = start / self.repeats..(start + len).div_ceil(self.repeats);
        let results = if self.repeats == 1 { target } else { self.results.as_mut_ptr().cast() };
        let at_once = (TERMS / self.depth).max(1);
        // SAFETY: the evaluator holds the terms of `at_once` results, and `results` has space for
        // every distinct one.
        unsafe {
            for first in distinct.clone().step_by(at_once) {
                let count = at_once.min(distinct.end - first);
                self.evaluator.evaluate(first * self.depth, count * self.depth, None);
                let memory = Address(self.evaluator.element(self.terms, 0).cast_mut());
                let layout = Layout::row_major(&[count, self.depth]);
                let place = Address(results.add((first - distinct.start) * self.size));
                self.rows
                    .reduce(&View { memory, dtype: self.working, layout }, [Some(place), None]);
            }
            if self.repeats > 1 {
                let loops = Loops::new(&[distinct.len(), self.repeats], 0..2, &[&[1, 0]]);
                Walk::new(Address(results), self.size, 0, loops).gather(
                    start % self.repeats,
                    len,
                    target,
                );
            }
        }
    }
}
