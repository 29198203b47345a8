//! Sorting, searching and counting.

use std::cmp::Ordering;

use proptest::prelude::any;
use strida::ndarray::{ArrayD, Axis};
use strida::prelude::*;

use crate::common::*;
use crate::numpy::*;
use crate::strategies::*;

on_every_device!(
    offsets_nan_and_zeros,
    rows_of_any_length_sort_stably,
    every_type_sorts,
    random_layouts_sort,
    sets_and_searches_as_numpy_does,
    counts_as_numpy_does,
    nothing_to_order,
);

fn descending() -> SortOptions {
    SortOptions::new().descending(true)
}

/// The positions of a stable sort with NaN last.
#[allow(clippy::eq_op)]
fn order_of<T: Real>(row: &[T], is_descending: bool) -> Vec<i64> {
    let mut order: Vec<usize> = (0..row.len()).collect();
    order.sort_by(|&a, &b| match row[a].partial_cmp(&row[b]) {
        Some(order) if is_descending => order.reverse(),
        Some(order) => order,
        None => (row[a] != row[a]).cmp(&(row[b] != row[b])),
    });
    order.into_iter().map(|at| at as i64).collect()
}

fn offsets_nan_and_zeros(device: &AnyDevice) -> Outcome {
    let a = vector(device, &[9.0_f32, 8.0, 7.0, 6.0, 2.0, 5.0, 1.0, 4.0]).slice(s![4..])?;
    assert_eq!(
        (a.sort(0)?.to_vec()?, a.argsort(0)?.to_vec()?),
        (vec![1.0, 2.0, 4.0, 5.0], vec![2, 0, 3, 1])
    );

    let (nan, inf) = (f32::NAN, f32::INFINITY);
    let a = vector(device, &[6.0, nan, -inf, 0.0, -nan, inf, -0.0, -3.0]);
    assert_same(&a.sort(0)?.to_vec()?, &[-inf, -3.0, 0.0, -0.0, 6.0, inf, nan, nan], "sort");
    assert_eq!(a.argsort(0)?.to_vec()?, [2, 7, 3, 6, 0, 5, 1, 4]);
    assert_eq!(a.argsort_with(0, descending())?.to_vec()?, [5, 0, 3, 6, 7, 2, 1, 4]);
    assert_eq!(a.top_k(5, 0)?.indices.to_vec()?, [1, 4, 5, 0, 3]);
    assert_same(&a.bottom_k(2, 0)?.values.to_vec()?, &[-inf, -3.0], "bottom_k");
    assert_eq!(message(a.top_k(9, 0)), "top_k: axis 0 of shape [8] does not have 9 elements");

    let a = vector(device, &(0..20011).map(|at| (at * 7 % 20011) as f32).collect::<Vec<_>>());
    assert!(a.sort(0)?.to_vec()?.into_iter().eq((0..20011).map(|at| at as f32)));
    assert_eq!(a.argsort(0)?.to_vec()?[..3], [0, 11435, 2859]);
    Ok(())
}

/// Compares bits, so each zero and NaN must arrive as it was, and in its turn.
fn check_rows<T: Real>(
    device: &AnyDevice,
    values: &[T],
    length: usize,
    is_descending: bool,
) -> Outcome {
    let x =
        vector(device, &[&values[..1], values].concat()).slice(s![1..])?.reshape((-1, length))?;
    let options = SortOptions::new().descending(is_descending);
    let order: Vec<i64> =
        values.chunks(length).flat_map(|row| order_of(row, is_descending)).collect();
    assert_same(
        &x.argsort_with(1, options)?.to_vec()?,
        &order,
        &format!("{length} of {}", T::DTYPE),
    );
    let sorted: Vec<T> =
        (0..order.len()).map(|at| values[at / length * length + order[at] as usize]).collect();
    let bytes = |values: &[T]| strida::bytemuck::cast_slice::<T, u8>(values).to_vec();
    assert!(
        bytes(&x.sort_with(1, options)?.to_vec()?) == bytes(&sorted),
        "{length} of {}",
        T::DTYPE
    );
    if !is_descending {
        let k = length.div_ceil(20);
        let least = x.bottom_k(k, 1)?;
        assert!(least.indices.to_vec()?.chunks(k).eq(order.chunks(length).map(|row| &row[..k])));
        assert!(
            least
                .values
                .to_vec()?
                .chunks(k)
                .map(bytes)
                .eq(sorted.chunks(length).map(|row| bytes(&row[..k])))
        );
    }
    Ok(())
}

fn rows_of_any_length_sort_stably(device: &AnyDevice) -> Outcome {
    let special = [f32::NAN, -f32::NAN, 0.0, -0.0, f32::INFINITY, -1e-40, 1.5];
    for (rows, length) in
        [(3000, 1), (700, 3), (70, 65), (3, 1025), (2, 2048), (3, 2049), (2, 8193), (1, 300_007)]
    {
        let value = |at| {
            special
                .get(hash(at) as usize % 40)
                .copied()
                .unwrap_or((hash(at) as i32 >> 12) as f32 / 7.0)
        };
        let values: Vec<f32> = (0..rows * length).map(value).collect();
        check_rows(device, &values, length, false)?;
        check_rows(device, &values, length, true)?;
    }
    check_rows(device, &[2.5_f32; 5000], 5000, false)
}

fn every_type_sorts(device: &AnyDevice) -> Outcome {
    fn case<T: Real>(device: &AnyDevice) -> Outcome {
        let any_bits = |at: usize| {
            strida::bytemuck::pod_read_unaligned(&hash(at % 30_000).to_le_bytes()[..size_of::<T>()])
        };
        let values: Vec<T> = (0..40_000).map(any_bits).collect();
        check_rows(device, &values, 40_000, size_of::<T>() == 2)?;
        check_rows(device, &values[..200], 100, size_of::<T>() != 2)
    }
    // The signed and unsigned of one width share their kernels, and so do the two 16-bit floats.
    for_types!(case(device) for u8, i8, u16, i16, u32, i32, u64, i64, f16, bf16, f64);
    Ok(())
}

fn random_layouts_sort(device: &AnyDevice) -> Outcome {
    check(
        device,
        20,
        (shapes(), any::<u64>(), views(), 0..4_usize),
        |(shape, scramble, views, axis)| {
            let Pair { tensor, array } =
                Pair::<f32>::scrambled(device, &shape, scramble, small(9)).viewed(&views);
            let Some(axis) = axis.checked_rem(array.ndim()) else { return Ok(()) };
            let (mut order, mut sorted) = (ArrayD::zeros(array.shape()), array.clone());
            for (mut order, mut row) in
                order.lanes_mut(Axis(axis)).into_iter().zip(sorted.lanes_mut(Axis(axis)))
            {
                let mut values = row.to_vec();
                order.iter_mut().zip(order_of(&values, false)).for_each(|(slot, at)| *slot = at);
                values.sort_by(|a, b| a.partial_cmp(b).unwrap_or(Ordering::Equal));
                row.iter_mut().zip(values).for_each(|(slot, x)| *slot = x);
            }
            Pair { tensor: tensor.argsort(axis)?, array: order }.assert_agrees("argsort");
            Pair { tensor: tensor.sort(axis)?, array: sorted }.assert_agrees("sort");
            Ok(())
        },
    )
}

fn sets_and_searches_as_numpy_does(device: &AnyDevice) -> Outcome {
    let x = input::<f32>(device, "ties");
    agrees("unique", x.unique());
    agrees("unique_inverse", Ok(x.unique_inverse()?.1));
    agrees("unique_counts", Ok(x.unique_counts()?.1));
    agrees("isin", x.isin(&vector(device, &[f32::NAN, 7.0, 0.0, 9.0])));
    agrees("searchsorted_left", x.flatten()?.sort(0)?.searchsorted(&x));
    agrees("searchsorted_right", x.flatten()?.sort(0)?.searchsorted_with(&x, Side::Right));
    let mode = x.mode(1)?;
    agrees("mode", Ok(mode.values));
    agrees("mode_counts", Ok(mode.counts));
    let rows = tensor![[1.0_f32, 3.0], [10.0, 30.0]].to(device)?;
    assert_eq!(
        rows.searchsorted(&tensor![[2.0, 20.0], [2.0, 20.0]].to(device)?)?.to_vec()?,
        [1, 2, 0, 1]
    );
    assert!(message(rows.searchsorted(&x)).starts_with("searchsorted: shapes [2, 2] and [3, 5]"));
    Ok(())
}

fn counts_as_numpy_does(device: &AnyDevice) -> Outcome {
    let x = input::<f64>(device, "samples");
    for (name, options) in [
        ("histogram", HistogramOptions::new()),
        ("histogram_range", HistogramOptions::new().range(-1.0, 0.5)),
    ] {
        let histogram = x.histogram_with(6, options)?;
        agrees(name, x.histogram_between(&histogram.edges));
        agrees(name, Ok(histogram.counts));
        agrees(&format!("{name}_edges"), Ok(histogram.edges));
    }
    let constant = vector(device, &[3.0, 3.0]).histogram(2)?;
    assert_eq!(
        (constant.counts.to_vec()?, constant.edges.to_vec()?),
        (vec![0, 2], vec![2.5, 3.0, 3.5])
    );
    let holed = vector(device, &[1.0, f64::NAN]);
    assert_eq!(
        holed.histogram_with(1, HistogramOptions::new().range(0.0, 1.0))?.counts.to_vec()?,
        [1]
    );
    assert_eq!(
        message(holed.histogram(2)),
        "histogram: the range from NaN to NaN cannot be cut into 2 bins"
    );
    assert_eq!(
        message(x.histogram_between(&holed)),
        "histogram_between: the edges do not rise after number 0"
    );

    let labels: Vec<i64> = (0..50_000).map(|at| (hash(at) % 700).pow(2) as i64 % 1000).collect();
    let mut counts = vec![0; 1200];
    labels.iter().for_each(|&label| counts[label as usize] += 1);
    assert_eq!(vector(device, &labels).bincount(1200)?.to_vec()?, counts);
    let weighted =
        vector(device, &[2, 0, 2]).bincount_weighted(&vector(device, &[0.5, 1.0, 2.0]), 0)?;
    assert_eq!(weighted.to_vec()?, [1.0, 0.0, 2.5]);
    assert_eq!(
        message(vector(device, &[2, -7]).bincount(0)),
        "bincount: -7 is negative, and so not a bin"
    );
    assert!(vector(device, &[i64::MAX]).bincount(0).is_err());
    Ok(())
}

fn nothing_to_order(device: &AnyDevice) -> Outcome {
    let (none, some) = (vector::<f32>(device, &[]), vector(device, &[1.0_f32, 2.0]));
    assert_eq!(
        [none.sort(0)?, none.unique()?, some.top_k(0, 0)?.values].map(|x| x.numel()),
        [0; 3]
    );
    assert_eq!(none.unique_counts()?.1.numel() + none.unique_inverse()?.1.numel(), 0);
    assert_eq!(none.searchsorted(&some)?.to_vec()?, [0, 0]);
    assert_eq!(some.isin(&none)?.to_vec()?, [false; 2]);
    assert_eq!(some.isin(&some.slice(s![1..])?)?.to_vec()?, [false, true]);
    assert_eq!(none.histogram(2)?.counts.to_vec()?, [0, 0]);
    assert_eq!(none.argsort(0)?.bincount(1)?.to_vec()?, [0]);
    assert_eq!(message(none.mode(0)), "mode: axis 0 of shape [0] is empty");
    Ok(())
}

#[test]
fn a_row_larger_than_the_cache_is_searched_like_any_other() -> Outcome {
    let numbers =
        |len: usize, seed: usize| (0..len).map(move |at| (hash(at + seed) % 400_000) as i32);
    let (mut row, needles): (Vec<_>, Vec<_>) =
        (numbers(300_000, 0).collect(), numbers(70_001, 1 << 30).collect());
    row.sort_unstable();
    let (sorted, x) = (vector(&AnyDevice::Cpu, &row), vector(&AnyDevice::Cpu, &needles));
    let places = |is_before: fn(&i32, &i32) -> bool| {
        Vec::from_iter(needles.iter().map(|x| row.partition_point(|own| is_before(own, x)) as i64))
    };
    assert_eq!(sorted.searchsorted(&x)?.to_vec()?, places(i32::lt));
    assert_eq!(sorted.searchsorted_with(&x, Side::Right)?.to_vec()?, places(i32::le));
    assert_eq!(
        x.isin(&sorted)?.to_vec()?,
        Vec::from_iter(needles.iter().map(|x| row.binary_search(x).is_ok()))
    );
    Ok(())
}
