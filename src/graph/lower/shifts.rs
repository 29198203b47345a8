//! Emits a pending roll or padding, as a load of the original elements.

use std::sync::Arc;

use super::{Lowering, Obstacle};
use crate::base::dtype::DType;
use crate::base::layout::{Layout, Strides};
use crate::graph::node::{Node, Pending};
use crate::graph::policy::Reason;
use crate::ir::{Border, Input, Shift, Value};

impl Lowering {
    pub(super) fn emit_shift(
        &mut self,
        node: &Arc<Node>,
        pending: &Pending,
        view: &Layout,
        border: Border,
    ) -> Result<Value, Obstacle> {
        let cannot_fuse = || Obstacle::store(node, Reason::ViewCannotFuse);
        let operand = pending.arguments[0].tensor().expect("it shifts a tensor");
        // A small view is a pending copy, which need not be made for this.
        let copied = operand.node.inspect(|copy| {
            let source = copy.copied(&operand.node).filter(|source| source.node.is_stored())?;
            Some((
                Arc::clone(&source.node),
                operand.layout.pushed_down(&copy.layout, &source.layout)?,
            ))
        });
        let (source, layout) =
            copied.flatten().unwrap_or_else(|| (Arc::clone(&operand.node), operand.layout.clone()));
        if self.is_indexed {
            return Err(cannot_fuse());
        } else if !source.is_stored() {
            return Err(Obstacle::store(&source, Reason::Shifted));
        }
        let (shape, (fill, places)) = (pending.layout.shape(), pending.fill_and_places());
        let seen = |strides: &[isize], offset| {
            let whole = Layout::new(shape, strides, offset);
            view.pushed_down(&pending.layout, &whole).ok_or_else(cannot_fuse)
        };
        let input = self.lowered.inputs.len();
        let value = self.load(&source, &seen(layout.strides(), layout.offset())?)?;
        for (axis, &before) in places.iter().enumerate() {
            let (extent, stride) = (layout.shape()[axis], layout.strides()[axis]);
            if before > 0 || extent < shape[axis] {
                let unit: Strides = (0..shape.len()).map(|own| isize::from(own == axis)).collect();
                let (coordinate, layout) = (self.lowered.inputs.len(), seen(&unit, 0)?);
                self.lowered.inputs.push(Input { memory: None, dtype: DType::U64, layout });
                self.shifted.push((Arc::as_ptr(node), axis));
                let first = self
                    .shifted
                    .iter()
                    .position(|own| Some(own) == self.shifted.last())
                    .unwrap_or(0);
                self.lowered.shifts.push(Shift {
                    input,
                    coordinate,
                    first,
                    border,
                    fill,
                    before,
                    extent,
                    stride,
                });
            }
        }
        Ok(value)
    }
}
