//! Runs a program on the host without generating code: each instruction is a vector loop over a
//! block.
//!
//! - `evaluator` steps through the instructions for one block, and `fold` through a fold's terms.
//! - `loops` has the loop for each instruction and type, and `by_rows` those with one operand for each row.
//! - `math` has the scalar functions that those loops call, and `power` those of `pow`.
//! - `quick` has vectorised loops for the functions that would otherwise call the maths library, and `formulas` their arithmetic.
//! - `registers` decides where each value is kept.
//! - `prefetch` decides when to prefetch the next blocks.
//! - `simd` chooses the instruction set at run time.

pub(super) mod by_rows;
pub(super) mod evaluator;
mod fold;
mod formulas;
pub(crate) mod loops;
pub(super) mod math;
pub(super) mod power;
pub(super) mod prefetch;
pub(super) mod quick;
mod registers;
pub(super) mod simd;
