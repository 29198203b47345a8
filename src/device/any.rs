//! A device that is chosen at run time.

use std::fmt::{self, Display};
use std::str::FromStr;

use super::cpu::Cpu;
use super::cuda::Cuda;
use super::name::{Name, VARIABLE};
use super::opencl::OpenCl;
use crate::backend::Precision;
use crate::base::call::call;
use crate::base::error::{Error, Result};

/// A [`Cpu`], [`Cuda`] or [`OpenCl`] device chosen at run time. Tensors on it are as fast as
/// tensors with the concrete device type.
///
/// It parses from `cpu`, `cuda`, `cuda:1`, `opencl` or `opencl:0:1`. A name without numbers selects
/// the preferred device of that kind, normally the GPU with the most free memory. A missing device
/// is an error; parsing never falls back to another device.
///
/// ```
/// use strida::prelude::*;
///
/// let device: AnyDevice = "cpu".parse()?;
/// let x = tensor![1_i32, 2, 3].to(&device)?;
/// assert_eq!(x.sum(..)?.item()?, 6);
/// # Ok::<(), strida::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AnyDevice {
    /// The host.
    Cpu,
    /// An NVIDIA GPU.
    Cuda(Cuda),
    /// An OpenCL device.
    OpenCl(OpenCl),
}

impl AnyDevice {
    /// Opens the device that `STRIDA_DEVICE` names. If that variable is unset, it tries a CUDA GPU,
    /// then an OpenCL GPU, then the CPU.
    ///
    /// Among several GPUs, it picks the one with the most free memory. CUDA is used only if NVRTC
    /// and cuBLAS are installed too, in versions that work with the driver and the GPU.
    /// [`devices`](crate::devices) reports what is missing.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let device = AnyDevice::best()?;
    /// println!("running on {device}");
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// This fails only if `STRIDA_DEVICE` is set: with [`Error::InvalidArgument`] if the value is
    /// not a device name, and with [`Error::Unavailable`] if the device is missing.
    #[doc(alias("get_default_device", "current_accelerator"))]
    pub fn best() -> Result<Self> {
        if let Some(name) = Name::from_environment()? {
            return call(VARIABLE, &[]).run(|| Self::open(name));
        }
        if let Ok(gpu) = Cuda::working().inspect_err(log_passing_over_cuda) {
            return Ok(gpu.into());
        }
        match OpenCl::preferred_gpu().map(|(platform, device)| OpenCl::new(platform, device)) {
            Some(Ok(gpu)) => return Ok(gpu.into()),
            Some(Err(error)) => tracing::warn!(%error, "passing over OpenCL"),
            None => {}
        }
        Ok(Self::Cpu)
    }

    /// Opens the device for one of several workers on this machine, which are numbered from 0. The workers get
    /// the CUDA GPUs in turn, or the CPU if none works.
    ///
    /// If `STRIDA_DEVICE` names a device, every worker gets that one. The plain name `cuda` still deals the GPUs
    /// out, but does not fall back on the CPU.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// println!("the second worker runs on {}", AnyDevice::for_worker(1)?);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The same as for [`best`](Self::best).
    #[doc(alias = "local_rank")]
    pub fn for_worker(number: usize) -> Result<Self> {
        let gpu = || Cuda::in_turn(number).map(Self::from);
        match Name::from_environment()? {
            Some(Name::Cuda(None)) => call(VARIABLE, &[]).run(gpu),
            Some(name) => call(VARIABLE, &[]).run(|| Self::open(name)),
            None => Ok(gpu().inspect_err(log_passing_over_cuda).unwrap_or(Self::Cpu)),
        }
    }

    fn open(name: Name) -> Result<Self> {
        Ok(match name {
            Name::Cpu => Self::Cpu,
            Name::Cuda(ordinal) => ordinal.map_or_else(Cuda::preferred, Cuda::new)?.into(),
            Name::OpenCl(None) => OpenCl::preferred()?.into(),
            Name::OpenCl(Some((platform, device))) => OpenCl::new(platform, device)?.into(),
        })
    }

    /// Sets the precision of a GPU handle. The CPU has only the default precision.
    pub(super) fn with_precision(mut self, precision: Precision) -> Self {
        if let Self::Cuda(Cuda(handle)) | Self::OpenCl(OpenCl(handle)) = &mut self {
            handle.1 = precision;
        }
        self
    }
}

fn log_passing_over_cuda(error: &Error) {
    match Cuda::is_available() {
        true => tracing::warn!(%error, "passing over CUDA"),
        false => tracing::info!(%error, "passing over CUDA"),
    }
}

impl FromStr for AnyDevice {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = call("parse", &[]).run(|| Name::parse(text))?;
        call("open", &[]).run(|| Self::open(name))
    }
}

impl From<Cpu> for AnyDevice {
    fn from(_: Cpu) -> Self {
        Self::Cpu
    }
}

impl From<Cuda> for AnyDevice {
    fn from(device: Cuda) -> Self {
        Self::Cuda(device)
    }
}

impl From<OpenCl> for AnyDevice {
    fn from(device: OpenCl) -> Self {
        Self::OpenCl(device)
    }
}

impl TryFrom<AnyDevice> for Cuda {
    type Error = Error;

    fn try_from(device: AnyDevice) -> Result<Self> {
        call("try_from", &[]).run(|| {
            let AnyDevice::Cuda(gpu) = device else {
                return Err(Error::argument(format!("{device} is not a CUDA device")));
            };
            Ok(gpu)
        })
    }
}

impl TryFrom<AnyDevice> for OpenCl {
    type Error = Error;

    fn try_from(device: AnyDevice) -> Result<Self> {
        call("try_from", &[]).run(|| {
            let AnyDevice::OpenCl(gpu) = device else {
                return Err(Error::argument(format!("{device} is not an OpenCL device")));
            };
            Ok(gpu)
        })
    }
}

impl Display for AnyDevice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => Cpu.fmt(f),
            Self::Cuda(device) => device.fmt(f),
            Self::OpenCl(device) => device.fmt(f),
        }
    }
}
