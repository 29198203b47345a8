//! Replaces one axis by weighted sums of a few adjacent positions.

use crate::backend::{BandedProduct, Buffer, Job, same_backend};
use crate::base::dtype::DType;
use crate::base::error::Result;
use crate::base::layout::{Dims, Layout, check_size};
use crate::graph::core::Core;

impl Core {
    /// Runs a [`BandedProduct`] along `axis`. `weights` is a non-empty `f32` or `f64` matrix with a
    /// row for each of `starts`, and no wider than the axis is long. The result has its type.
    pub fn banded_product(&self, axis: usize, starts: &Self, weights: &Self) -> Result<Self> {
        let (backend, dtype) = (self.backend(), weights.dtype());
        let (&[rows, width], depth) = (weights.shape(), self.shape()[axis]) else {
            panic!("the weights are a matrix")
        };
        assert!(matches!(dtype, DType::F32 | DType::F64) && (1..=depth).contains(&width));
        assert!(starts.dtype() == DType::U32 && starts.shape() == [rows]);
        assert!([starts, weights].iter().all(|core| same_backend(core.backend(), backend)));
        let mut shape = Dims::from_slice(self.shape());
        shape[axis] = rows;
        check_size(&shape)?;
        let [batch, columns] =
            [&shape[..axis], &shape[axis + 1..]].map(|axes| axes.iter().product::<usize>());
        let buffer = Buffer::allocate(backend, dtype, batch * rows * columns)?;
        if batch * columns > 0 {
            let is_read_as_it_is = (self.dtype(), dtype) == (DType::U8, DType::F32);
            let source =
                if is_read_as_it_is { self.clone() } else { self.clone().deferred_cast(dtype) };
            let alive = [source.as_row()?, starts.as_row()?, weights.as_row()?];
            let [source, starts, weights] = alive.each_ref().map(|row| row.0);
            assert!(starts.offset == 0 && weights.offset == 0);
            let job = BandedProduct {
                source,
                starts: starts.memory,
                weights: weights.memory,
                dtype,
                width,
                extents: [batch, rows, columns, depth],
                target: buffer.memory(),
            };
            // SAFETY: `alive` keeps the inputs alive, and the assertions cover their types and
            // lengths. The target is new, and has the result's shape.
            backend.banded_product(&unsafe { Job::new(job) })?;
        }
        Ok(Self::from_buffer(buffer, Layout::row_major(&shape)))
    }
}
