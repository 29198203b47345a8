//! Nested loops over the elements of several operands.
//!
//! Adjacent axes are merged into one loop wherever the strides of all operands allow it, so dense
//! operands of any rank need only a single loop.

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
    /// Builds loops over `axes`, which are listed from the slowest to the fastest. Two adjacent
    /// axes are merged if, in every operand, the outer stride is the inner stride times the inner
    /// extent.
    pub fn new(
        shape: &[usize],
        axes: impl IntoIterator<Item = usize>,
        operands: &[&[isize]],
    ) -> Self {
        let mut extents = Dims::new();
        let mut strides = SmallVec::<[Strides; 4]>::new();
        strides.resize_with(operands.len(), Strides::new);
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
            // A single element can have any stride. Stride 1 lets it use the code for dense data.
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

    /// The distance in storage from an operand's first element to the element that the loops visit
    /// at step `position`.
    pub fn displacement(&self, operand: usize, mut position: usize) -> isize {
        let strides = &self.strides[operand];
        let mut displacement = 0;
        for (&extent, &stride) in self.extents[1..].iter().zip(&strides[1..]).rev() {
            displacement += (position % extent) as isize * stride;
            position /= extent;
        }
        displacement + position as isize * strides[0]
    }

    /// Finds an outer loop that is worth tiling together with the innermost loop.
    ///
    /// That is the outer loop in which the operand has its smallest non-zero stride, provided that
    /// this stride is below the innermost one and both loops have at least `shortest` steps.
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
