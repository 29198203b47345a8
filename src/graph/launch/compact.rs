//! Keeps the elements at which a mask is true.

use crate::backend::{Buffer, Compact, CountTrue, Job, same_backend};
use crate::base::dtype::DType;
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::graph::core::Core;
use crate::ir::Reducer;

impl Core {
    /// The elements of `source` at which this non-empty mask of the same shape is true, in row-major
    /// order. Without a `source`, each element is its own position. On a GPU, this waits for the
    /// device, because the number of true elements decides the result's size.
    pub fn compact(&self, source: Option<&Self>) -> Result<Self> {
        let (backend, tiles) = (self.backend(), self.numel().div_ceil(CountTrue::TILE));
        let fits = |source: &Self| {
            source.shape() == self.shape() && same_backend(source.backend(), backend)
        };
        assert!(self.dtype() == DType::Bool && source.is_none_or(fits));
        let ((mask, _alive), source) = (self.as_row()?, source.map(Self::as_row).transpose()?);
        let counts = Buffer::allocate(backend, DType::U32, tiles)?;
        // SAFETY: `_alive` keeps the mask alive, and the target is new and has a count for each tile.
        backend.count_true(&unsafe { Job::new(CountTrue { mask, target: counts.memory() }) })?;
        let counts = Self::from_buffer(counts, Layout::row_major(&[tiles]));
        let ends = counts.deferred_cast(DType::I64).lower()?.scan(Reducer::Sum, 0)?;
        let count = ends.element_at::<i64>(tiles - 1)? as usize;

        let rows = source.as_ref().map(|source| source.0);
        let buffer = Buffer::allocate(backend, rows.map_or(DType::I64, |rows| rows.dtype), count)?;
        if count > 0 {
            let job = Compact {
                mask,
                ends: ends.stored_view()?.memory,
                source: rows,
                target: buffer.memory(),
            };
            // SAFETY: the mask, its running counts and the source outlive the call. The target is new,
            // and has an element for each true one.
            backend.compact(&unsafe { Job::new(job) })?;
        }
        let kept = Self::from_buffer(buffer, Layout::row_major(&[count]));
        Ok(match source {
            Some((_, source)) => Self { bound: source.bound, ..kept },
            None => kept.with_index_bound(self.numel()),
        })
    }
}
