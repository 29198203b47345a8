//! The host's implementation of each job.

pub(super) mod gather;
pub(super) mod linalg;
pub(super) mod map;
pub(super) mod ordering;
pub(super) mod reductions;
pub(super) mod scatter;
