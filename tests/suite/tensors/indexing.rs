//! Reading and writing by indices and masks.

use proptest::prelude::any;
use strida::ndarray::{ArrayD, Axis, Dimension};
use strida::prelude::*;

use crate::common::*;
use crate::numpy::*;
use crate::strategies::*;

on_every_device!(
    indexes_as_numpy_does,
    a_bad_index_is_named_and_changes_nothing,
    random_layouts_are_read_by_index,
    random_layouts_are_written_by_index,
    many_repeats_add_accurately_and_alike,
    long_masks_keep_their_order,
    pending_sources_and_empty_indices,
);

type Write<'a> = &'a dyn Fn(&mut On<i64>) -> strida::Result<()>;

fn indexes_as_numpy_does(device: &AnyDevice) -> Outcome {
    let x = counted_block(device);
    agrees("take", x.take(&tensor![[2, -1], [0, 0]].to(device)?, 1));
    agrees("take_along_axis", x.take_along_axis(&tensor![[[3, -4]], [[1, 1]]].to(device)?, 2));
    let (mask, repeated) =
        ((x.slice(s![.., .., 0])? % 3).not_equal(1)?, vector(device, &[2, 0, 2]));
    agrees("filter_rows", x.filter(&mask));
    agrees("nonzero", (&x % 5).equal(2)?.nonzero());
    let written = |write: Write| {
        let mut y = x.clone();
        write(&mut y).map(|()| y)
    };
    agrees("put", written(&|y| y.put(&repeated, -x.slice(s![0])?, 1)));
    agrees("add_at", written(&|y| y.scatter_add(&repeated, x.slice(s![1])?, 1)));
    agrees(
        "assign_filtered",
        written(&|y| y.assign_filtered(&mask, -x.reshape([6, 4])?.slice(s![..4])?)),
    );
    let capped = written(&|y| y.assign_where(y.greater(2)?, -1))?;
    assert_eq!(capped.to_vec()?[..5], [0, 1, 2, -1, -1]);
    assert_eq!(x.to_vec()?, (0..24).collect::<Vec<_>>(), "no write shows through a clone");
    assert_eq!(repeated.one_hot::<u8>(3)?.to_vec()?, [0, 0, 1, 1, 0, 0, 0, 0, 1]);
    assert_eq!(vector(device, &[f32::NAN, -0.0, 2.0]).count_nonzero(..)?.item()?, 2);
    Ok(())
}

fn a_bad_index_is_named_and_changes_nothing(device: &AnyDevice) -> Outcome {
    let mut a = vector(device, &[5.0_f32, 6.0, 7.0]);
    for bad in [3, -4, i64::MAX, i64::MIN] {
        let indices = vector(device, &[1, bad, 99]);
        let outcomes = [
            ("take", a.take(&indices, 0).map(drop)),
            ("take_along_axis", a.take_along_axis(&indices, 0).map(drop)),
            ("put", a.put(&indices, 0.0, 0)),
            ("put_along_axis", a.put_along_axis(&indices, 0.0, 0)),
            ("scatter_add", a.scatter_add(&indices, 1.0, 0)),
        ];
        for (op, outcome) in outcomes {
            assert!(matches!(outcome, Err(Error::IndexOutOfRange { .. })));
            assert_eq!(
                message(outcome),
                format!("{op}: index {bad} is out of range for axis 0 of shape [3]")
            );
        }
    }
    assert_eq!(a.take(&vector(device, &[2, 0, 1]), 0)?.to_vec()?, [7.0, 5.0, 6.0]);
    assert!(message(vector(device, &[0, -1]).one_hot::<f32>(3)).starts_with("one_hot: index -1"));

    // Indices that the library made are trusted only while they are unchanged, and only on axes that long.
    let order = a.argsort(0)?;
    assert!(a.slice(s![..2])?.take(&order, 0).is_err());
    let writes: [Write; 5] = [
        &|order| order.set(0, 3),
        &|order| order.assign(.., 3),
        &|order| order.scatter_add(&vector(device, &[0]), 3, 0),
        &|order| order.copy_from(&[3, 3, 3][..]),
        &|order| gemv(3, &Tensor::ones([3, 3])?.to(device)?, &vector(device, &[1, 1, 1]), 0, order),
    ];
    for write in writes {
        let mut order = a.argsort(0)?;
        write(&mut order)?;
        assert!(a.take(&order, 0).is_err());
    }
    assert!(message(a.filter(&vector(device, &[true]))).starts_with("filter: shapes [3] and [1]"));
    assert!(
        message(a.put(&order, vector(device, &[1.0; 2]), 0)).starts_with("put: shapes [2] and [3]")
    );
    Ok(())
}

/// Indices from either end of `axis`, broadcast on some of the other axes.
fn indices_for(device: &AnyDevice, shape: &[usize], axis: usize, scramble: u64) -> Pair<i64> {
    let extent = shape[axis] as u64;
    let length = |(other, &extent): (usize, &usize)| match hash(other ^ scramble as usize) {
        bits if other == axis => bits as usize % (2 * extent + 1),
        bits => {
            if bits % 3 == 0 {
                1
            } else {
                extent
            }
        }
    };
    let shape: Vec<usize> = shape.iter().enumerate().map(length).collect();
    Pair::scrambled(device, &shape, scramble / 4, |bits| {
        (bits % (2 * extent).max(1)) as i64 - extent as i64
    })
}

/// For each element of a result along `axis`, its own index and the one that it picks.
fn picks(shape: &[usize], indices: &ArrayD<i64>, axis: usize) -> ArrayD<(Vec<usize>, Vec<usize>)> {
    let mut result = shape.to_vec();
    result[axis] = indices.shape()[axis];
    let indices = indices.broadcast(result.clone()).unwrap();
    ArrayD::from_shape_fn(result, |at| {
        let mut picked = at.slice().to_vec();
        picked[axis] = indices[&at].rem_euclid(shape[axis] as i64) as usize;
        (at.slice().to_vec(), picked)
    })
}

fn random_layouts_are_read_by_index(device: &AnyDevice) -> Outcome {
    check(
        device,
        24,
        (shapes(), any::<u64>(), views(), 0..4_usize),
        |(shape, scramble, views, axis)| {
            let Pair { tensor, array } =
                Pair::<i16>::scrambled(device, &shape, scramble, small(99)).viewed(&views);
            let Some(axis) = axis.checked_rem(array.ndim()) else { return Ok(()) };
            let indices = indices_for(device, array.shape(), axis, scramble);
            let expected = picks(array.shape(), &indices.array, axis)
                .map(|(_, picked)| array[&picked[..]] + 1);
            Pair { tensor: (&tensor + 1).take_along_axis(&indices.tensor, axis)?, array: expected }
                .assert_agrees("along");

            let list: Vec<i64> = indices.array.iter().copied().take(9).collect();
            let rows: Vec<usize> =
                list.iter().map(|at| at.rem_euclid(array.shape()[axis] as i64) as usize).collect();
            Pair {
                tensor: tensor.take(&vector(device, &list), axis)?,
                array: array.select(Axis(axis), &rows),
            }
            .assert_agrees("take");
            Ok(())
        },
    )
}

fn random_layouts_are_written_by_index(device: &AnyDevice) -> Outcome {
    check(
        device,
        20,
        (shapes(), any::<u64>(), 0..4_usize, any::<bool>()),
        |(shape, scramble, axis, adds)| {
            let mut target = Pair::<f32>::scrambled(device, &shape, scramble, small(99));
            let Some(axis) = axis.checked_rem(shape.len()) else { return Ok(()) };
            let indices = indices_for(device, &shape, axis, scramble);
            let picks = picks(&shape, &indices.array, axis);
            let values = Pair::<f32>::scrambled(device, picks.shape(), scramble / 16, small(99));
            for (at, picked) in &picks {
                let kept = if adds { target.array[&picked[..]] } else { 0.0 };
                target.array[&picked[..]] = kept + values.array[&at[..]];
            }
            if adds {
                target.tensor.scatter_add(&indices.tensor, values.tensor, axis)?;
            } else {
                target.tensor.put_along_axis(&indices.tensor, values.tensor, axis)?;
            }
            target.assert_agrees("scatter");
            Ok(())
        },
    )
}

fn many_repeats_add_accurately_and_alike(device: &AnyDevice) -> Outcome {
    let len = 100_003;
    let labels: Vec<i64> = (0..len).map(|at| (hash(at) % 4).pow(2) as i64 % 5).collect();
    let values: Vec<f32> = noise::<f32>(3 * len, 1).iter().map(|x| x + 1.0).collect();
    let mut exact = [0.0; 15];
    values
        .iter()
        .enumerate()
        .for_each(|(at, &x)| exact[3 * labels[at / 3] as usize + at % 3] += f64::from(x));
    let sums = |device| {
        let mut sums = Tensor::<f32>::zeros([5, 3])?.to(device)?;
        sums.scatter_add(&vector(device, &labels), vector(device, &values).reshape([len, 3])?, 0)?;
        Ok::<_, Error>(sums)
    };
    assert_close(&doubles(&sums(device)?), &exact, 5e-7, 0.0, "sums");
    assert_same(&sums(device)?.to_vec()?, &sums(&AnyDevice::Cpu)?.to_vec()?, "the host's bits");

    let mut last = vector(device, &[-1.0_f32; 5]);
    last.put(&vector(device, &labels), Tensor::arange(0.0, len as f32, 1.0)?.to(device)?, 0)?;
    let expected = [0, 1, 2, 3, 4]
        .map(|label| labels.iter().rposition(|&own| own == label).map_or(-1.0, |at| at as f32));
    assert_eq!(last.to_vec()?, expected);

    let mut half = vector(device, &[f16::ZERO]);
    half.scatter_add(&Tensor::zeros([6000])?.to(device)?, f16::ONE, 0)?;
    assert_eq!(doubles(&half), [6000.0]);
    Ok(())
}

fn long_masks_keep_their_order(device: &AnyDevice) -> Outcome {
    let values = noise::<f32>(70_001, 2);
    for threshold in [-2.0, 0.9, 2.0] {
        let (x, kept) = (vector(device, &values), |x: &f32| *x > threshold);
        let expected: Vec<f32> = values.iter().copied().filter(kept).collect();
        assert_same(&x.filter(&x.greater(threshold)?)?.to_vec()?, &expected, "filter");
    }
    Ok(())
}

fn pending_sources_and_empty_indices(device: &AnyDevice) -> Outcome {
    let far = vector(device, &[-1, 1 << 40, 3]);
    assert_eq!(
        Tensor::arange(0_i64, 1 << 50, 2)?.to(device)?.take(&far, 0)?.to_vec()?,
        [(1 << 50) - 2, 1 << 41, 6]
    );
    let random = Rng::new(1).uniform::<f32>([50, 7], 0.0, 1.0)?;
    let rows = random.to(device)?.take(&vector(device, &[49, 2]), 0)?;
    assert_eq!(rows.cpu()?, stack([random.slice(s![49])?, random.slice(s![2])?], 0)?);

    let (mut x, none) = (counted_block(device), vector::<i64>(device, &[]));
    assert_eq!(x.take(&none, 1)?.shape(), [2, 0, 4]);
    assert_eq!(x.take(&Tensor::scalar(-1).to(device)?, 1)?.shape(), [2, 4]);
    x.put(&none, 9, 0)?;
    x.assign_filtered(&x.less(0)?, 9)?;
    assert_eq!(x.sum(..)?.item()?, 276);
    assert_eq!(none.nonzero()?.shape(), [1, 0]);
    assert_eq!(none.filter(&none.less(0)?)?.one_hot::<f32>(2)?.shape(), [0, 2]);
    assert!(none.take(&vector(device, &[0]), 0).is_err());
    Ok(())
}
