//! Random views, applied alike to a tensor and to its ndarray reference.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use strida::SliceItem;
use strida::ndarray::{ArrayD, Axis, IxDyn, Slice};
use strida::prelude::*;

use crate::common::{Outcome, hash};

/// Runs a property. A GPU compiles a kernel or more for most cases, so it gets fewer.
pub fn check<S: Strategy>(
    device: &AnyDevice,
    gpu_cases: u32,
    strategy: S,
    property: impl Fn(S::Value) -> Outcome,
) -> Outcome {
    let cases = match device {
        AnyDevice::Cpu => 20 * gpu_cases,
        AnyDevice::OpenCl(_) => gpu_cases / 4,
        _ => gpu_cases,
    };
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 50,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&strategy, |value| {
        property(value).map_err(|error| TestCaseError::fail(error.to_string()))
    });
    Ok(outcome.map_err(|failure| failure.to_string())?)
}

/// Shapes of rank 0 to 4, on both sides of the sizes at which the host defers and the kernels tile.
pub fn shapes() -> impl Strategy<Value = Vec<usize>> {
    let extent =
        prop_oneof![1 => Just(0), 4 => Just(1), 16 => 2..7_usize, 4 => Just(8), 15 => 16..75_usize];
    let shape = prop_oneof![1 => Just(vec![]), 20 => prop::collection::vec(extent, 1..=4)];
    shape.prop_filter("too large", |shape| shape.iter().product::<usize>() < 60_000)
}

/// One view. Its numbers are taken modulo whatever the tensor allows.
#[derive(Clone, Debug)]
pub enum View {
    Slice { axis: usize, skip: usize, step: isize },
    Pick { axis: usize, index: usize },
    Swap(usize, usize),
    Transpose,
    Repeat { axis: usize, times: usize },
    Merge(usize),
    Split(usize),
}

pub fn views() -> impl Strategy<Value = Vec<View>> {
    let view = prop_oneof![
        3 => (0..4_usize, 0..3_usize, prop::sample::select(vec![1, 1, 2, -1, -3])).prop_map(|(axis, skip, step)| View::Slice { axis, skip, step }),
        1 => (0..4_usize, 0..9_usize).prop_map(|(axis, index)| View::Pick { axis, index }),
        2 => (0..4_usize, 0..4_usize).prop_map(|(a, b)| View::Swap(a, b)),
        1 => Just(View::Transpose),
        1 => (0..4_usize, 1..4_usize).prop_map(|(axis, times)| View::Repeat { axis, times }),
        1 => (0..4_usize).prop_map(View::Merge),
        1 => (0..4_usize).prop_map(View::Split),
    ];
    prop::collection::vec(view, 0..4)
}

/// A tensor, and the elements that it should have.
#[derive(Clone)]
pub struct Pair<T: Element> {
    pub tensor: Tensor<T, AnyDevice>,
    pub array: ArrayD<T>,
}

impl<T: Element> Pair<T> {
    /// A stored tensor with this shape, in a layout that `scramble` picks: permuted, offset, gapped or reversed.
    pub fn scrambled(
        device: &AnyDevice,
        shape: &[usize],
        scramble: u64,
        element: impl Fn(u64) -> T,
    ) -> Self {
        let choice = |number: usize| {
            if scramble.is_multiple_of(4) { 0 } else { hash(number ^ (scramble << 8) as usize) % 8 }
        };
        let steps: Vec<isize> =
            (0..shape.len()).map(|axis| [1, 1, 1, 1, 1, 1, -1, 2][choice(axis) as usize]).collect();
        let skips: Vec<usize> =
            (0..shape.len()).map(|axis| usize::from(choice(axis + 10) > 5)).collect();
        let mut order: Vec<usize> = (0..shape.len()).collect();
        order.sort_by_key(|axis| choice(axis + 20));
        let stored: Vec<usize> = order
            .iter()
            .map(|&axis| skips[axis] + shape[axis] * steps[axis].unsigned_abs())
            .collect();
        let elements = (0..stored.iter().product())
            .map(|index| element(hash(index ^ (scramble << 24) as usize)))
            .collect();
        let array = ArrayD::from_shape_vec(IxDyn(&stored), elements).unwrap();

        let back: Vec<usize> =
            (0..shape.len()).map(|axis| order.iter().position(|&at| at == axis).unwrap()).collect();
        let tensor = Tensor::from(array.clone()).to(device).unwrap().permute(&back).unwrap();
        let pair = Self { tensor, array: array.permuted_axes(back) };
        (0..shape.len()).fold(pair, |pair, axis| {
            pair.view(&View::Slice { axis, skip: skips[axis], step: steps[axis] })
        })
    }

    pub fn view(self, view: &View) -> Self {
        let Self { tensor, mut array } = self;
        let (rank, mut shape) = (array.ndim(), array.shape().to_vec());
        let on_axis = |axis: usize, item: SliceItem| {
            let items: Vec<SliceItem> = (0..axis).map(|_| (..).into()).chain([item]).collect();
            tensor.slice(items).unwrap()
        };
        let reshaped = |shape: &[usize], array: &ArrayD<T>| {
            let array =
                ArrayD::from_shape_vec(IxDyn(shape), array.iter().copied().collect()).unwrap();
            Self { tensor: tensor.reshape(shape).unwrap(), array }
        };
        match *view {
            _ if rank == 0 => Self { tensor, array },
            View::Slice { axis, skip, step } => {
                let (axis, skip) = (axis % rank, skip.min(shape[axis % rank]));
                array.slice_axis_inplace(Axis(axis), Slice::new(skip as isize, None, step));
                // ndarray reverses the range; NumPy's meaning walks down to just above its end.
                let item = match (step > 0, skip) {
                    (true, _) => SliceItem::stepped(skip.., step),
                    (false, 0) => SliceItem::stepped(.., step),
                    (false, _) => SliceItem::stepped(..skip - 1, step),
                };
                Self { tensor: on_axis(axis, item), array }
            }
            View::Pick { axis, index } if shape[axis % rank] > 0 => {
                let (axis, index) = (axis % rank, index % shape[axis % rank]);
                Self {
                    tensor: on_axis(axis, index.into()),
                    array: array.index_axis_move(Axis(axis), index),
                }
            }
            View::Swap(a, b) => {
                array.swap_axes(a % rank, b % rank);
                Self { tensor: tensor.swap_axes(a % rank, b % rank).unwrap(), array }
            }
            View::Transpose => Self { tensor: tensor.t(), array: array.reversed_axes() },
            View::Repeat { axis, times } => {
                let axis = axis % (rank + 1);
                shape.insert(axis, times);
                let array =
                    array.insert_axis(Axis(axis)).broadcast(IxDyn(&shape)).unwrap().to_owned();
                Self {
                    tensor: tensor.unsqueeze(axis).unwrap().broadcast_to(&shape).unwrap(),
                    array,
                }
            }
            View::Merge(axis) if rank > 1 => {
                let axis = axis % (rank - 1);
                shape[axis] *= shape.remove(axis + 1);
                reshaped(&shape, &array)
            }
            View::Split(axis) if shape[axis % rank].is_multiple_of(2) => {
                shape[axis % rank] /= 2;
                shape.insert(axis % rank, 2);
                reshaped(&shape, &array)
            }
            _ => Self { tensor, array },
        }
    }

    pub fn viewed(self, views: &[View]) -> Self {
        views.iter().fold(self, Self::view)
    }

    #[track_caller]
    pub fn assert_agrees(&self, what: &str) {
        assert_eq!(self.tensor.shape(), self.array.shape(), "{what}");
        let expected: Vec<T> = self.array.iter().copied().collect();
        crate::common::assert_same(&self.tensor.to_vec().unwrap(), &expected, what);
    }
}

/// Whole numbers up to `limit` in size, which every type holds and adds exactly.
pub fn small<T: Real>(limit: u64) -> impl Fn(u64) -> T + Copy {
    move |bits| {
        let value = (bits % (2 * limit + 1)) as i64 - limit as i64;
        strida::num_traits::cast(value).or(strida::num_traits::cast(-value)).unwrap()
    }
}
