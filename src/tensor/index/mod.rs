//! Reading and writing chosen elements.

pub(super) mod destination;
mod element;
pub(super) mod mask;
pub(super) mod read;
pub(super) mod take;
pub(super) mod take_at;
pub(super) mod view_mut;
pub(super) mod write;
