//! What a back end must provide, and the jobs that it is given.

pub(super) mod backend;
pub(super) mod buffer;
pub(super) mod capabilities;
#[cfg(feature = "linalg")]
pub(super) mod factorization;
pub(super) mod info;
pub(super) mod jobs;
pub(super) mod pinned;
pub(super) mod settings;
