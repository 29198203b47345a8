//! Sums into bins, scatters, selections by a mask and joins, at the sizes where their methods change.

use strida::ndarray::{self, ArrayD, Axis};
use strida::prelude::*;
use strida::{concat, stack};

use crate::common::*;

on_every_device!(
    integers_are_counted_and_added_exactly,
    few_bins_hold_the_exact_sum_rounded_once,
    a_special_weight_affects_only_its_bin,
    scattered_floats_have_the_hosts_bits,
    floats_scattered_along_rows_have_the_hosts_bits,
    the_last_of_many_writes_wins,
    histograms_agree_with_their_edges,
    masks_of_any_length_select,
    many_parts_join,
    many_integers_in_a_narrow_range_are_made_unique,
);

/// Half of these are 0, and the others are spread evenly.
fn skewed(len: usize, bound: usize) -> Vec<i64> {
    (0..len).map(|at| (hash(at) % 2 * (hash(at) >> 8) % bound as u64) as i64).collect()
}

fn integers_are_counted_and_added_exactly(device: &AnyDevice) -> Outcome {
    for bins in [1, 1537, 3841, 7681, 90_001] {
        let keys = skewed(20_011, bins);
        let weights: Vec<i64> =
            (0..keys.len()).map(|at| hash(at + 9) as i64 >> (at % 64)).collect();
        let (mut counts, mut sums) = (vec![0; bins], vec![0_i64; bins]);
        for (&key, &weight) in keys.iter().zip(&weights) {
            counts[key as usize] += 1;
            sums[key as usize] = sums[key as usize].wrapping_add(weight);
        }
        let (keys, weights) = (vector(device, &keys), vector(device, &weights));
        assert_eq!(keys.bincount(bins)?.to_vec()?, counts);
        assert_eq!(keys.flip(0)?.bincount_weighted(&weights.flip(0)?, bins)?.to_vec()?, sums);
        let narrow = keys.bincount_weighted(&weights.cast::<i8>(), bins)?;
        assert_eq!(narrow.to_vec()?, Vec::from_iter(sums.iter().map(|&sum| sum as i8)));
    }
    Ok(())
}

fn few_bins_hold_the_exact_sum_rounded_once(device: &AnyDevice) -> Outcome {
    fn check<T: Float>(device: &AnyDevice, digits: u32, exponents: [i32; 3]) -> Outcome {
        // Each weight is an integer times its bin's power of two, so integers give the exact sums.
        let keys = skewed(70_001, 1536);
        let whole = |at: usize| i128::from(hash(at + 3) as i64 >> (64 - digits)) << (at % 20);
        let float = |whole: f64, key: usize| T::of(scaled(whole, exponents[key % 3]));
        let mut sums = vec![0_i128; 1536];
        keys.iter().enumerate().for_each(|(at, &key)| sums[key as usize] += whole(at));
        let weights = Vec::from_iter(
            keys.iter().enumerate().map(|(at, &key)| float(whole(at) as f64, key as usize)),
        );
        let expected =
            Vec::from_iter(sums.iter().enumerate().map(|(key, &sum)| float(sum as f64, key)));
        let found = vector(device, &keys).bincount_weighted(&vector(device, &weights), 1536)?;
        assert_same(&found.to_vec()?, &expected, "sums");
        Ok(())
    }
    check::<f32>(device, 24, [0, -149, 70])?;
    check::<f64>(device, 53, [0, -1074, 900])
}

fn a_special_weight_affects_only_its_bin(device: &AnyDevice) -> Outcome {
    let (inf, most) = (f32::INFINITY, f32::MAX);
    let bins: [(&[f32], f32); 9] = [
        (&[1.0, inf, -most], inf),
        (&[-inf, -inf, 2.0], -inf),
        (&[inf, -inf], f32::NAN),
        (&[-f32::NAN, 1.0], f32::NAN),
        (&[most, most, -most], most),
        (&[-most, -most], -inf),
        (&[1e30, 1e-30], 1e30),
        (&[-0.0], -0.0),
        (&[], -0.0),
    ];
    let (mut keys, mut weights) = (vec![9_i64; 5000], vec![0.5_f32; 5000]);
    for (key, (own, _)) in (0..).zip(bins) {
        keys.extend(own.iter().map(|_| key));
        weights.extend(own);
    }
    let mut sums = vector(device, &[-0.0_f32; 10]);
    sums.scatter_add(&vector(device, &keys), vector(device, &weights), 0)?;
    assert_same(
        &sums.to_vec()?,
        &Vec::from_iter(bins.iter().map(|bin| bin.1).chain([2500.0])),
        "sums",
    );
    Ok(())
}

fn scattered_floats_have_the_hosts_bits(device: &AnyDevice) -> Outcome {
    for [bins, width, entries] in [
        [70_001, 1, 140_003],
        [600, 3, 9001],
        [50, 3, 9001],
        [7, 300, 1100],
        [100, 33, 5000],
        [3001, 24, 9000],
    ] {
        let (keys, values) = (skewed(entries, bins), noise::<f32>(entries * width, 1));
        let added = |device: &AnyDevice| {
            let mut sums = Tensor::<f32>::zeros([width, bins])?.to(device)?.t().clone();
            let from_end = vector(device, &keys) - bins as i64;
            sums.scatter_add(&from_end, vector(device, &values).reshape([entries, width])?, 0)?;
            Ok::<_, strida::Error>(sums)
        };
        let mut expected = vec![0.0; bins * width];
        values.iter().enumerate().for_each(|(at, &x)| {
            expected[keys[at / width] as usize * width + at % width] += f64::from(x)
        });
        let found = added(device)?;
        assert_close(&doubles(&found), &expected, 1e-5, 2e-4, "sums");
        assert_same(&found.to_vec()?, &added(&AnyDevice::Cpu)?.to_vec()?, "beside the host");
        // The host does not sort narrow rows for a row-major target.
        let mut dense = Tensor::<f32>::zeros([bins, width])?.to(device)?;
        dense.scatter_add(
            &vector(device, &keys),
            vector(device, &values).reshape([entries, width])?,
            0,
        )?;
        assert_same(&dense.to_vec()?, &found.to_vec()?, "row-major");
        let mut pair = Tensor::<f32>::zeros([2, bins, width])?.to(device)?;
        let each = vector(device, &keys).tile([2, 1])?.eval()?.unsqueeze(2)?;
        pair.scatter_add(
            &each,
            vector(device, &values).tile([2])?.eval()?.reshape([2, entries, width])?,
            1,
        )?;
        assert_close(&doubles(&pair.slice(s![1])?), &expected, 1e-5, 2e-4, "the second group");
    }
    Ok(())
}

fn floats_scattered_along_rows_have_the_hosts_bits(device: &AnyDevice) -> Outcome {
    for [rows, bins, entries] in
        [[300, 41, 77], [3, 70_001, 30_011], [2, 2000, 33], [1, 9000, 4099]]
    {
        let (keys, values) = (skewed(rows * entries, bins), noise::<f32>(rows * entries, 1));
        let mut expected = vec![1.0; rows * bins];
        for (at, &key) in keys.iter().enumerate() {
            expected[at / entries * bins + key as usize] +=
                f64::from(values[values.len() - 1 - at]);
        }
        let added = |device: &AnyDevice, mut sums: On<f32>| {
            let values = vector(device, &values).flip(0)?.reshape([rows, entries])?;
            sums.scatter_add(&vector(device, &keys).reshape([rows, entries])?, values, 1)?;
            Ok::<_, strida::Error>(sums)
        };
        let ones = |device: &AnyDevice| Tensor::<f32>::ones([rows, bins])?.to(device);
        let found = added(device, ones(device)?)?;
        assert_close(&doubles(&found), &expected, 1e-5, 2e-4, "sums");
        let on_host = added(&AnyDevice::Cpu, ones(&AnyDevice::Cpu)?)?;
        assert_same(&found.to_vec()?, &on_host.to_vec()?, "beside the host");
        // The host sorts the entries if the target does not fill its buffer.
        let part = Tensor::<f32>::ones([rows + 1, bins])?.to(device)?.eval()?.slice(s![..-1])?;
        assert_same(&found.to_vec()?, &added(device, part)?.to_vec()?, "in a part of a buffer");
    }
    Ok(())
}

fn the_last_of_many_writes_wins(device: &AnyDevice) -> Outcome {
    // The last three have far fewer entries than places, or very long rows.
    let sizes =
        [[70_001, 1, 140_003], [500, 33, 5000], [300_007, 1, 8191], [9001, 3, 4096], [5, 2500, 9]];
    for [rows, width, entries] in sizes {
        let (keys, mut expected) = (skewed(entries, rows), vec![-1; rows * width]);
        (0..entries * width)
            .for_each(|at| expected[keys[at / width] as usize * width + at % width] = at as i32);
        let mut x = Tensor::full([rows, width], -1_i32)?.to(device)?;
        let values = Tensor::arange(0, (entries * width) as i32, 1)?
            .to(device)?
            .reshape([entries, width])?;
        x.put(&vector(device, &keys), values, 0)?;
        assert_eq!(x.to_vec()?, expected);
    }
    Ok(())
}

fn histograms_agree_with_their_edges(device: &AnyDevice) -> Outcome {
    fn check<T: Real>(device: &AnyDevice, elements: &[T], edges: &[T]) -> Outcome {
        let (last, mut counts) = (edges.len() - 1, vec![0; edges.len() - 1]);
        for x in elements.iter().filter(|&x| (&edges[0]..=&edges[last]).contains(&x)) {
            counts[edges[1..last].iter().filter(|&edge| edge <= x).count()] += 1;
        }
        let (x, edges) = (vector(device, elements), vector(device, edges));
        assert_eq!(x.histogram_between(&edges)?.to_vec()?, counts);
        let halves = x.histogram_between_weighted(&x.cast::<f32>().full_like(0.5), &edges)?;
        assert_same(
            &halves.to_vec()?,
            &Vec::from_iter(counts.iter().map(|&count| count as f32 / 2.0)),
            "halves",
        );
        Ok(())
    }
    for bins in [1, 7, 1537] {
        let edges = Tensor::linspace(-0.7_f32, 0.9, bins + 1)?.to_vec()?;
        let beside = edges.iter().flat_map(|edge| [edge.next_down(), *edge, edge.next_up()]);
        let elements =
            Vec::from_iter(beside.chain(noise(3000, 0)).chain([f32::NAN, f32::INFINITY]));
        check(device, &elements, &edges)?;
        // These edges are off their even places by up to a fraction of a bin, a few bins, or most of them.
        for bend in [0.3, 0.55, 4.0, 3000.0] {
            let bent = edges.iter().map(|x| x + x.powi(3) * bend / bins as f32);
            let bent = Vec::from_iter(bent);
            let beside = bent.iter().flat_map(|edge| [edge.next_down(), *edge, edge.next_up()]);
            check(device, &Vec::from_iter(beside.chain(noise(500, 1))), &bent)?;
        }
        check(
            device,
            &elements,
            &[f32::NEG_INFINITY, -0.5, -0.5, 0.0, 1e-3, 0.8, f32::INFINITY, f32::INFINITY],
        )?;
    }
    for ends in [f64::MAX, 1e-320, 0.0] {
        let edges = [-ends, -ends / 2.0, 0.0, ends];
        check(device, &edges.map(|x| [x.next_down(), x, x.next_up()]).concat(), &edges)?;
    }
    let large = Vec::from_iter((0..3000).map(|at| i64::MAX - (hash(at) % 9) as i64));
    check(device, &large, &[i64::MIN, 0, i64::MAX - 5, i64::MAX - 4, i64::MAX])?;
    check(device, &Vec::from_iter((0..3000).map(|at| hash(at) as u8)), &[3, 10, 200, 255])
}

fn masks_of_any_length_select(device: &AnyDevice) -> Outcome {
    for (len, one_in) in
        [(1, 1), (4096, 1), (4097, 2), (140_003, 3), (140_003, 9000), (5000, u64::MAX)]
    {
        let flags = Vec::from_iter((0..len + 1).map(|at| hash(at + 1).is_multiple_of(one_in)));
        let x = Tensor::arange(0, len as i32 + 1, 1)?.to(device)?.eval()?;
        for skipped in [0, 1] {
            let kept = Vec::from_iter((skipped..=len).filter(|&at| flags[at]).map(|at| at as i32));
            let (x, mask) = (x.slice(s![skipped..])?, vector(device, &flags).slice(s![skipped..])?);
            assert_eq!(x.filter(&mask)?.to_vec()?, kept);
            assert_eq!((mask.nonzero()? + skipped as i64).cast::<i32>().to_vec()?, kept);
            assert_eq!(
                x.cast::<u8>().eval()?.filter(&mask)?.to_vec()?,
                Vec::from_iter(kept.iter().map(|&at| at as u8))
            );
        }
    }
    Ok(())
}

fn many_parts_join(device: &AnyDevice) -> Outcome {
    fn check<T: Real>(device: &AnyDevice, rows: usize, widths: &[usize]) -> Outcome {
        // Some parts are stored densely, some are views, and some are pending.
        let part = |(number, &width): (usize, &usize)| {
            let whole = (noisy::<f32>(device, &[rows, width + 4 * (number % 2)], number) * 100.0)
                .cast::<T>()
                .eval()?;
            let own = whole.slice(s![.., ..width])?;
            match number % 7 {
                3 => own.flip(0),
                4 => own.flip(1),
                5 => Ok(own.square()),
                _ => Ok(own),
            }
        };
        let parts = widths.iter().enumerate().map(part).collect::<strida::Result<Vec<_>>>()?;
        let joined = concat(&parts, 1)?;
        let stacked = widths
            .iter()
            .all(|&width| width == widths[0])
            .then(|| [0, 1, 2].map(|axis| stack(&parts, axis)));
        let arrays = parts
            .iter()
            .map(|part| part.cpu()?.into_array())
            .collect::<strida::Result<Vec<ArrayD<T>>>>()?;
        let views = Vec::from_iter(arrays.iter().map(|array| array.view()));
        assert_eq!(joined.cpu()?.into_array()?, ndarray::concatenate(Axis(1), &views)?);
        for (axis, stacked) in stacked.into_iter().flatten().enumerate() {
            assert_eq!(stacked?.cpu()?.into_array()?, ndarray::stack(Axis(axis), &views)?);
        }
        Ok(())
    }
    check::<f32>(device, 3, &[8; 530])?;
    check::<f32>(device, 301, &[33, 1, 0, 7, 2, 5, 900])?;
    check::<i8>(device, 2, &[140_001, 3, 5000])?;
    check::<f64>(device, 1000, &[3; 3])
}

fn many_integers_in_a_narrow_range_are_made_unique(device: &AnyDevice) -> Outcome {
    fn check<T: Real + Ord>(device: &AnyDevice, element: impl Fn(u64) -> T) -> Outcome {
        let (elements, mut counts) =
            (Vec::from_iter((0..9001).map(hash).map(element)), std::collections::BTreeMap::new());
        elements.iter().for_each(|&x| *counts.entry(x).or_insert(0) += 1);
        let found = vector(device, &elements).unique_counts()?;
        assert_eq!((found.0.to_vec()?, found.1.to_vec()?), counts.into_iter().unzip());
        Ok(())
    }
    check(device, |bits| bits as i8 | 1)?;
    check(device, |bits| (1 << 63) - 2000 + bits % 4000)?;
    check(device, |bits| i64::MIN + (bits % 9) as i64)?;
    check(device, |bits| if bits % 2 == 0 { i64::MIN } else { i64::MAX })
}
