//! Picking elements by index. Pending work is computed only for the elements that are picked.

use crate::backend::Buffer;
use crate::base::error::Result;
use crate::base::layout::{Dims, Layout, check_size};
use crate::graph::core::Core;
use crate::graph::materialize::materialize;
use crate::graph::policy;
use crate::graph::policy::Reason;

impl Core {
    /// NumPy's `take`: the axes of `indices` replace `axis`. The indices must have been checked.
    pub fn take(&self, indices: &Self, axis: usize) -> Result<Self> {
        let (before, after) = (&self.shape()[..axis], &self.shape()[axis + 1..]);
        let shape: Dims = [before, indices.shape(), after].into_iter().flatten().copied().collect();
        check_size(&shape)?;
        let with_axes = |layout: Layout, at: usize, count: usize| {
            (0..count).fold(layout, |layout, _| layout.unsqueezed(at))
        };
        let rank = indices.layout.rank();
        let indices = indices.view(with_axes(indices.layout.clone(), rank, after.len()));
        self.gather(&indices, axis, &shape, &|layout| {
            with_axes(layout.without_axes(&[axis]), axis, rank)
        })
    }

    /// NumPy's `take_along_axis`, with a result of this `shape`. The indices must have been
    /// checked.
    pub fn take_along_axis(&self, indices: &Self, axis: usize, shape: &[usize]) -> Result<Self> {
        self.gather(indices, axis, shape, &|layout| layout.without_axes(&[axis]).unsqueezed(axis))
    }

    /// Gathers along `axis` into a result of this `shape`. `align` removes `axis` from an input's
    /// layout, and puts axes of length 1 in its place. Both that layout and `indices` must
    /// broadcast to `shape`.
    fn gather(
        &self,
        indices: &Self,
        axis: usize,
        shape: &[usize],
        align: &dyn Fn(&Layout) -> Layout,
    ) -> Result<Self> {
        if shape.contains(&0) {
            let buffer = Buffer::empty(self.backend(), self.dtype());
            return Ok(Self {
                bound: self.bound,
                ..Self::from_buffer(buffer, Layout::row_major(shape))
            });
        }
        let indices = indices.in_memory()?;
        let indices = indices.view(indices.layout.broadcast_to(shape)?);
        let to_index_shape =
            |layout: &Layout| align(layout).broadcast_to(shape).expect("it was checked");
        loop {
            let lowered =
                self.lower_to_gather(policy::elements_of_gather(&self.node, indices.numel()))?;
            if let Some(picked) = lowered.gather(axis, &indices, to_index_shape)? {
                return Ok(Self { bound: self.bound, ..picked });
            }
            materialize(&self.node, Reason::TooLargeForKernel)?;
        }
    }
}
