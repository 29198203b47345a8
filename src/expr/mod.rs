//! The element-wise operations, and the flat, untyped program that a back end runs.

mod approximate;
mod composite;
mod custom;
mod draw;
mod gather;
mod op;
mod ordering;
mod program;
mod random;
mod recipe;
mod reduction;
mod table;

pub(crate) use custom::{Call, Custom, Loop};
pub(crate) use draw::{Draw, binomial_thresholds};
pub(crate) use gather::Gather;
pub(crate) use op::Op;
pub(crate) use ordering::{Direction, SortKey, Word};
#[cfg(any(feature = "cuda", feature = "opencl"))]
pub(crate) use program::Instruction;
pub(crate) use program::{Address, Input, Program, Step, Value};
pub(crate) use random::{Stream, philox};
pub(crate) use recipe::Recipe;
pub(crate) use reduction::{Normalization, Reducer, Reduction};
pub(crate) use table::elementwise_table;
