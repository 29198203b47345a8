//! Host tensors as ndarray's arrays, slices and approx's operands.

use strida::approx::{assert_abs_diff_eq, assert_relative_eq, assert_relative_ne, assert_ulps_eq};
use strida::ndarray::{self, Array2, Array3, ArrayView2};
use strida::prelude::*;

use crate::common::*;

#[test]
fn arrays_of_any_strides_move_in_and_out_without_a_copy() -> Outcome {
    let cuts = [
        ndarray::s![.., .., ..],
        ndarray::s![1.., ..;-1, 1..;2],
        ndarray::s![..;-2, 2..3, 3..],
        ndarray::s![2.., 1.., ..;-3],
    ];
    for (cut, axes) in cuts.into_iter().flat_map(|cut| [(cut, [0, 1, 2]), (cut, [2, 0, 1])]) {
        let array = Array3::from_shape_fn((4, 5, 6), |(i, j, k)| (100 * i + 10 * j + k) as i32)
            .slice_move(cut)
            .permuted_axes(axes);
        let (expected, address) = (array.to_owned().into_dyn(), array.as_ptr());
        let mut tensor = Tensor::from(array);
        assert_eq!(tensor.to_vec()?, expected.iter().copied().collect::<Vec<_>>());
        assert_eq!(
            (tensor.as_array()?.as_ptr(), tensor.as_array_mut()?.as_ptr()),
            (address, address)
        );
        let back = tensor.into_array()?;
        assert_eq!((back.as_ptr(), back), (address, expected));
    }
    Ok(())
}

#[test]
fn shared_pending_broadcast_and_empty_tensors_become_arrays() -> Outcome {
    let x = tensor![[1, 2], [3, 4]];
    let mut copy = x.clone();
    copy.as_array_mut()?.fill(0);
    assert_eq!(x.clone().into_array()?.sum() + copy.into_array()?.sum(), 10);
    assert_eq!((Tensor::<i32>::ones([40, 40])? * 2).t().into_array()?.sum(), 3200);
    assert_eq!(tensor![1, 2].broadcast_to([3, 2])?.as_array()?.sum(), 9);
    assert_eq!(tensor![1, 2].broadcast_to([3, 2])?.into_array()?.sum(), 9);
    assert_eq!(tensor![[1, 2]].slice(s![.., 2..]).and_then(Tensor::into_array)?.shape(), [1, 0]);
    assert_eq!(Tensor::from(x.as_array()?.t()), x.t());
    Ok(())
}

#[test]
fn fixed_ranks_are_checked() -> Outcome {
    let x = tensor![[1, 2], [3, 4]];
    assert_eq!(ArrayView2::try_from(&x)?[[1, 0]], 3);
    assert_eq!(message(Array3::try_from(x.clone())), "try_from: shape [2, 2] does not have rank 3");
    assert_eq!(Array2::try_from(x)?, ndarray::array![[1, 2], [3, 4]]);
    Ok(())
}

#[test]
fn slices_iterators_and_comparisons_follow_logical_order() -> Outcome {
    let x = tensor![[1.0, 2.0], [3.0, 4.0]];
    assert_eq!(x.slice(s![1])?.as_slice()?, [3.0, 4.0]);
    assert!(message(x.t().as_slice()).contains("not row-major contiguous"));
    assert!(x.t().iter()?.eq(&[1.0, 3.0, 2.0, 4.0]));
    assert_eq!(x.t().map(|x| x as u8)?, tensor![[1, 3], [2, 4]]);
    assert_ne!(x, x.flatten()?);
    assert_ne!(tensor![f32::NAN], tensor![f32::NAN]);
    assert_abs_diff_eq!(x, &x + 0.01, epsilon = 0.02);
    assert_relative_eq!(x, &x * 1.001, max_relative = 0.002);
    assert_relative_ne!(x, &x * 1.001);
    assert_ulps_eq!(x, x.sqrt().square());
    Ok(())
}
