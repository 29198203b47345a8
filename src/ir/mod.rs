//! The intermediate representation: the flat, untyped programs that every back end runs.
//!
//! - `table` lists every element-wise operation, with its Rust code and its C code.
//! - `op` turns that table into the enum [`Op`].
//! - `program` defines [`Program`], its instructions, and the methods that build one.
//! - `approximate` has the fast-math versions of some operations.
//! - `composite` builds the operations that take several instructions.
//! - `complex` expands complex arithmetic into real instructions.
//! - `custom` describes the operations that a user defines.
//! - `generators` builds fills, ranges and random numbers.
//! - `gather` and `reduction` describe how to read a program at indices, or reduce it.
//! - `rows` adds reductions to a program, and `shift` inputs that are rolled or padded.
//! - `normalize` builds softmax and layer norm from those reductions.
//! - `ordering` defines the keys that sorts and searches compare.

mod approximate;
mod complex;
mod composite;
mod custom;
mod gather;
mod generators;
mod normalize;
mod op;
mod ordering;
mod program;
mod reduction;
mod rows;
mod shift;
mod table;

pub(crate) use self::complex::ComplexOp;
pub(crate) use self::custom::{Custom, Loop, LoopArgs};
pub(crate) use self::gather::Gather;
pub(crate) use self::generators::draw::{Draw, binomial_thresholds};
pub(crate) use self::generators::generator::Generator;
pub(crate) use self::generators::random::{PhiloxKey, philox};
pub(crate) use self::normalize::Normalization;
pub(crate) use self::op::Op;
pub(crate) use self::ordering::{Direction, SortKey, Word};
pub(crate) use self::program::{Address, Input, Instruction, Opcode, Program, Value};
pub(crate) use self::reduction::{Grouping, Reducer, Reduction};
pub(crate) use self::rows::stages_before;
pub(crate) use self::shift::{Border, Segment, Shift};
pub(crate) use self::table::elementwise_table;
