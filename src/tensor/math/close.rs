//! Comparing floats and complex numbers within a tolerance.

use super::operand::{Operand, argument, borrowed};
use crate::base::call::call;
use crate::base::dtype::{Float, Inexact};
use crate::base::error::{Error, Result};
use crate::device::Device;
use crate::tensor::Tensor;

/// The tolerances of [`Tensor::is_close_with`]. Two finite elements are close if
/// `|self - other| <= atol + rtol * |other|`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct CloseOptions {
    rtol: f64,
    atol: f64,
    equal_nan: bool,
}

impl Default for CloseOptions {
    fn default() -> Self {
        Self { rtol: 1e-5, atol: 1e-8, equal_nan: false }
    }
}

impl CloseOptions {
    /// NumPy's defaults: `rtol` is `1e-5`, `atol` is `1e-8`, and NaN is not close to anything.
    pub fn new() -> Self {
        Self::default()
    }

    /// The relative tolerance.
    pub fn rtol(self, rtol: f64) -> Self {
        Self { rtol, ..self }
    }

    /// The absolute tolerance.
    pub fn atol(self, atol: f64) -> Self {
        Self { atol, ..self }
    }

    /// Whether NaN is close to NaN.
    pub fn equal_nan(self, equal_nan: bool) -> Self {
        Self { equal_nan, ..self }
    }
}

impl<T: Inexact, D: Device> Tensor<T, D> {
    /// Tests whether each element is close to `other`, with NumPy's default tolerances:
    ///
    /// ```text
    /// |self - other| <= 1e-8 + 1e-5 * |other|
    /// ```
    ///
    /// An infinity is close only to itself, and NaN is not close to anything.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![0.1 + 0.2, 0.4].is_close(0.3)?, tensor![true, false]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "isclose")]
    pub fn is_close(&self, other: impl Operand<T, D>) -> Result<Tensor<bool, D>> {
        self.is_close_with(other, CloseOptions::new())
    }

    /// [`is_close`](Self::is_close) with other tolerances.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let loose = CloseOptions::new().atol(0.1);
    /// assert_eq!(tensor![1.05, 1.5].is_close_with(1.0, loose)?, tensor![true, false]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if a tolerance is negative or NaN.
    pub fn is_close_with(
        &self,
        other: impl Operand<T, D>,
        options: CloseOptions,
    ) -> Result<Tensor<bool, D>> {
        call("is_close", &[self, &borrowed(&other)]).run(|| {
            if !(options.rtol >= 0.0 && options.atol >= 0.0) {
                let reason = format!(
                    "rtol {} and atol {} must not be negative or NaN",
                    options.rtol, options.atol
                );
                return Err(Error::argument(reason));
            }
            let other: Self = self.wrap(self.core.argument_as_tensor(argument(other)));
            match T::DTYPE.is_half() {
                true => within(&self.cast::<f32>(), &other.cast(), options),
                false => within(self, &other, options),
            }
        })
    }

    /// Whether all elements are [close](Self::is_close) to `other`.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let x = tensor![2.0, 3.0];
    /// assert!(x.sqrt().square().all_close(&x)?);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "allclose")]
    pub fn all_close(&self, other: impl Operand<T, D>) -> Result<bool> {
        self.all_close_with(other, CloseOptions::new())
    }

    /// [`all_close`](Self::all_close) with other tolerances.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let x = tensor![1.0, f64::NAN];
    /// assert!(x.all_close_with(&x, CloseOptions::new().equal_nan(true))?);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if a tolerance is negative or NaN.
    pub fn all_close_with(&self, other: impl Operand<T, D>, options: CloseOptions) -> Result<bool> {
        call("all_close", &[self, &borrowed(&other)])
            .run(|| self.is_close_with(other, options)?.all(..)?.item())
    }
}

fn within<T: Inexact, D: Device>(
    x: &Tensor<T, D>,
    y: &Tensor<T, D>,
    options: CloseOptions,
) -> Result<Tensor<bool, D>> {
    let allowed = y.modulus() * T::Part::of(options.rtol) + T::Part::of(options.atol);
    let is_near = x.try_sub(y)?.modulus().less_equal(allowed)? & y.is_finite();
    Ok(is_near | x.equal(y)? | (x.is_nan() & y.is_nan() & options.equal_nan))
}
