//! The host. It generates no code: programs are interpreted block by block in the L1 cache, with
//! SIMD and threads.

mod buffer;
mod host;
mod info;
mod interpreter;
mod kernels;
mod memory;
mod single;

pub(crate) use self::host::{backend, owns};
pub(crate) use self::info::info;
pub(crate) use self::interpreter::loops::custom_loop;
pub(crate) use self::kernels::reductions::folds::Group;
pub(crate) use self::single::{Source, apply};
