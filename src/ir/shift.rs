//! Inputs that are read at shifted positions, as `roll` and `pad` do.
//!
//! Such an input's layout runs straight on past the ends of the shifted axis. A second input counts the
//! coordinate on that axis, and a [`Shift`] says which element the coordinate really stands for.

use super::program::Program;
use crate::base::layout::Layout;

/// What lies beyond the ends of an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Border {
    Constant,
    Edge,
    Reflect,
    Wrap,
}

/// One shifted axis of one input.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shift {
    pub input: usize,
    /// The input whose positions are the coordinates.
    pub coordinate: usize,
    /// The number of the first shift that comes from the same call and axis, and so equals this one.
    #[cfg_attr(
        not(any(feature = "cuda", feature = "opencl")),
        allow(dead_code, reason = "only a GPU shares the work of equal shifts")
    )]
    pub first: usize,
    pub border: Border,
    /// The bits of a constant border's value.
    pub fill: u64,
    /// The coordinate of the axis's first element.
    pub before: usize,
    pub extent: usize,
    pub stride: isize,
}

/// Evenly spaced coordinates that stand for evenly spaced elements.
pub(crate) struct Segment {
    /// The first element's index on the axis, or `None` in a constant border.
    pub first: Option<usize>,
    pub step: isize,
    pub len: usize,
}

impl Shift {
    /// The distance after which a wrapped or reflected axis repeats.
    pub fn period(&self) -> usize {
        if self.border == Border::Reflect { (2 * self.extent - 2).max(1) } else { self.extent }
    }

    /// Added to a coordinate, this gives its place in a period.
    pub fn phase(&self) -> usize {
        self.period() - self.before % self.period()
    }

    /// The longest segment that starts at `coordinate` and moves by `step`.
    pub fn segment(&self, coordinate: usize, step: isize) -> Segment {
        let (extent, period) = (self.extent as isize, self.period() as isize);
        let at = match self.border {
            Border::Constant | Border::Edge => coordinate as isize - self.before as isize,
            _ => ((coordinate + self.phase()) % self.period()) as isize,
        };
        let (first, slope, [low, high]) = match self.border {
            _ if (0..extent).contains(&at) => (at, 1, [0, extent - 1]),
            Border::Reflect => (period - at, -1, [extent, period - 1]),
            _ if at < 0 => (0, 0, [isize::MIN, -1]),
            _ => (extent - 1, 0, [extent, isize::MAX]),
        };
        let room = at.abs_diff(if step < 0 { low } else { high });
        Segment {
            first: (slope != 0 || self.border != Border::Constant).then_some(first as usize),
            step: slope * step,
            len: room.checked_div(step.unsigned_abs()).map_or(usize::MAX, |steps| steps + 1),
        }
    }
}

impl Program {
    pub fn shifts_of(&self, input: usize) -> impl Iterator<Item = &Shift> + Clone {
        self.shifts.iter().filter(move |shift| shift.input == input)
    }

    /// A layout that covers everything that an input can read, over its shifted and folded axes too.
    pub fn reach_of(&self, input: usize) -> Layout {
        let mut reach = self.inputs[input].layout.clone();
        for shift in self.shifts_of(input) {
            reach.subtract(&self.inputs[shift.coordinate].layout, shift.stride);
        }
        self.shifts_of(input).for_each(|shift| reach.push_axis(shift.extent, shift.stride));
        self.depth_of(input).inspect(|depth| reach.push_axis(depth.extent, depth.stride));
        reach
    }
}
