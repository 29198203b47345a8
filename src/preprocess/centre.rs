//! Centres and scales columns without overflow, for values anywhere in the element type's range.

use crate::base::dtype::{Float, Scalar, epsilon};
use crate::base::error::Result;
use crate::device::Device;
use crate::tensor::Tensor;

/// Returns the means to subtract. A mean is rounded to `T` if the rounding error is negligible
/// against the column's spread, which saves [`Centring`] a second subtraction.
pub(super) fn centres<T: Float>(means: &[f64], spreads: impl Iterator<Item = f64>) -> Vec<f64> {
    let allowed = 16.0 * epsilon::<T>();
    let centre = |(&mean, spread): (&f64, f64)| {
        if remainder::<T>(mean).abs() <= allowed * spread {
            mean - remainder::<T>(mean)
        } else {
            mean
        }
    };
    means.iter().zip(spreads).map(centre).collect()
}

/// Returns the error of rounding `value` to `T`, or zero if `value` is out of range for `T`.
fn remainder<T: Float>(value: f64) -> f64 {
    let lost = value - Scalar::new(T::of(value)).to_f64();
    if lost.is_finite() { lost } else { 0.0 }
}

/// Computes `(x / units - centres) / scales` for each column, or multiplies by the scales instead.
///
/// Near the maximum of `T`, the distance from the centre can overflow. Near either end of the
/// range, `T` cannot hold a spread or its reciprocal. Such a column is first divided by a power of
/// two, called its unit.
#[derive(Clone, Debug)]
pub(super) struct Centring<T: Float, D: Device> {
    /// Each column's unit, or `None` if all are 1.
    units: Option<Tensor<T, D>>,
    /// The terms to subtract in order: the centres rounded to `T`, then their rounding errors if
    /// any are non-zero.
    centres: Vec<Tensor<T, D>>,
    /// Each column's scale, or `None` if all are 1.
    scales: Option<Tensor<T, D>>,
    divides: bool,
}

impl<T: Float, D: Device> Centring<T, D> {
    /// The centred columns are divided by `scales` if `divides` is true, and multiplied otherwise.
    pub fn new(centres: Option<&[f64]>, scales: &[f64], divides: bool, device: &D) -> Result<Self> {
        let [least, largest] = [T::min_positive_value(), <T as num_traits::Float>::max_value()]
            .map(|limit| Scalar::new(limit).to_f64());
        let unit_of = |(column, &scale): (usize, &f64)| {
            let (spread, size) = (
                if divides { scale } else { scale.recip() },
                centres.map_or(0.0, |all| all[column].abs()),
            );
            if spread < least && size < largest * least {
                least
            } else if spread > least.recip() || size > largest * epsilon::<T>() / 4.0 {
                8.0
            } else {
                1.0
            }
        };
        let units: Vec<f64> = scales.iter().enumerate().map(unit_of).collect();
        let upload = |values: &[f64], convert: fn(f64, f64) -> f64| {
            let converted =
                values.iter().zip(&units).map(|(&value, &unit)| T::of(convert(value, unit)));
            Tensor::from_vec(converted.collect(), [units.len()])?.to(device)
        };
        let in_units = |value, unit| value / unit;
        let scale_in_units = if divides { in_units } else { |scale, unit| scale * unit };
        let left = |value, unit| remainder::<T>(value / unit);
        let inexact =
            centres.filter(|all| all.iter().zip(&units).any(|(&c, &u)| left(c, u) != 0.0));
        let parts = centres.map(|all| upload(all, in_units)).into_iter();
        Ok(Self {
            units: units
                .iter()
                .any(|&unit| unit != 1.0)
                .then(|| upload(&units, |unit, _| unit))
                .transpose()?,
            centres: parts.chain(inexact.map(|all| upload(all, left))).collect::<Result<_>>()?,
            scales: scales
                .iter()
                .zip(&units)
                .any(|(&scale, &unit)| scale_in_units(scale, unit) != 1.0)
                .then(|| upload(scales, scale_in_units))
                .transpose()?,
            divides,
        })
    }

    pub fn apply(&self, x: &Tensor<T, D>) -> Tensor<T, D> {
        let x = self.units.iter().fold(x.clone(), |x, units| x / units);
        let centred = self.centres.iter().fold(x, |x, centres| x - centres);
        self.scales
            .iter()
            .fold(centred, |x, scales| if self.divides { x / scales } else { x * scales })
    }

    pub fn undo(&self, z: &Tensor<T, D>) -> Tensor<T, D> {
        let centred = self
            .scales
            .iter()
            .fold(z.clone(), |z, scales| if self.divides { z * scales } else { z / scales });
        let x = self.centres.iter().rfold(centred, |x, centres| x + centres);
        self.units.iter().fold(x, |x, units| x * units)
    }
}
