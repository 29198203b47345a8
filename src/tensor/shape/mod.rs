//! Views, and copies that rearrange elements.

pub(super) mod join;
pub(super) mod pad;
pub(super) mod repeat;
mod split;
pub(super) mod triangle;
pub(super) mod view;
