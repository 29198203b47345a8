//! The streams of a device, and the order between their commands.
//!
//! `state` is one stream with its library handles. `command` submits work to a stream. `ordering`
//! makes streams wait for each other, using the `history` that each buffer keeps.

pub(super) mod command;
pub(super) mod history;
pub(super) mod ordering;
pub(super) mod state;
