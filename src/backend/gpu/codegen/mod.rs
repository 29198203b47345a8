//! Turns the description of a kernel into C source that both CUDA and OpenCL compile.
//!
//! - `spec` is the description.
//! - `source` joins the files of `kernels/` and the `#define`s that configure them.
//! - `expression` generates the code for a fused program.
//! - `shifts` generates the loads of rolled and padded inputs.
//! - `reductions` generates the code for a program's reductions, and `rows` for the stages between them.
//! - `folds` generates the short reductions that one thread computes by itself.
//! - `parameters` defines the structs that kernels take, in both Rust and C.
//! - `text` is the string builder that the others write to.

pub(super) mod expression;
mod folds;
pub(super) mod parameters;
pub(super) mod reductions;
mod rows;
mod shifts;
pub(super) mod source;
pub(super) mod spec;
mod text;
