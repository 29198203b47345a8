//! Random integers, masks and permutations.

use num_traits::PrimInt;

use super::Rng;
use crate::base::call::call;
use crate::base::dtype::{Integer, Scalar};
use crate::base::error::{Error, Result};
use crate::base::layout::Shape;
use crate::ir::{Draw, Generator};
use crate::tensor::Tensor;

/// Limits the size of the table that binomial values are drawn from, which has about 20 entries for
/// each unit of the standard deviation.
const MAX_VARIANCE: f64 = (1_u64 << 36) as f64;
const MAX_TRIALS: u64 = 1 << 53;

fn check_probability(p: f64) -> Result<()> {
    if (0.0..=1.0).contains(&p) {
        Ok(())
    } else {
        Err(Error::argument(format!("p must be from 0 to 1, not {p}")))
    }
}

impl Rng {
    /// Uniformly distributed integers from `low` up to but not including `high`.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let dice = Rng::new(1).integers::<u8>([1000], 1, 7)?;
    /// assert_eq!(dice.unique()?, tensor![1, 2, 3, 4, 5, 6]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if the range is empty, or holds a value that `T` cannot
    /// represent.
    #[doc(alias = "randint")]
    pub fn integers<T: Integer>(
        &mut self,
        shape: impl Shape,
        low: impl PrimInt,
        high: impl PrimInt,
    ) -> Result<Tensor<T>> {
        call("integers", &[]).run(|| {
            // Only a `u128` can overflow `i128`. The check below then rejects the range.
            let [low, high] = [low.to_i128(), high.to_i128()].map(|end| end.unwrap_or(i128::MAX));
            let ends =
                num_traits::cast::<_, T>(low).zip(num_traits::cast::<_, T>(high.saturating_sub(1)));
            let Some((first, _)) = ends.filter(|_| low < high) else {
                let reason = format!(
                    "{low} up to {high} is not a range of {} with something in it",
                    T::DTYPE
                );
                return Err(Error::argument(reason));
            };
            let count = (high - low) as u64;
            let generator =
                Generator::Integers { stream: self.next, low: Scalar::new(first), count };
            Ok(self.draw(shape, generator)?.known_within(low..high))
        })
    }

    /// A mask whose elements are true with the probability `p`.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let kept = Rng::new(1).bernoulli([10_000], 0.9)?.sum(..)?.item()?;
    /// assert!((8900..9100).contains(&kept));
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if `p` is not in `0.0..=1.0`.
    pub fn bernoulli(&mut self, shape: impl Shape, p: f64) -> Result<Tensor<bool>> {
        call("bernoulli", &[]).run(|| {
            check_probability(p)?;
            self.draw(shape, Generator::Bernoulli { stream: self.next, chance: p })
        })
    }

    /// The number of successes in `n` trials that each succeed with the probability `p`.
    ///
    /// On a GPU, a table of the distribution is uploaded. It takes about 160 bytes for each unit of
    /// the standard deviation.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let heads = Rng::new(1).binomial([10_000], 100, 0.5)?;
    /// assert!((heads.cast::<f64>().mean(..)?.item()? - 50.0).abs() < 0.2);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if `p` is not in `0.0..=1.0`, if `n` is above 2^53, or if the
    /// variance `n * p * (1 - p)` is above 2^36.
    pub fn binomial(&mut self, shape: impl Shape, n: u64, p: f64) -> Result<Tensor<i64>> {
        call("binomial", &[]).run(|| {
            check_probability(p)?;
            if n > MAX_TRIALS || n as f64 * p * (1.0 - p) > MAX_VARIANCE {
                let reason = format!(
                    "{n} trials with p = {p} are past the limits of 2^53 trials \
                     and a variance of 2^36"
                );
                return Err(Error::argument(reason));
            }
            let draw = Draw::Binomial { stream: self.next, trials: n, chance: p };
            Ok(self.advance(Tensor::from_draw(shape, draw))?.known_within(0..i128::from(n) + 1))
        })
    }

    /// The integers in `0..n`, in a random order.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(Rng::new(1).permutation(4)?.sort(0)?, tensor![0, 1, 2, 3]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "randperm")]
    pub fn permutation(&mut self, n: usize) -> Result<Tensor<i64>> {
        call("permutation", &[]).run(|| {
            Ok(self
                .advance(Tensor::from_draw([n], Draw::Permutation(self.next)))?
                .with_index_bound(n))
        })
    }
}
