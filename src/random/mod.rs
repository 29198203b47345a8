//! Random tensors.
//!
//! [`Rng`] uses Philox, a counter-based generator. It holds only a key and a call number, and each
//! element is computed from those and the element's position. Elements can therefore be generated
//! in any order, and on any device.

mod discrete;
mod sampling;

pub use self::sampling::ChoiceOptions;
use crate::base::call::call;
use crate::base::dtype::{Element, Float, Scalar};
use crate::base::error::{Error, Result};
use crate::base::layout::Shape;
use crate::device::Cpu;
use crate::ir::{Generator, PhiloxKey};
use crate::tensor::Tensor;

/// A seeded source of random tensors.
///
/// Each element is a function of the seed, the number of calls made so far, and the element's
/// position. A random tensor therefore takes no memory until it is used, is generated on the device
/// that it is moved to, and has the same bits on every device and with any number of threads.
///
/// A seed gives the same values in every later release too. This generator is not suitable for
/// cryptography.
///
/// ```
/// use strida::prelude::*;
///
/// let mut rng = Rng::new(7);
/// let x = rng.normal::<f32>([100, 100], 5.0, 2.0)?;
/// assert!((x.mean(..)?.item()? - 5.0).abs() < 0.1);
/// assert_eq!(x, Rng::new(7).normal([100, 100], 5.0, 2.0)?);
/// # Ok::<(), strida::Error>(())
/// ```
#[doc(alias("Generator", "RandomState"))]
#[derive(Clone, Debug)]
pub struct Rng {
    next: PhiloxKey,
}

impl Rng {
    /// Creates a generator from a seed.
    #[doc(alias("default_rng", "manual_seed", "seed", "seed_from_u64"))]
    pub fn new(seed: u64) -> Self {
        Self { next: PhiloxKey { key: seed, number: 0 } }
    }

    /// Uniformly distributed values from `low` up to but not including `high`.
    ///
    /// If no value of `T` lies in that range, every element is `low`, rounded to `T`.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let x = Rng::new(1).uniform::<f32>([1000], 2.0, 3.0)?;
    /// assert!(x.min(..)?.item()? >= 2.0 && x.max(..)?.item()? < 3.0);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if `low` is above `high`, if a bound is not finite in `T`, or if
    /// `high - low` overflows.
    #[doc(alias("rand", "random"))]
    pub fn uniform<T: Float>(
        &mut self,
        shape: impl Shape,
        low: f64,
        high: f64,
    ) -> Result<Tensor<T>> {
        call("uniform", &[]).run(|| {
            let (first, end, width) = (T::of(low), T::of(high), high - low);
            let width_fits = Scalar::float(T::DTYPE.computed_as(), width).to_f64().is_finite();
            if !(low <= high && first.is_finite() && end.is_finite() && width_fits) {
                let reason = format!(
                    "{low} to {high} is not a rising range of finite width in {}",
                    T::DTYPE
                );
                return Err(Error::argument(reason));
            }
            // Rounding to `T` must not carry a value out of the range.
            let (first, end) = (Scalar::new(first), Scalar::new(end));
            let lowest = if first.to_f64() < low { neighbour(first, true) } else { first };
            let highest = neighbour(end, false);
            let bounds =
                if lowest.to_f64() <= highest.to_f64() { [lowest, highest] } else { [first; 2] };
            self.draw(shape, Generator::Uniform { stream: self.next, low, width, bounds })
        })
    }

    /// Normally distributed values with this mean and standard deviation.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let x = Rng::new(1).normal::<f64>([10_000], 5.0, 2.0)?;
    /// assert!((x.mean(..)?.item()? - 5.0).abs() < 0.1);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if `std` is negative, or if `mean` or `std` is not finite in `T`.
    #[doc(alias("randn", "standard_normal", "gaussian"))]
    pub fn normal<T: Float>(
        &mut self,
        shape: impl Shape,
        mean: f64,
        std: f64,
    ) -> Result<Tensor<T>> {
        call("normal", &[]).run(|| {
            if !(std >= 0.0 && T::of(mean).is_finite() && T::of(std).is_finite()) {
                let reason = format!(
                    "mean {mean} and std {std} must be finite in {}, and std not negative",
                    T::DTYPE
                );
                return Err(Error::argument(reason));
            }
            self.draw(shape, Generator::Normal { stream: self.next, mean, std })
        })
    }

    /// Exponentially distributed values with the mean `scale`.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let waits = Rng::new(1).exponential::<f64>([10_000], 2.0)?;
    /// assert!((waits.mean(..)?.item()? - 2.0).abs() < 0.1);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if `scale` is negative, or not finite in `T`.
    pub fn exponential<T: Float>(&mut self, shape: impl Shape, scale: f64) -> Result<Tensor<T>> {
        call("exponential", &[]).run(|| {
            if !(scale >= 0.0 && T::of(scale).is_finite()) {
                let reason =
                    format!("scale {scale} must be finite in {}, and not negative", T::DTYPE);
                return Err(Error::argument(reason));
            }
            self.draw(shape, Generator::Exponential { stream: self.next, scale })
        })
    }

    /// Creates a generator that is independent of this one and of any other that it spawns. Use one
    /// for each thread or task.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let mut parent = Rng::new(1);
    /// let (mut first, mut second) = (parent.spawn(), parent.spawn());
    /// assert_ne!(first.permutation(100)?, second.permutation(100)?);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn spawn(&mut self) -> Self {
        let child = Self { next: self.next.child() };
        self.next.number = self.next.number.wrapping_add(1);
        child
    }

    /// The generator as it would be after this many more calls.
    pub(crate) fn skipped(mut self, calls: u64) -> Self {
        self.next.number = self.next.number.wrapping_add(calls);
        self
    }

    fn draw<T: Element>(
        &mut self,
        shape: impl Shape,
        generator: Generator,
    ) -> Result<Tensor<T, Cpu>> {
        self.advance(Tensor::from_generator(shape, generator))
    }

    /// Moves on to the next call number if `outcome` is `Ok`, so that a failed call changes
    /// nothing.
    fn advance<R>(&mut self, outcome: Result<R>) -> Result<R> {
        outcome.inspect(|_| self.next.number = self.next.number.wrapping_add(1))
    }
}

/// The next float above or below a finite one.
fn neighbour(x: Scalar, is_above: bool) -> Scalar {
    let sign = 1 << (8 * x.dtype.size() - 1);
    let bits = match (x.is_zero(), (x.bits & sign == 0) == is_above) {
        (true, _) if is_above => 1,
        (true, _) => sign | 1,
        (false, true) => x.bits + 1,
        (false, false) => x.bits - 1,
    };
    Scalar::from_bits(x.dtype, bits)
}
