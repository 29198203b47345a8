//! Writes: values as if the right side were computed first, and never seen through another tensor.

use proptest::prelude::*;
use strida::SliceItem;
use strida::ndarray::Slice;
use strida::prelude::*;

use crate::common::*;
use crate::strategies::{Pair, check, shapes, small, views};

on_every_device!(
    random_writes_match_ndarray,
    overlapping_writes_read_the_old_values,
    writes_never_show_elsewhere,
    every_assigning_operator,
    a_failed_write_changes_nothing
);

fn random_writes_match_ndarray(device: &AnyDevice) -> Outcome {
    let cuts = prop::collection::vec((0..3_usize, 0..3_usize, 1..3_isize), 8);
    check(
        device,
        80,
        (shapes(), any::<u64>(), views(), cuts, 0..4, any::<[bool; 2]>()),
        |(shape, scramble, views, cuts, source, [is_shared, is_pending])| {
            let mut target = Pair::<i32>::scrambled(device, &shape, scramble, small(1000));
            if is_pending {
                target = Pair { tensor: target.tensor + 1, array: target.array + 1 };
            }
            let mut target = target.viewed(&views);
            let witness = is_shared.then(|| target.clone());

            // Two boxes of one shape, which start at `cut.0` and `cut.1` on each axis.
            let extents = target.array.shape().to_vec();
            let range = |axis: usize, is_read: bool| {
                let (written, read, step) = cuts[axis];
                let start = if is_read { read } else { written }.min(extents[axis]);
                (start..start + extents[axis].saturating_sub(written.max(read)), step)
            };
            let items = |is_read| {
                (0..extents.len())
                    .map(|axis| range(axis, is_read))
                    .map(|(range, step)| SliceItem::stepped(range, step))
                    .collect::<Vec<_>>()
            };
            let slice = |axis: usize, is_read| {
                Slice::from(range(axis, is_read).0).step_by(range(axis, is_read).1)
            };
            let read =
                target.array.slice_each_axis(|axis| slice(axis.axis.index(), true)).to_owned();
            let value = match source {
                0 => {
                    target.tensor.assign(items(false), 7)?;
                    read.mapv(|_| 7)
                }
                1 => {
                    let other =
                        Pair::<i32>::scrambled(device, read.shape(), scramble >> 8, small(9));
                    target.tensor.assign(items(false), &other.tensor)?;
                    other.array
                }
                2 => {
                    target.tensor.assign(items(false), target.tensor.slice(items(true))?)?;
                    read
                }
                _ => {
                    let value = target.tensor.slice(items(true))? * 3;
                    target.tensor.assign(items(false), &value)?;
                    Pair { tensor: value, array: &read * 3 }.assert_agrees("the value");
                    read * 3
                }
            };
            target.array.slice_each_axis_mut(|axis| slice(axis.axis.index(), false)).assign(&value);
            target.assert_agrees("the target");
            witness.inspect(|witness| witness.assert_agrees("a clone"));
            Ok(())
        },
    )
}

fn overlapping_writes_read_the_old_values(device: &AnyDevice) -> Outcome {
    for side in [2, 700] {
        let Pair { mut tensor, array } =
            Pair::<f32>::scrambled(device, &[side, side], 0, small(1000));
        tensor -= tensor.t();
        Pair { tensor, array: &array - &array.t() }.assert_agrees("a -= a.t()");

        let elements: Vec<i32> = (0..(side * side) as i32).collect();
        let mut b = vector(device, &elements);
        b.assign(s![1..], b.slice(s![1..])? + b.slice(s![..-1])?)?;
        assert_eq!(b.to_vec()?, elements.iter().map(|&x| (2 * x - 1).max(0)).collect::<Vec<_>>());
        b.assign(.., b.slice(s![-1])?)?;
        assert_eq!(b.to_vec()?, vec![2 * elements.len() as i32 - 3; elements.len()]);
    }
    Ok(())
}

fn writes_never_show_elsewhere(device: &AnyDevice) -> Outcome {
    let parent = vector(device, &[1, 2, 3]);
    let mut view = parent.slice(s![1..])?.clone();
    view += 10;
    assert_eq!((parent.to_vec()?, view.to_vec()?), (vec![1, 2, 3], vec![12, 13]));

    // A broadcast tensor is made dense first, even with no other holder.
    let mut repeated = vector(device, &[1, 2]).broadcast_to([2, 2])?;
    repeated.set([0, -1], 9)?;
    assert_eq!(repeated.cpu()?, tensor![[1, 9], [1, 2]]);
    let mut windows = vector(device, &[1, 2, 3]).windows(2, 0)?;
    windows.assign(s![0], tensor![[[8, 9]]].to(device)?)?;
    assert_eq!(windows.cpu()?, tensor![[8, 9], [2, 3]]);
    Ok(())
}

fn every_assigning_operator(device: &AnyDevice) -> Outcome {
    for len in SMALL_AND_LARGE {
        let (mut x, row) = (Tensor::full([len, 2], 20_i16)?.to(device)?, vector(device, &[1, 3]));
        x += &row;
        x *= 3;
        x -= &row * 2;
        x /= row;
        x %= 40;
        x |= 64;
        x &= !1;
        x ^= x.full_like(8);
        assert_eq!(x.to_vec()?, [92, 92].repeat(len));
    }
    Ok(())
}

fn a_failed_write_changes_nothing(device: &AnyDevice) -> Outcome {
    let mut x = vector(device, &[1, 2, 3]);
    assert!(
        x.assign(s![1..], vector(device, &[7, 8, 9])).is_err()
            && x.set(3, 0).is_err()
            && x.copy_from(&[1, 2]).is_err()
    );
    assert_eq!(x.to_vec()?, [1, 2, 3]);
    Ok(())
}

#[test]
fn indexing_reads_and_writes_one_element() -> Outcome {
    let mut x = Tensor::<u8>::zeros([2, 3])?;
    let before = x.clone();
    x[[1, -1]] = 5;
    assert_eq!((x[[1_usize, 2]], x.t()[[2, 1]], before[[1, 2]]), (5, 5, 0));
    Ok(())
}
