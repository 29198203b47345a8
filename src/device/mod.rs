//! The public handles of the places where tensors live.

mod any;
mod config;
mod cuda;
mod discovery;
mod metrics;
mod opencl;
mod profile;

use std::fmt::{self, Debug, Display};

pub use self::any::AnyDevice;
pub use self::config::Config;
pub use self::cuda::Cuda;
pub use self::discovery::{Devices, Unavailable, devices};
pub use self::metrics::{KindMetrics, Metrics};
pub use self::opencl::OpenCl;
pub use self::profile::{Operation, Profile};

use crate::backend;
use crate::backend::{BackendRef, DeviceInfo, Precision};
use crate::base::error::{During, Result};

/// A back end and the arithmetic to ask of it.
#[derive(Clone, Copy)]
pub(crate) struct Handle(BackendRef, Precision);

pub(crate) trait Sealed {
    fn handle(&self) -> Handle;

    fn erased(&self) -> AnyDevice;

    fn as_cuda(&self) -> Option<&Cuda> {
        None
    }
}

impl Handle {
    fn new(backend: BackendRef) -> Self {
        Self(backend, Precision::default())
    }
}

impl PartialEq for Handle {
    fn eq(&self, other: &Self) -> bool {
        backend::same_backend(self.0, other.0) && self.1 == other.1
    }
}

impl Eq for Handle {}

impl Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.0.name())
    }
}

// Locks inside a back end recover from poisoning, and a panic leaves no tensor half made.
impl std::panic::UnwindSafe for Handle {}
impl std::panic::RefUnwindSafe for Handle {}

pub(crate) fn backend_of(device: &impl Device) -> BackendRef {
    device.handle().0
}

pub(crate) fn precision_of(device: &impl Device) -> Precision {
    device.handle().1
}

/// A cheap handle of a device: [`Cpu`], [`Cuda`], [`OpenCl`] or [`AnyDevice`].
///
/// It prints as the name that [`AnyDevice`] parses, such as `cuda:0`. Two handles of one device are
/// equal unless they differ in [`Config::tf32`] or [`Config::fast_math`].
pub trait Device: Sealed + Clone + PartialEq + Debug + Display + Send + Sync + 'static {
    /// The device's properties, read from its driver now.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// println!("{}", AnyDevice::best()?.info()?);
    /// # Ok::<(), strida::Error>(())
    /// ```
    fn info(&self) -> Result<DeviceInfo> {
        self.handle().0.info().during("info")
    }

    /// Waits until the device has done all work that was started on it, on every stream.
    ///
    /// Pending tensors have not started anything: call `eval` on them first.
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
    fn synchronize(&self) -> Result<()> {
        self.handle().0.synchronize().during("synchronize")
    }

    /// Waits for the device, and hands the pooled memory that no tensor uses back to the system.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// drop(Tensor::<u8>::ones([8 << 20])?.eval()?);
    /// Cpu.trim()?;
    /// assert_eq!(Cpu.metrics().memory_reserved, 0);
    /// # Ok::<(), strida::Error>(())
    /// ```
    fn trim(&self) -> Result<()> {
        self.handle().0.trim().during("trim")
    }

    /// What the device has done for this process so far.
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
    fn metrics(&self) -> Metrics {
        Metrics::read(self.handle().0)
    }

    /// Turns the timing of operations on or off, for [`metrics`](Self::metrics). It is off at first.
    ///
    /// A GPU times itself with events, which adds a few microseconds to each launch but waits for nothing.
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

    /// Calls `work`, waits for the device, and lists the operations that any thread started on it meanwhile.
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
    fn profile<R>(&self, work: impl FnOnce() -> R) -> (R, Profile) {
        Profile::take(self.handle().0, work)
    }

    /// Lowers [`Metrics::memory_peak`] to the memory now in use, to measure what comes next.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// Cpu.reset_memory_peak();
    /// Tensor::<f32>::ones([100_000])?.eval()?;
    /// assert_eq!(Cpu.metrics().memory_peak, 400_000);
    /// # Ok::<(), strida::Error>(())
    /// ```
    fn reset_memory_peak(&self) {
        self.handle().0.counters().reset_peak();
    }
}

/// The host: its memory, and its cores through rayon's current thread pool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cpu;

impl Device for Cpu {}

impl Sealed for Cpu {
    fn erased(&self) -> AnyDevice {
        AnyDevice::Cpu
    }

    fn handle(&self) -> Handle {
        Handle::new(backend::cpu::backend())
    }
}

impl Display for Cpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.handle().fmt(f)
    }
}

/// Of several devices, the first with most free memory, or most memory where that is not reported.
fn with_most_free_memory<T>(devices: impl IntoIterator<Item = (T, DeviceInfo)>) -> Option<T> {
    let room = |info: &DeviceInfo| std::cmp::Reverse(info.free_memory.or(info.total_memory));
    devices.into_iter().min_by_key(|(_, info)| room(info)).map(|(device, _)| device)
}

#[cfg(test)]
mod tests {
    use super::{DeviceInfo, with_most_free_memory};

    #[test]
    fn free_memory_decides_between_devices() {
        let pick = |memories: &[(Option<u64>, u64)]| {
            let info = |&(free_memory, total): &(Option<u64>, u64)| DeviceInfo {
                free_memory,
                total_memory: Some(total),
                ..DeviceInfo::default()
            };
            with_most_free_memory(memories.iter().map(info).enumerate())
        };
        assert_eq!(pick(&[(Some(1), 80), (Some(20), 24), (Some(20), 40)]), Some(1));
        assert_eq!(pick(&[(None, 4), (None, 8)]), Some(1));
        assert_eq!(pick(&[]), None);
    }
}
