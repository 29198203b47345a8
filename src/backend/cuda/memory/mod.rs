//! Device memory, and transfers to and from it.

pub(super) mod allocation;
pub(super) mod pool;
pub(super) mod staging;
