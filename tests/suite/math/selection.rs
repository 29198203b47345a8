//! `top_k`, `bottom_k`, searches and permutations, at the sizes where their methods change.

use std::cmp::Ordering;

use strida::Side;
use strida::prelude::*;

use crate::common::*;

on_every_device!(
    the_first_k_are_those_of_a_stable_sort,
    searches_of_every_size,
    a_long_permutation_is_the_hosts
);

fn ascending(a: &f32, b: &f32) -> Ordering {
    a.partial_cmp(b).unwrap_or(a.is_nan().cmp(&b.is_nan()))
}

/// Rows that are hard in different ways: many ties, already sorted, periodic, and full of special values.
fn element(row: usize, at: usize) -> f32 {
    let special = [f32::NAN, -0.0, 0.0, f32::INFINITY, f32::NEG_INFINITY, -f32::NAN, 1.0];
    match row % 6 {
        0 => (hash(at + row) >> 40) as f32 - 8e6,
        1 => (hash(at) % 3) as f32,
        2 => at as f32,
        3 => -(at as f32),
        4 => (at % 64) as f32 + at as f32 * 1e-6,
        _ => special[hash(at) as usize % 7],
    }
}

fn the_first_k_are_those_of_a_stable_sort(device: &AnyDevice) -> Outcome {
    let cases: [(usize, usize, &[usize]); 7] = [
        (13, 33, &[1, 4, 33]),
        (7, 513, &[1, 32, 46]),
        (6, 2817, &[5, 400]),
        (6, 4353, &[1, 131, 132, 1088, 1089]),
        (6, 70_001, &[3, 512, 513, 5000]),
        (1, 200_003, &[100, 20_000]),
        (2, 11, &[2]),
    ];
    for (rows, length, ks) in cases {
        let elements: Vec<f32> =
            (0..rows * length).map(|at| element(at / length, at % length)).collect();
        let x = Tensor::from_slice(&elements, [rows, length])?.to(device)?;
        for is_top in [false, true] {
            let order_of = |row: &[f32]| {
                let mut order: Vec<usize> = (0..length).collect();
                order.sort_by(|&a, &b| {
                    if is_top { ascending(&row[b], &row[a]) } else { ascending(&row[a], &row[b]) }
                });
                order
            };
            let orders: Vec<_> = elements.chunks(length).map(order_of).collect();
            for &k in ks {
                let what = format!("{k} of {length}, from the top: {is_top}");
                let picks = || {
                    orders
                        .iter()
                        .enumerate()
                        .flat_map(|(row, order)| order[..k].iter().map(move |&at| (row, at)))
                };
                let indices = Vec::from_iter(picks().map(|(_, at)| at as i64));
                let found = if is_top { x.top_k(k, 1)? } else { x.bottom_k(k, 1)? };
                assert_same(&found.indices.to_vec()?, &indices, &what);
                assert_same(
                    &found.values.to_vec()?,
                    &Vec::from_iter(picks().map(|(row, at)| elements[row * length + at])),
                    &what,
                );
                let wide = x.cast::<f64>().t().contiguous()?;
                let found = if is_top { wide.top_k(k, 0)? } else { wide.bottom_k(k, 0)? };
                assert_same(&found.indices.t().to_vec()?, &indices, &what);
            }
        }
    }
    Ok(())
}

fn searches_of_every_size(device: &AnyDevice) -> Outcome {
    for [rows, length, count] in [
        [1, 1, 1030],
        [3, 2999, 1025],
        [2, 3001, 2100],
        [1, 9001, 5000],
        [1, 140_001, 1100],
        [70, 13, 31],
    ] {
        let mut sorted: Vec<f32> =
            (0..rows * length).map(|at| (hash(at) % (4000 + length as u64)) as f32).collect();
        sorted[0] = f32::NAN;
        sorted.chunks_mut(length).for_each(|row| row.sort_by(ascending));
        let mut needles: Vec<f32> = (0..rows * count)
            .map(|at| (hash(at + 7) % (4100 + length as u64)) as f32 - 50.0)
            .collect();
        needles[3] = f32::NAN;
        let x = Tensor::from_slice(&sorted, [rows, length])?.to(device)?;
        let y = Tensor::from_slice(&needles, [rows, count])?.to(device)?;
        for (side, is_before) in
            [(Side::Left, Ordering::is_lt as fn(_) -> _), (Side::Right, Ordering::is_le)]
        {
            let place = |(at, needle)| {
                sorted[at / count * length..][..length]
                    .partition_point(|own| is_before(ascending(own, needle))) as i64
            };
            assert_eq!(
                x.searchsorted_with(&y, side)?.to_vec()?,
                Vec::from_iter(needles.iter().enumerate().map(place))
            );
        }
        assert_eq!(
            y.isin(&x)?.to_vec()?,
            Vec::from_iter(needles.iter().map(|needle| sorted.contains(needle)))
        );
    }
    Ok(())
}

/// The host sorts by whole keys, and a GPU by their top bits first.
fn a_long_permutation_is_the_hosts(device: &AnyDevice) -> Outcome {
    for len in [2817, 131_071] {
        let expected = Rng::new(5).permutation(len)?.to_vec()?;
        assert_eq!(Rng::new(5).permutation(len)?.to(device)?.to_vec()?, expected);
        assert!(Tensor::from_vec(expected, [len])?.sort(0)?.iter()?.copied().eq(0..len as i64));
    }
    Ok(())
}
