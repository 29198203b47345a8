//! Reductions, against plain loops.

use proptest::prelude::*;
use strida::ndarray::ArrayD;
use strida::prelude::*;

use crate::common::*;
use crate::strategies::{Pair, check, shapes, small, views};

on_every_device!(
    random_reductions_match_plain_loops,
    every_arrangement_of_long_and_short_axes,
    many_rows_of_each_short_length,
    every_type_reduces,
    long_sums_are_accurate_on_every_axis,
    variance_survives_a_large_mean,
    nan_spreads_and_the_first_wins,
    nan_can_be_skipped,
    empty_axes,
    halves_accumulate_in_f32,
    results_do_not_vary_between_runs,
);

/// The elements behind each output, in logical order.
fn groups<T: Real>(array: &ArrayD<T>, axes: &[usize]) -> Vec<Vec<f64>> {
    let (reduced, kept): (Vec<usize>, Vec<usize>) =
        (0..array.ndim()).partition(|axis| axes.contains(axis));
    let size = |axes: &[usize]| axes.iter().map(|&axis| array.shape()[axis]).product::<usize>();
    let (outputs, count) = (size(&kept), size(&reduced));
    let mut elements =
        array.view().permuted_axes([kept, reduced].concat()).into_iter().map(|&x| to_f64(x));
    (0..outputs).map(|_| elements.by_ref().take(count).collect()).collect()
}

fn mean(group: &[f64]) -> f64 {
    group.iter().sum::<f64>() / group.len() as f64
}

fn variance(group: &[f64], ddof: usize) -> f64 {
    let mean = mean(group);
    group.iter().map(|x| (x - mean) * (x - mean)).sum::<f64>()
        / group.len().saturating_sub(ddof) as f64
}

fn first_best(group: &[f64], sign: f64) -> usize {
    (0..group.len())
        .fold(0, |best, at| if sign * group[at] > sign * group[best] { at } else { best })
}

const KINDS: usize = 7;

/// The elements are small whole numbers, so sums are exact in any order and ties are common.
fn check_kind<T: Float>(pair: &Pair<T>, axes: &[usize], kind: usize) -> Outcome {
    let (x, groups) = (&pair.tensor, groups(&pair.array, axes));
    let what = format!("kind {kind} over {axes:?} of {:?}", x.layout());
    let compare = |actual: Vec<f64>, tolerance: f64, expected: &dyn Fn(&[f64]) -> f64| {
        let tolerance = tolerance * to_f64(T::epsilon());
        assert_close(
            &actual,
            &groups.iter().map(|group| expected(group)).collect::<Vec<_>>(),
            tolerance,
            tolerance,
            &what,
        );
    };
    let is_undefined = axes.iter().any(|&axis| x.shape()[axis] == 0);
    match kind {
        0 => compare(doubles(&x.sum(axes)?), 0.0, &|group| to_f64(T::of(group.iter().sum()))),
        1 => compare(doubles(&x.mean(Keep(axes))?), 1.0, &mean),
        2 => {
            let (means, stds) = x.mean_std(axes, 1)?;
            compare(doubles(&means), if size_of::<T>() == 2 { 1.0 } else { 64.0 }, &mean);
            compare(doubles(&stds), if size_of::<T>() == 8 { 4096.0 } else { 8.0 }, &|group| {
                variance(group, 1).sqrt()
            });
        }
        3 => compare(doubles(&x.logsumexp(axes)?), 64.0, &|group| {
            group.iter().map(|x| x.exp()).sum::<f64>().ln()
        }),
        _ if is_undefined => assert!(x.max(axes).is_err() && x.argmin(axes).is_err()),
        4 => compare(doubles(&x.max(axes)?), 0.0, &|group| group[first_best(group, 1.0)]),
        5 => compare(doubles(&x.argmax(axes)?), 0.0, &|group| first_best(group, 1.0) as f64),
        _ => compare(doubles(&x.argmin(axes)?), 0.0, &|group| first_best(group, -1.0) as f64),
    }
    Ok(())
}

fn random_reductions_match_plain_loops(device: &AnyDevice) -> Outcome {
    check(
        device,
        160,
        (0..4, shapes(), any::<u64>(), views(), any::<u8>(), 0..KINDS),
        |(width, shape, scramble, views, chosen, kind)| {
            macro_rules! case {
                ($T:ty) => {{
                    let pair =
                        Pair::<$T>::scrambled(device, &shape, scramble, small(20)).viewed(&views);
                    let axes: Vec<usize> =
                        (0..pair.array.ndim()).filter(|axis| chosen >> axis & 1 == 1).collect();
                    check_kind(&pair, &axes, kind)
                }};
            }
            match width {
                0 => case!(bf16),
                1 => case!(f64),
                _ => case!(f32),
            }
        },
    )
}

/// These reach each way of sharing out the work: teams of one thread to a block, split or not.
fn every_arrangement_of_long_and_short_axes(device: &AnyDevice) -> Outcome {
    let shapes = [
        [1, 300_007, 1],
        [3, 40_001, 1],
        [5000, 3, 1],
        [700, 32, 1],
        [40, 1000, 1],
        [1, 70_001, 3],
        [1, 9000, 32],
        [1, 600, 2500],
        [1, 3, 9001],
        [1, 700, 4099],
        [41, 7, 143],
        [1100, 4099, 1],
        [7, 300, 21],
    ];
    for shape in shapes {
        let pair = Pair::<f32>::scrambled(device, &shape, 0, |bits| {
            if bits % 9973 == 0 { 21.0 } else { small(20)(bits) }
        });
        [0, 2, 5].into_iter().try_for_each(|kind| check_kind(&pair, &[1], kind))?;
    }
    Ok(())
}

fn every_type_reduces(device: &AnyDevice) -> Outcome {
    fn case<T: Integer>(device: &AnyDevice) -> Outcome
    where
        T::Sum: Integer,
    {
        let wrapped = |bits: u64| {
            strida::bytemuck::pod_read_unaligned::<T>(&(bits | 1).to_le_bytes()[..size_of::<T>()])
        };
        let elements: Vec<T> = (0..1000).map(|at| wrapped(hash(at))).collect();
        let (x, wide) =
            (vector(device, &elements), || elements.iter().map(|x| x.to_i128().unwrap()));
        let low_bits = |total: T::Sum| strida::num_traits::cast::<_, i128>(total).unwrap() as u64;
        assert_eq!(low_bits(x.sum(..)?.item()?), wide().sum::<i128>() as u64);
        assert_eq!(low_bits(x.prod(..)?.item()?), wide().fold(1, i128::wrapping_mul) as u64);
        assert_eq!(x.min(..)?.item()?, *elements.iter().min().unwrap());
        let largest = elements.iter().max().unwrap();
        assert_eq!(
            x.argmax(..)?.item()? as usize,
            elements.iter().position(|x| x == largest).unwrap()
        );
        // The value that a maximum starts from must still win on its own.
        assert_eq!(vector(device, &[T::min_value(); 70]).argmax(..)?.item()?, 0);
        Ok(())
    }
    for_types!(case(device) for integers);
    let mask = tensor![[true, false, true], [true, false, false]].to(device)?;
    assert_eq!(mask.sum(0)?.to_vec()?, [2_i64, 0, 1]);
    assert_eq!(mask.any(0)?.to_vec()?, [true, false, true]);
    assert_eq!(mask.all(0)?.to_vec()?, [true, false, false]);
    assert!(vector(device, &[0.5, f32::NAN]).all(..)?.item()?);
    assert_eq!(vector(device, &[0.5_f64, -3.0, 4.0]).prod(..)?.item()?, -6.0);
    Ok(())
}

fn long_sums_are_accurate_on_every_axis(device: &AnyDevice) -> Outcome {
    let (rows, tenth) = (5_000_000, f64::from(0.1_f32));
    let x = Tensor::full([rows, 4], 0.1_f32)?.to(device)?.eval()?;
    assert_close(&doubles(&x.sum(..)?), &[4.0 * rows as f64 * tenth], 1e-6, 0.0, "all");
    assert_close(&doubles(&x.sum(0)?), &[rows as f64 * tenth; 4], 1e-6, 0.0, "down");
    assert_close(&doubles(&x.reshape((4, -1))?.mean(1)?), &[tenth; 4], 1e-6, 0.0, "across");
    assert_close(&doubles(&x.reshape((-1, 4000))?.mean(0)?), &[tenth; 4000], 1e-6, 0.0, "wide");
    assert_eq!(x.var(0, 0)?.to_vec()?, [0.0; 4]);
    Ok(())
}

fn variance_survives_a_large_mean(device: &AnyDevice) -> Outcome {
    // Sums are centred on a lane's first element, and here a lane takes a whole column.
    let firsts: Vec<f32> =
        (0..300_000).map(|at| if at == 0 { 1e19 } else { 1.0 + at as f32 / 3e5 }).collect();
    let columns =
        vector(device, &[&firsts[..], &vec![0.0; 31 * 300_000]].concat()).reshape((32, -1))?;
    let exact: Vec<f64> =
        firsts.iter().map(|&first| f64::from(first).powi(2) * 31.0 / 1024.0).collect();
    assert_close(&doubles(&columns.var(0, 0)?), &exact, 4e-6, 0.0, "an outlier first");
    assert_eq!(
        vector(device, &[[1e30_f32, -1e30]; 500].concat()).var(.., 0)?.item()?,
        f32::INFINITY
    );
    let x = vector(device, &[30_001.0_f32, 30_002.0, 30_003.0, 30_006.0]);
    assert_close(
        &[x.var(.., 0)?.item()?.into(), x.var(.., 1)?.item()?.into()],
        &[3.5, 14.0 / 3.0],
        1e-6,
        0.0,
        "short",
    );
    let shifted: Vec<f32> = noise::<f32>(400_000, 1).into_iter().map(|x| x + 30_000.0).collect();
    let with_outlier = [&[1e6][..], &noise::<f32>(399_999, 2)].concat();
    for elements in [shifted, with_outlier] {
        let pair = Pair {
            tensor: vector(device, &elements).reshape((-1, 8))?,
            array: ArrayD::from_shape_vec(vec![50_000, 8], elements)?,
        };
        for axes in [&[0][..], &[0, 1]] {
            let (groups, (means, stds)) =
                (groups(&pair.array, axes), pair.tensor.mean_std(axes, 0)?);
            let expected = |statistic: fn(&[f64]) -> f64| {
                groups.iter().map(|group| statistic(group)).collect::<Vec<_>>()
            };
            assert_close(&doubles(&means), &expected(mean), 2e-5, 1e-7, "mean");
            assert_close(
                &doubles(&stds),
                &expected(|group| variance(group, 0).sqrt()),
                2e-6,
                0.0,
                "std",
            );
        }
    }
    let (mean, std) = vector(device, &[f32::INFINITY, 1.0, 2.0]).mean_std(.., 0)?;
    assert!(mean.item()? == f32::INFINITY && std.item()?.is_nan());
    Ok(())
}

fn nan_spreads_and_the_first_wins(device: &AnyDevice) -> Outcome {
    for padding in [0, 100_000] {
        let x = vector(
            device,
            &[
                vec![0.0; padding],
                vec![4.0, 9.0, f32::NAN, -6.0],
                vec![0.0; padding],
                vec![f32::NAN],
            ]
            .concat(),
        );
        assert!(
            x.max(..)?.item()?.is_nan()
                && x.min(..)?.item()?.is_nan()
                && x.var(.., 0)?.item()?.is_nan()
        );
        assert_eq!([x.argmax(..)?.item()?, x.argmin(..)?.item()?], [padding as i64 + 2; 2]);
    }
    assert_eq!(vector(device, &[f32::NEG_INFINITY; 9]).argmax(..)?.item()?, 0);
    Ok(())
}

fn nan_can_be_skipped(device: &AnyDevice) -> Outcome {
    let nan = f64::NAN;
    let x = tensor![[nan, 2.0, 8.0, nan, -1.0], [nan, nan, nan, nan, nan]].to(device)?;
    for (x, axis) in [(x.clone(), 1), (x.t().contiguous()?, 0)] {
        let check = |actual: Tensor<f64, AnyDevice>, expected: [f64; 2]| {
            assert_close(&doubles(&actual), &expected, 1e-15, 0.0, "")
        };
        check(x.nan_sum(axis)?, [9.0, 0.0]);
        check(x.nan_prod(axis)?, [-16.0, 1.0]);
        check(x.nan_mean(axis)?, [3.0, nan]);
        check(x.nan_var(axis, 0)?, [14.0, nan]);
        check(x.nan_std(axis, 1)?, [21_f64.sqrt(), nan]);
        check(x.nan_min(axis)?, [-1.0, nan]);
        check(x.nan_max(axis)?, [8.0, nan]);
        assert!(message(x.nan_argmax(axis)).contains("all NaN"));
    }
    assert_eq!([x.nan_argmax(..)?.item()?, x.nan_argmin(..)?.item()?], [2, 4]);
    assert_eq!(vector(device, &[nan, f64::NEG_INFINITY]).nan_argmax(0)?.item()?, 1);
    Ok(())
}

fn empty_axes(device: &AnyDevice) -> Outcome {
    let e = Tensor::<f32>::zeros([3, 0])?.to(device)?;
    assert_eq!(e.less(&e)?.shape(), [3, 0]);
    assert_eq!((e.sum(1)?.to_vec()?, e.prod(1)?.to_vec()?), (vec![0.0; 3], vec![1.0; 3]));
    assert_eq!((e.any(..)?.item()?, e.all(..)?.item()?), (false, true));
    assert!(e.mean(..)?.item()?.is_nan());
    assert_eq!(message(e.max(1)), "max: axis 1 of shape [3, 0] is empty");
    assert_eq!((e.max(0)?.shape(), e.softmax(1)?.shape()), (&[0][..], &[3, 0][..]));
    Ok(())
}

fn halves_accumulate_in_f32(device: &AnyDevice) -> Outcome {
    assert_eq!(doubles(&vector(device, &[f16::ONE; 6000]).sum(..)?), [6000.0]);
    assert_eq!(doubles(&vector(device, &[bf16::ONE; 768]).sum(..)?), [768.0]);
    assert_eq!(doubles(&vector(device, &[f16::of(500.0); 300]).mean(..)?), [500.0]);
    assert_eq!(
        doubles(&vector(device, &[f16::of(1000.0), f16::of(-1000.0)]).std(.., 0)?),
        [1000.0]
    );
    Ok(())
}

fn results_do_not_vary_between_runs(device: &AnyDevice) -> Outcome {
    let (x, w) = (noisy::<f32>(device, &[1500, 700], 1), noisy::<f32>(device, &[700, 200], 2));
    let run = || {
        [x.sum(..), x.sum(0), x.std(1, 0), x.softmax(1), x.matmul(&w)]
            .map(|result| result.unwrap().to_vec().unwrap())
            .concat()
    };
    let first = run();
    for threads in [1, 3, 8] {
        assert_same(
            &rayon::ThreadPoolBuilder::new().num_threads(threads).build()?.install(run),
            &first,
            "another thread count",
        );
    }
    Ok(())
}

fn many_rows_of_each_short_length(device: &AnyDevice) -> Outcome {
    for len in [1, 2, 3, 7, 31, 32, 39, 64, 65, 255, 256] {
        // One row's sum overflows on the way, and one row has a NaN.
        let mut x =
            matrix::<f32>(device, [1201, len], |row, at| (hash(row * 300 + at) % 50) as f64);
        x.assign(s![700], scaled(1.0, 127) as f32)?;
        x.set([900, len / 2], f32::NAN)?;
        let rows = doubles(&x);
        let of_rows = |f: &dyn Fn(&[f64]) -> f64| Vec::from_iter(rows.chunks(len).map(f));
        let first_largest = |row: &[f64]| {
            (0..len)
                .fold(0, |best, at| if row[at] > row[best] || row[at].is_nan() { at } else { best })
        };
        let means = of_rows(&|row| row.iter().sum::<f64>() / len as f64);
        assert_close(&doubles(&x.mean(1)?), &means, 1e-6, 0.0, "mean");
        assert_same(&doubles(&x.max(1)?), &of_rows(&|row| row[first_largest(row)]), "max");
        assert_same(&doubles(&x.argmax(1)?), &of_rows(&|row| first_largest(row) as f64), "argmax");
    }
    Ok(())
}
