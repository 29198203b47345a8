//! Scales each row to unit norm.

use std::marker::PhantomData;

use crate::base::call::call;
use crate::base::dtype::Float;
use crate::base::error::Result;
use crate::base::layout::Keep;
use crate::device::Device;
use crate::preprocess::built_in::{built_in, same_names};
use crate::preprocess::matrix;
use crate::preprocess::state::State;
use crate::tensor::Tensor;

/// The norm that a [`Normalizer`] scales to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum RowNorm {
    /// The sum of the magnitudes.
    L1,
    /// The Euclidean length.
    #[default]
    L2,
    /// The largest magnitude.
    Max,
}

/// Scales each row to unit norm. A row of zeros is unchanged, and a row that contains NaN becomes
/// all NaN.
///
/// ```
/// # use strida::{preprocess::*, prelude::*};
/// assert_eq!(Normalizer::new().fit_transform(&tensor![[3.0, 4.0]])?, tensor![[0.6, 0.8]]);
/// # Ok::<(), strida::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct Normalizer {
    norm: RowNorm,
}

impl Normalizer {
    /// Creates a normalizer that uses the Euclidean norm.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the norm.
    pub fn norm(self, norm: RowNorm) -> Self {
        Self { norm }
    }

    fn learn<T: Float, D: Device>(&self, x: &Tensor<T, D>) -> Result<State> {
        let p = match self.norm {
            RowNorm::L1 => 1.0,
            RowNorm::L2 => 2.0,
            RowNorm::Max => f64::INFINITY,
        };
        State::of_width(Self::KIND, matrix::to_fit(x)?[1])?.with_setting("p", p)
    }
}

/// A [`Normalizer`] that has been fitted. Fitting records only the number of columns.
#[derive(Clone, Debug)]
pub struct FittedNormalizer<T: Float, D: Device> {
    state: State,
    device: D,
    element: PhantomData<T>,
}

impl<T: Float, D: Device> FittedNormalizer<T, D> {
    pub(in crate::preprocess) fn restore(state: State, device: &D) -> Result<Self> {
        state.width().and(state.setting::<f64>("p")).map(|_| Self {
            state,
            device: device.clone(),
            element: PhantomData,
        })
    }

    fn apply(&self, x: &Tensor<T, D>) -> Result<Tensor<T, D>> {
        matrix::check(x, self.state.width()?, &self.device)?;
        let p = self.state.setting("p")?;
        if T::DTYPE.is_half() {
            Ok(normalized(&x.cast::<f32>(), p)?.cast())
        } else {
            normalized(x, p)
        }
    }
}

fn normalized<T: Float, D: Device>(x: &Tensor<T, D>, p: f64) -> Result<Tensor<T, D>> {
    // Scale by a power of two first, because the norm of the original row could overflow.
    let scaled = x / x.unit(1)?;
    let lengths = scaled.vector_norm(p, Keep(1))?;
    Ok(scaled / lengths.equal(T::zero())?.select(T::one(), &lengths)?)
}

built_in!(Normalizer => FittedNormalizer: Float, "strida.Normalizer");
same_names!(FittedNormalizer: Float);
