//! Untyped tensors, and the graph of pending work behind them.
//!
//! A [`Core`] is a layout over a node. A node is either *stored*, which means that it has a buffer,
//! or *pending*, which means that it has an operation and its operands. An element-wise call only
//! makes a pending node. A later call that needs the elements flattens the whole tree of pending
//! nodes into one program, and a back end runs that program as one kernel. This is how operations
//! are fused.
//!
//! - `core` and `node` define the tensor and the node, and `function` what a pending node computes.
//! - `defer` makes pending nodes.
//! - `lower` flattens a tree into a program.
//! - `rows` does so across reductions, and `waiting` lists the reductions that have not run yet.
//! - `launch` turns programs and tensors into jobs for a back end.
//! - `materialize` computes a pending node into a buffer, and `policy` decides when to do so.
//! - `handle` counts the tensors that hold a node, to notice when an input is dropped.
//! - `write` assigns to a tensor, in place if `ownership` finds that its buffer is not shared.
//! - `detach` makes small views as copies, so that they do not force a write to copy their parent.
//! - `ops` has the operations that are not element-wise, such as reductions, products and sorts.
//! - `transfer` moves elements between devices.
//! - `index_checks` collects bounds checks while a CUDA graph is captured.
//!
//! All of this is compiled once, whatever the element type and the device.

mod core;
mod defer;
mod detach;
mod function;
mod handle;
mod index_checks;
mod launch;
mod lower;
mod materialize;
mod node;
mod ops;
mod ownership;
mod policy;
mod rows;
mod transfer;
mod waiting;
mod write;

pub(crate) use self::core::Core;
pub(crate) use self::function::{Argument, Borrowed, Function};
pub(crate) use self::index_checks::IndexCheck;
pub(crate) use self::launch::HostView;
pub(crate) use self::waiting::flush;
