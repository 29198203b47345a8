//! Picking elements by index. Pending work is computed only for the elements that are picked.

use crate::backend::Buffer;
use crate::base::dtype::DType;
use crate::base::error::Result;
use crate::base::layout::{Dims, Layout, check_size};
use crate::graph::Core;
use crate::ir::{Gather, Input};

impl Core {
    /// NumPy's `take`: the axes of `indices` replace `axis`. They must have been checked.
    pub fn take(&self, indices: &Self, axis: usize) -> Result<Self> {
        let (before, after) = (&self.shape()[..axis], &self.shape()[axis + 1..]);
        let shape: Dims = [before, indices.shape(), after].into_iter().flatten().copied().collect();
        check_size("take", &shape)?;
        let with_axes = |layout: Layout, at: usize, count: usize| {
            (0..count).fold(layout, |layout, _| layout.unsqueezed(at))
        };
        let rank = indices.layout.rank();
        let indices = indices.view(with_axes(indices.layout.clone(), rank, after.len()));
        self.gather(&indices, axis, &shape, &|layout| {
            with_axes(layout.without_axes(&[axis]), axis, rank)
        })
    }

    /// NumPy's `take_along_axis`, with a result of this `shape`. The indices must have been checked.
    pub fn take_along_axis(&self, indices: &Self, axis: usize, shape: &[usize]) -> Result<Self> {
        self.gather(indices, axis, shape, &|layout| layout.without_axes(&[axis]).unsqueezed(axis))
    }

    /// `indices` broadcast to `shape`, and so does what `still` makes of this tensor's layout.
    fn gather(
        &self,
        indices: &Self,
        axis: usize,
        shape: &[usize],
        still: &dyn Fn(&Layout) -> Layout,
    ) -> Result<Self> {
        let (backend, layout) = (self.backend(), Layout::row_major(shape));
        let buffer = Buffer::allocate(backend, self.dtype(), layout.numel())?;
        if layout.numel() > 0 {
            let indices = indices.in_memory()?;
            let indices = Input {
                memory: Some(indices.materialize()?.memory()),
                dtype: DType::I64,
                layout: indices.layout.broadcast_to("take", shape)?,
            };
            let spread = |layout: &Layout| {
                still(layout).broadcast_to("take", shape).expect("it was checked")
            };
            let prepare = || {
                // Batches cost no more to compute than to fetch, so no number of them stores the whole.
                let is_batch = layout.numel() <= self.node.len / 2;
                let lowered = self.lower_for(if is_batch { 0 } else { layout.numel() })?;
                Ok((Gather::new(&lowered.program, axis, indices.clone(), spread), lowered))
            };
            let mut prepared: Result<_> = prepare();
            if prepared.as_ref().is_ok_and(|(gather, _)| !backend.fits(&gather.program)) {
                self.materialize()?;
                prepared = prepare();
            }
            let (gather, _inputs) = prepared?;
            // SAFETY: the buffer is new, and the inputs and the indices are alive.
            unsafe { backend.gather(&gather, buffer.memory())? };
        }
        Ok(Self { bound: self.bound, ..Self::from_buffer(buffer, layout) })
    }
}
