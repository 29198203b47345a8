//! Running totals, which run immediately, with any pending input fused into them.

use crate::backend::Buffer;
use crate::base::error::Result;
use crate::base::layout::{Layout, Order};
use crate::graph::core::Core;
use crate::ir::Reducer;

impl Core {
    /// The result is row-major unless this tensor is column-major.
    pub fn scan(&self, reducer: Reducer, axis: usize) -> Result<Self> {
        if self.layout.preferred_order() == Some(Order::ColMajor) {
            let totals =
                self.view(self.layout.transposed()).scan(reducer, self.layout.rank() - 1 - axis)?;
            return Ok(totals.view(totals.layout.transposed()));
        }
        if self.numel() == 0 {
            let buffer = Buffer::empty(self.backend(), reducer.result_type(self.dtype()));
            return Ok(Self::from_buffer(buffer, Layout::row_major(self.shape())));
        } else if self.dtype().is_complex() {
            return self.scan_complex(reducer, axis);
        }
        self.lower()?.scan(reducer, axis)
    }
}
