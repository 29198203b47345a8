//! Parameters in the widest float that a device has, for formulas that would lose digits in the
//! table's own type.

use crate::base::error::Result;
use crate::device::Device;
use crate::tensor::Tensor;

#[derive(Clone, Debug)]
pub(super) enum Wide<D: Device> {
    F64(Tensor<f64, D>),
    F32(Tensor<f32, D>),
}

impl<D: Device> Wide<D> {
    pub fn new(parameters: &Tensor<f64>, device: &D) -> Result<Self> {
        let narrow = parameters.cast::<f32>().to(device)?;
        Ok(if narrow.has_f64() {
            Self::F64(parameters.to(device)?.eval()?)
        } else {
            Self::F32(narrow.eval()?)
        })
    }

    pub fn device(&self) -> &D {
        in_wide!(self, tensor => tensor.device())
    }
}

/// Evaluates `$body` with the tensor inside a [`Wide`].
macro_rules! in_wide {
    ($wide:expr, $tensor:ident => $body:expr) => {
        match $wide {
            Wide::F64($tensor) => $body,
            Wide::F32($tensor) => $body,
        }
    };
}

pub(super) use in_wide;
