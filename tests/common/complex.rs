//! Making and comparing complex tensors.
#![allow(dead_code, reason = "each program uses a part of this")]

use strida::prelude::*;

use crate::common::{On, noise};

pub type C64 = Complex<f64>;

pub fn numbers<T: Inexact, D: Device>(tensor: &Tensor<T, D>) -> Vec<C64> {
    tensor.cpu().unwrap().cast().to_vec().unwrap()
}

/// A stored tensor of noise in both parts, or only in the real ones if `T` is a float.
pub fn noisy_complex<T: Inexact>(device: &AnyDevice, shape: &[usize], seed: usize) -> On<T> {
    let [re, im] = [0, 1].map(|part| noise::<f64>(shape.iter().product(), 2 * seed + part));
    let elements = re.into_iter().zip(im).map(|(re, im)| C64::new(re, im)).collect();
    Tensor::from_vec(elements, shape).unwrap().cast::<T>().eval().unwrap().to(device).unwrap()
}

pub fn epsilon<T: Inexact>() -> f64 {
    crate::common::to_f64(<T::Part as strida::num_traits::Float>::epsilon())
}

/// Within so many units of `T`'s precision of the largest expected modulus.
#[track_caller]
pub fn assert_near<T: Inexact, D: Device>(
    actual: &Tensor<T, D>,
    expected: &[C64],
    units: f64,
    what: &str,
) {
    let largest = expected.iter().map(|z| z.norm()).fold(0.0, f64::max);
    assert_eq!(actual.numel(), expected.len(), "{what}: lengths");
    for (index, (a, e)) in numbers(actual).iter().zip(expected).enumerate() {
        let is_near = (a - e).norm() <= units * epsilon::<T>() * largest;
        assert!(is_near, "{what}: element {index} of {} is {a:e}, not {e:e}", T::DTYPE);
    }
}
