//! The names of devices, such as `cuda:1`.

use crate::base::call::call;
use crate::base::error::{Error, Result};

pub(super) const VARIABLE: &str = "STRIDA_DEVICE";

/// A parsed name, before anything is opened.
#[derive(Clone, Copy)]
pub(super) enum Name {
    Cpu,
    Cuda(Option<usize>),
    OpenCl(Option<(usize, usize)>),
}

impl Name {
    pub fn parse(text: &str) -> Result<Self> {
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
                Err(Error::argument(reason))
            }
        }
    }

    pub fn from_environment() -> Result<Option<Self>> {
        let text = std::env::var_os(VARIABLE).filter(|text| !text.is_empty());
        text.map(|text| call(VARIABLE, &[]).run(|| Self::parse(&text.to_string_lossy())))
            .transpose()
    }
}
