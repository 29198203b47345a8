//! The [`Device`] trait, which every device handle implements.

use std::fmt::{Debug, Display};

use super::any::AnyDevice;
use super::cpu::Cpu;
use super::cuda::Cuda;
use super::handle::Handle;
use super::metrics::Metrics;
use super::opencl::OpenCl;
use super::profile::Profile;
use crate::backend::{self, BackendRef, DeviceInfo, Precision};
use crate::base::call::call;
use crate::base::error::Result;
use crate::graph::flush;

pub(crate) trait Sealed {
    fn handle(&self) -> Handle;

    fn erased(&self) -> AnyDevice;

    fn as_cuda(&self) -> Option<&Cuda> {
        None
    }
}

pub(crate) fn backend_of(device: &impl Device) -> BackendRef {
    device.handle().0
}

pub(crate) fn precision_of(device: &impl Device) -> Precision {
    device.handle().1
}

/// A cheap handle of a device: [`Cpu`], [`Cuda`], [`OpenCl`] or [`AnyDevice`].
///
/// A handle prints as the name that [`AnyDevice`] parses, such as `cuda:0`. Two handles of one
/// device are equal unless they differ in [`Config::tf32`](crate::Config::tf32) or
/// [`Config::fast_math`](crate::Config::fast_math).
pub trait Device: Sealed + Clone + PartialEq + Debug + Display + Send + Sync + 'static {
    /// Queries the driver for the device's current properties.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// println!("{}", AnyDevice::best()?.info()?);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias("get_device_properties", "get_device_name", "mem_get_info"))]
    fn info(&self) -> Result<DeviceInfo> {
        call("info", &[]).run(|| self.handle().0.info())
    }

    /// Waits until the device has done all work that was started on it, on every stream.
    ///
    /// This does not compute pending tensors. Call `eval` on them first to start their work.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let device = AnyDevice::best()?;
    /// let (x, start) = (Tensor::<f32>::ones([100_000])?.to(&device)?, std::time::Instant::now());
    /// x.exp().eval()?;
    /// device.synchronize()?;
    /// println!("{:?}", start.elapsed());
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`TimedOut`](crate::Error::TimedOut) if
    /// [`Config::wait_timeout`](crate::Config::wait_timeout) expires first.
    fn synchronize(&self) -> Result<()> {
        let backend = self.handle().0;
        call("synchronize", &[]).run(|| flush(backend).and_then(|()| backend.synchronize()))
    }

    /// Waits for the device, and returns unused pooled memory to the system.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// drop(Tensor::<u8>::ones([8 << 20])?.eval()?);
    /// Cpu.trim()?;
    /// assert_eq!(Cpu.metrics().memory_reserved, 0);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "empty_cache")]
    fn trim(&self) -> Result<()> {
        call("trim", &[]).run(|| self.handle().0.trim())
    }

    /// Returns a snapshot of the device's counters for this process.
    ///
    /// ```
    /// use strida::prelude::*;
    ///
    /// let x = Tensor::<f32>::ones([100_000])?.eval()?;
    /// let before = Cpu.metrics();
    /// let y = (&x * 2.0 + 1.0).sigmoid().eval()?;
    /// assert_eq!(Cpu.metrics().launches - before.launches, 1);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "memory_stats")]
    fn metrics(&self) -> Metrics {
        Metrics::read(self.handle().0)
    }

    /// Turns the timing of operations on or off, for [`metrics`](Self::metrics). It is off by
    /// default.
    ///
    /// GPU operations are timed with events, which add a few microseconds to each launch but do not
    /// block the host.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// Cpu.set_timing(true);
    /// Tensor::<f32>::ones([100_000])?.sum(..)?;
    /// println!("{}", Cpu.metrics());
    /// # Ok::<(), strida::Error>(())
    /// ```
    fn set_timing(&self, is_on: bool) {
        self.handle().0.counters().operations.set_timing(is_on);
    }

    /// Calls `work`, waits for the device, and lists the operations that any thread started on the
    /// device during the call.
    ///
    /// ```
    /// use strida::OperationKind;
    /// use strida::prelude::*;
    ///
    /// let device = AnyDevice::best()?;
    /// let x = Tensor::<f32>::ones([100_000])?.to(&device)?;
    /// let (sum, profile) = device.profile(|| x.exp().sum(..));
    /// assert_eq!(profile.operations[0].kind, OperationKind::Reduction);
    /// println!("{}\n{profile}", sum?);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "profiler")]
    fn profile<R>(&self, work: impl FnOnce() -> R) -> (R, Profile) {
        Profile::take(self.handle().0, work)
    }

    /// Resets [`Metrics::memory_peak`] to the memory now in use, to measure the peak of later work.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// Cpu.reset_memory_peak();
    /// Tensor::<f32>::ones([100_000])?.eval()?;
    /// assert_eq!(Cpu.metrics().memory_peak, 400_000);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "reset_peak_memory_stats")]
    fn reset_memory_peak(&self) {
        self.handle().0.counters().reset_peak();
    }
}

impl Device for AnyDevice {}

impl Sealed for AnyDevice {
    fn erased(&self) -> Self {
        self.clone()
    }

    fn handle(&self) -> Handle {
        match self {
            Self::Cpu => Cpu.handle(),
            Self::Cuda(device) => device.handle(),
            Self::OpenCl(device) => device.handle(),
        }
    }

    fn as_cuda(&self) -> Option<&Cuda> {
        if let Self::Cuda(device) = self { Some(device) } else { None }
    }
}

impl Device for Cuda {}

impl Sealed for Cuda {
    fn erased(&self) -> AnyDevice {
        AnyDevice::Cuda(self.clone())
    }

    fn handle(&self) -> Handle {
        self.0
    }

    fn as_cuda(&self) -> Option<&Cuda> {
        Some(self)
    }
}

impl Device for OpenCl {}

impl Sealed for OpenCl {
    fn erased(&self) -> AnyDevice {
        AnyDevice::OpenCl(self.clone())
    }

    fn handle(&self) -> Handle {
        self.0
    }
}

impl Device for Cpu {}

impl Sealed for Cpu {
    fn erased(&self) -> AnyDevice {
        AnyDevice::Cpu
    }

    fn handle(&self) -> Handle {
        Handle::new(backend::cpu::backend())
    }
}
