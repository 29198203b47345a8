//! The arrays that `tests/fixtures/arrays.py` wrote: inputs, and the answers of NumPy and its kin.

use strida::prelude::*;

use crate::common::*;

fn array(name: &str) -> Tensor<f64> {
    let text = concat!(
        include_str!("../fixtures/arrays.txt"),
        include_str!("../fixtures/preprocess.txt"),
        include_str!("../fixtures/tables.txt"),
        include_str!("../fixtures/images.txt")
    );
    let mut lines = text.lines().map(|line| line.split(' '));
    let mut fields =
        lines.find_map(|mut fields| (fields.next() == Some(name)).then_some(fields)).expect(name);
    let shape: Vec<usize> = fields.next().unwrap().split(',').flat_map(str::parse).collect();
    Tensor::from_vec(fields.flat_map(str::parse).collect(), shape).unwrap()
}

pub fn input<T: Real>(device: &AnyDevice, name: &str) -> On<T> {
    array(name).cast().to(device).unwrap()
}

/// `np.arange(24).reshape(2, 3, 4)`, stored.
pub fn counted_block(device: &AnyDevice) -> On<i64> {
    Tensor::from_vec((0..24).collect(), [2, 3, 4]).unwrap().to(device).unwrap()
}

/// The shape is NumPy's, and the elements are as near as the type allows.
#[track_caller]
pub fn agrees<T: Element>(name: &str, actual: strida::Result<On<T>>) {
    let (actual, expected) = (actual.and_then(|actual| actual.cpu()).expect(name), array(name));
    assert_eq!(actual.shape(), expected.shape(), "{name}");
    let tolerance = match T::DTYPE {
        DType::F64 => 1e-11,
        DType::F32 => 1e-4,
        DType::F16 => 2e-2,
        _ => 0.0,
    };
    assert_close(&doubles(&actual.cast::<f64>()), &doubles(&expected), tolerance, tolerance, name);
}
