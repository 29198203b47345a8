//! The `.npy` format on any stream.
//!
//! A file starts with a magic string, a version and the length of its header. The header is a Python
//! dictionary such as `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }`, and the elements
//! follow it.

use std::io::{self, Read, Write};

use crate::base::dtype::DType;
use crate::base::error::Error;
use crate::base::layout::Order;
use crate::io::elements::Encoding;
use crate::io::fault::{check_shape, invalid};
use crate::tensor::Erased;

const MAGIC: &[u8] = b"\x93NUMPY";
/// The longest header that is parsed. That of a plain array of any rank is far shorter.
const MAX_HEADER_BYTES: usize = 10_000;
/// The header is padded so that the elements start at a multiple of this.
const ALIGNMENT: usize = 64;

const MAX_EXTENT_DIGITS: usize = 21;

/// NumPy's other names for the types, whose width is the same on every 64-bit platform.
const ALIASES: [(&str, &[&str]); 14] = [
    ("b1", &["?", "bool"]),
    ("u1", &["B", "uint8"]),
    ("i1", &["b", "int8"]),
    ("u2", &["H", "uint16"]),
    ("i2", &["h", "int16"]),
    ("u4", &["I", "uint32"]),
    ("i4", &["i", "int32"]),
    ("u8", &["Q", "uint64"]),
    ("i8", &["q", "int64"]),
    ("f2", &["e", "float16"]),
    ("f4", &["f", "float32"]),
    ("f8", &["d", "float64"]),
    ("c8", &["F", "complex64"]),
    ("c16", &["D", "complex128"]),
];

/// NumPy's code for each type. It has no `bf16`.
const TYPES: [(DType, &str); 14] = [
    (DType::Bool, "b1"),
    (DType::U8, "u1"),
    (DType::I8, "i1"),
    (DType::U16, "u2"),
    (DType::I16, "i2"),
    (DType::U32, "u4"),
    (DType::I32, "i4"),
    (DType::U64, "u8"),
    (DType::I64, "i8"),
    (DType::F16, "f2"),
    (DType::F32, "f4"),
    (DType::F64, "f8"),
    (DType::ComplexF32, "c8"),
    (DType::ComplexF64, "c16"),
];

#[derive(Clone)]
pub(in crate::io) struct Header {
    pub encoding: Encoding,
    pub shape: Vec<usize>,
    pub data_start: u64,
}

impl Header {
    /// Reads the start of a stream of `len` bytes, which must be enough for what it claims.
    pub fn read(stream: &mut impl Read, len: u64) -> io::Result<Self> {
        let (text, data_start) = read_dictionary(stream)?;
        let (encoding, shape) = parse_dictionary(&text)?;
        let dtype = encoding.dtype;
        let needed = shape.iter().product::<usize>() as u128 * dtype.size() as u128;
        let held = len.saturating_sub(data_start);
        if needed > held.into() {
            return Err(invalid(format!(
                "the file is cut short: shape {shape:?} of {dtype} needs {needed} bytes from byte {data_start} on, and there are {held}"
            )));
        }
        Ok(Self { encoding, shape, data_start })
    }
}

/// Returns the header's text, and the position of the first element.
fn read_dictionary(stream: &mut impl Read) -> io::Result<(String, u64)> {
    let mut bytes = Vec::new();
    stream.take(12).read_to_end(&mut bytes)?;
    let (start, len) = match *bytes.strip_prefix(MAGIC).unwrap_or_default() {
        [1, 0, low, high, ..] => (10, u16::from_le_bytes([low, high]).into()),
        [2 | 3, 0, a, b, c, d] => (12, u32::from_le_bytes([a, b, c, d]) as usize),
        [major, minor, _, _, _, _] => {
            return Err(invalid(format!("its format has the unknown version {major}.{minor}")));
        }
        _ => return Err(invalid("it does not start as a .npy file does")),
    };
    if len > MAX_HEADER_BYTES {
        return Err(invalid(format!(
            "its header has {len} bytes, and the limit is {MAX_HEADER_BYTES}"
        )));
    }
    let seen = bytes.len();
    bytes.resize(seen.max(start + len), 0);
    stream.read_exact(&mut bytes[seen..])?;
    Ok((String::from_utf8_lossy(&bytes[start..]).into_owned(), bytes.len() as u64))
}

/// Writers differ in their quotes, spaces and order of keys, so none of these matters.
fn parse_dictionary(text: &str) -> io::Result<(Encoding, Vec<usize>)> {
    let text = text.replace('"', "'");
    let entries = text.trim().strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
    let entries = entries.ok_or_else(|| invalid("its header is not a dictionary"))?;
    // The text from a key's value to the end of the dictionary.
    let value = |key: &str| {
        let rest = entries.split_once(&format!("'{key}'")).map(|(_, rest)| rest.trim_start());
        let value = rest.and_then(|rest| rest.strip_prefix(':')).map(str::trim_start);
        value.ok_or_else(|| invalid(format!("its header has no `{key}`")))
    };

    let descriptor = enclosed(value("descr")?, "'", "'").filter(|code| !code.contains('['));
    let descriptor = descriptor
        .ok_or_else(|| invalid("its elements are records or have a unit, which no tensor holds"))?;
    let (dtype, is_big_endian) = parse_descriptor(descriptor).ok_or_else(|| {
        invalid(format!("its element type '{descriptor}' is not one that a tensor holds"))
    })?;
    let order = match value("fortran_order")?.split(',').next().map(str::trim_end) {
        Some("False") => Order::RowMajor,
        Some("True") => Order::ColMajor,
        _ => return Err(invalid("its header's `fortran_order` is neither True nor False")),
    };
    let shape = value("shape")?;
    let shape = enclosed(shape, "(", ")").or_else(|| enclosed(shape, "[", "]"));
    let shape =
        shape.and_then(parse_shape).ok_or_else(|| invalid("its header has an impossible shape"))?;
    check_shape(&shape)?;
    Ok((Encoding { dtype, order, is_big_endian }, shape))
}

fn enclosed<'a>(text: &'a str, open: &str, close: &str) -> Option<&'a str> {
    Some(text.strip_prefix(open)?.split_once(close)?.0)
}

/// The type of a descriptor such as `<f4`, and whether it is big-endian.
fn parse_descriptor(descriptor: &str) -> Option<(DType, bool)> {
    let code = descriptor.strip_prefix(['<', '>', '|', '=']).unwrap_or(descriptor);
    let code = ALIASES.iter().find(|own| own.1.contains(&code)).map_or(code, |own| own.0);
    let is_big_endian = match descriptor.chars().next()? {
        '<' => false,
        '>' => true,
        _ => cfg!(target_endian = "big"),
    };
    Some((TYPES.iter().find(|pair| pair.1 == code)?.0, is_big_endian))
}

fn parse_shape(extents: &str) -> Option<Vec<usize>> {
    // Python 2 wrote long integers as `2L`.
    let parse = |extent: &str| extent.trim().trim_end_matches('L').parse().ok();
    extents.trim().split_terminator(',').map(parse).collect()
}

pub(in crate::io) fn write(mut stream: impl Write, tensor: &Erased) -> io::Result<()> {
    write_header(&mut stream, tensor.dtype(), tensor.shape(), tensor.order())?;
    tensor.write_bytes(tensor.order(), &mut stream)?;
    stream.flush()
}

/// The header leaves room for the first extent to grow, so that it can be written again in place.
pub(super) fn write_header(
    stream: &mut dyn Write,
    dtype: DType,
    shape: &[usize],
    order: Order,
) -> io::Result<()> {
    let Some((_, code)) = TYPES.iter().find(|pair| pair.0 == dtype) else {
        let reason = "the .npy format has no bf16; cast to f32 first, which loses nothing";
        return Err(io::Error::other(Error::argument(reason)));
    };
    check_shape(shape)?;

    let byte_order = match dtype.size() {
        1 => '|',
        _ if cfg!(target_endian = "big") => '>',
        _ => '<',
    };
    let fortran = if order == Order::ColMajor { "True" } else { "False" };
    let extents: Vec<String> = shape.iter().map(usize::to_string).collect();
    // A Python tuple of one item needs a comma.
    let shape = extents.join(", ") + if extents.len() == 1 { "," } else { "" };
    let text = format!(
        "{{'descr': '{byte_order}{code}', 'fortran_order': {fortran}, 'shape': ({shape}), }}"
    );
    let start = MAGIC.len() + 4;
    let room = extents.first().map_or(0, |first| MAX_EXTENT_DIGITS - first.len());
    let len = (start + text.len() + room + 1).next_multiple_of(ALIGNMENT) - start;
    stream.write_all(&[MAGIC, &[1, 0], &(len as u16).to_le_bytes()].concat())?;
    stream.write_all(format!("{text:0$}\n", len - 1).as_bytes())
}
