//! The `.npy` format on any stream, through npyz.

use std::io::{self, Read, Write};

use half::f16;
use npyz::{Endianness, NpyHeader, TypeChar, WriterBuilder};

use crate::base::dtype::{DType, Element, with_types};
use crate::base::error::Error;
use crate::base::layout::Order;
use crate::io::elements::Encoding;
use crate::io::fault::{check_shape, invalid};
use crate::tensor::{Erased, Tensor};

/// The longest header that is parsed. That of a plain array of any rank is far shorter.
const MAX_HEADER_BYTES: usize = 10_000;

/// Every type but `bf16`, which NumPy does not have.
macro_rules! with_npy_type {
    ($dtype:expr, $T:ident => $body:expr) => {
        with_types!($dtype, $T => $body;
            Bool bool, U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, U64 u64, I64 i64, F16 f16, F32 f32, F64 f64)
    };
}

#[derive(Clone)]
pub(in crate::io) struct Header {
    pub encoding: Encoding,
    pub shape: Vec<usize>,
    pub data_start: u64,
}

/// The file up to its data, made safe for npyz, which trusts a header's length and shape.
fn read_header(file: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(12).read_to_end(&mut bytes)?;
    let (start, len) = match *bytes.strip_prefix(b"\x93NUMPY").unwrap_or_default() {
        [1, _, low, high, ..] => (10, u16::from_le_bytes([low, high]).into()),
        [_, _, a, b, c, d] => (12, u32::from_le_bytes([a, b, c, d]) as usize),
        _ => return Err(invalid("it does not start as a .npy file does")),
    };
    if len > MAX_HEADER_BYTES {
        return Err(invalid(format!(
            "its header has {len} bytes, and the limit is {MAX_HEADER_BYTES}"
        )));
    }
    let seen = bytes.len();
    bytes.resize(seen.max(start + len), 0);
    file.read_exact(&mut bytes[seen..])?;
    let text = &mut bytes[start..];

    // A plain array's only brackets are its shape's. Refusing others spares the parser deep nesting.
    let count = |wanted: &[u8]| text.iter().filter(|byte| wanted.contains(byte)).count();
    if count(b"([{") > 2 {
        return Err(invalid("its elements are records or have a unit, which no tensor holds"));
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
    check_shape(&extents.ok_or_else(|| invalid("its header has no shape, or an impossible one"))?)?;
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

impl Header {
    /// Reads the start of a stream of `len` bytes, which must be enough for what it claims.
    pub fn read(stream: &mut impl Read, len: u64) -> io::Result<Self> {
        let bytes = read_header(stream)?;
        let (parsed, data_start) = (NpyHeader::from_reader(&bytes[..])?, bytes.len() as u64);
        let foreign = || {
            invalid(format!(
                "its element type {} is not one that a tensor holds",
                parsed.dtype().descr()
            ))
        };
        let dtype = element_type(&parsed.dtype()).ok_or_else(foreign)?;
        let shape: Vec<usize> = parsed.shape().iter().map(|&extent| extent as usize).collect();
        let (needed, held) =
            (u128::from(parsed.len()) * dtype.size() as u128, len.saturating_sub(data_start));
        if needed > held.into() {
            return Err(invalid(format!(
                "the file is cut short: shape {shape:?} of {dtype} needs {needed} bytes from byte {data_start} on, and there are {held}"
            )));
        }
        let order =
            if parsed.order() == npyz::Order::Fortran { Order::ColMajor } else { Order::RowMajor };
        let is_big_endian = matches!(parsed.dtype(), npyz::DType::Plain(plain) if plain.endianness() == Endianness::Big);
        Ok(Self { encoding: Encoding { dtype, order, is_big_endian }, shape, data_start })
    }
}

pub(in crate::io) fn write(stream: impl Write, tensor: &Erased) -> io::Result<()> {
    if tensor.dtype() == DType::BF16 {
        let reason = "the .npy format has no bf16; cast to f32 first, which loses nothing";
        return Err(io::Error::other(Error::argument(reason)));
    }
    check_shape(tensor.shape())?;
    with_npy_type!(tensor.dtype(), T => write_as::<T>(stream, &tensor.cast()))
}

fn write_as<T: Element + npyz::AutoSerialize>(
    stream: impl Write,
    tensor: &Tensor<T>,
) -> io::Result<()> {
    let shape: Vec<u64> = tensor.shape().iter().map(|&extent| extent as u64).collect();
    let (order, in_file_order) = match tensor.layout().copy_order() {
        Order::RowMajor => (npyz::Order::C, tensor.clone()),
        Order::ColMajor => (npyz::Order::Fortran, tensor.t()),
    };
    let options = npyz::WriteOptions::new().default_dtype().shape(&shape).order(order);
    let mut writer = options.writer(stream).begin_nd()?;
    writer.extend(in_file_order.iter().map_err(io::Error::other)?.copied())?;
    writer.finish()
}
