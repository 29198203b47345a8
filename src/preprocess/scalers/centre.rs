//! Subtracting a centre from each column and scaling it, for columns anywhere in the type's range.

use crate::device::Device;
use crate::dtype::{Float, Scalar};
use crate::error::Result;
use crate::tensor::Tensor;

/// Near the top of the range a distance from the centre can overflow, and near either end `T` cannot
/// hold a spread or its reciprocal. Such a column is first divided by a power of two, its unit.
#[derive(Clone, Debug)]
pub(super) struct Centring<T: Float, D: Device> {
    /// `None` if all are 1.
    units: Option<Tensor<T, D>>,
    centres: Option<Tensor<T, D>>,
    scales: Tensor<T, D>,
    divides: bool,
}

impl<T: Float, D: Device> Centring<T, D> {
    /// The centred columns are divided by `scales` if it `divides`, and else multiplied.
    pub fn new(centres: Option<&[f64]>, scales: &[f64], divides: bool, device: &D) -> Result<Self> {
        let [least, epsilon, largest] =
            [T::min_positive_value(), T::epsilon(), <T as num_traits::Float>::max_value()]
                .map(|limit| Scalar::new(limit).to_f64());
        let unit_of = |(column, &scale): (usize, &f64)| {
            let (spread, size) = (
                if divides { scale } else { scale.recip() },
                centres.map_or(0.0, |all| all[column].abs()),
            );
            if spread < least && size < largest * least {
                least
            } else if spread > least.recip() || size > largest * epsilon / 4.0 {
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
        Ok(Self {
            units: units
                .iter()
                .any(|&unit| unit != 1.0)
                .then(|| upload(&units, |unit, _| unit))
                .transpose()?,
            centres: centres.map(|centres| upload(centres, in_units)).transpose()?,
            scales: upload(scales, if divides { in_units } else { |scale, unit| scale * unit })?,
            divides,
        })
    }

    pub fn apply(&self, x: &Tensor<T, D>) -> Tensor<T, D> {
        let x = self.units.iter().fold(x.clone(), |x, units| x / units);
        let centred = self.centres.iter().fold(x, |x, centres| x - centres);
        if self.divides { centred / &self.scales } else { centred * &self.scales }
    }

    pub fn undo(&self, z: &Tensor<T, D>) -> Tensor<T, D> {
        let centred = if self.divides { z * &self.scales } else { z / &self.scales };
        let x = self.centres.iter().fold(centred, |x, centres| x + centres);
        self.units.iter().fold(x, |x, units| x * units)
    }
}
