//! Reads and writes safetensors files. The `safetensors` crate validates and serialises the header,
//! and this module streams the tensor data.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use safetensors::tensor::{Dtype, Metadata, TensorInfo};

use super::archive::{AnyTensor, Archive, Members, gathered};
use super::elements::{Encoding, Source};
use super::fault::{InFile, check_shape, invalid};
use super::{atomic, elements, mapping};
use crate::base::call::call;
use crate::base::dtype::DType;
use crate::base::error::Result;
use crate::base::layout::Order;
use crate::base::sort::sorted_by;
use crate::tensor::Erased;

/// The format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;

const TYPES: [(DType, Dtype); 14] = [
    (DType::Bool, Dtype::BOOL),
    (DType::U8, Dtype::U8),
    (DType::I8, Dtype::I8),
    (DType::U16, Dtype::U16),
    (DType::I16, Dtype::I16),
    (DType::U32, Dtype::U32),
    (DType::I32, Dtype::I32),
    (DType::U64, Dtype::U64),
    (DType::I64, Dtype::I64),
    (DType::F16, Dtype::F16),
    (DType::BF16, Dtype::BF16),
    (DType::F32, Dtype::F32),
    (DType::F64, Dtype::F64),
    (DType::ComplexF32, Dtype::C64),
];

/// The header's `__metadata__` map of strings.
pub(crate) type Notes = HashMap<String, String>;

enum Storage {
    File(File),
    Bytes(Vec<u8>),
}

struct Contents {
    storage: Storage,
    data_start: u64,
    infos: Vec<TensorInfo>,
}

impl Members for Contents {
    fn describe(&mut self, number: usize) -> io::Result<(DType, Vec<usize>)> {
        let TensorInfo { dtype, shape, .. } = &self.infos[number];
        let foreign =
            || invalid(format!("its element type {dtype} is not one that a tensor holds"));
        let dtype = TYPES.iter().find(|pair| pair.1 == *dtype).ok_or_else(foreign)?.0;
        check_shape(shape).map(|()| (dtype, shape.clone()))
    }

    fn read(&mut self, number: usize) -> io::Result<Erased> {
        let (start, encoding, shape) = self.locate(number)?;
        let mut rest;
        let source = match &self.storage {
            Storage::File(file) => Source::File { file, start, runs: 1, step: 0 },
            Storage::Bytes(bytes) => {
                rest = &bytes[start as usize..];
                Source::Stream { trusted: rest.len(), stream: &mut rest }
            }
        };
        elements::read(source, encoding, &shape)
    }

    unsafe fn map(&mut self, number: usize) -> io::Result<Erased> {
        let (start, encoding, shape) = self.locate(number)?;
        let Storage::File(file) = &self.storage else { return self.read(number) };
        // SAFETY: the caller guarantees the file, and `read_header` has checked its length.
        unsafe { mapping::map(file, start, encoding, &shape) }
    }
}

impl Contents {
    /// A tensor's first byte in the file, its encoding and its shape.
    fn locate(&mut self, number: usize) -> io::Result<(u64, Encoding, Vec<usize>)> {
        let (dtype, shape) = self.describe(number)?;
        let start = self.data_start + self.infos[number].data_offsets.0 as u64;
        Ok((start, Encoding { dtype, order: Order::RowMajor, is_big_endian: false }, shape))
    }
}

pub(crate) fn open(path: &Path) -> Result<(Archive, Notes)> {
    let open = |file: File| {
        read_header(path, &mut &file, file.metadata()?.len(), Storage::File(file.try_clone()?))
    };
    File::open(path).and_then(open).in_file(path)
}

/// Opens the bytes of a file. `path` is for errors.
pub(crate) fn open_bytes(path: &Path, bytes: &[u8]) -> Result<(Archive, Notes)> {
    read_header(path, &mut &*bytes, bytes.len() as u64, Storage::Bytes(bytes.to_vec()))
        .in_file(path)
}

fn read_header(
    path: &Path,
    stream: &mut dyn Read,
    file_len: u64,
    storage: Storage,
) -> io::Result<(Archive, Notes)> {
    let mut len = [0; 8];
    stream.read_exact(&mut len)?;
    let (len, held) = (u64::from_le_bytes(len), file_len.saturating_sub(8));
    if len > held.min(MAX_HEADER_BYTES) {
        return Err(invalid(format!(
            "it is cut short, or not a safetensors file: its header claims {len} of {held} bytes, and the limit is {MAX_HEADER_BYTES}"
        )));
    }
    let header = io::BufReader::new(stream.take(len));
    let header: Metadata = serde_json::from_reader(header)
        .map_err(|error| invalid(format!("its header is damaged: {error}")))?;
    let (needed, held) = (header.data_len() as u64, held - len);
    if needed != held {
        let state = if needed > held { "cut short" } else { "too long" };
        return Err(invalid(format!(
            "the file is {state}: its tensors need {needed} bytes, and there are {held}"
        )));
    }
    let names = header.offset_keys();
    let infos = names.iter().filter_map(|name| header.info(name).cloned()).collect();
    let contents = Contents { storage, data_start: 8 + len, infos };
    Ok((Archive::new(path, names, "", contents), header.metadata().clone().unwrap_or_default()))
}

pub(crate) fn write(
    path: &Path,
    tensors: Vec<(String, Erased)>,
    notes: Option<Notes>,
) -> Result<()> {
    atomic::replace(path, |file| write_to(file, tensors, notes)).in_file(path)
}

pub(crate) fn write_to(
    file: &mut dyn Write,
    tensors: Vec<(String, Erased)>,
    notes: Option<Notes>,
) -> io::Result<()> {
    // With the widest types first, every tensor is aligned.
    let tensors =
        Vec::from_iter(sorted_by(&tensors, |a, b| b.1.dtype().size().cmp(&a.1.dtype().size())));
    let (mut infos, mut end) = (Vec::new(), 0);
    for (name, tensor) in &tensors {
        check_shape(tensor.shape())?;
        if name == "__metadata__" {
            return Err(invalid("the format keeps the name \"__metadata__\" for itself"));
        }
        let (start, shape) = (end, tensor.shape().to_vec());
        end += shape.iter().product::<usize>() * tensor.dtype().size();
        let Some(&(_, dtype)) = TYPES.iter().find(|pair| pair.0 == tensor.dtype()) else {
            let reason = format!(
                "`{name}` holds {}, which safetensors lacks; write a .npz file",
                tensor.dtype()
            );
            return Err(io::Error::other(crate::Error::argument(reason)));
        };
        infos.push((name.clone(), TensorInfo { dtype, shape, data_offsets: (start, end) }));
    }
    let mut header = serde_json::to_vec(&Metadata::new(notes, infos).map_err(io::Error::other)?)?;
    header.resize(header.len().next_multiple_of(8), b' ');
    if header.len() as u64 > MAX_HEADER_BYTES {
        return Err(invalid(format!(
            "the header would pass the limit of {MAX_HEADER_BYTES} bytes"
        )));
    }
    file.write_all(&(header.len() as u64).to_le_bytes())?;
    file.write_all(&header)?;
    tensors.iter().try_for_each(|(_, tensor)| tensor.write_bytes(Order::RowMajor, file))
}

/// Opens a safetensors file and reads only its header.
///
/// ```
/// # use strida::{io, prelude::*};
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("weights.safetensors");
/// io::write_safetensors(&path, &[("w", &tensor![[1_u8, 2]].t())])?;
/// let mut file = io::open_safetensors(&path)?;
/// assert_eq!(file.shape("w")?, [2, 1]);
/// assert_eq!(file.read_as::<f32>("w")?, tensor![[1.0], [2.0]]);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// [`Format`](crate::Error::Format) if the header is damaged or does not match the length of the
/// file.
#[doc(alias("safe_open", "load_file"))]
pub fn open_safetensors(path: impl AsRef<Path>) -> Result<Archive> {
    call("open_safetensors", &[]).run(|| Ok(open(path.as_ref())?.0))
}

/// Writes named tensors, of any types and from any devices, as a safetensors file.
///
/// # Errors
///
/// [`InvalidArgument`](crate::Error::InvalidArgument) if two tensors have the same name.
/// [`Format`](crate::Error::Format) if a tensor has the reserved name `__metadata__`, or if the
/// header would exceed 100 MB.
#[doc(alias = "save_file")]
pub fn write_safetensors(path: impl AsRef<Path>, tensors: &[(&str, &dyn AnyTensor)]) -> Result<()> {
    call("write_safetensors", &[]).run(|| write(path.as_ref(), gathered(tensors)?, None))
}
