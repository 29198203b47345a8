//! Compiled kernels, kept in memory and on disk.

pub(super) mod disk;
pub(super) mod memory;
