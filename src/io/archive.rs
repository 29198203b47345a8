//! The interface shared by the formats that hold named tensors: `.npz` and safetensors.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::{fmt, io};

use super::fault::{InFile, check_type, invalid};
use crate::base::call::call;
use crate::base::dtype::{DType, Element};
use crate::base::error::{Error, Result};
use crate::device::Device;
use crate::table::abbreviated;
use crate::tensor::{Erased, Tensor};

mod sealed {
    pub(crate) trait Sealed {
        fn erased(&self) -> crate::Result<crate::tensor::Erased>;
    }
}

/// A tensor of any element type on any device, so that one list can mix types and devices.
pub trait AnyTensor: sealed::Sealed {}

impl<T: Element, D: Device> AnyTensor for Tensor<T, D> {}
impl<T: Element, D: Device> sealed::Sealed for Tensor<T, D> {
    fn erased(&self) -> Result<Erased> {
        Erased::of(self)
    }
}

/// Moves the tensors to the host for writing. Fails if two have the same name.
pub(super) fn gathered(tensors: &[(&str, &dyn AnyTensor)]) -> Result<Vec<(String, Erased)>> {
    let mut seen = HashSet::new();
    if let Some((name, _)) = tensors.iter().find(|(name, _)| !seen.insert(name)) {
        return Err(Error::argument(format!("two tensors are named {name:?}")));
    }
    tensors.iter().map(|(name, tensor)| Ok((name.to_string(), tensor.erased()?))).collect()
}

/// Format-specific access to an archive's tensors, by index.
pub(super) trait Members: Send + Sync {
    fn describe(&mut self, number: usize) -> io::Result<(DType, Vec<usize>)>;

    fn read(&mut self, number: usize) -> io::Result<Erased>;

    /// # Safety
    ///
    /// As for [`Archive::map`].
    unsafe fn map(&mut self, _number: usize) -> io::Result<Erased> {
        Err(invalid("only a safetensors file can be mapped; `read` it instead"))
    }
}

/// An open `.npz` or safetensors file.
///
/// Each tensor is read on request, so a tensor with an unsupported element type does not prevent
/// reading the others.
///
/// # Errors
///
/// The methods that take a name return [`Error::InvalidArgument`] if no tensor has that name, and
/// [`Error::Format`] if the tensor is damaged or has an unsupported element type.
#[doc(alias = "NpzFile")]
pub struct Archive {
    path: PathBuf,
    names: Vec<String>,
    /// Maps each name to its index. If a name is repeated, the last member wins.
    numbers: HashMap<String, usize>,
    /// An optional suffix that lookups accept after a name, such as `.npy`.
    suffix: &'static str,
    members: Box<dyn Members>,
}

impl Archive {
    pub(super) fn new(
        path: &Path,
        names: Vec<String>,
        suffix: &'static str,
        members: impl Members + 'static,
    ) -> Self {
        let numbers = names.iter().cloned().zip(0..).collect();
        Self { path: path.to_owned(), names, numbers, suffix, members: Box::new(members) }
    }

    fn with_member<R>(
        &mut self,
        name: &str,
        work: impl FnOnce(&mut dyn Members, usize) -> io::Result<R>,
    ) -> Result<R> {
        let find = |name: &str| self.numbers.get(name).copied();
        let Some(number) = find(name).or_else(|| find(name.strip_suffix(self.suffix)?)) else {
            let reason = format!(
                "{} has no tensor {name:?}; it has {}",
                self.path.display(),
                abbreviated(&self.names)
            );
            return Err(Error::argument(reason));
        };
        let named = |error: io::Error| match error.kind() {
            io::ErrorKind::InvalidData | io::ErrorKind::InvalidInput => {
                invalid(format!("tensor {name:?}: {error}"))
            }
            _ => error,
        };
        work(&mut *self.members, number).map_err(named).in_file(&self.path)
    }

    /// The tensors' names, in the order of the file.
    #[doc(alias("keys", "files"))]
    pub fn names(&self) -> Vec<String> {
        self.names.clone()
    }

    /// Returns a tensor's element type, reading only its header.
    pub fn dtype(&mut self, name: impl AsRef<str>) -> Result<DType> {
        call("dtype", &[]).run(|| {
            Ok(self.with_member(name.as_ref(), |members, number| members.describe(number))?.0)
        })
    }

    /// Returns a tensor's shape, reading only its header.
    pub fn shape(&mut self, name: impl AsRef<str>) -> Result<Vec<usize>> {
        call("shape", &[]).run(|| {
            Ok(self.with_member(name.as_ref(), |members, number| members.describe(number))?.1)
        })
    }

    /// Reads a tensor whose element type is `T`.
    ///
    /// # Errors
    ///
    /// [`Error::DTypeMismatch`] if the stored element type is not `T`. [`read_as`](Self::read_as)
    /// converts instead.
    #[doc(alias = "get_tensor")]
    pub fn read<T: Element>(&mut self, name: impl AsRef<str>) -> Result<Tensor<T>> {
        call("read", &[]).run(|| {
            let found = self.dtype(&name)?;
            check_type(&self.path, T::DTYPE, found)?;
            self.read_as(name)
        })
    }

    /// Reads a tensor and converts it as [`Tensor::cast`] does.
    pub fn read_as<T: Element>(&mut self, name: impl AsRef<str>) -> Result<Tensor<T>> {
        call("read_as", &[]).run(|| self.read_erased(name.as_ref())?.converted())
    }

    /// Maps a tensor of a safetensors file into memory without copying it, as
    /// [`map_npy`](super::map_npy) does. The tensor may outlive the archive.
    ///
    /// # Errors
    ///
    /// Those of [`read`](Self::read), and [`Error::Format`] for a `.npz` file or for elements that are
    /// not aligned.
    ///
    /// # Safety
    ///
    /// The file must not change from when it was opened, as for [`map_npy`](super::map_npy).
    #[doc(alias = "mmap")]
    pub unsafe fn map<T: Element>(&mut self, name: impl AsRef<str>) -> Result<Tensor<T>> {
        call("map", &[]).run(|| {
            let found = self.dtype(&name)?;
            check_type(&self.path, T::DTYPE, found)?;
            // SAFETY: the caller guarantees the file.
            Ok(self
                .with_member(name.as_ref(), |members, number| unsafe { members.map(number) })?
                .cast())
        })
    }

    pub(crate) fn read_erased(&mut self, name: &str) -> Result<Erased> {
        self.with_member(name, |members, number| members.read(number))
    }
}

impl fmt::Debug for Archive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Archive").field("path", &self.path).field("names", &self.names).finish()
    }
}
