//! The handle of the host.

use std::fmt::{self, Display};

use crate::backend::cpu;

/// The host CPU. Its tensors are in ordinary memory, and its operations run on rayon's current
/// thread pool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cpu;

impl Display for Cpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(cpu::backend().name())
    }
}
