//! Moving elements between devices, and to and from other Rust types.

pub(super) mod arrays;
pub(super) mod erased;
pub(super) mod group;
pub(super) mod host;
#[cfg(feature = "serde")]
pub(super) mod serde;
pub(super) mod transfer;
