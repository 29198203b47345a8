//! The one error type of the crate.

use std::path::PathBuf;
use std::time::Duration;

use super::dtype::DType;

/// The result of every call that can fail on its arguments or its device.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The placeholder for an error's `op`. The public call that returns the error replaces it with the
/// call's own name.
pub(crate) const UNNAMED: &str = "strida";

/// Why a call failed. A call that fails changes nothing and can be tried again.
///
/// `op` names the operation. Messages may be reworded; the variants and their fields stay.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message shows what its fields mean")]
pub enum Error {
    /// Two shapes are incompatible.
    #[error("{op}: shapes {left:?} and {right:?} do not fit: {reason}")]
    #[non_exhaustive]
    ShapeMismatch { op: &'static str, left: Vec<usize>, right: Vec<usize>, reason: &'static str },

    /// The tensor does not have the given axis.
    #[error("{op}: axis {axis} is out of range for shape {shape:?}")]
    #[non_exhaustive]
    AxisOutOfRange { op: &'static str, axis: i128, shape: Vec<usize> },

    /// An index lies past either end of its axis.
    #[error("{op}: index {index} is out of range for axis {axis} of shape {shape:?}")]
    #[non_exhaustive]
    IndexOutOfRange { op: &'static str, index: i128, axis: usize, shape: Vec<usize> },

    /// An argument is invalid in a way that no other variant describes.
    #[error("{op}: {reason}")]
    #[non_exhaustive]
    InvalidArgument { op: &'static str, reason: String },

    /// A matrix has no inverse. `matrix` is its index in the batch, and `pivot` counts from 0.
    #[error("{op}: {} is singular: pivot {pivot} is zero", in_batch(matrix))]
    #[non_exhaustive]
    Singular { op: &'static str, matrix: Vec<usize>, pivot: usize },

    /// A matrix is not positive definite. `matrix` is its index in the batch, and `pivot` counts
    /// from 0.
    #[error("{op}: {} is not positive definite: pivot {pivot} is not positive", in_batch(matrix))]
    #[non_exhaustive]
    NotPositiveDefinite { op: &'static str, matrix: Vec<usize>, pivot: usize },

    /// An iterative method did not converge for a matrix. `matrix` is its index in the batch.
    #[error("{op}: the iteration did not converge for {}", in_batch(matrix))]
    #[non_exhaustive]
    NotConverged { op: &'static str, matrix: Vec<usize> },

    /// A file holds a different element type from the one requested.
    #[error("{op}: {} holds {found}, not {expected}; open the file and call `read_as` to convert", path.display())]
    #[non_exhaustive]
    DTypeMismatch { op: &'static str, path: PathBuf, expected: DType, found: DType },

    /// The operands of one operation are on different devices.
    #[error("{op}: the operands are on {left} and {right}; move one with `to`")]
    #[non_exhaustive]
    DeviceMismatch { op: &'static str, left: String, right: String },

    /// A device, or a library or capability that the operation needs from it, is missing.
    #[error("{op}: {device} is unavailable: {reason}")]
    #[non_exhaustive]
    Unavailable { op: &'static str, device: String, reason: String },

    /// The device cannot allocate a tensor. `free` is the number of bytes left of the device's
    /// memory or memory limit. If the tensor exceeds the device's maximum buffer size, `largest` is
    /// that size.
    #[error("{op}: {device} is out of memory: cannot allocate {bytes} bytes{}", describe_free_memory(*free, *largest))]
    #[non_exhaustive]
    OutOfMemory {
        op: &'static str,
        device: String,
        bytes: u128,
        free: Option<u64>,
        largest: Option<u64>,
    },

    /// A timeout set in [`Config`](crate::Config) expired. The device continues its work.
    #[error("{op}: {device} was not ready within {limit:?}")]
    #[non_exhaustive]
    TimedOut { op: &'static str, device: String, limit: Duration },

    /// The driver reported an unrecoverable error. All tensors on the device are lost.
    #[error("{op}: {device} is lost until the process restarts: {message}")]
    #[non_exhaustive]
    DeviceLost { op: &'static str, device: String, message: String },

    /// A driver, a kernel compiler or a vendor library reported a failure.
    #[error("{op}: {device} failed: {message}")]
    #[non_exhaustive]
    Device { op: &'static str, device: String, message: String },

    /// The operating system could not read or write a file.
    #[error("{op}: {}: {source}", path.display())]
    #[non_exhaustive]
    Io { op: &'static str, path: PathBuf, source: std::io::Error },

    /// A file is damaged, or holds something that a tensor cannot.
    #[error("{op}: {}: {reason}", path.display())]
    #[non_exhaustive]
    Format { op: &'static str, path: PathBuf, reason: String },

    /// Another process that takes part in this call has failed, or cannot be reached.
    #[error("{op}: {reason}")]
    #[non_exhaustive]
    Communication { op: &'static str, reason: String },

    /// A loader could not make the sample with this index. `source` says why.
    #[error("{op}: sample {index}: {source}")]
    #[non_exhaustive]
    Sample { op: &'static str, index: usize, source: Box<Error> },
}

fn describe_free_memory(free: Option<u64>, largest: Option<u64>) -> String {
    let free = free.map(|free| format!(", with {free} free"));
    let largest = largest.map(|largest| {
        format!("; one buffer can hold at most {largest} (CL_DEVICE_MAX_MEM_ALLOC_SIZE)")
    });
    free.into_iter().chain(largest).collect()
}

fn in_batch(index: &[usize]) -> String {
    if index.is_empty() { "the matrix".into() } else { format!("matrix {index:?}") }
}

impl Error {
    /// Creates an [`InvalidArgument`](Self::InvalidArgument) error. Use it in your own code that
    /// returns this type, such as a pipeline step.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(Error::invalid("fit", "it has no rows").to_string(), "fit: it has no rows");
    /// ```
    pub fn invalid(op: &'static str, reason: impl Into<String>) -> Self {
        Self::InvalidArgument { op, reason: reason.into() }
    }

    /// Creates an [`Error::Communication`], for code that connects processes.
    pub fn communication(op: &'static str, reason: impl Into<String>) -> Self {
        Self::Communication { op, reason: reason.into() }
    }

    pub(crate) fn argument(reason: impl Into<String>) -> Self {
        Self::invalid(UNNAMED, reason)
    }

    /// Says where a bad argument was, in terms that the code which found it did not know.
    pub(crate) fn within(self, place: impl std::fmt::Display) -> Self {
        match self {
            Self::InvalidArgument { reason, .. } => Self::argument(format!("{place}: {reason}")),
            other => other,
        }
    }

    pub(crate) fn shapes(left: &[usize], right: &[usize], reason: &'static str) -> Self {
        Self::ShapeMismatch { op: UNNAMED, left: left.to_vec(), right: right.to_vec(), reason }
    }

    pub(crate) fn unavailable(device: impl Into<String>, reason: impl Into<String>) -> Self {
        Self::Unavailable { op: UNNAMED, device: device.into(), reason: reason.into() }
    }

    #[cfg(any(feature = "cuda", feature = "opencl"))]
    pub(crate) fn failure(device: &str, message: String) -> Self {
        Self::Device { op: UNNAMED, device: device.to_owned(), message }
    }

    pub(crate) fn device_mismatch(left: &str, right: &str) -> Self {
        Self::DeviceMismatch { op: UNNAMED, left: left.into(), right: right.into() }
    }

    pub(crate) fn out_of_memory(device: &str, bytes: u128) -> Self {
        Self::OutOfMemory {
            op: UNNAMED,
            device: device.to_owned(),
            bytes,
            free: None,
            largest: None,
        }
    }

    #[cold]
    pub(super) fn renamed(mut self, name: &'static str) -> Self {
        let (Error::ShapeMismatch { op, .. }
        | Error::AxisOutOfRange { op, .. }
        | Error::IndexOutOfRange { op, .. }
        | Error::InvalidArgument { op, .. }
        | Error::Singular { op, .. }
        | Error::NotPositiveDefinite { op, .. }
        | Error::NotConverged { op, .. }
        | Error::DTypeMismatch { op, .. }
        | Error::DeviceMismatch { op, .. }
        | Error::Unavailable { op, .. }
        | Error::OutOfMemory { op, .. }
        | Error::TimedOut { op, .. }
        | Error::DeviceLost { op, .. }
        | Error::Device { op, .. }
        | Error::Io { op, .. }
        | Error::Format { op, .. }
        | Error::Communication { op, .. }
        | Error::Sample { op, .. }) = &mut self;
        *op = name;
        self
    }
}

/// Operators and indexing cannot return an error, so they panic with its message.
#[inline(always)]
#[track_caller]
pub(crate) fn or_panic<T>(result: Result<T>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic_with(error),
    }
}

#[cold]
#[track_caller]
fn panic_with(error: Error) -> ! {
    panic!("{error}")
}
