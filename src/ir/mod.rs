//! The element-wise operations, and the flat, untyped program that a back end runs.

mod approximate;
mod composite;
mod custom;
mod gather;
mod generators;
mod op;
mod ordering;
mod program;
mod reduction;
mod table;

pub(crate) use self::custom::{Custom, Loop, LoopArgs};
pub(crate) use self::gather::Gather;
pub(crate) use self::generators::draw::{Draw, binomial_thresholds};
pub(crate) use self::generators::generator::Generator;
pub(crate) use self::generators::random::{PhiloxKey, philox};
pub(crate) use self::op::Op;
pub(crate) use self::ordering::{Direction, SortKey, Word};
#[cfg(any(feature = "cuda", feature = "opencl"))]
pub(crate) use self::program::Instruction;
pub(crate) use self::program::{Address, Input, Opcode, Program, Value};
pub(crate) use self::reduction::{Normalization, Reducer, Reduction};
pub(crate) use self::table::elementwise_table;
