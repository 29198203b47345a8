//! Joining, splitting, repeating and padding.

use proptest::prelude::any;
use strida::ndarray::{Axis, concatenate};
use strida::prelude::*;

use crate::common::*;
use crate::numpy::*;
use crate::strategies::*;

on_every_device!(
    joins_and_repeats_as_numpy_does,
    pads_and_triangles_as_numpy_does,
    borders_may_be_wider_than_the_tensor,
    random_layouts_join_and_roll,
    empty_shapes
);

fn joins_and_repeats_as_numpy_does(device: &AnyDevice) -> Outcome {
    let x = counted_block(device);
    let matrix = x.slice(s![0])?;
    agrees("concat", concat([&x, &x.slice(s![.., ..0;-1])?, &x.slice(s![.., ..0])?], 1));
    agrees("stack", stack(vec![matrix.clone(), x.slice(s![1, ..;-1])?], -1));
    agrees("tile", matrix.slice(s![..2])?.tile([2, 1, 2]));
    agrees("tile_short", x.slice(s![.., ..1])?.tile([2]));
    agrees("repeat", matrix.repeat(3, 1));
    agrees("repeat_each", matrix.repeat_each(&vector(device, &[2, 0, 3]), 0));
    agrees("roll", x.roll([-5, 4], [2, 1]));
    agrees("move_axis", x.move_axis(0, -1));
    let coordinates = [x.slice(s![0, 0])?, x.slice(s![0, .., 1])?, x.slice(s![.., 2, 2])?];
    agrees("meshgrid_xy", stack(meshgrid(&coordinates)?, 0));
    agrees("meshgrid_ij", stack(meshgrid_with(&coordinates, GridIndexing::Ij)?, 0));
    let negative = message(matrix.repeat_each(&vector(device, &[2, -1, 3]), 0));
    assert_eq!(negative, "repeat_each: count -1 at position 1 is negative or too large");
    Ok(())
}

fn pads_and_triangles_as_numpy_does(device: &AnyDevice) -> Outcome {
    let x = counted_block(device);
    for (name, mode) in [
        ("pad_edge", PadMode::Edge),
        ("pad_reflect", PadMode::Reflect),
        ("pad_wrap", PadMode::Wrap),
    ] {
        agrees(name, x.slice(s![0])?.pad_with([(1, 7), (9, 0)], mode));
    }
    agrees("pad_constant", x.slice(s![.., ..1, ..2])?.pad_with([(1, 1)], PadMode::Constant(-1)));
    assert_eq!(vector(device, &[5_i64]).pad_with([(2, 1)], PadMode::Reflect)?.to_vec()?, [5; 4]);
    for offset in [-1, 2] {
        agrees(&format!("tril_{offset}"), x.tril(offset));
        agrees(&format!("triu_{offset}"), x.triu(offset));
        agrees(&format!("diag_{offset}"), x.slice(s![1, 0])?.diag(offset));
    }
    assert_eq!(x.tril(i64::MAX)?.to_vec()?, x.triu(i64::MIN)?.to_vec()?);
    Ok(())
}

fn random_layouts_join_and_roll(device: &AnyDevice) -> Outcome {
    let cases = (shapes(), any::<u64>(), views(), 0..4_usize, -99..99_i32);
    check(device, 16, cases, |(shape, scramble, views, axis, shift)| {
        let Pair { tensor, array } =
            Pair::<i16>::scrambled(device, &shape, scramble, small(99)).viewed(&views);
        let Some(axis) = axis.checked_rem(array.ndim()) else { return Ok(()) };
        let doubled = concatenate(Axis(axis), &[array.view(), (&array * 2).view()])?;
        Pair { tensor: concat([&tensor, &(&tensor * 2)], axis)?, array: doubled }
            .assert_agrees("concat");
        let extent = array.shape()[axis] as i32;
        let sources: Vec<usize> =
            (0..extent).map(|at| (at - shift).rem_euclid(extent) as usize).collect();
        Pair { tensor: tensor.roll(shift, axis)?, array: array.select(Axis(axis), &sources) }
            .assert_agrees("roll");
        Ok(())
    })
}

fn empty_shapes(device: &AnyDevice) -> Outcome {
    let empty = Tensor::<i64>::zeros([0, 3])?.to(device)?;
    assert_eq!(concat([&empty, &empty], 1)?.shape(), [0, 6]);
    assert_eq!(empty.pad([(1, 0), (0, 0)])?.to_vec()?, [0; 3]);
    assert_eq!(empty.pad_with([(0, 0), (1, 1)], PadMode::Wrap)?.shape(), [0, 5]);
    assert_eq!(empty.roll(2, 0)?.tile([2, 2])?.repeat(2, 1)?.triu(0)?.shape(), [0, 12]);
    assert_eq!(counted_block(device).repeat(0, 1)?.shape(), [2, 0, 4]);
    assert_eq!(empty.flatten()?.diag(1)?.to_vec()?, [0]);
    let scalar = Tensor::scalar(7_i64).to(device)?;
    assert_eq!(stack([scalar.pad([(1, 1)])?, scalar.tile([0; 0])?], 0)?.to_vec()?, [7, 7]);
    Ok(())
}

#[test]
fn pieces_are_numpys_and_pytorchs() -> Outcome {
    let x = Tensor::arange(0, 6, 1)?;
    let lists = |pieces: Vec<Tensor<i32>>| {
        pieces.iter().map(|piece| piece.to_vec().unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(lists(x.split(3, 0)?), [[0, 1], [2, 3], [4, 5]]);
    assert_eq!(lists(x.split([3], 0)?), [[0, 1, 2], [3, 4, 5]]);
    assert_eq!(lists(x.split([4, 2, 9], 0)?), [&[0, 1, 2, 3][..], &[], &[2, 3, 4, 5], &[]]);
    assert_eq!(lists(x.chunk(4, 0)?), [[0, 1], [2, 3], [4, 5]]);
    assert_eq!(lists(x.reshape([2, 3])?.axis_iter(1)?.rev().collect()), [[2, 5], [1, 4], [0, 3]]);
    assert_eq!(stack(x.unstack(0)?, 0)?, x);
    Ok(())
}

#[test]
fn strided_views_stay_inside_their_tensor() -> Outcome {
    for len in SMALL_AND_LARGE {
        let middle = (Tensor::arange(0, len as i32, 1)? * 2).slice(s![2..6])?;
        assert_eq!(middle.as_strided([2, 3], [1, 1], 0)?, tensor![[4, 6, 8], [6, 8, 10]]);
        assert_eq!(middle.as_strided([2, 1], [-3, i64::MAX], 3)?, tensor![[10], [4]]);
        for (strides, offset) in
            [([2, 1], 0), ([-1, 0], 0), ([0, 0], 4), ([i64::MAX; 2], usize::MAX)]
        {
            assert!(
                message(middle.as_strided([2, 3], strides, offset))
                    .ends_with("it reaches outside them")
            );
        }
        assert!(message(middle.flip(0)?.as_strided([1], [1], 0)).contains("contiguous"));
    }
    Ok(())
}

#[test]
fn mistakes_are_named() -> Outcome {
    let (x, none) = (Tensor::<u8>::zeros([2, 3])?, Vec::<Tensor<u8>>::new());
    let expected = [
        (message(concat([&x, &x.t()], 0)), "concat: shapes [2, 3] and [3, 2] do not fit"),
        (message(concat(&none, 0)), "concat: it needs at least one tensor"),
        (message(stack([&x, &x.t()], 0)), "stack: shapes [2, 3] and [3, 2]"),
        (message(stack([&x], 3)), "stack: axis 3 is out of range"),
        (message(x.split(2, 1)), "split: axis 1 of shape [2, 3] does not have 2 equal pieces"),
        (message(x.split(0, 1)), "split: axis 1"),
        (message(x.chunk(0, 0)), "chunk: "),
        (message(Tensor::<u8>::zeros([1 << 60, 0])?.unstack(0)), "unstack: cpu is out of memory"),
        (message(x.slice(s![..0])?.split(usize::MAX, 0)), "split: cpu is out of memory"),
        (message(x.tile([usize::MAX])), "tile: "),
        (message(x.repeat(usize::MAX, 0)), "repeat: "),
        (message(x.pad([(usize::MAX, 1)])), "pad: "),
        (message(x.pad([(1, 1); 3])), "pad: widths"),
        (message(x.slice(s![..0])?.pad_with([(1, 1)], PadMode::Edge)), "pad: widths"),
        (message(x.roll([1, 2], 0)), "roll: shifts [1, 2] do not match axes [0]"),
        (message(x.flatten()?.tril(0)), "tril: shape [6] does not hold matrices"),
        (message(x.flatten()?.diag(i64::MAX)), "diag: "),
    ];
    expected.iter().for_each(|(message, start)| assert!(message.starts_with(start), "{message}"));
    Ok(())
}

fn borders_may_be_wider_than_the_tensor(device: &AnyDevice) -> Outcome {
    type Source = fn(i64, i64) -> i64;
    let modes: [(PadMode<i64>, Source); 3] = [
        (PadMode::Edge, |at, extent| at.clamp(0, extent - 1)),
        (PadMode::Wrap, i64::rem_euclid),
        (PadMode::Reflect, |at, extent| {
            extent - 1 - (at.rem_euclid((2 * extent - 2).max(1)) - (extent - 1)).abs()
        }),
    ];
    for (mode, source) in modes {
        for (rows, columns, before, after) in
            [(1, 2, 7, 0), (3, 5, 0, 23), (4, 2, 17, 30), (7, 6, 6, 5)]
        {
            let x = Tensor::arange(0, rows * columns, 1)?
                .reshape([rows as usize, columns as usize])?
                .to(device)?;
            let padded = x.pad_with([(before, after), (after, before)], mode)?;
            let expected = Tensor::from_fn(padded.shape(), |at| {
                source(at[0] as i64 - before as i64, rows) * columns
                    + source(at[1] as i64 - after as i64, columns)
            })?;
            assert_eq!(padded.cpu()?, expected, "{mode:?} of {rows} by {columns}");
        }
    }
    Ok(())
}
