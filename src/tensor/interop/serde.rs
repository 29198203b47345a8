//! Serde support. A tensor is written as its element type's name, its shape, and its elements in
//! logical order.

use std::fmt;
use std::marker::PhantomData;

use serde::de::IntoDeserializer;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use crate::base::dtype::{DType, Element, Scalar, with_types};
use crate::device::{Cpu, Device};
use crate::tensor::Tensor;

#[derive(Serialize, Deserialize)]
#[serde(rename = "Tensor")]
struct Fields<Data> {
    dtype: String,
    shape: Vec<usize>,
    data: Data,
}

/// Writes a tensor on any device as `{"dtype": "f32", "shape": [2], "data": [1.0, 2.0]}`. 16-bit
/// floats are written as their bit patterns, and complex numbers as pairs of their parts.
///
/// JSON has no NaN or infinity, so human-readable formats get the strings `"NaN"`, `"inf"` and
/// `"-inf"`.
impl<T: Element + Serialize, D: Device> Serialize for Tensor<T, D> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let dense =
            self.cpu().and_then(|tensor| tensor.contiguous()).map_err(ser::Error::custom)?;
        let data = dense.as_slice().map_err(ser::Error::custom).map(Cells)?;
        Fields { dtype: T::DTYPE.to_string(), shape: self.shape().to_vec(), data }
            .serialize(serializer)
    }
}

/// The element type must be the one that was written.
impl<'de, T: Element + Deserialize<'de>> Deserialize<'de> for Tensor<T, Cpu> {
    fn deserialize<S: Deserializer<'de>>(deserializer: S) -> Result<Self, S::Error> {
        let Fields::<Vec<Cell<T>>> { dtype, shape, data } = Fields::deserialize(deserializer)?;
        if dtype != T::DTYPE.name() {
            return Err(de::Error::custom(format!("the tensor holds {dtype}, not {}", T::DTYPE)));
        }
        Self::from_vec(data.into_iter().map(|cell| cell.0).collect(), shape)
            .map_err(de::Error::custom)
    }
}

struct Cells<'a, T>(&'a [T]);

impl<T: Element + Serialize> Serialize for Cells<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter().copied().map(Cell))
    }
}

struct Cell<T>(T);

fn is_plain_float<T: Element>() -> bool {
    matches!(T::DTYPE, DType::F32 | DType::F64)
}

impl<T: Element + Serialize> Serialize for Cell<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if T::DTYPE.is_complex() {
            let bytes = bytemuck::bytes_of(&self.0);
            return with_types!(T::DTYPE.part(), P => {
                bytemuck::pod_read_unaligned::<[P; 2]>(bytes).map(Cell).serialize(serializer)
            }; F32 f32, F64 f64);
        } else if is_plain_float::<T>()
            && serializer.is_human_readable()
            && !Scalar::new(self.0).to_f64().is_finite()
        {
            return serializer.collect_str(&self.0);
        }
        self.0.serialize(serializer)
    }
}

impl<'de, T: Element + Deserialize<'de>> Deserialize<'de> for Cell<T> {
    fn deserialize<S: Deserializer<'de>>(deserializer: S) -> Result<Self, S::Error> {
        if T::DTYPE.is_complex() {
            return with_types!(T::DTYPE.part(), P => {
                let parts = <[Cell<P>; 2]>::deserialize(deserializer)?.map(|cell| cell.0);
                T::deserialize(de::value::SeqDeserializer::new(parts.into_iter())).map(Self)
            }; F32 f32, F64 f64);
        } else if is_plain_float::<T>() && deserializer.is_human_readable() {
            return deserializer.deserialize_any(FloatOrName(PhantomData)).map(Self);
        }
        T::deserialize(deserializer).map(Self)
    }
}

struct FloatOrName<T>(PhantomData<T>);

impl<'de, T: Element + Deserialize<'de>> de::Visitor<'de> for FloatOrName<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(r#"a number, "NaN", "inf" or "-inf""#)
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<T, E> {
        // Rounding text to `f64` and then to `f32` can go wrong when the `f64` lies exactly halfway
        // between two `f32` values. In that case, parse the decimal digits as `f32` directly.
        let is_tie = T::DTYPE == DType::F32 && value.to_bits() << 35 == 1 << 63;
        let narrow = is_tie.then(|| value.to_string().parse::<f32>().ok()).flatten();
        T::deserialize(narrow.map_or(value, f64::from).into_deserializer())
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<T, E> {
        T::deserialize(value.into_deserializer())
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<T, E> {
        T::deserialize(value.into_deserializer())
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<T, E> {
        let value = name.parse().ok().filter(|_| ["NaN", "inf", "-inf"].contains(&name));
        let value = value.ok_or_else(|| E::invalid_value(de::Unexpected::Str(name), &self))?;
        self.visit_f64(value)
    }
}
