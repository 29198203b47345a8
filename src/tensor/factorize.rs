//! The one primitive that the `linalg` module is built on.

use super::Tensor;
use crate::backend::Method;
use crate::device::Device;
use crate::dtype::Float;
use crate::error::Result;

/// What a [`Method`] leaves. All have the input's leading axes, and all but the status two more.
pub(crate) struct Factors<T: Float, D: Device> {
    pub matrices: Tensor<T, D>,
    pub floats: Vec<Tensor<T, D>>,
    pub integers: Vec<Tensor<i64, D>>,
    pub status: Tensor<i32, D>,
}

impl<T: Float, D: Device> Tensor<T, D> {
    pub(crate) fn factorize(
        &self,
        method: Method,
        triangles: Option<&Self>,
    ) -> Result<Factors<T, D>> {
        let factors = self.core.factorize(method, triangles.map(|triangles| &triangles.core))?;
        let of_kind = |is_float: bool| {
            factors
                .outputs
                .iter()
                .filter(move |output| output.dtype().is_float() == is_float)
                .cloned()
        };
        Ok(Factors {
            floats: of_kind(true).map(|output| self.wrap(output)).collect(),
            integers: of_kind(false).map(|output| self.wrap(output)).collect(),
            matrices: self.wrap(factors.matrices),
            status: self.wrap(factors.status),
        })
    }
}
