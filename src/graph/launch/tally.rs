//! Adds weights into bins.

use super::program::Lowered;
use crate::backend::{Buffer, Job, Tally, same_backend};
use crate::base::dtype::DType;
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::graph::core::Core;

impl Lowered {
    /// Runs a [`Tally`] with this program as its keys, and returns the vector of sums.
    pub fn tally(&self, bins: usize, edges: Option<&Core>, weights: Option<&Core>) -> Result<Core> {
        use DType::{F32, F64, I64, U64};
        let (backend, dtype) = (self.backend(), weights.map_or(I64, Core::dtype));
        let keys = self.checked(backend);
        let suits = |core: &Core| {
            matches!(core.dtype(), F32 | F64 | I64 | U64) && same_backend(core.backend(), backend)
        };
        assert!((1..=Tally::max_bins(dtype)).contains(&bins));
        assert!(keys.result_type() == edges.map_or(I64, Core::dtype));
        assert!(edges.is_none_or(|edges| suits(edges) && edges.numel() == bins + 1));
        assert!(weights.is_none_or(|weights| suits(weights) && weights.shape() == &keys.shape[..]));
        let [edges, weights] = [edges, weights].map(|core| core.map(Core::as_row).transpose());
        let (alive, buffer) = ([edges?, weights?], Buffer::allocate(backend, dtype, bins)?);
        let [edges, weights] = alive.each_ref().map(|row| row.as_ref().map(|row| row.0));
        // SAFETY: `self` and `alive` keep the inputs alive, and the assertions cover their types and
        // lengths. The target is new, and has an element for each bin.
        backend.tally(&unsafe {
            Job::new(Tally { keys, edges, weights, bins, target: buffer.memory() })
        })?;
        Ok(Core::from_buffer(buffer, Layout::row_major(&[bins])))
    }
}
