//! The element-wise operations, and the flat, untyped program that a back end runs.

mod composite;
mod op;
mod program;
mod random;
mod recipe;
mod reduction;
mod table;

pub(crate) use op::Op;
#[cfg(any(feature = "cuda", feature = "opencl"))]
pub(crate) use program::Instruction;
pub(crate) use program::{Address, Input, Program, Step, Value};
pub(crate) use random::{Stream, philox};
pub(crate) use recipe::Recipe;
pub(crate) use reduction::{Normalization, Reducer, Reduction};
pub(crate) use table::elementwise_table;
