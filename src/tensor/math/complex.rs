//! Making complex tensors, and taking them apart.

use num_complex::Complex;

use super::operand::argument;
use crate::base::call::call;
use crate::base::dtype::{ComplexPart, Element, Inexact};
use crate::base::error::Result;
use crate::device::Device;
use crate::graph::{Core, Function};
use crate::ir::ComplexOp;
use crate::tensor::Tensor;

impl<T: ComplexPart, D: Device> Tensor<Complex<T>, D> {
    /// Makes complex numbers from their real and imaginary parts, which broadcast together.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let z = Tensor::complex(&tensor![1.0, 2.0], &tensor![3.0])?;
    /// assert_eq!(z, tensor![Complex::new(1.0, 3.0), Complex::new(2.0, 3.0)]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn complex(re: &Tensor<T, D>, im: &Tensor<T, D>) -> Result<Self> {
        call("complex", &[re, im])
            .run(|| Ok(re.wrap(Core::pair(re.core.clone(), im.core.clone())?)))
    }
}

/// The parts of complex numbers. These methods take real floats too, which generic code needs.
impl<T: Inexact, D: Device> Tensor<T, D> {
    fn complex_op<U: Element>(&self, name: &'static str, op: ComplexOp) -> Tensor<U, D> {
        self.computed(name, Function::Complex(op), [argument(self)])
            .expect("one tensor fits itself")
    }

    /// The real parts.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![Complex::new(3.0, 4.0)].re(), tensor![3.0]);
    /// ```
    #[doc(alias = "real")]
    #[must_use]
    pub fn re(&self) -> Tensor<T::Part, D> {
        if T::DTYPE.is_complex() { self.complex_op("re", ComplexOp::Re) } else { self.cast() }
    }

    /// The imaginary parts.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![Complex::new(3.0, 4.0)].im(), tensor![4.0]);
    /// ```
    #[doc(alias = "imag")]
    #[must_use]
    pub fn im(&self) -> Tensor<T::Part, D> {
        if T::DTYPE.is_complex() {
            self.complex_op("im", ComplexOp::Im)
        } else {
            self.re().zeros_like()
        }
    }

    /// The complex conjugates, whose imaginary parts have the opposite sign.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![Complex::new(3.0, 4.0)].conj(), tensor![Complex::new(3.0, -4.0)]);
    /// ```
    #[doc(alias = "conjugate")]
    #[must_use]
    pub fn conj(&self) -> Self {
        if T::DTYPE.is_complex() { self.complex_op("conj", ComplexOp::Conj) } else { self.cast() }
    }

    /// The distance of each number from zero, computed without overflow on the way. NumPy calls it `abs`.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert!(tensor![Complex::new(3e30_f32, 4e30)].modulus().all_close(5e30)?);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias("abs", "absolute", "magnitude"))]
    #[must_use]
    pub fn modulus(&self) -> Tensor<T::Part, D> {
        match T::DTYPE.is_complex() {
            true => self.complex_op("modulus", ComplexOp::Modulus),
            false => self.re().abs(),
        }
    }

    /// The angle of each number from the positive real axis, in radians from -π to π.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert!(tensor![Complex::new(0.0, 2.0)].arg().all_close(std::f64::consts::FRAC_PI_2)?);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias("angle", "phase"))]
    #[must_use]
    pub fn arg(&self) -> Tensor<T::Part, D> {
        match T::DTYPE.is_complex() {
            true => self.complex_op("arg", ComplexOp::Arg),
            false => self.im().atan2(self.re()).expect("the parts have one shape"),
        }
    }

    /// Applies `work` to a real tensor, or to each part of a complex one.
    pub(crate) fn map_parts(
        &self,
        mut work: impl FnMut(Tensor<T::Part, D>) -> Result<Tensor<T::Part, D>>,
    ) -> Result<Self> {
        Ok(self.wrap(self.core.map_parts(&mut |part| Ok(work(self.wrap(part))?.core))?))
    }

    /// Multiplies each part by real factors.
    #[cfg(feature = "linalg")]
    pub(crate) fn times_real(&self, factors: &Tensor<T::Part, D>) -> Result<Self> {
        self.map_parts(|part| part.try_mul(factors))
    }

    /// Divides each part by real divisors.
    #[cfg(feature = "linalg")]
    pub(crate) fn over_real(&self, divisors: &Tensor<T::Part, D>) -> Result<Self> {
        self.map_parts(|part| part.try_div(divisors))
    }

    /// Each number divided by its modulus, and 1 in place of zero.
    #[cfg(feature = "linalg")]
    pub(crate) fn direction(&self) -> Result<Self> {
        self.equal(T::zero())?.select(T::one(), self.over_real(&self.modulus())?)
    }

    /// Multiplies each part by one real number.
    #[cfg(feature = "fft")]
    pub(crate) fn scaled_by(&self, factor: f64) -> Self {
        self.map_parts(|part| Ok(part * <T::Part>::of_real(factor)))
            .expect("a scalar fits any tensor")
    }
}
