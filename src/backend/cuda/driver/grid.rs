//! Launching a kernel.

use std::ffi::c_void;
use std::ptr;

use smallvec::SmallVec;

use super::call::driver;
use super::context::Context;
use super::module::Function;
use super::stream::RawStream;
use super::sys;
use crate::backend::metrics::meter::LaunchShape;
use crate::base::error::Result;

/// Enables programmatic dependent launch, which lets a kernel start while the previous one
/// finishes.
const STARTS_EARLY: sys::CUlaunchAttribute = sys::CUlaunchAttribute {
    id: sys::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
    value: [1, 0, 0, 0, 0, 0, 0, 0],
};

/// A kernel, and the threads to run it on.
#[derive(Clone, Copy)]
pub(crate) struct Grid {
    pub function: Function,
    pub blocks: [u32; 3],
    pub threads: [u32; 3],
    pub shared_bytes: u32,
    /// Whether the kernel may start early, because it calls `begin_kernel` to wait for the previous
    /// one.
    pub starts_early: bool,
}

impl Grid {
    /// # Safety
    ///
    /// `values` must point to arguments that are right for the kernel.
    pub unsafe fn launch(
        &self,
        stream: &RawStream,
        values: impl Iterator<Item = *const u64>,
    ) -> Result<()> {
        let mut values: SmallVec<[*mut c_void; 12]> =
            values.map(|value| value.cast_mut().cast()).collect();
        let config = sys::CUlaunchConfig {
            blocks: self.blocks,
            threads: self.threads,
            shared_bytes: self.shared_bytes,
            stream: stream.handle,
            attributes: &STARTS_EARLY,
            // Drivers before 545 cannot capture this attribute in a graph.
            attribute_count: (self.starts_early && stream.physical.driver_version >= 12_030).into(),
        };
        // SAFETY: the caller guarantees that the arguments suit the kernel, and the driver copies
        // them before it returns.
        stream.check(unsafe {
            driver!(cuLaunchKernelEx(
                &config,
                self.function.handle(),
                values.as_mut_ptr(),
                ptr::null_mut()
            ))
        })
    }

    /// Describes the launch for a profile. Occupancy is the fraction of the device's threads that
    /// the launch can keep resident.
    pub fn launch_shape(&self, context: &Context) -> LaunchShape {
        let count =
            |shape: [u32; 3]| shape.iter().map(|&extent| extent as usize).product::<usize>();
        let (threads, physical) = (count(self.threads), &context.physical);
        let mut blocks_per_multiprocessor = 0;
        // SAFETY: the context is current, and the function is loaded.
        let status = unsafe {
            driver!(cuOccupancyMaxActiveBlocksPerMultiprocessor(
                &mut blocks_per_multiprocessor,
                self.function.handle(),
                threads as i32,
                self.shared_bytes as usize,
            ))
        };
        let attribute = |name| physical.attribute(name).ok().map(|value| value as usize);
        let occupancy = || {
            let multiprocessors = attribute(sys::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
            let capacity = multiprocessors
                * attribute(sys::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?;
            let resident = count(self.blocks)
                .min(blocks_per_multiprocessor as usize * multiprocessors)
                * threads;
            status.is_ok().then(|| resident as f64 / capacity as f64)
        };
        LaunchShape { threads_per_block: threads, occupancy: occupancy() }
    }
}
