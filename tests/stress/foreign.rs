//! Tensors over memory that strida does not own.

use strida::Result;
use strida::prelude::*;

use crate::common::On;

#[derive(Clone, Copy)]
pub enum Source {
    DlPack,
    MappedFile,
}

/// The elements of `x` in foreign memory. Where the device has no such memory, they are copied from the host's.
pub fn lent<T: Element>(x: &On<T>, source: Source) -> Result<On<T>> {
    let (device, host) = (x.device(), &AnyDevice::Cpu);
    match source {
        // The mapping is read-only, so a write to it would end the process. Windows keeps a mapped file.
        #[cfg(all(feature = "io", unix))]
        Source::MappedFile if T::DTYPE != DType::BF16 => {
            let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
            strida::io::write_npy(&path, x)?;
            // SAFETY: the file loses its name here, so nothing can change it.
            unsafe { strida::io::map_npy::<T>(&path)? }.to(device)
        }
        _ => {
            let owner = if matches!(device, AnyDevice::OpenCl(_)) { host } else { device };
            // SAFETY: the structure is new, and is handed over once.
            unsafe { Tensor::<T, _>::from_dlpack(x.to(owner)?.into_dlpack()?, owner)? }.to(device)
        }
    }
}
