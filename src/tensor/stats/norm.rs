//! Lengths of vectors, and distances between them.

use super::reduce::Along;
use crate::backend::Term;
use crate::base::call::call;
use crate::base::dtype::{Float, Inexact};
use crate::base::error::{Error, Result};
use crate::base::layout::{Axes, Keep};
use crate::device::Device;
use crate::ir::Reducer;
use crate::tensor::Tensor;

/// The distance that [`Tensor::cdist_with`] computes between two rows `x` and `y`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Metric {
    /// `sqrt(sum((x - y)^2))`.
    #[default]
    Euclidean,
    /// `sum((x - y)^2)`.
    #[doc(alias = "sqeuclidean")]
    SquaredEuclidean,
    /// `sum(|x - y|)`.
    #[doc(alias = "cityblock")]
    Manhattan,
    /// `max(|x - y|)`.
    Chebyshev,
    /// `1 - dot(x, y) / (norm(x) * norm(y))`.
    Cosine,
    /// The Euclidean distance through a matrix product, as `sqrt(|x|^2 + |y|^2 - 2 dot(x, y))`.
    ///
    /// This is faster for long rows. But the error of a small distance is about the square root of
    /// epsilon times the spread of the second tensor's points. So a point's distance from itself need
    /// not be 0, and an outlier in the second tensor makes all distances less accurate.
    EuclideanByProduct,
}

impl<T: Inexact, D: Device> Tensor<T, D> {
    /// The Euclidean norm, `sqrt(sum(|x|^2))`, computed without intermediate overflow. Over two axes
    /// it is the Frobenius norm.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![[3.0, 4.0], [5.0, 12.0]].norm(1)?, tensor![5.0, 13.0]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "norm_l2")]
    pub fn norm(&self, axes: impl Axes) -> Result<Tensor<T::Part, D>> {
        call("norm", &[self]).run(|| self.reduced(Reducer::Norm, axes))
    }

    /// The `p`-norm:
    ///
    /// ```text
    /// sum(|x|^p)^(1/p)
    /// ```
    ///
    /// As in NumPy, `p = 0` counts the elements that are not zero. Positive infinity gives the
    /// largest magnitude, and negative infinity the smallest.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let x = tensor![3.0, -4.0];
    /// assert_eq!(x.vector_norm(1.0, ..)?.item()?, 7.0);
    /// assert_eq!(x.vector_norm(f64::INFINITY, ..)?.item()?, 4.0);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if `p` is NaN, or if `p` is below -0.5 and a reduced axis is
    /// empty.
    #[doc(alias("norm_l1", "norm_max"))]
    pub fn vector_norm(&self, p: f64, axes: impl Axes) -> Result<Tensor<T::Part, D>> {
        call("vector_norm", &[self]).run(|| match T::DTYPE.is_complex() {
            true if p == 2.0 => self.norm(axes),
            true => self.modulus().real_norm(p, axes),
            false => self.re().real_norm(p, axes),
        })
    }
}

impl<T: Float, D: Device> Tensor<T, D> {
    fn real_norm(&self, p: f64, axes: impl Axes) -> Result<Self> {
        if T::DTYPE.is_half() {
            return Ok(self.cast::<f32>().real_norm(p, axes)?.cast());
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
            // Such small powers cannot overflow or underflow, and scaling first could flush a
            // significant term to zero.
            _ if p.abs() <= 0.5 => self.abs().pow(T::of(p))?.sum(axes)?.pow(T::of(1.0 / p))?,
            _ => {
                let dominant =
                    if p > 0.0 { self.abs().max(axes)? } else { self.abs().min(axes)? };
                // Broadcast first, or storing the units would take a launch.
                let unit = dominant.broadcast_to(self.shape())?;
                let unit = (unit.is_finite() & unit.greater(T::zero())?).select(unit, T::one())?;
                // Where the dominant element is 0 or infinite, so is the norm.
                (self.abs() / unit).pow(T::of(p))?.sum(axes)?.pow(T::of(1.0 / p))? * dominant
            }
        }))
    }

    /// The Euclidean distance from each row of this tensor to each row of `other`, as in SciPy's
    /// `cdist`. Leading axes broadcast.
    ///
    /// The distances are computed from the differences, which are never stored. The usual shortcut
    /// through a matrix product is avoided, because it loses accuracy for points that are close
    /// together. [`Metric::EuclideanByProduct`] takes it.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let points = tensor![[0.0, 0.0], [3.0, 4.0]];
    /// assert_eq!(points.cdist(&points)?, tensor![[0.0, 5.0], [5.0, 0.0]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`] if an operand has fewer than two axes.
    /// - [`Error::ShapeMismatch`] if the rows differ in length, or the leading axes do not
    ///   broadcast.
    #[doc(alias = "pairwise_distances")]
    pub fn cdist(&self, other: &Self) -> Result<Self> {
        self.cdist_with(other, Metric::Euclidean)
    }

    /// [`cdist`](Self::cdist) with a choice of metric.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let (a, b) = (tensor![[0.0, 0.0]], tensor![[3.0, 4.0]]);
    /// assert_eq!(a.cdist_with(&b, Metric::Manhattan)?, tensor![[7.0]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The same as for [`cdist`](Self::cdist).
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
            self.check_same_device(other)?;
            let term = match metric {
                Metric::Euclidean => Term::Euclidean,
                Metric::SquaredEuclidean => Term::SquaredEuclidean,
                Metric::Manhattan => Term::Manhattan,
                Metric::Chebyshev => Term::Chebyshev,
                Metric::Cosine => return self.cosine_distances(other),
                Metric::EuclideanByProduct => return self.distances_by_product(other),
            };
            if let Some(distances) = self.core.distances(&other.core, term)? {
                return Ok(self.wrap(distances));
            }
            let differences = self.eval()?.unsqueeze(-2)?.try_sub(other.eval()?.unsqueeze(-3)?)?;
            match term {
                Term::SquaredEuclidean => differences.square().sum(-1),
                Term::Manhattan => differences.vector_norm(1.0, -1),
                Term::Chebyshev => differences.vector_norm(f64::INFINITY, -1),
                _ => differences.norm(-1),
            }
        })
    }

    fn cosine_distances(&self, other: &Self) -> Result<Self> {
        let direction = |points: &Self| {
            let scaled = points / points.unit(-1)?;
            Ok::<_, Error>(&scaled / scaled.norm(Keep(-1))?)
        };
        let cosines = direction(self)?.matmul(&direction(other)?.swap_axes(-1, -2)?)?;
        (-cosines + T::one()).clip(T::zero(), T::of(2.0))
    }

    fn distances_by_product(&self, other: &Self) -> Result<Self> {
        // Moving the origin among the points loses fewer digits, and scaling keeps the squares in
        // range. Only finite coordinates decide both, so that one bad point spoils no other's row.
        let finite = |points: &Self| points.is_finite().select(points, T::zero());
        let centre = finite(other)?.mean(Keep(-2))?;
        let (x, y) = (self.try_sub(&centre)?, other - &centre);
        let y_unit = finite(&y)?.vector_norm(f64::INFINITY, Keep([-2, -1]))?.eval()?;
        let unit = finite(&x)?
            .vector_norm(f64::INFINITY, Keep(-1))?
            .maximum(&y_unit)?
            .power_of_two()
            .eval()?;
        // Each row of the result has its own unit, in which the scaled `y` counts `share` times.
        let share =
            y_unit.greater(T::zero())?.select(y_unit.power_of_two() / &unit, T::zero())?.eval()?;
        let (x, y) = (x / &unit, (y / y_unit.power_of_two()).eval()?.swap_axes(-1, -2)?);
        let squares = x.square().sum(Keep(-1))? + y.square().sum(Keep(-2))? * share.square();
        Ok((squares - (x * share * T::of(2.0)).matmul(&y)?).relu().sqrt() * unit)
    }
}
