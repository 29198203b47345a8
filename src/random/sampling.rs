//! Shuffling and sampling the slices of a tensor, on the tensor's device.

use super::Rng;
use crate::base::call::call;
use crate::base::dtype::{Element, Float, Scalar};
use crate::base::error::{Error, Result};
use crate::base::layout::Position;
use crate::device::{AnyDevice, Device};
use crate::tensor::{Side, Tensor};

/// The options of [`Rng::choice_with`].
#[derive(Clone, Debug)]
#[must_use]
pub struct ChoiceOptions {
    replaces: bool,
    weights: Option<Weights>,
}

#[derive(Clone, Debug)]
enum Weights {
    Single(Tensor<f32, AnyDevice>),
    Double(Tensor<f64, AnyDevice>),
}

impl Default for ChoiceOptions {
    fn default() -> Self {
        Self { replaces: true, weights: None }
    }
}

impl ChoiceOptions {
    /// The default options: sampling with replacement, and every slice equally likely.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether a slice can be picked more than once.
    pub fn replace(self, replaces: bool) -> Self {
        Self { replaces, ..self }
    }

    /// Sets the relative probability of each slice. The weights need not add up to 1. They must be
    /// on the same device as the tensor that is sampled.
    pub fn weights<T: Float, D: Device>(self, weights: &Tensor<T, D>) -> Self {
        let weights = weights.on_any_device();
        let is_double = size_of::<T>() == 8;
        let weights = if is_double {
            Weights::Double(weights.cast())
        } else {
            Weights::Single(weights.cast())
        };
        Self { weights: Some(weights), ..self }
    }
}

impl Rng {
    /// Puts the slices of `x` along `axis` in a random order.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let mut rows = tensor![[1, 10], [2, 20], [3, 30]];
    /// Rng::new(1).shuffle(&mut rows, 0)?;
    /// assert_eq!(rows.sort(0)?, tensor![[1, 10], [2, 20], [3, 30]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn shuffle<T: Element, D: Device>(
        &mut self,
        x: &mut Tensor<T, D>,
        axis: impl Position,
    ) -> Result<()> {
        call("shuffle", &[x]).run(|| {
            let axis = x.axis(axis)?;
            x.core_mut()?;
            let shuffled = self
                .attempt(|rng| x.take(&rng.permutation(x.shape()[axis])?.to(x.device())?, axis))?;
            // Replacing all of `x` would make its views forget it.
            *x.core_mut()? = shuffled.core().clone();
            Ok(())
        })
    }

    /// Samples `count` slices of `x` along its first axis, with replacement.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let picks = Rng::new(1).choice(&tensor![2, 3, 5], 100)?;
    /// assert_eq!(picks.unique()?, tensor![2, 3, 5]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`] if the first axis is empty and `count` is not 0.
    /// - [`Error::AxisOutOfRange`] if `x` has rank 0.
    #[doc(alias("sample", "sample_axis"))]
    pub fn choice<T: Element, D: Device>(
        &mut self,
        x: &Tensor<T, D>,
        count: usize,
    ) -> Result<Tensor<T, D>> {
        self.choice_with(x, count, ChoiceOptions::new())
    }

    /// [`choice`](Self::choice) without replacement, or with weights. On a GPU, checking the
    /// weights waits for the device.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let options = ChoiceOptions::new().replace(false).weights(&tensor![1.0, 0.0, 9.0]);
    /// let picks = Rng::new(1).choice_with(&tensor![2, 3, 5], 2, options)?;
    /// assert_eq!(picks.sort(0)?, tensor![2, 5]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::ShapeMismatch`] if the weights are not a vector with one weight for each slice.
    /// - [`Error::InvalidArgument`] if a weight is negative or not finite, or if there are too few
    ///   slices to pick `count` from. A slice of weight 0 cannot be picked.
    /// - [`Error::AxisOutOfRange`] if `x` has rank 0.
    #[doc(alias = "multinomial")]
    pub fn choice_with<T: Element, D: Device>(
        &mut self,
        x: &Tensor<T, D>,
        count: usize,
        options: ChoiceOptions,
    ) -> Result<Tensor<T, D>> {
        call("choice", &[x]).run(|| {
            let ChoiceOptions { replaces, weights } = options;
            self.attempt(|rng| {
                let extent = x.shape()[x.axis(0)?];
                check_population(count, extent, replaces)?;
                let picks = match &weights {
                    Some(Weights::Single(weights)) => rng.weighted(x, weights, count, replaces)?,
                    Some(Weights::Double(weights)) => rng.weighted(x, weights, count, replaces)?,
                    None if replaces => rng.integers([count], 0, extent.max(1))?.to(x.device())?,
                    None => rng.permutation(extent)?.to(x.device())?.narrowed(0, 0..count),
                };
                x.take(&picks, 0)
            })
        })
    }

    /// Leaves the generator as it was if `work` fails.
    pub(crate) fn attempt<R>(&mut self, work: impl FnOnce(&mut Self) -> Result<R>) -> Result<R> {
        let mut trial = self.clone();
        work(&mut trial).inspect(|_| *self = trial)
    }

    /// Samples indices by weight. Every step uses integers or correctly rounded arithmetic, so all
    /// devices pick the same indices.
    fn weighted<T: Element, W: Float, D: Device>(
        &mut self,
        x: &Tensor<T, D>,
        weights: &Tensor<W, AnyDevice>,
        count: usize,
        replaces: bool,
    ) -> Result<Tensor<i64, D>> {
        let extent = x.shape()[0];
        x.on_any_device().check_same_device(weights)?;
        if weights.shape() != [extent] {
            return Err(Error::shapes(x.shape(), weights.shape(), "each slice needs one weight"));
        }
        if let Some(at) =
            (!(weights.is_finite() & weights.greater_equal(W::zero())?)).first_true()?
        {
            return Err(Error::argument(format!("weight {} is {}", at[0], weights.get(&at)?)));
        }
        let possible = weights.count_nonzero(..)?.item()? as usize;
        check_population(count, possible, replaces)?;
        if count == 0 {
            return self.permutation(0)?.to(x.device());
        }
        let relative = weights / weights.max(..)?;
        let picks = if replaces {
            // Scale the weights to the largest integers whose sum still fits in an `i64`.
            let scale = (1_u64 << (62 - extent.next_power_of_two().ilog2())) as f64;
            let ends = (relative * W::of(scale)).cast::<i64>().cumsum(0)?;
            let draws = self.integers([count], 0, ends.get(-1)?)?.to(ends.device())?;
            ends.searchsorted_with(&draws, Side::Right)?.with_index_bound(extent)
        } else {
            // Efraimidis and Spirakis's method: draw an exponential time for each slice, with its
            // weight as the rate, and take the earliest times.
            let times = self.exponential::<W>([extent], 1.0)?.to(weights.device())? / relative;
            let never = weights.filled([], Scalar::new(W::nan()));
            let times = weights.greater(W::zero())?.select(times.nan_to_num(), never)?;
            times.bottom_k(count, 0)?.indices
        };
        picks.to(x.device())
    }
}

fn check_population(count: usize, supply: usize, replaces: bool) -> Result<()> {
    if count <= supply || (replaces && supply > 0) {
        return Ok(());
    }
    let how = if replaces { "" } else { " without replacement" };
    Err(Error::argument(format!("{count} cannot be picked from {supply} possible slices{how}")))
}
