//! Tensors and tables in files: `.npy`, `.npz`, safetensors, CSV and, with the `parquet`
//! feature, Parquet.
//!
//! Every write is atomic: if it fails, an existing file is left intact. A file whose header claims
//! more data than the file holds is rejected before that much memory is allocated. Tensors in files
//! have at most 64 axes.
//!
//! Any function here that reads or writes a file returns [`Error::Io`](crate::Error::Io) if the
//! operating system reports a failure.

mod appending;
mod archive;
pub(crate) mod atomic;
mod choice;
mod csv;
mod elements;
pub(crate) mod fault;
mod mapping;
mod npy;
mod npz;
#[cfg(feature = "parquet")]
mod parquet;
pub(crate) mod safetensors;

pub use self::archive::{AnyTensor, Archive};
pub use self::csv::{
    CsvFile, CsvOptions, CsvWriteOptions, CsvWriter, create_csv, create_csv_with, open_csv,
    open_csv_from, open_csv_with, read_csv, read_csv_from, read_csv_with, write_csv,
    write_csv_with,
};
pub use self::npy::{
    NpyChunks, NpyFile, NpyWriter, create_npy, map_npy, open_npy, read_npy, write_npy,
};
pub use self::npz::{NpzOptions, open_npz, write_npz, write_npz_with};
#[cfg(feature = "parquet")]
pub use self::parquet::{
    ParquetFile, ParquetOptions, ParquetWriter, create_parquet, open_parquet, open_parquet_with,
    read_parquet, read_parquet_with, write_parquet,
};
pub use self::safetensors::{open_safetensors, write_safetensors};
pub use crate::table::{ArrowArrayStream, ColumnKind, Table};
