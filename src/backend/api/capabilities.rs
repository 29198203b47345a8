//! What only some devices can do. A caller asks for a capability, and has another way if it is absent.

use std::sync::Arc;

#[cfg(feature = "linalg")]
use super::factorization::{Factorization, Method};
use super::jobs::{DirectCopy, Job, Product};
use super::pinned::CopyEvent;
use crate::base::dtype::DType;
use crate::base::error::Result;
use crate::base::layout::Layout;

#[derive(Clone, Copy, Default)]
pub(crate) struct Capabilities {
    #[cfg(any(feature = "cuda", feature = "opencl"))]
    pub blas: Option<&'static dyn Blas>,
    #[cfg(feature = "linalg")]
    pub solver: Option<&'static dyn Solver>,
    pub concurrency: Option<&'static dyn Concurrency>,
}

/// A vendor's library for products of floats. Without one, a GPU uses our own kernel.
#[cfg(any(feature = "cuda", feature = "opencl"))]
pub(crate) trait Blas {
    /// Whether it takes matrices with this layout, in its last two axes.
    fn takes(&self, layout: &Layout) -> bool;

    /// Whether a fused multiply and sum does better on a product of these `[m, n, k]`.
    fn is_slow(&self, extents: [usize; 3]) -> bool;

    fn multiply(&self, job: &Job<Product>) -> Result<()>;
}

/// Matrix factorisations. A device without them sends its matrices to the host.
#[cfg(feature = "linalg")]
pub(crate) trait Solver {
    /// The type that matrices of `dtype` must be converted to first.
    fn working_type(&self, method: Method, dtype: DType) -> DType;

    /// The most rows that a QR factorisation or an SVD of this many columns can have. The limit
    /// holds with rows and columns exchanged too.
    fn max_height(&self, _method: Method, _columns: usize) -> usize {
        usize::MAX
    }

    fn factorize(&'static self, job: &Job<Factorization>) -> Result<()>;
}

/// Work that overlaps with the host, or with the device's other work.
pub(crate) trait Concurrency {
    /// Starts a copy and returns at once. The pinned memory must be left alone until the event has passed.
    fn start_copy(&self, job: &Job<DirectCopy>) -> Result<Arc<dyn CopyEvent>>;

    /// Calls `work` once, and sends the calling thread's jobs to a stream of their own meanwhile.
    fn on_own_stream(&self, work: &mut dyn FnMut());
}

impl Capabilities {
    /// Calls `work` so that its jobs may overlap with those of other threads.
    pub fn concurrently<R>(self, mut work: impl FnMut() -> R) -> R {
        let Some(concurrency) = self.concurrency else { return work() };
        let mut result = None;
        concurrency.on_own_stream(&mut || result = Some(work()));
        result.expect("it was called")
    }
}
