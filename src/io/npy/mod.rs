//! NumPy's `.npy` files.

mod append;
pub(super) mod format;

use std::fmt;
use std::fs::File;
use std::io::{self, BufReader};
use std::marker::PhantomData;
use std::ops::Range;
use std::path::{Path, PathBuf};

pub use self::append::{NpyWriter, create_npy};
use self::format::Header;
use super::elements::Source;
use super::fault::{InFile, check_type};
use super::{atomic, elements, mapping};
use crate::base::call::call;
use crate::base::dtype::{DType, Element};
use crate::base::error::{Error, Result};
use crate::base::layout::Order;
use crate::base::progress::{Progress, Reporter};
use crate::device::Device;
use crate::tensor::{Erased, Tensor};

/// An open `.npy` file whose header has been read.
pub struct NpyFile {
    path: PathBuf,
    file: File,
    header: Header,
}

/// Reads a `.npy` file whose element type is `T`. A Fortran-order file gives a column-major tensor.
///
/// ```
/// # use strida::{io, prelude::*};
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("x.npy");
/// io::write_npy(&path, &tensor![[1_u8, 2], [3, 4]])?;
/// let x: Tensor<u8> = io::read_npy(&path)?;
/// assert_eq!(x, tensor![[1, 2], [3, 4]]);
/// assert_eq!(io::open_npy(&path)?.read_as::<f32>()?, x.cast());
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// [`Error::DTypeMismatch`] if the file's element type is not `T`, and the errors of [`open_npy`].
#[doc(alias = "load")]
pub fn read_npy<T: Element>(path: impl AsRef<Path>) -> Result<Tensor<T>> {
    call("read_npy", &[]).run(|| open_npy(path).and_then(|file| file.read()))
}

/// Maps a `.npy` file into memory without copying it. The operating system reads each part when it is
/// first used, so the file may be larger than memory.
///
/// A write to the tensor never reaches the file. It first copies the tensor, as for shared storage.
///
/// ```
/// # use strida::{io, prelude::*};
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("x.npy");
/// io::write_npy(&path, &tensor![[1_u8, 2], [3, 4]])?;
/// // SAFETY: nothing changes the file.
/// let x: Tensor<u8> = unsafe { io::map_npy(&path)? };
/// assert_eq!(x.take(&tensor![1], 0)?, tensor![[3, 4]]);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// Those of [`read_npy`], and [`Error::Format`] if the elements are in the other byte order or are not
/// aligned.
///
/// # Safety
///
/// No program may change or shorten the file while the tensor, a view of it or a pending result of
/// it lives. strida's own writers replace a file instead of changing it, so they are safe.
#[doc(alias("memmap", "mmap_mode", "mmap"))]
pub unsafe fn map_npy<T: Element>(path: impl AsRef<Path>) -> Result<Tensor<T>> {
    call("map_npy", &[]).run(|| {
        let NpyFile { path, file, header } = open_npy(path)?;
        check_type(&path, T::DTYPE, header.encoding.dtype)?;
        // SAFETY: the caller guarantees the file, and `Header::read` has checked its length.
        let mapped =
            unsafe { mapping::map(&file, header.data_start, header.encoding, &header.shape) };
        Ok(mapped.in_file(&path)?.cast())
    })
}

/// Opens a `.npy` file and reads only its header. Format versions 1 to 3 and both byte orders are
/// supported.
///
/// A file that is shorter than its header claims is rejected here, before the tensor is allocated.
///
/// ```
/// # use strida::{io, prelude::*};
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("file");
/// io::write_npy(&path, &tensor![1_u8, 2])?;
/// let file = io::open_npy(&path)?;
/// assert_eq!((file.dtype(), file.shape()), (DType::U8, &[2][..]));
/// assert_eq!(file.read_as::<f32>()?, tensor![1.0, 2.0]);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// [`Error::Format`] if the header is damaged, the element type is unsupported, or the file is
/// truncated.
pub fn open_npy(path: impl AsRef<Path>) -> Result<NpyFile> {
    call("open_npy", &[]).run(|| {
        let path = path.as_ref();
        let open = || {
            let file = File::open(path)?;
            let header = Header::read(&mut BufReader::new(&file), file.metadata()?.len())?;
            io::Result::Ok(NpyFile { path: path.to_owned(), file, header })
        };
        open().in_file(path)
    })
}

/// Writes a tensor from any device as a `.npy` file. If that fails, an existing file is left
/// intact.
///
/// # Errors
///
/// [`Error::InvalidArgument`] if `T` is `bf16`, which the format lacks.
#[doc(alias = "save")]
pub fn write_npy<T: Element, D: Device>(
    path: impl AsRef<Path>,
    tensor: &Tensor<T, D>,
) -> Result<()> {
    call("write_npy", &[tensor]).run(|| {
        let (path, tensor) = (path.as_ref(), Erased::of(tensor)?);
        atomic::replace(path, |file| format::write(file, &tensor)).in_file(path)
    })
}

impl NpyFile {
    /// The type of the elements in the file.
    pub fn dtype(&self) -> DType {
        self.header.encoding.dtype
    }

    /// The shape of the tensor in the file.
    pub fn shape(&self) -> &[usize] {
        &self.header.shape
    }

    /// Reads the whole tensor.
    ///
    /// # Errors
    ///
    /// [`Error::DTypeMismatch`] if the file's element type is not `T`. [`read_as`](Self::read_as)
    /// converts instead.
    pub fn read<T: Element>(&self) -> Result<Tensor<T>> {
        call("read", &[]).run(|| {
            check_type(&self.path, T::DTYPE, self.dtype())?;
            self.read_as()
        })
    }

    /// Reads the elements and converts them as [`Tensor::cast`] does.
    pub fn read_as<T: Element>(&self) -> Result<Tensor<T>> {
        call("read_as", &[]).run(|| self.read_rows(None).in_file(&self.path)?.converted())
    }

    /// Returns an iterator that reads `rows` entries of the first axis at a time, converted to `T`.
    /// The file may therefore be larger than memory.
    ///
    /// ```
    /// # use strida::{io, prelude::*};
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("x.npy");
    /// io::write_npy(&path, &tensor![[1, 2], [3, 4], [5, 6]])?;
    /// let chunks: Vec<_> = io::open_npy(&path)?.chunks::<i32>(2)?.collect::<Result<_, _>>()?;
    /// assert_eq!(chunks, [tensor![[1, 2], [3, 4]], tensor![[5, 6]]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if `rows` is 0 or the tensor has rank 0.
    pub fn chunks<T: Element>(self, rows: usize) -> Result<NpyChunks<T>> {
        call("chunks", &[]).run(|| {
            let Some(&total) = self.shape().first().filter(|_| rows > 0) else {
                return Err(Error::argument(format!(
                    "shape {:?} has no chunks of {rows} rows",
                    self.shape()
                )));
            };
            Ok(NpyChunks {
                file: self,
                left: 0..total,
                rows,
                reporter: Reporter::default(),
                element: PhantomData,
            })
        })
    }

    /// Reads a range of the first axis, or the whole tensor if `rows` is `None`.
    fn read_rows(&self, rows: Option<Range<usize>>) -> io::Result<Erased> {
        let (header, mut shape) = (&self.header, self.shape().to_vec());
        // In Fortran order, a range of rows is one contiguous run in each column.
        let (mut runs, mut first, mut step) = (1, 0, 0);
        if let Some(rows) = rows {
            let width: usize = shape[1..].iter().product();
            (runs, first, step) = match header.encoding.order {
                // An array without elements can claim more rows than a file has bytes.
                _ if width == 0 => (1, 0, 0),
                Order::RowMajor => (1, rows.start * width, 0),
                Order::ColMajor => (width, rows.start, shape[0]),
            };
            shape[0] = rows.len();
        }
        let [first, step] = [first, step].map(|count| (count * self.dtype().size()) as u64);
        let source =
            Source::File { file: &self.file, start: header.data_start + first, runs, step };
        elements::read(source, header.encoding, &shape)
    }
}

impl fmt::Debug for NpyFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NpyFile")
            .field("path", &self.path)
            .field("dtype", &self.dtype())
            .field("shape", &self.shape())
            .finish()
    }
}

/// The iterator that [`NpyFile::chunks`] returns. It stops after an error.
#[derive(Debug)]
#[must_use]
pub struct NpyChunks<T> {
    file: NpyFile,
    left: Range<usize>,
    rows: usize,
    reporter: Reporter,
    element: PhantomData<T>,
}

impl<T> NpyChunks<T> {
    /// Calls `callback` after each chunk, with the number of rows read so far.
    pub fn on_progress(self, callback: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self { reporter: Reporter::new(callback), ..self }
    }
}

impl<T: Element> Iterator for NpyChunks<T> {
    type Item = Result<Tensor<T>>;

    fn next(&mut self) -> Option<Self::Item> {
        let rows = self.left.start..self.left.start + self.rows.min(self.left.len());
        self.left.start = rows.end;
        let chunk = (!rows.is_empty()).then(|| self.file.read_rows(Some(rows)))?;
        match chunk {
            Ok(_) => self.reporter.report(self.left.start as u64, self.left.end as u64),
            Err(_) => self.left.start = self.left.end,
        }
        Some(call("chunks", &[]).run(|| chunk.in_file(&self.file.path)?.converted()))
    }
}
