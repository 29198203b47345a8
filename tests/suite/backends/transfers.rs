//! Moving tensors, slices and ndarray views to and from devices.

use strida::ndarray::{self, Array2, ShapeBuilder};
use strida::prelude::*;

use crate::common::*;

on_every_device!(
    dense_layouts_keep_their_strides,
    transfers_of_many_chunks,
    views_of_any_strides_go_both_ways
);

fn dense_layouts_keep_their_strides(device: &AnyDevice) -> Outcome {
    let x = Tensor::from_vec((0..600).collect(), [20, 30])?;
    let cases = [
        (x.clone(), [30, 1]),
        (x.t(), [1, 30]),
        (x.slice(s![5..])?, [30, 1]),
        (x.slice(s![.., ..;2])?.t(), [20, 1]),
        (x.t() + 1, [1, 30]),
    ];
    for (view, strides) in cases {
        let moved = view.to(device)?;
        assert_eq!(moved.cpu()?, view);
        if *device != AnyDevice::Cpu {
            assert_eq!((moved.strides(), moved.cpu()?.strides()), (&strides[..], &strides[..]));
        }
    }
    assert_eq!(x.slice(s![..0])?.to(device)?.cpu()?.shape(), [0, 30]);
    Ok(())
}

fn transfers_of_many_chunks(device: &AnyDevice) -> Outcome {
    let elements: Vec<u64> = (0..9_000_001).map(hash).collect();
    let on_device = vector(device, &elements);
    assert!(on_device.to_vec()? == elements);
    assert!(on_device.slice(s![3..-5])?.cpu()?.as_slice()? == &elements[3..elements.len() - 5]);
    let odd = Tensor::from_vec(elements, [9_000_001])?.slice(s![..;-3])?;
    assert!(odd.to(device)?.cpu()? == odd);
    Ok(())
}

fn views_of_any_strides_go_both_ways(device: &AnyDevice) -> Outcome {
    let array = Array2::from_shape_fn((1100, 900), |(row, column)| (row * 1000 + column) as u32);
    let cuts = [
        ndarray::s![.., ..],
        ndarray::s![3..;2, ..;-1],
        ndarray::s![..;-1, 7..8],
        ndarray::s![5..5, ..],
    ];
    for view in
        cuts.into_iter().flat_map(|cut| [array.slice(cut), array.slice(cut).reversed_axes()])
    {
        let mut x = Tensor::from_view(view, device)?;
        assert!(x.cpu()?.as_array()? == view.into_dyn());

        let (rows, columns) = view.dim();
        let mut target = Array2::zeros((2 * rows, columns).f());
        (&x + 1).copy_to(target.slice_mut(ndarray::s![..;-2, ..]))?;
        assert!(
            target.slice(ndarray::s![..;-2, ..]) == &view + 1
                && target.slice(ndarray::s![..;2, ..]).iter().all(|&x| x == 0)
        );

        let before = x.clone();
        x.copy_from(target.slice(ndarray::s![..;-2, ..]))?;
        assert!(x.cpu()? == (before + 1).cpu()?);
        x.copy_from(view)?;
        assert!(x.cpu()?.as_array()? == view.into_dyn());
    }

    let mut x = Tensor::<i8>::zeros([2, 3])?.t().to(device)?;
    x.copy_from(&[1, 2, 3, 4, 5, 6])?;
    let mut elements = vec![0; 6];
    x.t().copy_to(&mut elements)?;
    assert_eq!(elements, [1, 3, 5, 2, 4, 6]);
    let row = ndarray::array![1.5, 2.5];
    assert_eq!(
        Tensor::from_view(row.broadcast((2, 2)).unwrap(), device)?.to_vec()?,
        [1.5, 2.5, 1.5, 2.5]
    );
    Ok(())
}
