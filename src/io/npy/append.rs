//! Writing a `.npy` file chunk by chunk.

use std::io::{Seek, SeekFrom};
use std::marker::PhantomData;
use std::path::Path;

use super::format::write_header;
use crate::base::call::call;
use crate::base::dtype::Element;
use crate::base::error::{Error, Result};
use crate::base::layout::Order;
use crate::device::Device;
use crate::io::appending::Appending;
use crate::tensor::{Erased, Tensor};

/// Starts a `.npy` file whose first axis grows chunk by chunk.
///
/// ```
/// # use strida::{io, prelude::*};
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("x.npy");
/// let mut writer = io::create_npy(&path)?;
/// writer.append(&tensor![[1, 2]])?;
/// writer.append(&tensor![[3, 4], [5, 6]])?;
/// writer.finish()?;
/// assert_eq!(io::read_npy::<i32>(&path)?, tensor![[1, 2], [3, 4], [5, 6]]);
/// # Ok::<(), strida::Error>(())
/// ```
pub fn create_npy<T: Element>(path: impl AsRef<Path>) -> Result<NpyWriter<T>> {
    call("create_npy", &[]).run(|| {
        Ok(NpyWriter {
            file: Appending::new(path.as_ref())?,
            shape: Vec::new(),
            element: PhantomData,
        })
    })
}

/// A `.npy` file that is being written. It appears at its path only in [`finish`](Self::finish), so
/// dropping the writer leaves an existing file intact.
#[derive(Debug)]
#[must_use = "nothing is saved until `finish` is called"]
pub struct NpyWriter<T> {
    file: Appending,
    /// The shape so far, which is empty before the first chunk.
    shape: Vec<usize>,
    element: PhantomData<T>,
}

impl<T: Element> NpyWriter<T> {
    /// Adds a tensor from any device along the first axis.
    ///
    /// # Errors
    ///
    /// [`Error::ShapeMismatch`] if its other axes differ from those of the first chunk.
    /// [`Error::InvalidArgument`] if it has rank 0, or if `T` is `bf16`.
    pub fn append<D: Device>(&mut self, chunk: &Tensor<T, D>) -> Result<()> {
        call("append", &[chunk]).run(|| {
            let (&rows, rest) = chunk
                .shape()
                .split_first()
                .ok_or_else(|| Error::argument("a tensor of rank 0 has no rows"))?;
            if self.shape.get(1..).is_some_and(|own| own != rest) {
                return Err(Error::shapes(
                    &self.shape,
                    chunk.shape(),
                    "they may differ only on the first axis",
                ));
            }
            let elements = Erased::of(chunk)?;
            if self.shape.is_empty() {
                let shape = [&[0], rest].concat();
                self.file.write(|file| write_header(file, T::DTYPE, &shape, Order::RowMajor))?;
                self.shape = shape;
            }
            self.file.write(|file| elements.write_bytes(Order::RowMajor, file))?;
            self.shape[0] = self.shape[0].saturating_add(rows);
            Ok(())
        })
    }

    /// Completes the file, and puts it in the place of any existing one.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if no chunk was appended, or if an earlier write failed.
    pub fn finish(mut self) -> Result<()> {
        call("finish", &[]).run(|| {
            if self.shape.is_empty() {
                return Err(Error::argument("no chunk was appended, so the file has no shape"));
            }
            self.file.write(|file| {
                file.seek(SeekFrom::Start(0))?;
                write_header(file, T::DTYPE, &self.shape, Order::RowMajor)
            })?;
            self.file.finish()
        })
    }
}
