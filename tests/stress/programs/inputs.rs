//! The shapes, data and other arguments of a program.

use strida::{DType, Result};

use super::Program;
use super::cut::{Cut, items};
use super::plain::Plain;
use super::value::{Float, Int, Value, float_range, integer_range, is_float};
use super::variable::{ALL_TYPES, Variable};
use crate::dice::Dice;
use crate::foreign::Source;

/// How often each class of extents is picked, and its first, step and count. The extents of a class
/// mostly share their kernels.
const EXTENTS: [(usize, [usize; 3]); 10] = [
    (1, [0, 0, 1]),
    (6, [1, 0, 1]),
    (24, [3, 2, 3]),
    (6, [2, 4, 2]),
    (4, [4, 8, 2]),
    (10, [16, 16, 3]),
    (12, [33, 2, 15]),
    (10, [257, 2, 120]),
    (6, [2064, 16, 100]),
    (20, [530_001, 2, 9999]),
];

fn element(dice: &mut Dice, dtype: DType, flavour: usize) -> Value {
    let is_special = flavour == 0 && dice.one_in(12);
    let value = match is_float(dtype) {
        true if is_special => {
            let (largest, smallest) = float_range(dtype);
            let special = dice.pick(&[0.0, 1.0, f64::NAN, f64::INFINITY, largest, smallest]);
            Float(dice.pick(&[special, -special]))
        }
        true if flavour == 1 => Float(dice.within(-8..9) as f64 / 2.0),
        true => Float(dice.bits() as i64 as f64 / 2_f64.powi(61)),
        false if dtype == DType::Bool => dice.one_in(2).into(),
        false if is_special => Int(dice.pick(&<[_; 2]>::from(integer_range(dtype)))),
        false if flavour < 3 => Int(dice.within(-4..10) as i128),
        false => Int(dice.bits().into()),
    };
    value.cast(dtype)
}

impl Program<'_> {
    /// A shape that has at most `room` elements in any draw.
    pub fn shape(&mut self, rank: usize, mut room: usize) -> Vec<usize> {
        let largest = |[first, step, count]: [usize; 3]| first + step * (count - 1);
        let mut shape = vec![0; rank];
        for axis in self.structure.order(rank) {
            let fitting = EXTENTS.into_iter().filter(|class| largest(class.1) <= room.max(1));
            let classes: Vec<_> = fitting.flat_map(|(weight, class)| vec![class; weight]).collect();
            let class @ [first, step, count] = self.structure.pick(&classes);
            room /= largest(class).max(1);
            shape[axis] = first + step * self.draw.below(count);
        }
        shape
    }

    pub fn extent(&mut self, most: usize) -> usize {
        self.shape(1, most)[0]
    }

    pub fn scalar(&mut self, dtype: DType) -> Value {
        let flavour = self.draw.below(4);
        element(&mut self.draw, dtype, flavour)
    }

    /// Stored data, whose axes may be permuted, offset, gapped or reversed, and whose memory may be foreign.
    pub fn leaf(&mut self, dtype: DType, shape: &[usize]) -> Result<Variable> {
        let flavour = self.draw.below(4);
        self.leaf_of(dtype, shape, |dice| element(dice, dtype, flavour))
    }

    pub fn leaf_of(
        &mut self,
        dtype: DType,
        shape: &[usize],
        element: impl Fn(&mut Dice) -> Value,
    ) -> Result<Variable> {
        let is_plain = self.structure.one_in(2);
        let mut axes = self.structure.order(shape.len());
        if is_plain {
            axes.sort();
        }
        let (mut stored, mut cuts) = (shape.to_vec(), Vec::new());
        for (&axis, &extent) in axes.iter().zip(shape) {
            let odd = [(0, 1), (0, 1), (0, 1), (0, 1), (0, 1), (1, 1), (0, -1), (0, 2)];
            let (low, step): (usize, isize) =
                if is_plain { odd[0] } else { self.structure.pick(&odd) };
            stored[axis] = low + extent * step.unsigned_abs();
            cuts.push(Cut { low, high: stored[axis], step });
        }
        let data = Plain::from_fn(&stored, |_| element(&mut self.draw));
        let mut whole = Variable::stored(data, dtype, self.device)?;
        if self.draw.one_in(10) {
            whole.tensor =
                whole.tensor.lent(self.draw.pick(&[Source::DlPack, Source::MappedFile]))?;
        }
        let tensor = whole.tensor.view(&axes, items(&cuts))?;
        Ok(Variable { tensor, plain: whole.permuted(&axes).cut(&cuts) })
    }

    /// Data that broadcasts to `shape`: an earlier result if one fits, or else a leaf.
    pub fn fitting(&mut self, dtype: DType, shape: &[usize]) -> Result<Variable> {
        let fits = |earlier: &&Variable| shape.ends_with(&earlier.shape);
        if self.structure.one_in(2)
            && let Some(earlier) = self.live.iter().find(fits)
        {
            return Ok(earlier.cast(dtype));
        }
        let mut shape = shape.to_vec();
        if self.structure.one_in(3) {
            shape.drain(..self.structure.below(shape.len() + 1));
            shape.iter_mut().filter(|_| self.structure.one_in(3)).for_each(|extent| *extent = 1);
        }
        self.leaf(dtype, &shape)
    }

    pub fn beside(&mut self, x: &Variable) -> Result<Variable> {
        self.fitting(x.dtype(), &x.shape)
    }

    /// Positions along an axis of this extent, some of which count from its end.
    pub fn indices(&mut self, shape: &[usize], extent: usize) -> Result<Variable> {
        let extent = extent as isize;
        self.leaf_of(DType::I64, shape, |dice| Int(dice.within(-extent..extent) as i128))
    }

    pub fn axis(&mut self, x: &Plain) -> usize {
        self.structure.below(x.rank())
    }

    /// Some axes, in rising order. There is one at least, unless `x` has none.
    pub fn axes(&mut self, x: &Plain) -> Vec<usize> {
        let mut axes = self.structure.order(x.rank());
        axes.truncate(self.structure.pick(&[1, 1, 2, 9]));
        axes.sort();
        axes
    }

    /// Cuts that often pick only one position of an axis, as a row or a column does.
    pub fn part(&mut self, x: &Plain) -> Vec<Cut> {
        let mut cuts = self.cuts(x);
        if x.rank() > 0 && !self.structure.one_in(3) {
            let axis = self.axis(x);
            let low = self.draw.below(x.shape[axis].max(1));
            cuts[axis] = Cut { low, high: x.shape[axis].min(low + 1), step: 1 };
        }
        cuts
    }

    /// Keeps a few views of `x`, some with pending work on them, to be compared after it was written.
    pub fn surround(&mut self, x: &Variable) -> Result<()> {
        for _ in 0..self.structure.below(4) {
            let (axes, dtype) = (self.structure.order(x.rank()), self.structure.pick(ALL_TYPES));
            let permuted = x.permuted(&axes);
            let cuts = self.part(&permuted);
            let view = Variable {
                tensor: x.tensor.view(&axes, items(&cuts))?,
                plain: permuted.cut(&cuts),
            };
            // Either is a tensor of its own, which a later step may write to.
            self.live.push(if self.structure.one_in(3) { view.cast(dtype) } else { view.clone() });
        }
        Ok(())
    }

    pub fn cuts(&mut self, x: &Plain) -> Vec<Cut> {
        let cut = |&extent: &usize| {
            let (low, end) = self.structure.pick(&[(0, 0), (0, 0), (0, 0), (1, 1), (2, 0), (0, 1)]);
            let (high, step) =
                (extent.saturating_sub(end), self.structure.pick(&[1, 1, 1, 1, -1, 2, -3]));
            Cut { low: high.min(low), high, step }
        };
        x.shape.iter().map(cut).collect()
    }
}
