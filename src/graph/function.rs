//! What a pending node computes, and from what.

use super::core::Core;
use crate::base::call::Shaped;
use crate::base::dtype::Scalar;
use crate::ir::{Border, ComplexOp, Custom, Draw, Generator, Normalization, Op, Reduction};

#[derive(Clone, Copy)]
pub(crate) enum Function {
    /// An operation from the table in `ir/table.rs`.
    Table(Op),
    /// The fast-math version of an operation from the table.
    Approximate(Op),
    Custom(&'static Custom),
    /// Converts to the node's type. If the operand has that type already, this is a copy.
    Cast,
    Select,
    NextAfter,
    Complex(ComplexOp),
    Generator(Generator),
    /// A draw cannot be fused into a program, so it is stored before anything reads it.
    Draw(Draw),
    /// One of the two outputs of a reduction.
    Reduce(Reduction, usize),
    Normalize(Normalization),
    /// A roll or a padding. The arguments are the tensor, the value of a constant border, and for each
    /// axis the place of the tensor's first element, as a `u64`.
    Shift(Border),
}

impl Function {
    /// Whether this makes random numbers, which cost far more than loading them.
    pub(super) fn is_random(&self) -> bool {
        matches!(self, Self::Draw(_))
            || matches!(self, Self::Generator(generator) if !generator.is_cheap())
    }
}

#[derive(Clone)]
pub(crate) enum Argument {
    Tensor(Core),
    Scalar(Scalar),
}

/// An argument that is borrowed, which saves cloning its tensor.
#[derive(Clone, Copy)]
pub(crate) enum Borrowed<'a> {
    Tensor(&'a Core),
    Scalar(Scalar),
}

impl Argument {
    #[inline]
    pub fn borrowed(&self) -> Borrowed<'_> {
        match self {
            Self::Tensor(core) => Borrowed::Tensor(core),
            Self::Scalar(scalar) => Borrowed::Scalar(*scalar),
        }
    }

    #[inline]
    pub fn tensor(&self) -> Option<&Core> {
        self.borrowed().tensor()
    }
}

impl<'a> Borrowed<'a> {
    #[inline]
    pub fn tensor(self) -> Option<&'a Core> {
        match self {
            Self::Tensor(core) => Some(core),
            Self::Scalar(_) => None,
        }
    }
}

impl Shaped for Argument {
    fn push_shapes(&self, shapes: &mut Vec<Vec<usize>>) {
        self.borrowed().push_shapes(shapes);
    }
}

impl Shaped for Borrowed<'_> {
    fn push_shapes(&self, shapes: &mut Vec<Vec<usize>>) {
        self.tensor().inspect(|tensor| tensor.push_shapes(shapes));
    }
}

impl From<Core> for Argument {
    fn from(core: Core) -> Self {
        Self::Tensor(core)
    }
}

impl From<&Core> for Argument {
    fn from(core: &Core) -> Self {
        Self::Tensor(core.clone())
    }
}

impl From<Scalar> for Argument {
    fn from(scalar: Scalar) -> Self {
        Self::Scalar(scalar)
    }
}
