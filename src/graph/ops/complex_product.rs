//! Products and running products of complex numbers, by multiplying neighbours in pairs.
//!
//! The factors are first scaled by powers of two so that every running product has a modulus near 1. No
//! product of neighbours can then overflow, and the scaling adds no rounding error.

use crate::base::dtype::{DType, Scalar};
use crate::base::error::Result;
use crate::base::layout::{Layout, Order, collapsed};
use crate::graph::core::Core;
use crate::graph::function::Function;
use crate::ir::{ComplexOp, Op, Reducer};

/// Logarithms are summed as integers, in units of this fraction.
const STEPS_PER_DOUBLING: i64 = 1 << 24;

impl Core {
    fn every_other(&self, axis: usize, start: usize, len: usize) -> Layout {
        let mut layout = self.layout.indexed(axis, start.min(self.shape()[axis] - 1));
        layout.push_axis(len, 2 * self.layout.strides()[axis]);
        layout.moved(layout.rank() - 1, axis)
    }

    /// The products of the first and second element, the third and fourth, and so on.
    fn products_of_pairs(&self, axis: usize) -> Result<Self> {
        let [even, odd] =
            [0, 1].map(|start| self.view(self.every_other(axis, start, self.shape()[axis] / 2)));
        let layout = Layout::row_major(even.shape());
        even.combined(Op::Mul, odd)?.copy_as(layout)
    }

    fn function(self, op: Op) -> Result<Self> {
        Self::elementwise(Function::Table(op), self.dtype(), [self.into()])
    }

    /// Keeps real exponents within a little more than their type's range.
    fn clamped_exponents(self) -> Result<Self> {
        let (dtype, most) = (self.dtype(), if self.dtype() == DType::F32 { 200.0 } else { 1200.0 });
        self.combined(Op::Minimum, Scalar::float(dtype, most))?
            .combined(Op::Maximum, Scalar::float(dtype, -most))
    }

    /// Multiplies by two to the power of whole numbers, in two halves that are each within range.
    fn times_two_to(&self, exponents: Self) -> Result<Self> {
        let part = self.dtype().part();
        let all = exponents.deferred_cast(part).clamped_exponents()?;
        let half = all.clone().combined(Op::FloorDivide, Scalar::float(part, 2.0))?;
        // Rounding down from between two powers of two makes up for any error of `exp2`.
        let power = |own: Self| {
            own.combined(Op::Add, Scalar::float(part, 0.5))?
                .function(Op::Exp2)?
                .function(Op::PowerOfTwo)
        };
        let (first, second) = (power(all.combined(Op::Sub, half.clone())?)?, power(half)?);
        self.map_parts(&mut |own| {
            own.combined(Op::Mul, first.clone())?.combined(Op::Mul, second.clone())
        })
    }

    /// The scaled factors, and the exponent that each running product lacks.
    fn balanced(&self, axis: usize) -> Result<(Self, Self)> {
        let logs = self.part_of(ComplexOp::Modulus).function(Op::Log2)?;
        // A zero or an infinity needs no scaling.
        let is_finite =
            Self::elementwise(Function::Table(Op::IsFinite), DType::Bool, [(&logs).into()])?;
        let steps = logs
            .clamped_exponents()?
            .combined(Op::Mul, Scalar::float(self.dtype().part(), STEPS_PER_DOUBLING as f64))?;
        let steps = steps
            .deferred_cast(DType::I64)
            .combined(Op::Mul, is_finite.deferred_cast(DType::I64))?
            .in_memory()?;
        let totals = steps.scan(Reducer::Sum, axis)?;
        let whole = |own: Self| own.combined(Op::FloorDivide, Scalar::new(STEPS_PER_DOUBLING));
        let (before, after) = (whole(totals.clone().combined(Op::Sub, steps)?)?, whole(totals)?);
        let factors = self.times_two_to(before.combined(Op::Sub, after.clone())?)?;
        Ok((factors.copy_as(Layout::row_major(self.shape()))?, after))
    }

    /// The product along `axes` of a tensor that is not empty.
    pub(super) fn product_along(&self, axes: &[usize]) -> Result<Self> {
        fn product(factors: &Core) -> Result<Core> {
            let len = factors.shape()[1];
            let last = factors.view(factors.layout.narrowed(1, len - 1..len));
            match len {
                1 => Ok(last),
                _ if len.is_multiple_of(2) => product(&factors.products_of_pairs(1)?),
                _ => product(&factors.products_of_pairs(1)?)?.combined(Op::Mul, last),
            }
        }
        let order =
            (0..self.shape().len()).filter(|axis| !axes.contains(axis)).chain(axes.iter().copied());
        let len: usize = axes.iter().map(|&axis| self.shape()[axis]).product();
        let rows =
            self.view(self.layout.select_axes(order)).reshaped(&[self.numel() / len, len])?;
        let (factors, exponents) = rows.balanced(1)?;
        let last = exponents.view(exponents.layout.narrowed(1, len - 1..len));
        let products = product(&factors)?.times_two_to(last)?;
        products.in_order(Order::RowMajor)?.in_memory()?.reshaped(&collapsed(self.shape(), axes))
    }

    pub(super) fn running_products(&self, axis: usize) -> Result<Self> {
        /// The running products of the pairs are the results at the odd positions. One more factor then gives
        /// those at the even ones.
        fn scan(mut totals: Core, axis: usize) -> Result<Core> {
            let len = totals.shape()[axis];
            if len > 1 {
                let (of_pairs, rest) =
                    (scan(totals.products_of_pairs(axis)?, axis)?, (len - 1) / 2);
                let (odd, even) =
                    (totals.every_other(axis, 1, len / 2), totals.every_other(axis, 2, rest));
                let earlier = of_pairs.view(of_pairs.layout.narrowed(axis, 0..rest));
                totals.update(Op::Mul, Some(&even), earlier.into())?;
                totals.write(Some(&odd), of_pairs.into())?;
            }
            Ok(totals)
        }
        let (factors, exponents) = self.balanced(axis)?;
        scan(factors, axis)?.times_two_to(exponents)?.copy_as(Layout::row_major(self.shape()))
    }
}
