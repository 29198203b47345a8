//! The back end for the host's processor. It generates no code: it interprets a program on blocks
//! that fit the L1 cache, with SIMD and threads.
//!
//! - `host` implements the back-end traits, and passes each job to `kernels`.
//! - `interpreter` evaluates a program on a block of elements.
//! - `single` applies one operation to a small tensor, without a program.
//! - `memory` allocates and pools memory, and `buffer` converts it to and from a `Vec`.
//! - `info` describes the processor.

mod buffer;
mod host;
mod info;
mod interpreter;
mod kernels;
mod memory;
mod single;

pub(crate) use self::buffer::recycle;
#[cfg(feature = "linalg")]
pub(crate) use self::host::measure;
pub(crate) use self::host::{backend, is_host_memory, is_ready};
pub(crate) use self::info::info;
pub(crate) use self::interpreter::loops::custom_loop;
pub(crate) use self::kernels::linalg::matrix::Matrix;
#[cfg(feature = "linalg")]
pub(crate) use self::kernels::linalg::small::direct;
pub(crate) use self::kernels::linalg::tiny::{is_tiny, multiply_tiny};
pub(crate) use self::kernels::reductions::folds::GroupStats;
pub(crate) use self::kernels::reductions::short::{MAX_SHORT_LEN, reduce_short, total};
pub(crate) use self::memory::result_vec;
pub(crate) use self::single::{BLOCK, Elements, apply, cast, write};
