//! The pseudo-inverse in factored form, with a rank that does not depend on the columns' units.
//!
//! Each column is first divided by a power of two (its "unit") that brings its length near 1, and
//! the scaled matrix is factorised by SVD. If the matrix has full column rank, its solution is
//! unique, so the scaling does not affect it. Otherwise the scaling changes which solution has the
//! least norm, and `shortest_directions` corrects for that.

use super::qr::Qr;
use super::spectral::{Svd, svd, svdvals};
use super::triangular::{TriangularOptions, substitute};
use super::{checks, qr};
use crate::base::dtype::{Float, Scalar, epsilon};
use crate::base::error::Result;
use crate::base::layout::Keep;
use crate::device::Device;
use crate::tensor::Tensor;

/// The fraction of the largest singular value up to which a singular value counts as zero.
#[derive(Clone, Copy)]
pub(super) enum Cutoff {
    /// Applies to the singular values of the matrix as given.
    Plain(f64),
    /// Applies to the singular values after the columns are scaled to about equal lengths.
    Scaled(f64),
}

/// A matrix whose columns and rows have been divided by powers of two, and its SVD.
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

    /// Factorises again, using the given column and row `units` for the matrices that are
    /// rank-deficient under the current scaling.
    fn retry(&self, a: &Tensor<T, D>, units: [&Tensor<T, D>; 2], rtol: f64) -> Result<Self> {
        let is_deficient = self.is_deficient(rtol)?;
        Self::new(
            a,
            is_deficient.select(units[0], &self.column_units)?.eval()?,
            is_deficient.select(units[1], &self.row_units)?.eval()?,
        )
    }
}

/// A pseudo-inverse in factored form. That of the scaled matrix is `right * uᵀ`.
pub(super) struct PseudoInverse<T: Float, D: Device> {
    scaled: Scaled<T, D>,
    right: Tensor<T, D>,
    pub rank: Tensor<i64, D>,
    values: Values<T, D>,
}

/// The singular values of the unscaled matrix. Only some callers need them, so they may be computed
/// on demand.
enum Values<T: Float, D: Device> {
    Known(Tensor<T, D>),
    /// The singular values of `matrix`, multiplied by `unit`.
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

/// The power of two to divide each column by. A zero column gets the largest one, so that its unit
/// does not dwarf those of columns that are all tiny.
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
        let right = transposed(&divide_by_kept(&directions, s, rtol)?)?.eval()?;
        Ok(Self { right, rank: is_kept(s, rtol)?.sum(-1)?, scaled, values })
    }

    fn at_equal_lengths(a: &Tensor<T, D>, rtol: f64, one: Tensor<T, D>) -> Result<Self> {
        let [rows, columns] = checks::matrices(a)?;
        checks::finite(a)?;
        let (lengths, is_wide) = (a.norm(Keep(-2))?, rows < columns);
        let units = units_of_lengths(&lengths)?;
        // A wide matrix of full rank satisfies every equation exactly, so its rows can be scaled
        // too.
        let row_units = if is_wide { (a / &units).unit(-1)? } else { one.clone() };
        let mut scaled = Scaled::new(a, units.clone(), row_units)?;
        if is_wide && scaled.is_deficient(rtol)?.any(..)?.item()? {
            // One large row may have set the columns' units and made the other rows look
            // negligible, so try scaling the rows first.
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
        // In a rank-deficient matrix, treat a column as zero if it is no larger than the rounding
        // error of the other columns. The absolute limit `tiny` keeps a column of ordinary numbers
        // even beside a huge one, such as timestamps in nanoseconds.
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
        let estimate = self.right.matmul(&transposed(u)?.matmul(&b)?)?;

        // One step of iterative refinement on the normal equations recovers the digits lost to
        // rounding in the factors, provided that the residual is computed with extra precision. The
        // step leaves out nearly singular directions, along which it would add error.
        let [exact, rest] = split_product(matrix, &estimate)?;
        let [exact, rest] = split_product(&transposed(matrix)?, &(b - exact - rest).eval()?)?;
        let along = divide_by_kept(vt, s, 1024.0 * epsilon::<T>())?.matmul(&(exact + rest))?;
        let step = self.right.matmul(&along)?;
        let solution = step.is_finite().select(&estimate + &step, &estimate)?;
        solution.times_units(&unit, &transposed(column_units)?.reciprocal())?.eval()
    }
}

/// Divides each row by its singular value. A row whose value is below the cutoff becomes zero.
fn divide_by_kept<T: Float, D: Device>(
    rows: &Tensor<T, D>,
    values: &Tensor<T, D>,
    rtol: f64,
) -> Result<Tensor<T, D>> {
    is_kept(values, rtol)?.unsqueeze(-1)?.select(rows / values.unsqueeze(-1)?, T::zero())
}

/// Computes `a * x` as the sum of an exact part and a small remainder. No element of `a` may exceed
/// 2 in magnitude.
///
/// The exact part multiplies only the leading bits of both operands. They are so few that the
/// products add up without rounding.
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

/// Returns rows to use in place of the kept rows of `vt`, so that the solution has the least norm
/// after it is divided by `weights`. A weight of zero marks a column of zeros.
///
/// All solutions `z` have the same `vt * z`. With the QR factorisation `weights * vtᵀ = q * r`, the
/// solution of least norm is `weights * q * r⁻ᵀ * (vt * z)`.
fn shortest_directions<T: Float, D: Device>(
    Svd { s, vt, .. }: &Svd<T, D>,
    weights: &Tensor<T, D>,
    rtol: f64,
) -> Result<Tensor<T, D>> {
    let (is_kept, [count, columns]) = (is_kept(s, rtol)?.unsqueeze(-1)?, checks::matrices(vt)?);
    let kept = is_kept.select(vt, T::zero())?;

    // A column that is independent of the others has the same coefficient in every solution,
    // whatever its weight. A small weight would only magnify the rounding error in `vt`, so such a
    // column gets the largest weight.
    let s = s.unsqueeze(-1)?;
    let condition = s.max(Keep(-2))? / is_kept.select(&s, T::infinity())?.min(Keep(-2))?;
    // If no value was cut off, the only error in `vt` is that of rounding.
    let error =
        is_kept.all(Keep(-2))?.select(T::of(columns as f64 * epsilon::<T>()), T::of(rtol))?;
    let tolerance = (condition * error).square().minimum(T::of(1e-6))?
        + T::of(8.0 * columns as f64 * epsilon::<T>());
    let is_dependent = (-kept.square().sum(Keep(-2))? + T::one()).greater(tolerance)?;
    let relative = weights / is_dependent.select(weights, T::zero())?.unit(-1)?;
    let relative =
        is_dependent.select(relative.maximum(T::min_positive_value().sqrt())?, T::one())?;
    let weights = weights.equal(T::zero())?.select(T::zero(), relative)?.eval()?;

    // Householder QR is accurate for rows of small weight only if the rows of large weight come
    // first.
    let order = (-&weights).argsort(-1)?;
    let Qr { q, r } = qr(&transposed(&(kept * &weights).take_along_axis(&order, -1)?)?)?;
    let padding = (!is_kept).select(Tensor::<T>::eye(count)?.to(vt.device())?, T::zero())?;
    let sorted = substitute(&(r + padding), &transposed(&q)?, TriangularOptions::new())?;
    Ok(sorted.take_along_axis(&order.argsort(-1)?, -1)? * weights)
}
