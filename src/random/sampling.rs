//! Random picks from a tensor, made on its device.

use super::Rng;
use crate::base::call::call;
use crate::base::dtype::{Element, Float, Scalar};
use crate::base::error::{Error, Result};
use crate::base::layout::Position;
use crate::device::{AnyDevice, Device};
use crate::tensor::{Side, Tensor};

/// How [`Rng::choice_with`] picks.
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
    /// With replacement, and all equally likely.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether a slice can be picked again.
    pub fn replace(self, replaces: bool) -> Self {
        Self { replaces, ..self }
    }

    /// How likely each slice is. They need not add up to 1, and lie on the device that is picked from.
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
            *x = self
                .attempt(|rng| x.take(&rng.permutation(x.shape()[axis])?.to(x.device())?, axis))?;
            Ok(())
        })
    }

    /// `count` random slices of `x` along its first axis, with replacement.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let picks = Rng::new(1).choice(&tensor![2, 3, 5], 100)?;
    /// assert_eq!(picks.unique()?, tensor![2, 3, 5]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn choice<T: Element, D: Device>(
        &mut self,
        x: &Tensor<T, D>,
        count: usize,
    ) -> Result<Tensor<T, D>> {
        self.choice_with(x, count, ChoiceOptions::new())
    }

    /// [`choice`](Self::choice) without replacement, or by weights. On a GPU, checking weights waits for it.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let options = ChoiceOptions::new().replace(false).weights(&tensor![1.0, 0.0, 9.0]);
    /// let picks = Rng::new(1).choice_with(&tensor![2, 3, 5], 2, options)?;
    /// assert_eq!(picks.sort(0)?, tensor![2, 5]);
    /// # Ok::<(), strida::Error>(())
    /// ```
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
                check_supply(count, extent, replaces)?;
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

    /// Every step is exactly rounded or in integers, so every device picks the same.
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
        check_supply(count, possible, replaces)?;
        if count == 0 {
            return self.permutation(0)?.to(x.device());
        }
        let shares = weights / weights.max(..)?;
        let picks = if replaces {
            // The shares become whole numbers, as large as lets their sum fit.
            let scale = (1_u64 << (62 - extent.next_power_of_two().ilog2())) as f64;
            let ends = (shares * W::of(scale)).cast::<i64>().cumsum(0)?;
            let spots = self.integers([count], 0, ends.get(-1)?)?.to(ends.device())?;
            ends.searchsorted_with(&spots, Side::Right)?.known_below(extent)
        } else {
            // A race of exponential clocks, each with its weight as its rate (Efraimidis and Spirakis).
            let times = self.exponential::<W>([extent], 1.0)?.to(weights.device())? / shares;
            let never = weights.filled([], Scalar::new(W::nan()));
            let times = weights.greater(W::zero())?.select(times.nan_to_num(), never)?;
            times.bottom_k(count, 0)?.indices
        };
        picks.to(x.device())
    }
}

fn check_supply(count: usize, supply: usize, replaces: bool) -> Result<()> {
    if count <= supply || (replaces && supply > 0) {
        return Ok(());
    }
    let how = if replaces { "" } else { " without replacement" };
    Err(Error::argument(format!("{count} cannot be picked from {supply} possible slices{how}")))
}
