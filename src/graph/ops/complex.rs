//! Operations on complex tensors that back ends run only for real ones. Most are linear, and so work on
//! the real and the imaginary parts separately.

use crate::backend::Precision;
use crate::base::error::Result;
use crate::base::layout::Order;
use crate::graph::core::Core;
use crate::graph::function::{Argument, Function};
use crate::ir::{ComplexOp, Op, Reducer, Reduction};

impl Core {
    pub(in crate::graph) fn part_of(&self, op: ComplexOp) -> Self {
        Self::defer(Function::Complex(op), self.dtype().part(), [self.into()])
            .expect("one operand fits itself")
    }

    /// The real and the imaginary parts, pending.
    pub fn parts(&self) -> [Self; 2] {
        [ComplexOp::Re, ComplexOp::Im].map(|op| self.part_of(op))
    }

    /// The conjugates of complex numbers, pending. Other types stay as they are.
    #[cfg(feature = "fft")]
    pub fn conjugated(&self) -> Self {
        match self.dtype().is_complex() {
            true => Self::defer(Function::Complex(ComplexOp::Conj), self.dtype(), [self.into()])
                .expect("it fits itself"),
            false => self.clone(),
        }
    }

    pub fn pair(re: Self, im: Self) -> Result<Self> {
        Self::elementwise(
            Function::Complex(ComplexOp::Pair),
            re.dtype().complex(),
            [re.into(), im.into()],
        )
    }

    /// Applies `work` to a real tensor, or to each part of a complex one.
    pub fn map_parts(&self, work: &mut dyn FnMut(Self) -> Result<Self>) -> Result<Self> {
        if !self.dtype().is_complex() {
            return work(self.clone());
        }
        let [re, im] = self.parts();
        Self::pair(work(re)?, work(im)?)
    }

    /// Applies `product`, which must be linear in each real operand, to two complex tensors.
    pub fn multiply_parts(
        &self,
        other: &Self,
        product: &mut dyn FnMut(&Self, &Self) -> Result<Self>,
    ) -> Result<Self> {
        let ([a, b], [c, d]) = (self.parts(), other.parts());
        let re = product(&a, &c)?.combined(Op::Sub, product(&b, &d)?)?;
        Self::pair(re, product(&a, &d)?.combined(Op::Add, product(&b, &c)?)?)
    }

    pub(super) fn combined(self, op: Op, other: impl Into<Argument>) -> Result<Self> {
        Self::elementwise(Function::Table(op), self.dtype(), [self.into(), other.into()])
    }

    /// The reductions of the two parts are siblings, and so share one pass.
    pub(super) fn reduce_complex(
        &self,
        reduction: Reduction,
        axes: &[usize],
        wanted: [bool; 2],
    ) -> Result<[Option<Self>; 2]> {
        if reduction.reducer == Reducer::Prod {
            return Ok([Some(self.product_along(axes)?), None]);
        }
        let [re, im] = self.parts().map(|part| part.reduce_to(reduction, axes, wanted));
        let ([re, re_spread], [im, im_spread]) = (re?, im?);
        let first = re.zip(im).map(|(re, im)| match reduction.reducer {
            Reducer::Norm => re.combined(Op::Hypot, im),
            _ => Self::pair(re, im),
        });
        let op = if reduction.takes_root { Op::Hypot } else { Op::Add };
        let spread = re_spread.zip(im_spread).map(|(re, im)| re.combined(op, im));
        Ok([first.transpose()?, spread.transpose()?])
    }

    /// A running sum or product of a tensor that is not empty.
    pub(super) fn scan_complex(&self, reducer: Reducer, axis: usize) -> Result<Self> {
        match reducer {
            Reducer::Sum => self.map_parts(&mut |part| part.scan(reducer, axis)),
            _ => self.running_products(axis),
        }
    }

    /// A matrix product as four real ones, for a device that has no complex product.
    pub(super) fn matmul_by_parts(&self, other: &Self, precision: Precision) -> Result<Self> {
        let product = self.multiply_parts(other, &mut |a, b| Self::matmul(a, b, precision))?;
        product.in_order(Order::RowMajor)?.in_memory()
    }
}
