//! A stream, with the library handles that are tied to it.

use std::ops::Deref;

use crate::backend::cuda::driver::context::Context;
use crate::backend::cuda::driver::stream::RawStream;
use crate::backend::cuda::libraries::blas::CuBlas;
#[cfg(feature = "linalg")]
use crate::backend::cuda::libraries::solver::CuSolver;
use crate::base::error::Result;

pub(crate) struct StreamState {
    raw: RawStream,
    /// The stream's index on its device. The main stream is 0.
    pub number: usize,
    pub blas: CuBlas,
    #[cfg(feature = "linalg")]
    pub solver: CuSolver,
}

impl StreamState {
    pub fn new(context: &'static Context, number: usize) -> Result<&'static Self> {
        Ok(Box::leak(Box::new(Self {
            raw: RawStream::new(context)?,
            number,
            blas: CuBlas::default(),
            #[cfg(feature = "linalg")]
            solver: CuSolver::default(),
        })))
    }
}

impl Deref for StreamState {
    type Target = RawStream;

    fn deref(&self) -> &RawStream {
        &self.raw
    }
}
