//! Errors and checks for file contents. Readers use `io::Error`, and the public call converts it to
//! an [`Error`] with the path.

use std::io;
use std::path::Path;

use crate::base::dtype::DType;
use crate::base::error::{Error, Result, UNNAMED};
use crate::base::layout::{MAX_AXES, check_size};

pub(crate) fn invalid(reason: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, reason.into())
}

pub(crate) trait InFile<T> {
    fn in_file(self, path: &Path) -> Result<T>;
}

impl<T> InFile<T> for io::Result<T> {
    fn in_file(self, path: &Path) -> Result<T> {
        let path = path.to_owned();
        self.map_err(|source| match source.downcast::<Error>() {
            Ok(ours) => ours,
            Err(source) => match source.kind() {
                io::ErrorKind::InvalidData => {
                    Error::Format { op: UNNAMED, path, reason: source.to_string() }
                }
                io::ErrorKind::UnexpectedEof => {
                    Error::Format { op: UNNAMED, path, reason: "the file is cut short".into() }
                }
                _ => Error::Io { op: UNNAMED, path, source },
            },
        })
    }
}

pub(super) fn check_shape(shape: &[usize]) -> io::Result<()> {
    if shape.len() > MAX_AXES {
        return Err(invalid(format!(
            "the shape has {} axes, and the limit is {MAX_AXES}",
            shape.len()
        )));
    }
    check_size(shape).map_err(|_| invalid(format!("shape {shape:?} is an impossible one")))
}

pub(super) fn check_type(path: &Path, expected: DType, found: DType) -> Result<()> {
    if found == expected {
        Ok(())
    } else {
        Err(Error::DTypeMismatch { op: UNNAMED, path: path.to_owned(), expected, found })
    }
}
