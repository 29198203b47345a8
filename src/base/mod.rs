//! What every other layer builds on: errors, element types and layouts.

pub(crate) mod alloc;
pub(crate) mod call;
pub(crate) mod dtype;
pub(crate) mod error;
pub(crate) mod explain;
pub(crate) mod fallible;
pub(crate) mod layout;
pub(crate) mod lock;
pub(crate) mod progress;
pub(crate) mod sort;
