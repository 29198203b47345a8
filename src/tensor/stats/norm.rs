//! Lengths of vectors, and distances between them.

use super::reduce::Along;
use crate::base::call::call;
use crate::base::dtype::Float;
use crate::base::error::{Error, Result};
use crate::base::layout::{Axes, Keep};
use crate::device::Device;
use crate::ir::Reducer;
use crate::tensor::Tensor;

/// How [`Tensor::cdist_with`] measures.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Metric {
    /// The root of the sum of the squared differences.
    #[default]
    Euclidean,
    /// That sum itself.
    SquaredEuclidean,
    /// The sum of the absolute differences.
    Manhattan,
    /// The largest absolute difference.
    Chebyshev,
    /// 1 less the cosine of the angle.
    Cosine,
}

impl<T: Float, D: Device> Tensor<T, D> {
    /// The Euclidean length, without overflow on the way. Over two axes it is the Frobenius norm.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![[3.0, 4.0], [5.0, 12.0]].norm(1)?, tensor![5.0, 13.0]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn norm(&self, axes: impl Axes) -> Result<Self> {
        call("norm", &[self]).run(|| self.vector_norm(2.0, axes))
    }

    /// `sum(|x|^p)^(1/p)`. As in NumPy, `p = 0` counts the elements that are not zero, and the
    /// infinities give the largest and the smallest magnitude.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let x = tensor![3.0, -4.0];
    /// assert_eq!(x.vector_norm(1.0, ..)?.item()?, 7.0);
    /// assert_eq!(x.vector_norm(f64::INFINITY, ..)?.item()?, 4.0);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn vector_norm(&self, p: f64, axes: impl Axes) -> Result<Self> {
        call("vector_norm", &[self]).run(|| {
            if T::DTYPE.is_half() {
                return Ok(self.cast::<f32>().vector_norm(p, axes)?.cast());
            }
            let along = Along::new(&axes, self.shape())?;
            let axes = Keep(&along.axes[..]);
            Ok(along.finish(match p {
                _ if p.is_nan() => return Err(Error::argument("p is NaN")),
                _ if self.is_empty() && p >= 0.0 => self.sum(axes)?,
                0.0 => self.count_nonzero(axes)?.cast(),
                1.0 => self.abs().sum(axes)?,
                f64::INFINITY => self.abs().max(axes)?,
                f64::NEG_INFINITY => self.abs().min(axes)?,
                2.0 => self.reduced(Reducer::Norm, axes)?,
                // Such powers cannot leave the range, and dividing first could lose a term that counts.
                _ if p.abs() <= 0.5 => self.abs().pow(T::of(p))?.sum(axes)?.pow(T::of(1.0 / p))?,
                _ => {
                    let ruling =
                        if p > 0.0 { self.abs().max(axes)? } else { self.abs().min(axes)? };
                    let unit = (ruling.is_finite() & ruling.greater(T::zero())?)
                        .select(ruling, T::one())?;
                    (self.abs() / &unit).pow(T::of(p))?.sum(axes)?.pow(T::of(1.0 / p))? * unit
                }
            }))
        })
    }

    /// The Euclidean distance from each row to each row of `other`, as SciPy's `cdist`. Leading axes broadcast.
    ///
    /// The differences are never stored. They are not traded for a matrix product, which would
    /// lose the distances of near points.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let points = tensor![[0.0, 0.0], [3.0, 4.0]];
    /// assert_eq!(points.cdist(&points)?, tensor![[0.0, 5.0], [5.0, 0.0]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn cdist(&self, other: &Self) -> Result<Self> {
        self.cdist_with(other, Metric::Euclidean)
    }

    /// [`cdist`](Self::cdist) by another metric.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![[0.0, 0.0]].cdist_with(&tensor![[3.0, 4.0]], Metric::Manhattan)?, tensor![[7.0]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn cdist_with(&self, other: &Self, metric: Metric) -> Result<Self> {
        call("cdist", &[self, other]).run(|| {
            if T::DTYPE.is_half() {
                return Ok(self.cast::<f32>().cdist_with(&other.cast(), metric)?.cast());
            }
            let ([_, width], [_, other_width]) = (self.matrix_shape()?, other.matrix_shape()?);
            if width != other_width {
                return Err(Error::shapes(
                    self.shape(),
                    other.shape(),
                    "their rows differ in length",
                ));
            }
            let gaps = self.eval()?.unsqueeze(-2)?.try_sub(other.eval()?.unsqueeze(-3)?)?;
            match metric {
                Metric::Euclidean => gaps.norm(-1),
                Metric::SquaredEuclidean => gaps.square().sum(-1),
                Metric::Manhattan => gaps.vector_norm(1.0, -1),
                Metric::Chebyshev => gaps.vector_norm(f64::INFINITY, -1),
                Metric::Cosine => {
                    let direction = |points: &Self| {
                        let scaled = points / points.unit(-1)?;
                        Ok::<_, Error>(&scaled / scaled.norm(Keep(-1))?)
                    };
                    let cosines = direction(self)?.matmul(&direction(other)?.swap_axes(-1, -2)?)?;
                    (-cosines + T::one()).clip(T::zero(), T::of(2.0))
                }
            }
        })
    }
}
