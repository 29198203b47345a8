//! Rolls and paddings. They stay pending, and a kernel that reads one reads the original elements.

use crate::base::dtype::Scalar;
use crate::base::layout::{Dims, Layout};
use crate::graph::core::Core;
use crate::graph::function::{Argument, Function};
use crate::graph::node::Pending;
use crate::ir::Border;

impl Pending {
    /// For a shift, the value of a constant border, and where the tensor starts on each axis.
    pub(in crate::graph) fn fill_and_places(&self) -> (u64, Dims) {
        let mut scalars = self.arguments.iter().filter_map(|argument| match argument {
            Argument::Scalar(scalar) => Some(scalar.bits),
            Argument::Tensor(_) => None,
        });
        (scalars.next().expect("a shift has a fill"), scalars.map(|bits| bits as usize).collect())
    }
}

impl Core {
    /// Places this non-empty tensor `before` so many elements on each axis of a dense `layout`. What
    /// lies around it, or wraps round from beyond the end, follows `border`.
    pub fn shifted(&self, border: Border, fill: Scalar, before: &[usize], layout: Layout) -> Self {
        // A back end fills in only the real part.
        if fill.parts()[1].bits != 0 {
            let mut fills = fill.parts().into_iter();
            let mut shift = |part: Self| {
                Ok(part.shifted(
                    border,
                    fills.next().expect("there are two"),
                    before,
                    layout.clone(),
                ))
            };
            return self.map_parts(&mut shift).expect("the parts have one shape");
        }
        let mut pending = Pending::new(layout, Function::Shift(border), [self.into(), fill.into()]);
        pending.arguments.extend(before.iter().map(|&place| Scalar::new(place as u64).into()));
        Self {
            bound: self.bound.filter(|_| border != Border::Constant),
            ..Self::deferred(self.backend(), self.dtype(), pending)
        }
    }

    /// Moves the elements forward by these distances, which must be less than the extents.
    pub fn rolled(&self, distances: &[usize]) -> Self {
        // A roll of a pending roll is one roll.
        let earlier = self.node.inspect(|pending| {
            let source = pending.arguments.first()?.tensor()?;
            let is_roll = matches!(pending.function, Function::Shift(Border::Wrap))
                && source.shape() == self.shape()
                && pending.layout.same_positions(&self.layout);
            is_roll.then(|| (source.clone(), pending.fill_and_places().1))
        });
        let (source, mut total) = earlier
            .flatten()
            .unwrap_or_else(|| (self.clone(), Dims::from_elem(0, distances.len())));
        for (axis, distance) in total.iter_mut().enumerate() {
            *distance = (*distance + distances[axis]) % self.shape()[axis];
        }
        let layout = Layout::dense(self.shape(), self.result_order());
        source.shifted(Border::Wrap, Scalar::zero(self.dtype()), &total, layout)
    }
}
