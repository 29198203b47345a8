//! Launches sorts, selections and searches, which back ends run on dense rows.

use crate::backend::{Buffer, Job, KthElements, Rows, Search, Sort, Sought, same_backend};
use crate::base::dtype::{DType, Scalar};
use crate::base::error::Result;
use crate::base::layout::{Dims, Layout, Order};
use crate::graph::core::Core;
use crate::graph::function::Function;
use crate::graph::node::Pending;
use crate::ir::{Direction, Generator, Op, SortKey};

impl Core {
    /// Describes this non-empty tensor as dense rows of `length` elements, copying it if necessary.
    /// The rows are valid for as long as the returned tensor lives.
    fn rows(&self, length: usize, direction: Direction) -> Result<(Rows, Self)> {
        assert!(self.numel() > 0 && self.numel().is_multiple_of(length));
        let dense = self.in_order(Order::RowMajor)?.in_memory()?;
        let rows = Rows {
            memory: dense.stored_view()?.memory,
            dtype: self.dtype(),
            offset: dense.layout.offset(),
            count: self.numel() / length,
            length,
            key: SortKey::new(self.dtype(), direction),
        };
        Ok((rows, dense))
    }

    /// Like [`Self::rows`], for all elements as one row.
    pub(super) fn as_row(&self) -> Result<(Rows, Self)> {
        self.rows(self.numel(), Direction::Ascending)
    }

    /// Sorts stably along the last axis. Returns the first `kept` elements of each row and their
    /// original positions, each only if it is `wanted`. Both results are row-major.
    pub(in crate::graph) fn sort_rows(
        &self,
        direction: Direction,
        kept: usize,
        wanted: [bool; 2],
    ) -> Result<[Option<Self>; 2]> {
        let mut shape = Dims::from_slice(self.shape());
        let length = std::mem::replace(shape.last_mut().expect("it has rows"), kept);
        assert!(kept <= length);
        let layout = Layout::row_major(&shape);
        let allocate = |dtype, is_wanted: bool| {
            is_wanted.then(|| Buffer::allocate(self.backend(), dtype, layout.numel())).transpose()
        };
        let buffers = [allocate(self.dtype(), wanted[0])?, allocate(DType::I64, wanted[1])?];
        if layout.numel() > 0 {
            let is_random = |pending: &mut Pending| {
                matches!(pending.function, Function::Generator(Generator::Words(_)))
            };
            let is_random =
                self.node.inspect(is_random) == Some(true) && self.layout.is_contiguous();
            let (mut rows, _alive) = self.rows(length, direction)?;
            rows.key.is_random = is_random;
            if let Some(bound) = self.bound {
                rows.key.bits = usize::BITS - (bound.get() - 1).leading_zeros();
            }
            let [values, indices] =
                buffers.each_ref().map(|buffer| buffer.as_ref().map(Buffer::memory));
            // SAFETY: `_alive` keeps the rows alive. Each output is a new buffer with `kept`
            // elements for each row.
            self.backend().sort(&unsafe { Job::new(Sort { rows, kept, values, indices }) })?;
        }
        Ok(buffers.map(|buffer| Some(Self::from_buffer(buffer?, layout.clone()))))
    }

    /// Finds the elements that each row of this non-empty matrix would have at the given `ranks` if
    /// it were sorted. `ranks` is an `i64` tensor of shape `[rows, pairs, 2]`, and each rank is
    /// clamped to the length of a row.
    pub fn kth_elements(&self, ranks: &Self) -> Result<Self> {
        let (layout, backend) = (Layout::row_major(ranks.shape()), self.backend());
        let (rows, _alive) = self.rows(self.shape()[1], Direction::Ascending)?;
        let pairs = ranks.shape()[1];
        assert!(
            ranks.shape() == [rows.count, pairs, 2]
                && ranks.dtype() == DType::I64
                && same_backend(ranks.backend(), backend)
        );
        let mut clamped = ranks.lower()?;
        let rank = clamped.result();
        let rank = clamped.with_bits(Op::Maximum, rank, 0);
        clamped.with_scalar(Op::Minimum, rank, Scalar::new(rows.length as i64 - 1));
        let ranks = clamped.map_to_buffer(&layout)?;
        let buffer = Buffer::allocate(backend, self.dtype(), layout.numel())?;
        let job = KthElements { rows, pairs, ranks: ranks.memory(), target: buffer.memory() };
        // SAFETY: `_alive` keeps the rows alive, and the ranks have just been clamped to a row. The
        // target is a new buffer with one element for each rank.
        backend.kth_elements(&unsafe { Job::new(job) })?;
        Ok(Self::from_buffer(buffer, layout))
    }

    /// Looks for each of `needles` in these sorted rows. Neither tensor may be
    /// empty. The needles are divided equally among the rows, in row-major order.
    pub(in crate::graph) fn search_rows(&self, needles: &Self, sought: Sought) -> Result<Self> {
        let (layout, backend) = (Layout::row_major(needles.shape()), self.backend());
        let (sorted, _alive) =
            self.rows(self.shape()[self.layout.rank() - 1], Direction::Ascending)?;
        assert!(needles.dtype() == self.dtype() && same_backend(needles.backend(), backend));
        let (needles, _also_alive) =
            needles.rows(layout.numel() / sorted.count, Direction::Ascending)?;
        assert_eq!(needles.count, sorted.count);
        let dtype = if sought == Sought::Presence { DType::Bool } else { DType::I64 };
        let buffer = Buffer::allocate(backend, dtype, layout.numel())?;
        let search = Search { sorted, needles, sought, target: buffer.memory() };
        // SAFETY: `_alive` and `_also_alive` keep both sets of rows alive. The target is a new
        // buffer with one element for each needle.
        backend.search(&unsafe { Job::new(search) })?;
        Ok(Self::from_buffer(buffer, layout))
    }
}
