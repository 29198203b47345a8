//! Recording commands, and replaying them as one CUDA graph.

pub(super) mod graph;
pub(super) mod tape;
