//! The streams of a device, and the order between their commands.

pub(super) mod command;
pub(super) mod history;
pub(super) mod ordering;
pub(super) mod state;
