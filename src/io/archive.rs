//! Files of named tensors, whatever their format.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::{fmt, io};

use super::fault::{InFile, check_type, invalid, some_of};
use crate::base::call::call;
use crate::base::dtype::{DType, Element};
use crate::base::error::{Error, Result};
use crate::device::Device;
use crate::tensor::{Erased, Tensor};

mod sealed {
    pub(crate) trait Sealed {
        fn erased(&self) -> crate::Result<crate::tensor::Erased>;
    }
}

/// A tensor of any type on any device, so that one list can hold several kinds.
pub trait AnyTensor: sealed::Sealed {}

impl<T: Element, D: Device> AnyTensor for Tensor<T, D> {}
impl<T: Element, D: Device> sealed::Sealed for Tensor<T, D> {
    fn erased(&self) -> Result<Erased> {
        Erased::of(self)
    }
}

/// The tensors to write, on the host. Their names must differ.
pub(super) fn gathered(tensors: &[(&str, &dyn AnyTensor)]) -> Result<Vec<(String, Erased)>> {
    let mut seen = HashSet::new();
    if let Some((name, _)) = tensors.iter().find(|(name, _)| !seen.insert(name)) {
        return Err(Error::argument(format!("two tensors are named {name:?}")));
    }
    tensors.iter().map(|(name, tensor)| Ok((name.to_string(), tensor.erased()?))).collect()
}

/// One format's way to its members, by their number.
pub(super) trait Members: Send + Sync {
    fn describe(&mut self, number: usize) -> io::Result<(DType, Vec<usize>)>;

    fn read(&mut self, number: usize) -> io::Result<Erased>;
}

/// An open `.npz` or safetensors file. A tensor is read only when it is asked for, so one of a
/// type that we lack does not stand in the way of the others.
pub struct Archive {
    path: PathBuf,
    names: Vec<String>,
    /// The number of the last member of each name.
    numbers: HashMap<String, usize>,
    /// What a name may be followed by.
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
                some_of(&self.names)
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
    pub fn names(&self) -> Vec<String> {
        self.names.clone()
    }

    /// A tensor's element type, from its header alone.
    pub fn dtype(&mut self, name: impl AsRef<str>) -> Result<DType> {
        call("dtype", &[]).run(|| {
            Ok(self.with_member(name.as_ref(), |members, number| members.describe(number))?.0)
        })
    }

    /// A tensor's shape, from its header alone.
    pub fn shape(&mut self, name: impl AsRef<str>) -> Result<Vec<usize>> {
        call("shape", &[]).run(|| {
            Ok(self.with_member(name.as_ref(), |members, number| members.describe(number))?.1)
        })
    }

    /// Reads a tensor whose element type is `T`.
    pub fn read<T: Element>(&mut self, name: impl AsRef<str>) -> Result<Tensor<T>> {
        call("read", &[]).run(|| {
            let found = self.dtype(&name)?;
            check_type(&self.path, T::DTYPE, found)?;
            self.read_as(name)
        })
    }

    /// Reads a tensor and converts it as [`Tensor::cast`] does.
    pub fn read_as<T: Element>(&mut self, name: impl AsRef<str>) -> Result<Tensor<T>> {
        call("read_as", &[]).run(|| Ok(self.read_erased(name.as_ref())?.cast()))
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
