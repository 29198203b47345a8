//! Element-wise functions and operators.

pub(super) mod close;
mod complex;
pub(super) mod custom;
pub(super) mod elementwise;
pub(super) mod normalize;
pub(super) mod operand;
pub(super) mod operators;
pub(super) mod scale;
