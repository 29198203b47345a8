//! The learned parameters of a fitted step, independent of any device.

use std::collections::BTreeMap;

use crate::base::call::call;
use crate::base::dtype::{Element, Float};
use crate::base::error::{Error, Result};
use crate::device::Device;
use crate::tensor::{Erased, Tensor};

/// The data needed to rebuild a fitted step: a string that names its kind, and named host tensors.
///
/// ```
/// # use strida::{preprocess::State, prelude::*};
/// let state = State::new("my_shift").with("by", &tensor![1.0, 2.0])?;
/// assert_eq!(state.get::<f64>("by")?, tensor![1.0, 2.0]);
/// # Ok::<(), strida::Error>(())
/// ```
#[doc(alias = "state_dict")]
#[derive(Clone, Debug)]
pub struct State {
    pub(super) kind: String,
    pub(super) tensors: BTreeMap<String, Erased>,
    /// The states of nested steps, such as those of a pipeline.
    pub(super) steps: Vec<Self>,
}

impl State {
    /// Creates an empty state. Kinds that start with `strida.` are reserved for the built-in steps.
    pub fn new(kind: impl Into<String>) -> Self {
        Self { kind: kind.into(), tensors: BTreeMap::new(), steps: Vec::new() }
    }

    /// Adds a tensor from any device under `name`, replacing any tensor with that name.
    pub fn with<T: Element, D: Device>(
        mut self,
        name: &str,
        tensor: &Tensor<T, D>,
    ) -> Result<Self> {
        call("with", &[tensor]).run(|| {
            self.tensors.insert(name.to_owned(), Erased::of(tensor)?);
            Ok(self)
        })
    }

    /// Returns the tensor stored under `name`.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if there is no such tensor, or if its element type is not `T`.
    pub fn get<T: Element>(&self, name: &str) -> Result<Tensor<T>> {
        call("get", &[]).run(|| match self.tensors.get(name) {
            Some(tensor) if tensor.dtype() == T::DTYPE => Ok(tensor.cast()),
            Some(tensor) => {
                Err(self
                    .invalid_entry(name, &format!("holds {}, not {}", tensor.dtype(), T::DTYPE)))
            }
            None => Err(self.invalid_entry(name, "is missing")),
        })
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.tensors.contains_key(name)
    }

    pub(super) fn invalid_entry(&self, name: &str, what: &str) -> Error {
        Error::argument(format!("{name:?} of the step {:?} {what}", self.kind))
    }

    pub(super) fn with_list<T: Element>(
        self,
        name: &str,
        list: impl IntoIterator<Item = T>,
    ) -> Result<Self> {
        let list: Vec<T> = list.into_iter().collect();
        let len = list.len();
        self.with(name, &Tensor::from_vec(list, [len])?)
    }

    pub(super) fn with_counts(
        self,
        name: &str,
        counts: impl IntoIterator<Item = usize>,
    ) -> Result<Self> {
        self.with_list(name, counts.into_iter().map(|count| count as u64))
    }

    pub(super) fn with_setting<T: Element>(self, name: &str, value: T) -> Result<Self> {
        self.with(name, &Tensor::scalar(value))
    }

    /// Saves strings as their UTF-8 bytes under `name`, and their lengths under `name.lengths`.
    pub(super) fn with_texts(
        self,
        name: &str,
        texts: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<Self> {
        let (mut bytes, mut lengths) = (Vec::new(), Vec::new());
        for text in texts {
            bytes.extend(text.as_ref().bytes());
            lengths.push(text.as_ref().len());
        }
        self.with_list(name, bytes)?.with_counts(&format!("{name}.lengths"), lengths)
    }

    pub(super) fn texts(&self, name: &str) -> Result<Vec<String>> {
        let bytes = self.list::<u8>(name)?;
        let mut rest = &bytes[..];
        let text = |length: usize| Some(str::from_utf8(rest.split_off(..length)?).ok()?.to_owned());
        let texts: Option<_> =
            self.counts(&format!("{name}.lengths"))?.into_iter().map(text).collect();
        texts.ok_or_else(|| self.invalid_entry(name, "is not text of its lengths"))
    }

    /// Reads a list of the step's columns.
    pub(super) fn columns(&self, name: &str) -> Result<Vec<usize>> {
        let (columns, width) = (self.counts(name)?, self.width()?);
        match columns.iter().all(|&column| column < width) {
            true => Ok(columns),
            false => Err(self.invalid_entry(name, "does not name columns of the table")),
        }
    }

    pub(super) fn list<T: Element>(&self, name: &str) -> Result<Vec<T>> {
        self.get(name)?.to_vec()
    }

    pub(super) fn counts(&self, name: &str) -> Result<Vec<usize>> {
        Ok(self.list::<u64>(name)?.into_iter().map(|count| count as usize).collect())
    }

    pub(super) fn setting<T: Element>(&self, name: &str) -> Result<T> {
        self.get(name)?.item().map_err(|_| self.invalid_entry(name, "is not one value"))
    }

    /// The number of columns that the step takes.
    pub(super) fn width(&self) -> Result<usize> {
        Ok(self.setting::<u64>("width")? as usize)
    }

    pub(super) fn of_width(kind: &str, width: usize) -> Result<Self> {
        Self::new(kind).with_setting("width", width as u64)
    }

    /// Reads statistics stored as `f64`, checks their shape, and puts them on `device` as `T`.
    pub(super) fn statistics<T: Float, D: Device>(
        &self,
        name: &str,
        shape: &[usize],
        device: &D,
    ) -> Result<Tensor<T, D>> {
        let statistics = self.get::<f64>(name)?;
        if statistics.shape() != shape {
            return Err(self.invalid_entry(
                name,
                &format!("has the shape {:?}, not {shape:?}", statistics.shape()),
            ));
        }
        statistics.cast().to(device)?.eval()
    }

    /// Like [`statistics`](Self::statistics), for a vector with one value per column.
    pub(super) fn by_column<T: Float, D: Device>(
        &self,
        name: &str,
        device: &D,
    ) -> Result<Tensor<T, D>> {
        self.statistics(name, &[self.width()?], device)
    }
}
