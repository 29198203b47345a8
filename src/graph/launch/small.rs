//! Launches whole calls of linear algebra on batches of small matrices.

use super::product::split_matrices;
use crate::backend::{Buffer, Job, Routine, SmallMatrices, SmallShape, same_backend};
use crate::base::dtype::DType;
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::graph::core::Core;

impl Core {
    /// Runs `routine` on the matrices in the last two axes. `b` must have the same leading axes and
    /// rows. Returns the outputs and whether any of them holds NaN, or `None` if the back end does not
    /// take such matrices. On a GPU, this waits for the device.
    pub fn solve_small(
        &self,
        routine: Routine,
        b: Option<&Self>,
    ) -> Result<Option<(Vec<Self>, bool)>> {
        let (backend, dtype) = (self.backend(), self.dtype());
        let (leading, [rows, columns]) = split_matrices(&self.layout);
        let sides = match b {
            Some(b) => split_matrices(&b.layout).1[1],
            None if routine == Routine::Solve => columns,
            None => 0,
        };
        assert!(b.is_none_or(|b| {
            routine == Routine::Solve
                && b.dtype() == dtype
                && same_backend(b.backend(), backend)
                && split_matrices(&b.layout) == (leading, [rows, sides])
        }));
        if self.numel() == 0
            || b.is_some_and(|b| b.numel() == 0)
            || !matches!(dtype, DType::F32 | DType::F64)
        {
            return Ok(None);
        }
        let shape =
            SmallShape { routine, dtype, batch: leading.iter().product(), rows, columns, sides };
        let Some((flags, shapes)) = backend.small_flags(&shape).zip(shape.outputs()) else {
            return Ok(None);
        };
        let as_batch = |core: &Self, columns: usize| {
            let stored = core.source().map_or_else(|| core.in_memory(), Ok)?;
            stored.reshaped(&[shape.batch, rows, columns])
        };
        let (a, b) = (as_batch(self, columns)?, b.map(|b| as_batch(b, sides)).transpose()?);
        let (mut results, mut outputs) = (Vec::new(), Vec::new());
        for own in shapes {
            let layout = Layout::row_major(&[leading, &own].concat());
            let buffer = Buffer::allocate(backend, dtype, layout.numel())?;
            outputs.push(buffer.memory());
            results.push(Self::from_buffer(buffer, layout));
        }
        let failures = Buffer::allocate(backend, DType::Bool, flags)?;
        let views = (a.stored_view()?, b.as_ref().map(Self::stored_view).transpose()?);
        let job =
            SmallMatrices { shape, a: views.0, b: views.1, outputs, failures: failures.memory() };
        // SAFETY: `a` and `b` outlive the call. The outputs and the flags are new, and have the sizes
        // that the shape and the back end gave.
        backend.solve_small(&unsafe { Job::new(job) })?;
        let failures = Self::from_buffer(failures, Layout::row_major(&[flags])).to_vec::<bool>()?;
        Ok(Some((results, failures.contains(&true))))
    }
}
