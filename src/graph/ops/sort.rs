//! Sorting, selecting and searching, brought to the dense rows that back ends take.

use crate::backend::{Buffer, KthElements, Rows, Sorted};
use crate::base::dtype::{DType, Scalar};
use crate::base::error::Result;
use crate::base::layout::{Dims, Layout, Order};
use crate::graph::Core;
use crate::ir::{Direction, SortKey};

impl Core {
    /// Dense rows of `length` elements, and the tensor that keeps them alive.
    fn rows(&self, length: usize, direction: Direction) -> Result<(Rows, Self)> {
        let dense = self.in_order(Order::RowMajor)?.in_memory()?;
        let rows = Rows {
            memory: dense.materialize()?.memory(),
            dtype: self.dtype(),
            offset: dense.layout.offset(),
            count: self.numel() / length,
            length,
            key: SortKey::new(self.dtype(), direction),
        };
        Ok((rows, dense))
    }

    /// The first `kept` elements of a stable sort along `axis`, and their positions, if `wanted`.
    pub fn sort(
        &self,
        axis: usize,
        direction: Direction,
        kept: usize,
        wanted: [bool; 2],
    ) -> Result<[Option<Self>; 2]> {
        let (last, length) = (self.layout.rank() - 1, self.shape()[axis]);
        let lying = self.view(self.layout.moved(axis, last));
        let mut shape = Dims::from_slice(lying.shape());
        shape[last] = kept;
        let layout = Layout::row_major(&shape);
        let allocate = |dtype, is_wanted: bool| {
            is_wanted.then(|| Buffer::allocate(self.backend(), dtype, layout.numel())).transpose()
        };
        let buffers = [allocate(self.dtype(), wanted[0])?, allocate(DType::I64, wanted[1])?];
        if layout.numel() > 0 {
            let (mut rows, _alive) = lying.rows(length, direction)?;
            if let Some(bound) = self.bound {
                rows.key.bits = usize::BITS - (bound.get() - 1).leading_zeros();
            }
            let [values, indices] =
                buffers.each_ref().map(|buffer| buffer.as_ref().map(Buffer::memory));
            // SAFETY: the buffers are new, and the rows are alive.
            unsafe { self.backend().sort(&rows, &Sorted { kept, values, indices })? };
        }
        let order = self.layout.preferred_order().unwrap_or_default();
        let [values, indices] = buffers.map(|buffer| {
            buffer
                .map(|buffer| Self::from_buffer(buffer, layout.moved(last, axis)).in_order(order))
                .transpose()
        });
        Ok([
            values?.map(|values| Self { bound: self.bound, ..values }),
            indices?.map(|indices| indices.known_below(length)),
        ])
    }

    /// The elements that each row of this non-empty matrix would have at some ranks if it were sorted.
    ///
    /// # Safety
    ///
    /// `ranks` must have the shape `[rows, pairs, 2]`, not be empty, and hold only valid columns.
    pub unsafe fn kth_elements(&self, ranks: &Self) -> Result<Self> {
        let layout = Layout::row_major(ranks.shape());
        let ((rows, _alive), ranks) =
            (self.rows(self.shape()[1], Direction::Ascending)?, ranks.copy_as(layout.clone())?);
        let buffer = Buffer::allocate(self.backend(), self.dtype(), layout.numel())?;
        let kth = KthElements {
            pairs: ranks.shape()[1],
            ranks: ranks.materialize()?.memory(),
            target: buffer.memory(),
        };
        // SAFETY: the caller's promise, the buffer is new, and the rest is alive.
        unsafe { self.backend().kth_elements(&rows, &kth)? };
        Ok(Self::from_buffer(buffer, layout))
    }

    /// Where `needles` belong in these sorted rows. Each row has an equal share of them, in logical order.
    pub fn search(&self, needles: &Self, is_after_equals: bool) -> Result<Self> {
        let (layout, length) =
            (Layout::row_major(needles.shape()), self.shape()[self.layout.rank() - 1]);
        if length == 0 || layout.numel() == 0 {
            return Ok(Self::filled(self.backend(), layout, Scalar::new(0_i64)));
        }
        let (sorted, _alive) = self.rows(length, Direction::Ascending)?;
        let (needles, _also_alive) =
            needles.rows(layout.numel() / sorted.count, Direction::Ascending)?;
        let buffer = Buffer::allocate(self.backend(), DType::I64, layout.numel())?;
        // SAFETY: the buffer is new, and the rows are alive.
        unsafe { self.backend().search(&sorted, &needles, is_after_equals, buffer.memory())? };
        Ok(Self::from_buffer(buffer, layout).known_below(length + 1))
    }
}
