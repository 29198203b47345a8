//! Tensors and tables in files: `.npy`, `.npz`, safetensors and CSV.
//!
//! Every write is atomic: if it fails, an existing file is left intact. A file whose header claims
//! more data than the file holds is rejected before that much memory is allocated. Tensors in files
//! have at most 64 axes.
//!
//! Any function here that reads or writes a file returns [`Error::Io`](crate::Error::Io) if the
//! operating system reports a failure.

mod archive;
mod atomic;
mod csv;
mod elements;
mod fallible;
mod fault;
mod npy;
mod npz;
pub(crate) mod safetensors;
mod table;

pub use self::archive::{AnyTensor, Archive};
pub use self::csv::{
    CsvFile, CsvOptions, open_csv, open_csv_with, read_csv, read_csv_with, write_csv,
};
pub use self::npy::{NpyChunks, NpyFile, open_npy, read_npy, write_npy};
pub use self::npz::{NpzOptions, open_npz, write_npz, write_npz_with};
pub use self::safetensors::{open_safetensors, write_safetensors};
pub use self::table::Table;
