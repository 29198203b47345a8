//! NumPy's `.npy` files, through npyz.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use half::f16;
use npyz::{NpyHeader, TypeChar, WriterBuilder};

use super::atomic;
use crate::device::Device;
use crate::dtype::{DType, Element, with_types};
use crate::error::{During, Error, Result};
use crate::layout::{Order, check_size};
use crate::tensor::{Tensor, try_vec};

/// The longest header that is parsed. That of a plain array of any rank is far shorter.
const MOST_HEADER_BYTES: usize = 10_000;

/// Every type but `bf16`, which NumPy does not have.
macro_rules! with_npy_type {
    ($dtype:expr, $T:ident => $body:expr) => {
        with_types!($dtype, $T => $body;
            Bool bool, U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, U64 u64, I64 i64, F16 f16, F32 f32, F64 f64)
    };
}

/// An open `.npy` file whose header has been read.
pub struct NpyFile {
    path: PathBuf,
    file: Mutex<File>,
    header: NpyHeader,
    data_start: u64,
    dtype: DType,
    shape: Vec<usize>,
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
pub fn read_npy<T: Element>(path: impl AsRef<Path>) -> Result<Tensor<T>> {
    open_npy(path).and_then(|file| file.read()).during("read_npy")
}

/// Opens a `.npy` file, of format 1 to 3 and either byte order, and reads its header alone.
///
/// A file that is shorter than its header claims is refused here, before anything is allocated.
pub fn open_npy(path: impl AsRef<Path>) -> Result<NpyFile> {
    let path = path.as_ref();
    NpyFile::open(path).map_err(|source| file_error("open_npy", path, source))
}

/// Writes a tensor from any device as a `.npy` file. If that fails, an existing file stays whole.
pub fn write_npy<T: Element, D: Device>(
    path: impl AsRef<Path>,
    tensor: &Tensor<T, D>,
) -> Result<()> {
    let (op, path) = ("write_npy", path.as_ref());
    if T::DTYPE == DType::BF16 {
        return Err(Error::invalid(
            op,
            "the .npy format has no bf16; cast to f32 first, which loses nothing",
        ));
    }
    let tensor = tensor.cpu().during(op)?;
    with_npy_type!(T::DTYPE, U => write::<U>(path, &tensor.cast())).during(op)
}

fn write<T: Element + npyz::AutoSerialize>(path: &Path, tensor: &Tensor<T>) -> Result<()> {
    let shape: Vec<u64> = tensor.shape().iter().map(|&extent| extent as u64).collect();
    let (order, in_file_order) = match tensor.layout().copy_order() {
        Order::RowMajor => (npyz::Order::C, tensor.clone()),
        Order::ColMajor => (npyz::Order::Fortran, tensor.t()),
    };
    let elements = in_file_order.iter()?;
    let written = atomic::replace(path, |file| {
        let options = npyz::WriteOptions::new().default_dtype().shape(&shape).order(order);
        let mut writer = options.writer(file).begin_nd()?;
        writer.extend(elements.copied())?;
        writer.finish()
    });
    written.map_err(|source| file_error("write_npy", path, source))
}

fn file_error(op: &'static str, path: &Path, source: io::Error) -> Error {
    let path = path.to_owned();
    match source.kind() {
        io::ErrorKind::InvalidData => Error::Format { op, path, reason: source.to_string() },
        io::ErrorKind::UnexpectedEof => {
            Error::Format { op, path, reason: "the file is cut short".into() }
        }
        _ => Error::Io { op, path, source },
    }
}

fn invalid(reason: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, reason)
}

/// The file up to its data, made safe for npyz, which trusts a header's length and shape.
fn read_header(file: &mut File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(12).read_to_end(&mut bytes)?;
    let (start, len) = match *bytes.strip_prefix(b"\x93NUMPY").unwrap_or_default() {
        [1, _, low, high, ..] => (10, u16::from_le_bytes([low, high]).into()),
        [_, _, a, b, c, d] => (12, u32::from_le_bytes([a, b, c, d]) as usize),
        _ => return Err(invalid("it does not start as a .npy file does".into())),
    };
    if len > MOST_HEADER_BYTES {
        return Err(invalid(format!(
            "its header has {len} bytes, and the limit is {MOST_HEADER_BYTES}"
        )));
    }
    bytes.resize(start + len, 0);
    file.seek(SeekFrom::Start(start as u64))?;
    let text = &mut bytes[start..];
    file.read_exact(text)?;

    // A plain array's only brackets are its shape's. Refusing others spares the parser deep nesting.
    let count = |wanted: &[u8]| text.iter().filter(|byte| wanted.contains(byte)).count();
    if count(b"([{") > 2 {
        return Err(invalid(
            "its elements are records or have a unit, which no tensor holds".into(),
        ));
    }
    let shape = text
        .rsplit_mut(|&byte| byte == b'(')
        .next()
        .and_then(|rest| rest.split_mut(|&byte| byte == b')').next());
    let shape = shape.unwrap_or_default();
    // Python 2 wrote long integers as `2L`.
    shape.iter_mut().filter(|byte| **byte == b'L').for_each(|suffix| *suffix = b' ');
    let shape = String::from_utf8_lossy(shape);
    let extents = shape.split(',').map(str::trim).filter(|extent| !extent.is_empty());
    let extents: Option<Vec<usize>> = extents.map(|extent| extent.parse().ok()).collect();
    if extents.is_none_or(|extents| check_size("open_npy", &extents).is_err()) {
        return Err(invalid("its header has no shape, or an impossible one".into()));
    }
    Ok(bytes)
}

fn element_type(descriptor: &npyz::DType) -> Option<DType> {
    let npyz::DType::Plain(plain) = descriptor else { return None };
    let candidates: &[DType] = match plain.type_char() {
        TypeChar::Bool => &[DType::Bool],
        TypeChar::Uint => &[DType::U8, DType::U16, DType::U32, DType::U64],
        TypeChar::Int => &[DType::I8, DType::I16, DType::I32, DType::I64],
        TypeChar::Float => &[DType::F16, DType::F32, DType::F64],
        _ => &[],
    };
    candidates.iter().copied().find(|dtype| Some(dtype.size()) == plain.num_bytes())
}

impl NpyFile {
    fn open(path: &Path) -> io::Result<Self> {
        let mut file = File::open(path)?;
        let bytes = read_header(&mut file)?;
        let (header, data_start) = (NpyHeader::from_reader(&bytes[..])?, bytes.len() as u64);
        let dtype = element_type(&header.dtype()).ok_or_else(|| {
            invalid(format!(
                "its element type {} is not one that a tensor holds",
                header.dtype().descr()
            ))
        })?;
        let shape: Vec<usize> = header.shape().iter().map(|&extent| extent as usize).collect();
        let (needed, held) = (
            u128::from(header.len()) * dtype.size() as u128,
            file.metadata()?.len().saturating_sub(data_start),
        );
        if needed > held.into() {
            return Err(invalid(format!(
                "the file is cut short: shape {shape:?} of {dtype} needs {needed} bytes from byte {data_start} on, and there are {held}"
            )));
        }
        Ok(Self { path: path.to_owned(), file: Mutex::new(file), header, data_start, dtype, shape })
    }

    /// The type of the elements in the file.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The shape of the tensor in the file.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Reads the elements, whose type must be `T`.
    pub fn read<T: Element>(&self) -> Result<Tensor<T>> {
        if self.dtype != T::DTYPE {
            return Err(Error::DTypeMismatch {
                op: "read",
                path: self.path.clone(),
                expected: T::DTYPE,
                found: self.dtype,
            });
        }
        self.read_as().during("read")
    }

    /// Reads the elements and converts them as [`Tensor::cast`] does.
    pub fn read_as<T: Element>(&self) -> Result<Tensor<T>> {
        with_npy_type!(self.dtype, Stored => self.read_stored::<Stored>().map(|stored| stored.cast()))
    }

    fn read_stored<T: Element + npyz::Deserialize>(&self) -> Result<Tensor<T>> {
        let mut elements = try_vec("read_as", self.shape.iter().product())?;
        let mut read = || {
            let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
            file.seek(SeekFrom::Start(self.data_start))?;
            let data = npyz::NpyFile::with_header(
                self.header.clone(),
                BufReader::with_capacity(1 << 16, &*file),
            );
            data.data()
                .map_err(io::Error::other)?
                .try_for_each(|element| element.map(|element| elements.push(element)))
        };
        read().map_err(|source| file_error("read_as", &self.path, source))?;
        let order = if self.header.order() == npyz::Order::Fortran {
            Order::ColMajor
        } else {
            Order::RowMajor
        };
        Tensor::from_vec_in(elements, &self.shape, order)
    }
}

impl std::fmt::Debug for NpyFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("NpyFile")
            .field("path", &self.path)
            .field("dtype", &self.dtype)
            .field("shape", &self.shape)
            .finish()
    }
}
