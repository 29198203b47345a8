//! Tensors without their types, and the graph of pending work behind them.
//!
//! A [`Core`] is a layout over a node, and a node is either stored or pending. An element-wise call
//! makes a pending node (`defer`). Whatever reads one flattens its tree into a program (`lower`) and
//! hands that to a back end (`launch`). `policy` says when a node is stored instead (`materialize`),
//! and `ownership` says when a buffer may be overwritten (`write`).
//!
//! All of this is compiled once, whatever the element type and the device.

mod core;
mod defer;
mod handle;
mod index_checks;
mod launch;
mod lower;
mod materialize;
mod node;
mod ops;
mod ownership;
mod policy;
mod transfer;
mod write;

pub(crate) use self::core::Core;
pub(crate) use self::index_checks::IndexCheck;
pub(crate) use self::launch::{Borrowed, HostView};
pub(crate) use self::node::{Argument, Function};
