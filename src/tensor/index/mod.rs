//! Reading and writing chosen elements.

pub(super) mod mask;
pub(super) mod read;
pub(super) mod take;
pub(super) mod write;
