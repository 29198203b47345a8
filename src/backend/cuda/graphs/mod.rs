//! Recording commands, and replaying them as one CUDA graph.
//!
//! `recorder` logs the commands while they run, and `graph` builds and launches the graph.

pub(super) mod graph;
pub(super) mod recorder;
