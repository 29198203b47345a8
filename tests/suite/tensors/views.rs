//! Slicing and the other views, with NumPy's meaning.

use proptest::prelude::*;
use strida::prelude::*;

use crate::common::*;
use crate::strategies::{Pair, check, shapes, small, views};

on_every_device!(random_views_match_ndarray, transposes_of_every_width_and_edge, special_views);

fn random_views_match_ndarray(device: &AnyDevice) -> Outcome {
    fn case<T: Real>(
        device: &AnyDevice,
        shape: &[usize],
        scramble: u64,
        views: &[crate::strategies::View],
    ) -> Outcome {
        let pair = Pair::<T>::scrambled(device, shape, scramble, small(100)).viewed(views);
        pair.assert_agrees("view");
        for tensor in [
            pair.tensor.copy()?,
            pair.tensor.to_order(Order::ColMajor)?,
            pair.tensor.cpu()?.to(device)?,
        ] {
            Pair { tensor, array: pair.array.clone() }.assert_agrees("copy");
        }
        Ok(())
    }
    check(
        device,
        100,
        (0..4, shapes(), any::<u64>(), views()),
        |(width, shape, scramble, views)| match width {
            0 => case::<i8>(device, &shape, scramble, &views),
            1 => case::<f16>(device, &shape, scramble, &views),
            2 => case::<f32>(device, &shape, scramble, &views),
            _ => case::<u64>(device, &shape, scramble, &views),
        },
    )
}

fn transposes_of_every_width_and_edge(device: &AnyDevice) -> Outcome {
    fn case<T: Real>(device: &AnyDevice) -> Outcome {
        for shape in [[1, 64, 128], [1, 65, 33], [3, 16, 129], [2, 100, 17]] {
            let a = Pair::<T>::scrambled(device, &shape, 0, small(50));
            let b = Pair::<T>::scrambled(device, &[shape[0], shape[2], shape[1]], 4, small(50));
            let (tensor, array) = (a.tensor.swap_axes(1, 2)?, a.array.permuted_axes(vec![0, 2, 1]));
            Pair { tensor: &tensor + &b.tensor, array: &array + &b.array }
                .assert_agrees("mixed orders");
            Pair { tensor: tensor.contiguous()?, array }.assert_agrees("transpose");
        }
        Ok(())
    }
    for_types!(case(device) for u8, i16, f32, f64);
    Ok(())
}

fn special_views(device: &AnyDevice) -> Outcome {
    let x = Tensor::arange(0, 12, 1)?.reshape([3, 4])?.eval()?.to(device)?;
    assert_eq!(x.diagonal(0, 0, 1)?.to_vec()?, [0, 5, 10]);
    assert_eq!(x.diagonal(2, 0, 1)?.to_vec()?, [2, 7]);
    assert_eq!(x.diagonal(-2, 0, 1)?.to_vec()?, [8]);
    assert_eq!(x.diagonal(1, -1, -2)?.to_vec()?, [4, 9]);
    assert_eq!(x.diagonal(9, 0, 1)?.shape(), [0]);
    assert_eq!(x.windows(2, 0)?.slice(s![.., 1])?.cpu()?, tensor![[1, 5], [5, 9]]);
    assert_eq!(x.flip(..)?.flatten()?.to_vec()?, (0..12).rev().collect::<Vec<_>>());
    // The same views of a pending tensor are pushed down to its operand.
    let large = Tensor::arange(0, 900, 1)?.reshape([30, 30])?.to(device)?;
    assert_eq!(
        (&large * 2).diagonal(1, 0, 1)?.to_vec()?,
        (0..29).map(|i| 2 * (31 * i + 1)).collect::<Vec<_>>()
    );
    assert_eq!((&large + 1).windows(3, 1)?.slice(s![2, 5])?.to_vec()?, [66, 67, 68]);
    Ok(())
}

#[test]
fn slices_mean_what_they_do_in_numpy() -> Outcome {
    let x = Tensor::arange(0, 6, 1)?;
    let cases: [(&[strida::SliceItem], &[i32]); 13] = [
        (&s![1..-1], &[1, 2, 3, 4]),
        (&s![-100..100], &[0, 1, 2, 3, 4, 5]),
        (&s![4..2], &[]),
        (&s![..;-2], &[5, 3, 1]),
        (&s![4..1;-1], &[4, 3, 2]),
        (&s![4..4;-1], &[]),
        (&s![100..-100;-4], &[5, 1]),
        (&s![..2;-1], &[5, 4, 3]),
        (&s![2..=-1], &[2, 3, 4, 5]),
        (&s![3..=0;-1], &[3, 2, 1, 0]),
        (&s![1..;usize::MAX], &[1]),
        (&s![..usize::MAX], &[0, 1, 2, 3, 4, 5]),
        (&s![], &[0, 1, 2, 3, 4, 5]),
    ];
    for (items, expected) in cases {
        assert_eq!(x.slice(items)?.to_vec()?, expected, "{items:?}");
    }
    let y = Tensor::<u8>::zeros([5, 6, 7, 8])?;
    assert_eq!(y.slice(s![1..-1, ..;-2, NewAxis, ..., 0])?.shape(), [3, 3, 1, 7]);
    assert_eq!(y.slice(s![..., NewAxis])?.shape(), [5, 6, 7, 8, 1]);
    assert_eq!(y.slice(s![0_usize, -1_isize, 2, ..., 3,])?.rank(), 0);
    Ok(())
}

#[test]
fn views_share_storage_and_report_their_layout() -> Outcome {
    let x = Tensor::from_vec((0..24).collect(), [2, 3, 4])?;
    assert_eq!(x.strides(), [12, 4, 1]);
    assert!(x.is_row_major_contiguous() && !x.is_col_major() && x.t().is_col_major_contiguous());
    let gapped = x.slice(s![.., 1.., ..;2])?;
    assert!(gapped.is_row_major() && !gapped.is_contiguous());
    assert_eq!((gapped.strides(), gapped.layout().offset()), (&[12, 4, 2][..], 4));
    assert_eq!(gapped.reshape((2, -1))?.strides(), [12, 2]);
    assert!(std::ptr::eq(&x.reshape((-1, 2))?[[2, 0]], &x[[0, 1, 0]]));
    assert_eq!(x.slice(s![..1, .., ..1])?.squeeze(..)?.shape(), [3]);
    assert_eq!(x.unsqueeze(-1)?.squeeze(3)?.shape(), x.shape());
    assert!(
        Tensor::<f32>::eye(3)?.is_square_matrix() && !x.is_matrix() && x.flatten()?.is_vector()
    );
    Ok(())
}

#[test]
fn a_result_is_column_major_only_if_all_full_size_operands_are() -> Outcome {
    for n in [3, 40] {
        let rows = Tensor::<f32>::ones([n, n + 1])?.eval()?;
        let columns = rows.to_order(Order::ColMajor)?;
        let column_strides = [1, n as isize];
        assert_eq!((&columns + &columns).exp().strides(), column_strides);
        assert_eq!((&columns * rows.slice(s![0])?).strides(), column_strides);
        assert_eq!(columns.zeros_like().strides(), column_strides);
        assert_eq!(columns.softmax(1)?.strides(), column_strides);
        assert_eq!((&columns + &rows).strides(), rows.strides());
    }
    Ok(())
}
