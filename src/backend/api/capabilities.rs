//! Features that only some devices have. A caller asks for a capability, and uses a fallback if it
//! is absent.

use std::any::Any;
use std::sync::Arc;

use super::buffer::Buffer;
#[cfg(feature = "linalg")]
use super::factorization::{Factorization, Method};
use super::jobs::{DirectCopy, Job, PeerCopy};
use super::pinned::CopyEvent;
#[cfg(any(feature = "cuda", feature = "opencl"))]
use super::product::Product;
#[cfg(feature = "fft")]
use super::signal::{Transform, TransformShape};
use crate::base::dtype::DType;
use crate::base::error::Result;
#[cfg(any(feature = "cuda", feature = "opencl"))]
use crate::{base::layout::Layout, ir::Address};

#[derive(Clone, Copy, Default)]
pub(crate) struct Capabilities {
    #[cfg(any(feature = "cuda", feature = "opencl"))]
    pub blas: Option<&'static dyn Blas>,
    #[cfg(feature = "linalg")]
    pub solver: Option<&'static dyn Solver>,
    #[cfg(feature = "fft")]
    pub fft: Option<&'static dyn Fft>,
    pub concurrency: Option<&'static dyn Concurrency>,
}

/// A vendor's library for products of floats. Without one, a GPU uses our own kernel.
#[cfg(any(feature = "cuda", feature = "opencl"))]
pub(crate) trait Blas {
    /// Whether the library accepts the matrices in the last two axes of this layout.
    fn takes(&self, layout: &Layout) -> bool;

    /// Whether a fused multiply and sum does better on a product of these `[m, n, k]`.
    fn is_slow(&self, extents: [usize; 3]) -> bool;

    /// Whether [`Self::multiply`] takes this product's outer axis, as lists of addresses.
    fn takes_lists(&self, product: &Product) -> bool;

    /// A job with an outer axis needs `lists`: the `u64` address of each matrix of `a`, then those of
    /// `b`, and then those of `c`.
    fn multiply(&self, job: &Job<Product>, lists: Option<Address>) -> Result<()>;
}

/// Matrix factorisations. A device without them sends its matrices to the host.
#[cfg(feature = "linalg")]
pub(crate) trait Solver {
    /// The type that matrices of `dtype` must be converted to first.
    fn working_type(&self, method: Method, dtype: DType) -> DType;

    /// The maximum number of rows in a QR factorisation or an SVD with this many columns. The limit
    /// also holds with rows and columns exchanged.
    fn max_height(&self, _method: Method, _columns: usize) -> usize {
        usize::MAX
    }

    /// Whether a substitution also takes triangles that are row-major, or not of the working type.
    fn reads_any_triangles(&self) -> bool {
        false
    }

    fn factorize(&'static self, job: &Job<Factorization>) -> Result<()>;
}

/// Fourier transforms. A device without them sends its tensors to the host.
#[cfg(feature = "fft")]
pub(crate) trait Fft {
    /// Whether one call takes this shape. One transformed axis with an `inner` of 1 is always taken.
    fn takes(&self, shape: &TransformShape) -> bool;

    /// Whether a call can multiply its results by a factor, which saves a pass over them.
    fn scales(&self) -> bool {
        false
    }

    fn transform(&'static self, job: &Job<Transform>) -> Result<()>;
}

/// Work that overlaps with the host, or with the device's other work.
pub(crate) trait Concurrency: Any {
    /// Allocates uninitialised pinned memory on the host.
    fn allocate_pinned(&'static self, dtype: DType, len: usize) -> Result<Buffer>;

    /// Starts a copy and returns without waiting. Until the event has passed, the pinned memory
    /// must not be written or freed, nor read if the copy is a download.
    fn start_copy(&self, job: &Job<DirectCopy>) -> Result<Arc<dyn CopyEvent>>;

    /// Starts a copy from `source`, which is a device of the same kind. Both devices order it among their work.
    fn copy_from_peer(&self, source: &dyn Concurrency, job: &Job<PeerCopy>) -> Result<()>;

    /// Calls `work` once. Meanwhile, the calling thread's jobs go to a separate stream.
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
