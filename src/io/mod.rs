//! Reading and writing tensors in files.

mod atomic;
mod npy;

pub use npy::{NpyFile, open_npy, read_npy, write_npy};
