//! Counting and summing into bins without a sort, for elements and weights of any type.

use crate::backend::Tally;
use crate::base::dtype::DType;
use crate::base::error::Result;
use crate::graph::core::Core;
use crate::graph::launch::Lowered;
use crate::ir::Op;

impl Core {
    /// Sums `weights` into the bins that the ascending `edges` cut these non-empty elements into.
    /// Returns `None` if there are too many bins for weights of that type.
    pub fn tally_between(&self, edges: &Self, weights: &Self) -> Result<Option<Self>> {
        let bins = edges.numel() - 1;
        if bins > Tally::max_bins(weights.dtype()) {
            return Ok(None);
        }
        // Each of these types holds every value of the narrower ones exactly.
        let dtype = match self.dtype() {
            DType::U32 | DType::I32 => DType::I64,
            dtype if dtype.size() < 4 => DType::F32,
            dtype => dtype,
        };
        let mut keys = self.lower()?;
        keys.cast_result(dtype);
        weights.tally(&keys, bins, Some(&edges.clone().deferred_cast(dtype))).map(Some)
    }

    /// Sums these weights into the bins of their `keys`. The sums have the type of the weights.
    pub(super) fn tally(&self, keys: &Lowered, bins: usize, edges: Option<&Self>) -> Result<Self> {
        let dtype = self.dtype();
        if let Some(weight) = self.fill_value().filter(|_| !dtype.is_float()) {
            let counts = keys.tally(bins, edges, None)?.deferred_cast(dtype);
            return Self::defer_op(Op::Mul, dtype, [counts.into(), weight.into()]);
        }
        let wide =
            if dtype.is_float() || dtype.size() == 8 { dtype.computed_as() } else { DType::I64 };
        Ok(keys.tally(bins, edges, Some(&self.clone().deferred_cast(wide)))?.deferred_cast(dtype))
    }
}
