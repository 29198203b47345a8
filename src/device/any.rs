//! A device that is chosen at run time.

use std::fmt::{self, Display};
use std::str::FromStr;

use super::cuda::Cuda;
use super::opencl::OpenCl;
use super::{Cpu, Device, Handle, Sealed};
use crate::backend::Precision;
use crate::base::error::{During, Error, Result};

const VARIABLE: &str = "STRIDA_DEVICE";

/// One of the other devices, chosen at run time. Tensors on it are as fast as on that device's own type.
///
/// It parses from `cpu`, `cuda`, `cuda:1`, `opencl` or `opencl:0:1`. A name without numbers is the
/// preferred device of its kind. A device that is missing is an error, never a silent fall back.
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

/// A parsed name, before anything is opened.
#[derive(Clone, Copy)]
pub(super) enum Name {
    Cpu,
    Cuda(Option<usize>),
    OpenCl(Option<(usize, usize)>),
}

impl Name {
    fn parse(text: &str) -> Result<Self> {
        let lowercase = text.trim().to_ascii_lowercase();
        let mut parts = lowercase.split(':');
        let kind = parts.next();
        let numbers: Option<Vec<usize>> = parts.map(|part| part.parse().ok()).collect();
        match (kind, numbers.as_deref()) {
            (Some("cpu"), Some([])) => Ok(Self::Cpu),
            (Some("cuda"), Some([])) => Ok(Self::Cuda(None)),
            (Some("cuda"), Some(&[ordinal])) => Ok(Self::Cuda(Some(ordinal))),
            (Some("opencl"), Some([])) => Ok(Self::OpenCl(None)),
            (Some("opencl"), Some(&[platform, device])) => {
                Ok(Self::OpenCl(Some((platform, device))))
            }
            _ => {
                let reason = format!(
                    "{text:?} is not a device; use cpu, cuda, cuda:N, opencl or opencl:PLATFORM:DEVICE"
                );
                Err(Error::invalid("parse", reason))
            }
        }
    }

    pub fn from_environment() -> Result<Option<Self>> {
        let text = std::env::var_os(VARIABLE).filter(|text| !text.is_empty());
        text.map(|text| Self::parse(&text.to_string_lossy()).during(VARIABLE)).transpose()
    }

    fn open(self) -> Result<AnyDevice> {
        Ok(match self {
            Self::Cpu => AnyDevice::Cpu,
            Self::Cuda(ordinal) => ordinal.map_or_else(Cuda::preferred, Cuda::new)?.into(),
            Self::OpenCl(None) => OpenCl::preferred()?.into(),
            Self::OpenCl(Some((platform, device))) => OpenCl::new(platform, device)?.into(),
        })
    }
}

impl AnyDevice {
    /// The device that `STRIDA_DEVICE` names if it is set, else a CUDA GPU, else an OpenCL GPU, else the CPU.
    ///
    /// Among several GPUs it takes the one with most free memory. CUDA counts only if NVRTC and
    /// cuBLAS are installed too, in versions that work with the driver and the GPU; [`devices`](crate::devices) says what is missing.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let device = AnyDevice::best()?;
    /// println!("running on {device}");
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn best() -> Result<Self> {
        if let Some(name) = Name::from_environment()? {
            return name.open().during(VARIABLE);
        }
        match Cuda::working() {
            Ok(gpu) => return Ok(gpu.into()),
            Err(error) if Cuda::is_available() => tracing::warn!(%error, "passing over CUDA"),
            Err(error) => tracing::info!(%error, "passing over CUDA"),
        }
        match OpenCl::preferred_gpu().map(|(platform, device)| OpenCl::new(platform, device)) {
            Some(Ok(gpu)) => return Ok(gpu.into()),
            Some(Err(error)) => tracing::warn!(%error, "passing over OpenCL"),
            None => {}
        }
        Ok(Self::Cpu)
    }

    /// The host takes none but the default.
    pub(super) fn with_precision(mut self, precision: Precision) -> Self {
        if let Self::Cuda(Cuda(handle)) | Self::OpenCl(OpenCl(handle)) = &mut self {
            handle.1 = precision;
        }
        self
    }
}

impl FromStr for AnyDevice {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Name::parse(text)?.open()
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
        let AnyDevice::Cuda(gpu) = device else {
            return Err(Error::invalid("try_from", format!("{device} is not a CUDA device")));
        };
        Ok(gpu)
    }
}

impl TryFrom<AnyDevice> for OpenCl {
    type Error = Error;

    fn try_from(device: AnyDevice) -> Result<Self> {
        let AnyDevice::OpenCl(gpu) = device else {
            return Err(Error::invalid("try_from", format!("{device} is not an OpenCL device")));
        };
        Ok(gpu)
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

impl Display for AnyDevice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.handle().0.name())
    }
}
