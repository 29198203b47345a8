//! The fewest nested loops that visit several operands' elements in a given order.

use smallvec::SmallVec;

use super::{Dims, Layout, Strides};

/// Loops from the outermost to the innermost. There is always at least one.
#[derive(Clone, Debug)]
pub(crate) struct Loops {
    pub extents: Dims,
    /// For each operand, its stride in each loop.
    pub strides: SmallVec<[Strides; 4]>,
}

impl Loops {
    /// Visits `axes` from the slowest to the fastest, merging neighbours that every operand
    /// steps through evenly.
    pub fn new(
        shape: &[usize],
        axes: impl IntoIterator<Item = usize>,
        operands: &[&[isize]],
    ) -> Self {
        let mut extents = Dims::new();
        let mut strides: SmallVec<[Strides; 4]> = operands.iter().map(|_| Strides::new()).collect();
        for axis in axes.into_iter().filter(|&axis| shape[axis] != 1) {
            let continues = |(merged, operand): (&Strides, &&[isize])| {
                merged.last().copied() == operand[axis].checked_mul(shape[axis] as isize)
            };
            let mut extent = shape[axis];
            if strides.iter().zip(operands).all(continues) {
                extent *= extents.pop().unwrap_or(1);
                strides.iter_mut().for_each(|merged| _ = merged.pop());
            }
            extents.push(extent);
            strides
                .iter_mut()
                .zip(operands)
                .for_each(|(merged, operand)| merged.push(operand[axis]));
        }
        if extents.is_empty() {
            extents.push(1);
            // Any stride serves a single element; 1 lets it share code with a dense run.
            strides.iter_mut().for_each(|merged| merged.push(1));
        }
        Self { extents, strides }
    }

    /// The loops of one layout in logical order.
    pub fn row_major(layout: &Layout) -> Self {
        Self::new(layout.shape(), 0..layout.rank(), &[layout.strides()])
    }

    pub fn rank(&self) -> usize {
        self.extents.len()
    }

    pub fn len(&self) -> usize {
        self.extents.iter().product()
    }

    /// How far an operand's element number `position` lies from its first.
    pub fn displacement(&self, operand: usize, mut position: usize) -> isize {
        let strides = &self.strides[operand];
        let mut displacement = 0;
        for (&extent, &stride) in self.extents[1..].iter().zip(&strides[1..]).rev() {
            displacement += (position % extent) as isize * stride;
            position /= extent;
        }
        displacement + position as isize * strides[0]
    }

    /// The outer loop along which an operand is densest, if it is far from dense along the
    /// innermost one and both loops have at least `shortest` steps: such a pair is worth tiling.
    pub fn transposed_loop(&self, operand: usize, shortest: usize) -> Option<usize> {
        let inner = self.rank() - 1;
        let stride = |axis: usize| self.strides[operand][axis].unsigned_abs();
        let densest =
            (0..inner).filter(|&axis| stride(axis) != 0).min_by_key(|&axis| stride(axis))?;
        let is_long = self.extents[densest].min(self.extents[inner]) >= shortest;
        (is_long && stride(densest) < stride(inner)).then_some(densest)
    }

    /// Moves a loop to just outside the innermost one.
    pub fn move_next_to_innermost(&mut self, axis: usize) {
        let inner = self.rank() - 1;
        self.extents[axis..inner].rotate_left(1);
        self.strides.iter_mut().for_each(|strides| strides[axis..inner].rotate_left(1));
    }
}
