//! The pseudo-inverse in factors, with a rank that does not depend on the columns' units.
//!
//! Each column is first brought to a length near 1, by a power of two. That changes nothing for a
//! matrix of full column rank, whose solution is unique. Where there are many solutions it would change
//! which is the shortest, so those are then moved to the shortest in the original units.

use super::qr::Qr;
use super::spectral::{Svd, svd, svdvals};
use super::triangular::{TriangularOptions, substitute};
use super::{checks, qr};
use crate::base::dtype::{Float, Scalar, epsilon};
use crate::base::error::Result;
use crate::base::layout::Keep;
use crate::device::Device;
use crate::tensor::Tensor;

/// Which singular values count as zero: those up to some fraction of the largest.
#[derive(Clone, Copy)]
pub(super) enum Cutoff {
    /// Of the matrix as it is.
    Plain(f64),
    /// Of the matrix with its columns at equal lengths.
    Scaled(f64),
}

/// A matrix with its columns and rows divided by powers of two, and the factors of that.
struct Scaled<T: Float, D: Device> {
    matrix: Tensor<T, D>,
    column_units: Tensor<T, D>,
    row_units: Tensor<T, D>,
    factors: Svd<T, D>,
}

impl<T: Float, D: Device> Scaled<T, D> {
    fn new(a: &Tensor<T, D>, column_units: Tensor<T, D>, row_units: Tensor<T, D>) -> Result<Self> {
        let matrix = a.times_units(&column_units.reciprocal(), &row_units.reciprocal())?.eval()?;
        Ok(Self { factors: svd(&matrix)?, matrix, column_units, row_units })
    }

    fn is_deficient(&self, rtol: f64) -> Result<Tensor<bool, D>> {
        (!is_kept(&self.factors.s, rtol)?).any(Keep(-1))?.unsqueeze(-1)
    }

    /// Starts again with other units for the matrices that are deficient in these.
    fn retry(&self, a: &Tensor<T, D>, units: [&Tensor<T, D>; 2], rtol: f64) -> Result<Self> {
        let is_deficient = self.is_deficient(rtol)?;
        Self::new(
            a,
            is_deficient.select(units[0], &self.column_units)?.eval()?,
            is_deficient.select(units[1], &self.row_units)?.eval()?,
        )
    }
}

/// The inverse of the scaled matrix is `right * uᵀ`.
pub(super) struct PseudoInverse<T: Float, D: Device> {
    scaled: Scaled<T, D>,
    right: Tensor<T, D>,
    pub rank: Tensor<i64, D>,
    values: Values<T, D>,
}

/// The singular values of the matrix as it is, which only some callers want.
enum Values<T: Float, D: Device> {
    Known(Tensor<T, D>),
    /// Those of `matrix` times `unit`.
    Of {
        matrix: Tensor<T, D>,
        unit: Tensor<T, D>,
    },
}

pub(super) fn is_kept<T: Float, D: Device>(
    values: &Tensor<T, D>,
    rtol: f64,
) -> Result<Tensor<bool, D>> {
    let last = values.rank() - 1;
    values.greater(values.narrowed(last, 0..values.shape()[last].min(1)) * T::of(rtol))
}

fn transposed<T: Float, D: Device>(a: &Tensor<T, D>) -> Result<Tensor<T, D>> {
    a.swap_axes(-1, -2)
}

/// A column of zeros takes the largest unit, so that it does not stand out among tiny ones.
fn units_of_lengths<T: Float, D: Device>(lengths: &Tensor<T, D>) -> Result<Tensor<T, D>> {
    lengths.equal(T::zero())?.select(lengths.max(Keep(-1))?, lengths)?.power_of_two().eval()
}

impl<T: Float, D: Device> PseudoInverse<T, D> {
    pub fn of(a: &Tensor<T, D>, cutoff: Cutoff) -> Result<Self> {
        let one = a.filled([1, 1], Scalar::new(T::one()));
        match cutoff {
            Cutoff::Scaled(rtol) if !a.is_empty() => Self::at_equal_lengths(a, rtol, one),
            Cutoff::Scaled(rtol) | Cutoff::Plain(rtol) => {
                let scaled = Scaled::new(a, checks::finite(a)?.power_of_two(), one)?;
                let values = Values::Known(&scaled.factors.s * scaled.column_units.squeeze(-1)?);
                Self::new(scaled.factors.vt.clone(), scaled, rtol, values)
            }
        }
    }

    fn new(
        directions: Tensor<T, D>,
        scaled: Scaled<T, D>,
        rtol: f64,
        values: Values<T, D>,
    ) -> Result<Self> {
        let s = &scaled.factors.s;
        let right = transposed(&over_kept(&directions, s, rtol)?)?.eval()?;
        Ok(Self { right, rank: is_kept(s, rtol)?.sum(-1)?, scaled, values })
    }

    fn at_equal_lengths(a: &Tensor<T, D>, rtol: f64, one: Tensor<T, D>) -> Result<Self> {
        let [rows, columns] = checks::matrices(a)?;
        checks::finite(a)?;
        let (lengths, is_wide) = (a.norm(Keep(-2))?, rows < columns);
        let units = units_of_lengths(&lengths)?;
        // A wide matrix of full rank meets every equation, so the units of its rows do not matter either.
        let row_units = if is_wide { (a / &units).unit(-1)? } else { one.clone() };
        let mut scaled = Scaled::new(a, units.clone(), row_units)?;
        if is_wide && scaled.is_deficient(rtol)?.any(..)?.item()? {
            // One large row may have set the columns' units, and hidden the other rows.
            let row_units = a.unit(-1)?;
            let units = units_of_lengths(&(a / &row_units).norm(Keep(-2))?)?;
            scaled = scaled.retry(a, [&units, &row_units], rtol)?;
        }
        let (unit, Svd { s, vt, .. }) = (units.max(Keep(-1))?, &scaled.factors);
        let matrix = if is_wide { a / &unit } else { s.unsqueeze(-1)? * vt * (&units / &unit) };
        let values = Values::Of { matrix, unit };

        let is_deficient = scaled.is_deficient(rtol)?;
        let has_deficient = is_deficient.any(..)?.item()?;
        if !has_deficient && !is_wide {
            return Self::new(vt.clone(), scaled, rtol, values);
        }
        // In a matrix that is singular anyway, a tiny column at the level of the others' rounding is a zero.
        // One of ordinary numbers is data, even beside times in nanoseconds.
        let tiny = T::of((f64::EPSILON * rows as f64).sqrt());
        let rounding = T::of(f64::EPSILON * rows.min(columns).max(8) as f64);
        let noise = (lengths.norm(Keep(-1))? * rounding).minimum(tiny)?;
        let is_noise = &is_deficient & lengths.less(noise)? & lengths.greater(T::zero())?;
        if has_deficient && (is_wide || is_noise.any(..)?.item()?) {
            scaled = scaled.retry(&is_noise.select(T::zero(), a)?, [&units, &one], rtol)?;
        }
        let is_zero = is_noise | lengths.equal(T::zero())?;
        let weights = is_zero.select(T::zero(), &scaled.column_units)?;
        let mut directions = shortest_directions(&scaled.factors, &weights, rtol)?;
        if !is_wide {
            directions = is_deficient.select(directions, &scaled.factors.vt)?;
        }
        Self::new(directions, scaled, rtol, values)
    }

    pub fn singular_values(&self) -> Result<Tensor<T, D>> {
        match &self.values {
            Values::Known(values) => Ok(values.clone()),
            Values::Of { matrix, unit } => Ok(svdvals(matrix)? * unit.squeeze(-1)?),
        }
    }

    pub fn matrix(&self) -> Result<Tensor<T, D>> {
        let Scaled { column_units, row_units, factors, .. } = &self.scaled;
        let [first, second] = [transposed(column_units)?, transposed(row_units)?];
        let inverse = self.right.matmul(&transposed(&factors.u)?)?;
        inverse.times_units(&first.reciprocal(), &second.reciprocal())?.contiguous()
    }

    /// The pseudo-inverse times `b`.
    pub fn solve(&self, b: &Tensor<T, D>) -> Result<Tensor<T, D>> {
        let Scaled { matrix, column_units, row_units, factors: Svd { u, s, vt } } = &self.scaled;
        let b = b / row_units;
        let unit = b.unit(-2)?;
        let b = b / &unit;
        let rough = self.right.matmul(&transposed(u)?.matmul(&b)?)?;

        // One step on the normal equations wins back the digits that the factors' rounding cost, if what
        // is left of them is found with extra precision. It would stray along nearly singular directions.
        let [exact, rest] = split_product(matrix, &rough)?;
        let [exact, rest] = split_product(&transposed(matrix)?, &(b - exact - rest).eval()?)?;
        let along = over_kept(vt, s, 1024.0 * epsilon::<T>())?.matmul(&(exact + rest))?;
        let step = self.right.matmul(&along)?;
        let solution = step.is_finite().select(&rough + &step, &rough)?;
        solution.times_units(&unit, &transposed(column_units)?.reciprocal())?.eval()
    }
}

/// Each row divided by its singular value, or zeros where that is dropped.
fn over_kept<T: Float, D: Device>(
    rows: &Tensor<T, D>,
    values: &Tensor<T, D>,
    rtol: f64,
) -> Result<Tensor<T, D>> {
    is_kept(values, rtol)?.unsqueeze(-1)?.select(rows / values.unsqueeze(-1)?, T::zero())
}

/// `a * x` as a part that is exact and a small rest. No element of `a` is above 2.
///
/// The leading bits of both lie on a grid so coarse that their products add up without rounding.
fn split_product<T: Float, D: Device>(
    a: &Tensor<T, D>,
    x: &Tensor<T, D>,
) -> Result<[Tensor<T, D>; 2]> {
    let terms = checks::matrices(a)?[1].max(1) as f64;
    let steps = T::of((-(4.0 * terms * epsilon::<T>()).log2() / 2.0).floor().exp2());
    let leading = |values: &Tensor<T, D>| ((values * steps).round() / steps).eval();
    let unit = x.unit(-2)?;
    let (a_leading, x_leading) = (leading(a)?, (leading(&(x / &unit))? * unit).eval()?);
    let rest = a_leading.matmul(&(x - &x_leading))? + (a - &a_leading).matmul(x)?;
    Ok([a_leading.matmul(&x_leading)?, rest])
}

/// What to use for the kept rows of `vt`, so that a solution is shortest once it is divided by `weights`.
/// A weight of zero marks a column of zeros.
///
/// Every solution `z` has the same `vt * z`. With `m = weights * vtᵀ = q * r`, the shortest is
/// `weights * q * r⁻ᵀ` times that.
fn shortest_directions<T: Float, D: Device>(
    Svd { s, vt, .. }: &Svd<T, D>,
    weights: &Tensor<T, D>,
    rtol: f64,
) -> Result<Tensor<T, D>> {
    let (is_kept, [count, columns]) = (is_kept(s, rtol)?.unsqueeze(-1)?, checks::matrices(vt)?);
    let kept = is_kept.select(vt, T::zero())?;

    // A column that takes no part in any dependence has one coefficient in all solutions, whatever its
    // weight. A small weight would only magnify the rounding in `vt`, so it gets the largest.
    let s = s.unsqueeze(-1)?;
    let condition = s.max(Keep(-2))? / is_kept.select(&s, T::infinity())?.min(Keep(-2))?;
    let blur = (condition * T::of(rtol)).square().minimum(T::of(1e-6))?
        + T::of(8.0 * columns as f64 * epsilon::<T>());
    let is_dependent = (-kept.square().sum(Keep(-2))? + T::one()).greater(blur)?;
    let relative = weights / is_dependent.select(weights, T::zero())?.unit(-1)?;
    let relative =
        is_dependent.select(relative.maximum(T::min_positive_value().sqrt())?, T::one())?;
    let weights = weights.equal(T::zero())?.select(T::zero(), relative)?.eval()?;

    // Reflections keep the digits of light rows only if the heavy ones come first.
    let order = (-&weights).argsort(-1)?;
    let Qr { q, r } = qr(&transposed(&(kept * &weights).take_along_axis(&order, -1)?)?)?;
    let spare = (!is_kept).select(Tensor::<T>::eye(count)?.to(vt.device())?, T::zero())?;
    let sorted = substitute(&(r + spare), &transposed(&q)?, TriangularOptions::new())?;
    Ok(sorted.take_along_axis(&order.argsort(-1)?, -1)? * weights)
}
