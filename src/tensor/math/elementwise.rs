//! Element-wise methods. A macro generates one method for each public row of the operation table in
//! `ir/table.rs`. The other methods here are written by hand.

use super::operand::{Operand, argument, borrowed};
use crate::base::call::call;
use crate::base::dtype::{DType, Element, Float, Inexact, Integer, Number, Real, Scalar};
use crate::base::error::Result;
use crate::device::{Device, precision_of};
use crate::graph::{Argument, Core, Function};
use crate::ir::{Op, elementwise_table};
use crate::tensor::Tensor;

/// Builds the doctest of a table row. `call == elements` asserts exact elements, and `call ~ value`
/// asserts that the result is close to the value.
macro_rules! example {
    ($call:literal == $elements:literal) => { example!(@ "assert_eq!(", $call, ", tensor!", $elements, ");") };
    ($call:literal ~ $value:literal) => { example!(@ "assert!(", $call, ".all_close(", $value, ")?);") };
    (@ $($code:literal),+) => {
        concat!("\n```\n# use strida::prelude::*;\n", $($code,)+ "\n# Ok::<(), strida::Error>(())\n```")
    };
}

macro_rules! define_methods {
    ($(
        $(#[$doc:meta])*
        $Op:ident: $exposure:ident $name:ident $args:tt -> $Out:ident, $Bound:ident $bodies:tt
    )+) => {
        $(define_methods!(@$exposure $Op $name $args $Out $Bound $(#[$doc])*);)+
    };
    (@internal $($row:tt)+) => {};
    (@pub $Op:ident $name:ident ($x:ident) $Out:ident $Bound:ident $(#[$doc:meta])+) => {
        impl<T: $Bound, D: Device> Tensor<T, D> {
            $(#[$doc])+
            #[must_use]
            pub fn $name(&self) -> Tensor<$Out, D> {
                self.unary(Op::$Op)
            }
        }
    };
    (@pub $Op:ident $name:ident ($x:ident, $y:ident) $Out:ident $Bound:ident $(#[$doc:meta])+) => {
        impl<T: $Bound, D: Device> Tensor<T, D> {
            $(#[$doc])+
            pub fn $name(&self, other: impl Operand<T, D>) -> Result<Tensor<$Out, D>> {
                self.binary(Op::$Op, other)
            }
        }
    };
}

elementwise_table!(define_methods);

const ONE_TENSOR: &str = "one tensor always fits itself";

impl<T: Element, D: Device> Tensor<T, D> {
    pub(super) fn computed<U: Element, const N: usize>(
        &self,
        name: &'static str,
        function: Function,
        arguments: [Argument; N],
    ) -> Result<Tensor<U, D>> {
        call(name, &[&arguments])
            .run(|| Ok(self.wrap(Core::elementwise(function, U::DTYPE, arguments)?)))
    }

    pub(crate) fn unary<U: Element>(&self, op: Op) -> Tensor<U, D> {
        if let Some(core) = Core::try_eager(op, [borrowed(self); 2]) {
            return self.wrap(core);
        }
        let is_fast = precision_of(&self.device).fast_math
            && T::DTYPE.computed_as() == DType::F32
            && op.approximate_expression().is_some();
        let function = if is_fast { Function::Approximate(op) } else { Function::Table(op) };
        self.computed(op.name(), function, [argument(self)]).expect(ONE_TENSOR)
    }

    pub(crate) fn binary<U: Element>(
        &self,
        op: Op,
        other: impl Operand<T, D>,
    ) -> Result<Tensor<U, D>> {
        if let Some(core) = Core::try_eager(op, [borrowed(self), borrowed(&other)]) {
            return Ok(self.wrap(core));
        }
        self.computed(op.name(), Function::Table(op), [argument(self), argument(other)])
    }

    pub(crate) fn with_scalar(&self, op: Op, scalar: Scalar) -> Self {
        self.computed(op.name(), Function::Table(op), [argument(self), scalar.into()])
            .expect(ONE_TENSOR)
    }

    /// Converts each element to `U` as Rust's `as` does.
    ///
    /// From a float to an integer, values saturate and NaN becomes 0. Between integers, values
    /// wrap. In a cast to `bool`, anything but zero becomes `true`. A cast of a complex number to
    /// any other type keeps its real part, as in NumPy.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![-1.5, 2.9, 300.0].cast::<u8>(), tensor![0, 2, 255]);
    /// ```
    #[doc(alias("astype", "type_as", "to_dtype"))]
    #[must_use]
    pub fn cast<U: Element>(&self) -> Tensor<U, D> {
        if U::DTYPE == T::DTYPE {
            return self.wrap(self.core.clone());
        } else if let Some(core) = self.core.try_cast_eagerly(U::DTYPE) {
            return self.wrap(core);
        }
        self.computed("cast", Function::Cast, [argument(self)]).expect(ONE_TENSOR)
    }
}

impl<D: Device> Tensor<bool, D> {
    /// Takes `if_true` where this mask is true and `if_false` elsewhere, as NumPy's `where` does.
    /// All three operands broadcast together.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let x = tensor![-1.0, 2.0];
    /// assert_eq!(x.less(0.0)?.select(9.0, &x)?, tensor![9.0, 2.0]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "where")]
    pub fn select<T: Element>(
        &self,
        if_true: impl Operand<T, D>,
        if_false: impl Operand<T, D>,
    ) -> Result<Tensor<T, D>> {
        self.computed(
            "select",
            Function::Select,
            [argument(self), argument(if_true), argument(if_false)],
        )
    }
}

impl<T: Real, D: Device> Tensor<T, D> {
    /// Limits each element to `low..=high`, as `minimum(maximum(x, low), high)`. NaN in any operand
    /// gives NaN. If `low` is above `high`, the result is `high`.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![-5, 1, 5].clip(0, 3)?, tensor![0, 1, 3]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "clamp")]
    pub fn clip(&self, low: impl Operand<T, D>, high: impl Operand<T, D>) -> Result<Self> {
        call("clip", &[self, &borrowed(&low), &borrowed(&high)])
            .run(|| self.maximum(low).and_then(|raised| raised.minimum(high)))
    }
}

/// What [`Tensor::nan_to_num_with`] puts in place of each kind of value that is not finite.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct NanToNumOptions {
    nan: f64,
    pos_inf: Option<f64>,
    neg_inf: Option<f64>,
}

impl NanToNumOptions {
    /// NumPy's defaults: NaN becomes 0, and the infinities become the largest and lowest finite
    /// values.
    pub fn new() -> Self {
        Self::default()
    }

    /// The value for NaN.
    pub fn nan(self, nan: f64) -> Self {
        Self { nan, ..self }
    }

    /// The value for positive infinity.
    pub fn pos_inf(self, value: f64) -> Self {
        Self { pos_inf: Some(value), ..self }
    }

    /// The value for negative infinity.
    pub fn neg_inf(self, value: f64) -> Self {
        Self { neg_inf: Some(value), ..self }
    }
}

impl<T: Float, D: Device> Tensor<T, D> {
    /// `x` where it is positive, and `slope * x` elsewhere. A usual slope is 0.01.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![-2.0, 3.0].leaky_relu(0.25), tensor![-0.5, 3.0]);
    /// ```
    #[must_use]
    pub fn leaky_relu(&self, slope: f64) -> Self {
        self.with_scalar(Op::LeakyRelu, Scalar::float(T::DTYPE.computed_as(), slope))
    }

    /// `x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere. A usual alpha is 1.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert!(tensor![-1.0, 3.0].elu(1.0).all_close(tensor![-0.632121, 3.0])?);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[must_use]
    pub fn elu(&self, alpha: f64) -> Self {
        self.with_scalar(Op::Elu, Scalar::float(T::DTYPE.computed_as(), alpha))
    }

    /// The next value of `T` after each element, in the direction of `other`.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![1.0].nextafter(2.0)?, tensor![1.0 + f64::EPSILON]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn nextafter(&self, other: impl Operand<T, D>) -> Result<Self> {
        self.computed("nextafter", Function::NextAfter, [argument(self), argument(other)])
    }

    /// Replaces NaN with 0, and the infinities with the largest and lowest finite values.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![f32::NAN, 1.0, f32::INFINITY].nan_to_num(), tensor![0.0, 1.0, f32::MAX]);
    /// ```
    #[must_use]
    pub fn nan_to_num(&self) -> Self {
        self.nan_to_num_with(NanToNumOptions::new())
    }

    /// Replaces NaN and the infinities with chosen values.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let options = NanToNumOptions::new().nan(-1.0).pos_inf(9.0);
    /// assert_eq!(tensor![f64::NAN, f64::INFINITY].nan_to_num_with(options), tensor![-1.0, 9.0]);
    /// ```
    #[must_use]
    pub fn nan_to_num_with(&self, options: NanToNumOptions) -> Self {
        let largest = <T as num_traits::Float>::max_value();
        let finite = || match (options.neg_inf, options.pos_inf) {
            (None, None) => self.clip(-largest, largest),
            (low, high) => {
                let [low, high] = [low.map_or(-largest, T::of), high.map_or(largest, T::of)];
                self.is_inf().select(self.signbit().select::<T>(low, high)?, self)
            }
        };
        finite().expect(ONE_TENSOR).without_nan(T::of(options.nan))
    }

    /// Replaces NaN with `value`. The result is always pending, so that the reduction that follows
    /// can fuse it.
    pub(crate) fn without_nan(&self, value: T) -> Self {
        let arguments = [argument(self), Scalar::new(value).into()];
        self.wrap(Core::defer(Function::Table(Op::NanTo), T::DTYPE, arguments).expect(ONE_TENSOR))
    }
}
