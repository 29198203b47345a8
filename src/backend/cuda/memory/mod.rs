//! Device memory, and transfers to and from it.
//!
//! `allocation` is the record of one block, and `pool` allocates and frees blocks. `staging` copies
//! between the host and the device through pinned memory, which `pinned` allocates. `peer` copies between two GPUs.

pub(super) mod allocation;
mod peer;
pub(super) mod pinned;
pub(super) mod pool;
pub(super) mod staging;
