//! Evenly spaced values.

use crate::base::call::call;
use crate::base::dtype::{DType, Element, Float, Real, Scalar};
use crate::base::error::{Error, Result};
use crate::device::{Cpu, Device};
use crate::ir::Generator;
use crate::tensor::Tensor;

impl<T: Real> Tensor<T, Cpu> {
    /// The vector `start`, `start + step` and so on, up to but not including `stop`.
    ///
    /// With a fractional step, rounding can change the number of elements, so prefer
    /// [`linspace`](Self::linspace).
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(Tensor::arange(5, -2, -3)?, tensor![5, 2, -1]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if `step` is zero, an argument is not finite, or the number of
    /// elements overflows.
    #[doc(alias = "range")]
    pub fn arange(start: T, stop: T, step: T) -> Result<Self> {
        call("arange", &[]).run(|| {
            let bounds = [start, stop, step];
            let range = if T::DTYPE.is_float() {
                float_range(T::DTYPE, bounds.map(|bound| Scalar::new(bound).to_f64()))
            } else {
                let generator =
                    Generator::IntegerRange { start: Scalar::new(start), step: Scalar::new(step) };
                integer_range_len(bounds.map(|bound| bound.to_i128().expect("an integer")))
                    .map(|len| (len, generator))
            };
            let too_many = || {
                Error::argument(if step == T::zero() {
                    "the step is 0".into()
                } else {
                    format!("steps of {step} from {start} to {stop} are too many to count")
                })
            };
            let (len, generator) = range.ok_or_else(too_many)?;
            let range = Self::from_generator([len], generator)?;
            Ok(match [start, stop].map(|bound| bound.to_i128().unwrap_or(-1)) {
                [first, end] if first <= end => range.known_within(first..end),
                [first, end] => range.known_within(end + 1..first.saturating_add(1)),
            })
        })
    }
}

fn integer_range_len([start, stop, step]: [i128; 3]) -> Option<usize> {
    let distance = ((stop - start) * step.signum()).max(0).unsigned_abs();
    (step != 0).then(|| distance.div_ceil(step.unsigned_abs()).try_into().ok())?
}

fn float_range(dtype: DType, [start, stop, step]: [f64; 3]) -> Option<(usize, Generator)> {
    let steps = (stop - start) / step;
    if !(steps.is_finite() && step.is_finite()) {
        return None;
    }
    let mut len = steps.ceil().max(0.0);
    // Rounding the arguments to a narrow type can add a last element that equals `stop`. Drop it.
    if dtype != DType::F64
        && len > steps.max(1.0)
        && Scalar::float(dtype, start + (len - 1.0) * step).to_f64() == stop
    {
        len -= 1.0;
    }
    Some((len as usize, Generator::FloatRange { start, step, last: 0, end: start }))
}

impl<T: Float> Tensor<T, Cpu> {
    /// `n` evenly spaced values, of which the first is `start` and the last is `stop`.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(Tensor::linspace(0.0, 1.0, 5)?, tensor![0.0, 0.25, 0.5, 0.75, 1.0]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if `stop - start` is not finite.
    pub fn linspace(start: T, stop: T, n: usize) -> Result<Self> {
        call("linspace", &[]).run(|| {
            let [start, stop] = [start, stop].map(|bound| Scalar::new(bound).to_f64());
            if !(stop - start).is_finite() {
                return Err(Error::argument(format!("{start} to {stop} is not a finite range")));
            }
            let last = n.saturating_sub(1);
            let (step, end) =
                if last == 0 { (0.0, start) } else { ((stop - start) / last as f64, stop) };
            Self::from_generator([n], Generator::FloatRange { start, step, last, end })
        })
    }
}

impl<T: Element, D: Device> Tensor<T, D> {
    /// The `len` consecutive integers from `start`, on this tensor's device.
    pub(crate) fn index_range(&self, start: i64, len: usize) -> Result<Tensor<i64, D>> {
        let generator =
            Generator::IntegerRange { start: Scalar::new(start), step: Scalar::new(1_i64) };
        let range = i128::from(start)..i128::from(start) + len as i128;
        Tensor::from_generator([len], generator)?.known_within(range).to(self.device())
    }
}
