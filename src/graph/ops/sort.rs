//! Sorting along any axis, and searching what is sorted.

use crate::backend::Sought;
use crate::base::dtype::Scalar;
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::graph::core::Core;
use crate::ir::Direction;

impl Core {
    /// Sorts stably along `axis`. Returns the first `kept` elements and their original positions,
    /// each only if it is `wanted`.
    pub fn sort(
        &self,
        axis: usize,
        direction: Direction,
        kept: usize,
        wanted: [bool; 2],
    ) -> Result<[Option<Self>; 2]> {
        let (last, length) = (self.layout.rank() - 1, self.shape()[axis]);
        let sorted = self.view(self.layout.moved(axis, last)).sort_rows(direction, kept, wanted)?;
        let restore =
            |rows: Self| rows.view(rows.layout.moved(last, axis)).in_order(self.result_order());
        let [values, indices] = sorted.map(|rows| rows.map(restore).transpose());
        Ok([
            values?.map(|values| Self { bound: self.bound, ..values }),
            indices?.map(|indices| indices.with_index_bound(length)),
        ])
    }

    /// Finds where each of `needles` would be inserted in these sorted rows. The needles are
    /// divided equally among the rows, in row-major order.
    pub fn search(&self, needles: &Self, is_right_side: bool) -> Result<Self> {
        let (layout, length) =
            (Layout::row_major(needles.shape()), self.shape()[self.layout.rank() - 1]);
        if length == 0 || layout.numel() == 0 {
            return Ok(Self::filled(self.backend(), layout, Scalar::new(0_i64)));
        }
        let sought = if is_right_side { Sought::LastPlace } else { Sought::FirstPlace };
        Ok(self.search_rows(needles, sought)?.with_index_bound(length + 1))
    }

    /// Whether this sorted vector holds each of `needles`.
    pub fn contains(&self, needles: &Self) -> Result<Self> {
        if self.numel() == 0 || needles.numel() == 0 {
            return Ok(Self::filled(
                self.backend(),
                Layout::row_major(needles.shape()),
                Scalar::new(false),
            ));
        }
        self.search_rows(needles, Sought::Presence)
    }
}
