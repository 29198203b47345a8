//! cuSOLVER's handles for one stream.

use super::signatures::{Handle, cusolver};
use crate::backend::cuda::driver::loader;
use crate::backend::cuda::driver::status::Status;
use crate::backend::cuda::driver::stream::RawStream;
use crate::base::error::Result;

#[derive(Clone, Copy)]
pub(super) struct Handles {
    pub solver: Handle,
    pub params: Handle,
    pub jacobi_svd: Handle,
    pub jacobi_eigh: Handle,
}

// SAFETY: the handles may be used from any thread, and the mutex in `CuSolver` allows one at a
// time.
unsafe impl Send for Handles {}

pub(super) fn check(stream: &RawStream, status: Status) -> Result<()> {
    const ALLOC_FAILED: Status = Status(2);
    stream.check_library("cuSOLVER", status, ALLOC_FAILED)
}

pub(super) fn create(stream: &RawStream) -> Result<Handles> {
    stream.physical.require(&loader::CUSOLVER)?;
    // SAFETY: `require` has opened the library, and the caller has made the context current.
    // `Handles` holds only raw pointers, so all zeros is a valid value.
    unsafe {
        let mut handles = std::mem::zeroed::<Handles>();
        check(stream, cusolver!(cusolverDnCreate(&mut handles.solver)))?;
        check(stream, cusolver!(cusolverDnSetStream(handles.solver, stream.handle)))?;
        check(stream, cusolver!(cusolverDnCreateParams(&mut handles.params)))?;
        check(stream, cusolver!(cusolverDnCreateGesvdjInfo(&mut handles.jacobi_svd)))?;
        check(stream, cusolver!(cusolverDnCreateSyevjInfo(&mut handles.jacobi_eigh)))?;
        Ok(handles)
    }
}
