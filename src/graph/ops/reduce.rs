//! Reductions, which run immediately, with any pending input fused into them.

use crate::base::dtype::{DType, Scalar};
use crate::base::error::{Error, Result};
use crate::base::layout::{Layout, Order, collapsed};
use crate::graph::core::Core;
use crate::ir::{Reducer, Reduction};

impl Core {
    /// The result keeps the reduced axes, with length 1.
    pub fn reduce(&self, reducer: Reducer, axes: &[usize]) -> Result<Self> {
        let [result, _] =
            self.reduce_to(&Reduction::new(reducer, &self.layout, axes), [true, false])?;
        let result = result.expect("it was asked for");
        Ok(match reducer {
            Reducer::ArgMin | Reducer::ArgMax => {
                result.with_index_bound(axes.iter().map(|&axis| self.shape()[axis]).product())
            }
            _ => result,
        })
    }

    /// Runs a reduction, and returns whichever of its two outputs are `wanted`.
    pub fn reduce_to(&self, reduction: &Reduction, wanted: [bool; 2]) -> Result<[Option<Self>; 2]> {
        if self.numel() == 0 {
            let result = self.reduce_empty(reduction)?;
            return Ok(wanted.map(|is_wanted| is_wanted.then(|| result.clone())));
        }
        let order = self.result_order();
        match self.try_reduce_eagerly(reduction, wanted, order) {
            Some(results) => Ok(results),
            None => self.lower()?.reduce(reduction, wanted, order),
        }
    }

    fn reduce_empty(&self, reduction: &Reduction) -> Result<Self> {
        let (dtype, axes) = (reduction.reducer.result_type(self.dtype()), &reduction.reduced);
        let empty_axis = axes.iter().find(|&&axis| self.shape()[axis] == 0);
        let value = match (reduction.reducer, empty_axis) {
            (Reducer::Sum | Reducer::Norm, _) | (_, None) => Scalar::zero(dtype),
            (Reducer::Prod, _) => Scalar::one(dtype),
            (Reducer::Mean | Reducer::Moments | Reducer::NanMoments, _) => {
                Scalar::float(dtype, f64::NAN)
            }
            // These are `any` and `all`.
            (Reducer::Max, _) if dtype == DType::Bool => Scalar::new(false),
            (Reducer::Min, _) if dtype == DType::Bool => Scalar::new(true),
            (_, Some(axis)) => {
                return Err(Error::argument(format!(
                    "axis {axis} of shape {:?} is empty",
                    self.shape()
                )));
            }
        };
        Ok(self.filled_along(axes, value))
    }

    /// A tensor filled with `value`, in the shape that reducing `axes` gives.
    pub(super) fn filled_along(&self, axes: &[usize], value: Scalar) -> Self {
        Self::filled(self.backend(), Layout::row_major(&collapsed(self.shape(), axes)), value)
    }

    /// Results are row-major unless this tensor is column-major.
    pub(super) fn result_order(&self) -> Order {
        self.layout.preferred_order().unwrap_or_default()
    }
}
