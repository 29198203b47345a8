//! Turns the description of a kernel into C source that both CUDA and OpenCL compile.

pub(super) mod expression;
pub(super) mod parameters;
pub(super) mod source;
pub(super) mod spec;
mod text;
