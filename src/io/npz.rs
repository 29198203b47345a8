//! NumPy's `.npz` files: `.npy` files in a zip archive.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::Path;

use zip::result::ZipError;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::archive::{AnyTensor, Archive, Members, gathered};
use super::elements::Source;
use super::fault::{InFile, invalid};
use super::npy::format;
use super::npy::format::Header;
use super::{atomic, elements};
use crate::base::call::call;
use crate::base::dtype::DType;
use crate::base::error::Result;
use crate::tensor::Erased;

/// The highest compression ratio that deflate can reach.
const MAX_INFLATION: u64 = 1032;
const MAX_INFLATED_BYTES: u64 = 1 << 38;
const BUFFER_BYTES: usize = 1 << 16;

/// How [`write_npz_with`] writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct NpzOptions {
    is_compressed: bool,
}

impl NpzOptions {
    /// Creates options for an uncompressed file, like NumPy's `savez`.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets whether the tensors are compressed with deflate, like NumPy's `savez_compressed`.
    pub fn compressed(self, is_compressed: bool) -> Self {
        Self { is_compressed }
    }
}

fn zip_error(error: ZipError) -> io::Error {
    match error {
        ZipError::Io(error) => error,
        other => {
            invalid(format!("it is cut short, or not a zip archive that NumPy writes ({other})"))
        }
    }
}

struct Zip {
    archive: ZipArchive<BufReader<File>>,
    file_len: u64,
}

impl Zip {
    /// Returns a member's header, a reader of its data, and its compressed size, which has been
    /// checked against the length of the file.
    fn open(&mut self, number: usize) -> io::Result<(Header, impl Read, u64)> {
        let member = self.archive.by_index(number).map_err(zip_error)?;
        let (len, packed) = (member.size(), member.compressed_size());
        let inflation =
            if member.compression() == CompressionMethod::Stored { 1 } else { MAX_INFLATION };
        if packed > self.file_len || len > packed.saturating_mul(inflation) {
            return Err(invalid(format!("it claims {len} bytes, which the file cannot hold")));
        } else if inflation > 1 && len > MAX_INFLATED_BYTES {
            return Err(invalid(format!(
                "it inflates to {len} bytes, and the limit is {MAX_INFLATED_BYTES}"
            )));
        }
        let mut data = BufReader::with_capacity(BUFFER_BYTES, member.take(len + 1));
        Ok((Header::read(&mut data, len)?, data, packed))
    }
}

impl Members for Zip {
    fn describe(&mut self, number: usize) -> io::Result<(DType, Vec<usize>)> {
        self.open(number).map(|(header, ..)| (header.encoding.dtype, header.shape))
    }

    fn read(&mut self, number: usize) -> io::Result<Erased> {
        let (header, mut data, packed) = self.open(number)?;
        let source = Source::Stream { stream: &mut data, trusted: packed as usize };
        let tensor = elements::read(source, header.encoding, &header.shape)?;
        // Read to the end of the member, where the zip crate verifies the checksum.
        io::copy(&mut data, &mut io::sink()).map(|_| tensor)
    }
}

/// Opens a compressed or uncompressed `.npz` file. Tensor names may be given with or without
/// `.npy`.
///
/// ```
/// # use strida::{io, prelude::*};
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("data.npz");
/// io::write_npz(&path, &[("x", &tensor![0.5_f32, 1.5]), ("y", &tensor![true, false])])?;
/// let mut file = io::open_npz(&path)?;
/// assert_eq!(file.names(), ["x", "y"]);
/// assert_eq!(file.read::<bool>("y")?, tensor![true, false]);
/// # Ok::<(), strida::Error>(())
/// ```
///
/// # Errors
///
/// [`Format`](crate::Error::Format) if the file is truncated or is not a zip archive.
#[doc(alias = "load")]
pub fn open_npz(path: impl AsRef<Path>) -> Result<Archive> {
    call("open_npz", &[]).run(|| {
        let path = path.as_ref();
        let open = || {
            let file = File::open(path)?;
            let file_len = file.metadata()?.len();
            let archive = ZipArchive::new(BufReader::new(file)).map_err(zip_error)?;
            let names = archive
                .file_names()
                .map(|name| name.map(|name| name.strip_suffix(".npy").unwrap_or(&name).to_owned()));
            let names = names.collect::<Result<_, _>>().map_err(zip_error)?;
            io::Result::Ok(Archive::new(path, names, ".npy", Zip { archive, file_len }))
        };
        open().in_file(path)
    })
}

/// Writes named tensors, of any types and from any devices, as a `.npz` file.
///
/// # Errors
///
/// [`InvalidArgument`](crate::Error::InvalidArgument) if two tensors have the same name, if a
/// name holds a NUL, or if a tensor is `bf16`, which the format lacks.
#[doc(alias = "savez")]
pub fn write_npz(path: impl AsRef<Path>, tensors: &[(&str, &dyn AnyTensor)]) -> Result<()> {
    write_npz_with(path, tensors, NpzOptions::new())
}

/// Like [`write_npz`], with optional compression. It fails in the same cases.
///
/// ```
/// # use strida::{io, prelude::*};
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("file");
/// io::write_npz_with(&path, &[("x", &tensor![1_u8, 2])], io::NpzOptions::new().compressed(true))?;
/// assert_eq!(io::open_npz(&path)?.dtype("x")?, DType::U8);
/// # Ok::<(), strida::Error>(())
/// ```
#[doc(alias = "savez_compressed")]
pub fn write_npz_with(
    path: impl AsRef<Path>,
    tensors: &[(&str, &dyn AnyTensor)],
    options: NpzOptions,
) -> Result<()> {
    call("write_npz", &[]).run(|| {
        let (path, tensors) = (path.as_ref(), gathered(tensors)?);
        // Python's zip reader ends a name at a NUL, so two such names could collide.
        if let Some((name, _)) = tensors.iter().find(|(name, _)| name.contains('\0')) {
            return Err(crate::Error::argument(format!("the name {name:?} holds a NUL")));
        }
        let method = if options.is_compressed {
            CompressionMethod::Deflated
        } else {
            CompressionMethod::Stored
        };
        let settings = SimpleFileOptions::default().compression_method(method).large_file(true);
        let written = atomic::replace(path, |file| {
            let mut zip = ZipWriter::new(file);
            for (name, tensor) in &tensors {
                zip.start_file(format!("{name}.npy"), settings)?;
                let mut member = BufWriter::with_capacity(BUFFER_BYTES, &mut zip);
                format::write(&mut member, tensor)?;
                member.flush()?;
            }
            Ok(zip.finish().map(drop)?)
        });
        written.in_file(path)
    })
}
