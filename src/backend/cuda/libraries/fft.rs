//! Fourier transforms through cuFFT.
//!
//! A plan takes milliseconds to make, so each device keeps its latest ones. A plan gets its stream and its
//! work area anew for each call. The work area therefore comes from our pool, and a graph can supply its own.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::{Arc, Mutex, PoisonError};

use crate::backend::api::signal::{TransformKind, TransformShape};
use crate::backend::cuda::driver::call::call;
use crate::backend::cuda::driver::loader;
use crate::backend::cuda::driver::status::Status;
use crate::backend::cuda::driver::stream::RawStream;
use crate::base::dtype::DType;
use crate::base::error::Result;
use crate::base::lock::lock;

const MAX_PLANS: usize = 16;

#[allow(non_camel_case_types, reason = "each type has the name of its function")]
mod signatures {
    use super::{c_int, c_void};
    use crate::backend::cuda::driver::call::signatures;
    use crate::backend::cuda::driver::sys::CUstream;

    signatures! {
        cufftCreate (made: *mut c_int);
        cufftDestroy (plan: c_int);
        cufftSetAutoAllocation (plan: c_int, allocates: c_int);
        cufftMakePlanMany64 (
            plan: c_int, rank: c_int, lengths: *mut i64, source_shape: *mut i64, source_stride: i64,
            source_distance: i64, target_shape: *mut i64, target_stride: i64, target_distance: i64,
            kind: c_int, batch: i64, work_bytes: *mut usize
        );
        cufftSetStream (plan: c_int, stream: CUstream);
        cufftSetWorkArea (plan: c_int, work: *mut c_void);
        cufftExecC2C | cufftExecZ2Z (plan: c_int, source: *mut c_void, target: *mut c_void, sign: c_int);
        cufftExecR2C | cufftExecD2Z | cufftExecC2R | cufftExecZ2D (plan: c_int, source: *mut c_void, target: *mut c_void);
    }
}

/// Calls a function of cuFFT, and turns its status into a `Result`. It needs an `unsafe` block.
macro_rules! cufft {
    ($stream:expr, $name:ident $arguments:tt) => {
        check($stream, call!(CUFFT, as signatures::$name, $name $arguments))
    };
}

fn check(stream: &RawStream, status: Status) -> Result<()> {
    const ALLOC_FAILED: Status = Status(2);
    stream.check_library("cuFFT", status, ALLOC_FAILED)
}

pub(crate) struct Plan {
    shape: TransformShape,
    /// Locked from setting the stream until the transform has been enqueued.
    handle: Mutex<c_int>,
    pub work_bytes: usize,
    /// Any stream of the plan's device.
    home: &'static RawStream,
}

/// One device's plans. The latest used comes last.
#[derive(Default)]
pub(crate) struct Plans(Mutex<Vec<Arc<Plan>>>);

impl Plans {
    pub fn get(&self, stream: &'static RawStream, shape: &TransformShape) -> Result<Arc<Plan>> {
        let mut plans = lock(&self.0);
        let plan = match plans.iter().position(|plan| plan.shape == *shape) {
            Some(at) => plans.remove(at),
            None => Arc::new(Plan::new(stream, shape)?),
        };
        if plans.len() == MAX_PLANS {
            plans.remove(0);
        }
        plans.push(Arc::clone(&plan));
        Ok(plan)
    }

    pub fn clear(&self) {
        lock(&self.0).clear();
    }
}

impl Plan {
    fn new(stream: &'static RawStream, shape: &TransformShape) -> Result<Self> {
        stream.physical.require(&loader::CUFFT)?;
        let (_bound, mut handle) = (stream.bind()?, 0);
        let single = match shape.kind {
            TransformKind::Forward | TransformKind::Inverse => 0x29,
            TransformKind::FromReal => 0x2a,
            TransformKind::ToReal => 0x2c,
        };
        let kind = if shape.part == DType::F64 { single + 0x40 } else { single };
        let mut lengths: Vec<i64> = shape.lengths.iter().map(|&len| len as i64).collect();
        let (rank, lengths) = (lengths.len() as c_int, lengths.as_mut_ptr());
        // Without shapes, cuFFT takes both sides to be dense and ignores the strides.
        let (shapes, stride) =
            (if shape.inner > 1 { lengths } else { ptr::null_mut() }, shape.inner as i64);
        let (target_stride, target_distance) =
            if shape.transposes { (1, shape.lengths[0] as i64) } else { (stride, 1) };
        let batch = (shape.outer * shape.inner) as i64;
        // SAFETY: `require` has opened the library, the context is current, and `lengths` has `rank` entries.
        unsafe {
            cufft!(stream, cufftCreate(&mut handle))?;
            let mut plan = Self {
                shape: shape.clone(),
                handle: Mutex::new(handle),
                work_bytes: 0,
                home: stream,
            };
            cufft!(stream, cufftSetAutoAllocation(handle, 0))?;
            cufft!(
                stream,
                cufftMakePlanMany64(
                    handle,
                    rank,
                    lengths,
                    shapes,
                    stride,
                    1,
                    shapes,
                    target_stride,
                    target_distance,
                    kind,
                    batch,
                    &mut plan.work_bytes
                )
            )?;
            Ok(plan)
        }
    }

    /// Enqueues the transform.
    ///
    /// # Safety
    ///
    /// The pointers must meet the conditions of a `Transform` of this plan's shape. The work area must have
    /// `work_bytes` bytes that nothing else uses.
    pub unsafe fn run(&self, stream: &RawStream, pointers: [u64; 3]) -> Result<()> {
        let [source, target, work] =
            pointers.map(|pointer| ptr::without_provenance_mut(pointer as usize));
        let handle = lock(&self.handle);
        let sign = if self.shape.kind == TransformKind::Inverse { 1 } else { -1 };
        // SAFETY: this thread has exclusive use of the plan, and the caller guarantees the memory.
        unsafe {
            cufft!(stream, cufftSetStream(*handle, stream.handle))?;
            cufft!(stream, cufftSetWorkArea(*handle, work))?;
            match (self.shape.kind, self.shape.part == DType::F64) {
                (TransformKind::FromReal, false) => {
                    cufft!(stream, cufftExecR2C(*handle, source, target))
                }
                (TransformKind::FromReal, true) => {
                    cufft!(stream, cufftExecD2Z(*handle, source, target))
                }
                (TransformKind::ToReal, false) => {
                    cufft!(stream, cufftExecC2R(*handle, source, target))
                }
                (TransformKind::ToReal, true) => {
                    cufft!(stream, cufftExecZ2D(*handle, source, target))
                }
                (_, false) => cufft!(stream, cufftExecC2C(*handle, source, target, sign)),
                (_, true) => cufft!(stream, cufftExecZ2Z(*handle, source, target, sign)),
            }
        }
    }
}

impl Drop for Plan {
    fn drop(&mut self) {
        if let Ok(_bound) = self.home.bind() {
            let handle = *self.handle.get_mut().unwrap_or_else(PoisonError::into_inner);
            // SAFETY: the handle is not used again. The plan's tables are freed with `cudaFree`, which waits
            // for the transforms that still read them.
            _ = unsafe { cufft!(self.home, cufftDestroy(handle)) };
        }
    }
}
