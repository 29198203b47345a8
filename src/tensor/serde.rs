//! Tensors as serde's data: the name of the element type, the shape, and the elements in logical order.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use super::Tensor;
use crate::device::{Cpu, Device};
use crate::dtype::Element;

#[derive(Serialize, Deserialize)]
#[serde(rename = "Tensor")]
struct Fields<Data> {
    dtype: String,
    shape: Vec<usize>,
    data: Data,
}

/// From any device, as `{"dtype": "f32", "shape": [2], "data": [1.0, 2.0]}`. 16-bit floats are their bits.
impl<T: Element + Serialize, D: Device> Serialize for Tensor<T, D> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let dense =
            self.cpu().and_then(|tensor| tensor.contiguous()).map_err(ser::Error::custom)?;
        let data = dense.as_slice().map_err(ser::Error::custom)?;
        Fields { dtype: T::DTYPE.to_string(), shape: self.shape().to_vec(), data }
            .serialize(serializer)
    }
}

/// The element type must be the one that was written.
impl<'de, T: Element + Deserialize<'de>> Deserialize<'de> for Tensor<T, Cpu> {
    fn deserialize<S: Deserializer<'de>>(deserializer: S) -> Result<Self, S::Error> {
        let Fields::<Vec<T>> { dtype, shape, data } = Fields::deserialize(deserializer)?;
        if dtype != T::DTYPE.name() {
            return Err(de::Error::custom(format!("the tensor holds {dtype}, not {}", T::DTYPE)));
        }
        Self::from_vec(data, shape).map_err(de::Error::custom)
    }
}
