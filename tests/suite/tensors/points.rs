//! Indexing by several tensors at once, interpolation, weighted histograms, and giving up a vector.

use strida::Order;
use strida::prelude::*;

use crate::common::*;

on_every_device!(
    several_indices_select_as_nested_loops_do,
    bad_indices_are_named_and_write_nothing,
    interpolation_joins_the_known_points,
    histograms_add_up_weights,
    into_vec_gives_logical_order,
);

fn several_indices_select_as_nested_loops_do(device: &AnyDevice) -> Outcome {
    let whole = Tensor::arange(0, 8 * 10 * 3, 1)?.reshape([8, 10, 3])?.to(device)?.eval()?;
    let (rows, columns) = ([2_i64, -1, 0, 2], [1_i64, -3]);
    let (i, j) = (vector(device, &rows).unsqueeze(1)?, vector(device, &columns));
    let layouts = [
        whole.clone(),
        whole.to_order(Order::ColMajor)?,
        whole.slice(s![1..;2, 8..1;-2])?,
        whole.permute([2, 0, 1])?,
        whole.slice(s![.., ..1])?.broadcast_to([8, 5, 3])?,
        whole.permute([1, 0, 2])? * 2,
    ];
    for x in layouts {
        let mut array = x.cpu()?.into_array()?;
        let (&[height, width, depth], mut places) = (x.shape(), Vec::new()) else { unreachable!() };
        for (row, column) in rows.iter().flat_map(|row| columns.map(|column| (row, column))) {
            let [row, column] = [row.rem_euclid(height as i64), column.rem_euclid(width as i64)];
            places.extend((0..depth).map(|at| [row as usize, column as usize, at]));
        }
        let taken = x.take_at([&i, &j])?;
        assert_eq!(taken.shape(), [4, 2, depth]);
        assert_eq!(taken.to_vec()?, Vec::from_iter(places.iter().map(|&at| array[at])));
        let all = x.take_at([
            i.unsqueeze(2)?,
            j.unsqueeze(1)?,
            Tensor::arange(0, depth as i64, 1)?.to(device)?,
        ])?;
        assert_eq!(all.to_vec()?, taken.to_vec()?);

        let values = Tensor::arange(1000, 1000 + places.len() as i32, 1)?.reshape(taken.shape())?;
        let mut target = x.clone();
        target.put_at([&i, &j], values.to(device)?)?;
        places.iter().zip(1000..).for_each(|(&at, value)| array[at] = value);
        assert_eq!(target.cpu()?, Tensor::from(array));
    }
    Ok(())
}

fn bad_indices_are_named_and_write_nothing(device: &AnyDevice) -> Outcome {
    let mut x = tensor![[1, 2, 3], [4, 5, 6]].to(device)?;
    let (good, none) = (vector(device, &[0_i64, 1]), vector::<i64>(device, &[]));
    // Position 3 of row 0 would be a valid flat index.
    let refusal = message(x.put_at([&good, &vector(device, &[3, 0])], 0));
    assert_eq!(refusal, "put_at: index 3 is out of range for axis 1 of shape [2, 3]");
    assert!(message(x.take_at([&vector(device, &[-3]), &good])).contains("index -3"));
    assert!(message(x.take_at([&good, &vector(device, &[0; 3])])).contains("do not broadcast"));
    assert!(x.take_at([&good; 3]).is_err() && x.take_at([&good; 0]).is_err());
    assert!(x.put_at([&good, &good], vector(device, &[1; 3])).is_err());
    x.put_at([&none, &none], 0)?;
    assert_eq!(x.take_at([&none])?.shape(), [0, 3]);
    assert_eq!(x.cpu()?, tensor![[1, 2, 3], [4, 5, 6]]);
    Ok(())
}

fn interpolation_joins_the_known_points(device: &AnyDevice) -> Outcome {
    const INF: f32 = f32::INFINITY;
    let interp = |x: &[f32], xs: &[f32], ys: &[f32]| {
        vector(device, x).interp(&vector(device, xs), &vector(device, ys))
    };
    // NumPy gives these.
    let x = [-INF, -1.0, 0.0, 0.25, 1.0, 2.5, 3.0, 4.0, INF, f32::NAN];
    let found = interp(&x, &[0.0, 1.0, 1.0, 3.0], &[8.0, 4.0, -2.0, 6.0])?.to_vec()?;
    assert_same(&found, &[8.0, 8.0, 8.0, 7.0, -2.0, 4.0, 6.0, 6.0, 6.0, f32::NAN], "a step");
    let found = interp(&[0.0, 0.5, 1.0, 1.5, 2.0], &[0.0, 1.0, 2.0], &[1.0, INF, 3.0])?.to_vec()?;
    assert_same(&found, &[1.0, INF, INF, INF, 3.0], "an infinite value");
    assert_eq!(interp(&[-5.0, 5.0], &[1.0], &[7.0])?.to_vec()?, [7.0, 7.0]);
    assert!(interp(&[], &[1.0], &[7.0])?.is_empty());

    // A table of every position in every segment would not fit any memory.
    let known = Tensor::arange(0.0_f32, 400_001.0, 1.0)?.to(device)?;
    let halves = (known.slice(s![..-1])? + 0.5).reshape([800, 500])?.t();
    assert_eq!(halves.interp(&known, &(&known * 4.0))?.to_vec()?, (&halves * 4.0).to_vec()?);

    let far = 2_f32.powi(127);
    assert_eq!(interp(&[far / 2.0], &[-far, far], &[far, -far])?.to_vec()?, [-far / 2.0]);
    assert!(message(interp(&x, &[0.0, 2.0, 1.0], &[0.0; 3])).contains("number 2 is 1"));
    assert!(interp(&x, &[0.0, f32::NAN], &[0.0; 2]).is_err() && interp(&x, &[], &[]).is_err());
    assert!(interp(&x, &[0.0, 1.0], &[0.0; 3]).is_err());
    Ok(())
}

fn histograms_add_up_weights(device: &AnyDevice) -> Outcome {
    let x = tensor![[0.0_f32, 1.5, 4.0], [2.0, 9.0, f32::NAN]].to(device)?;
    let weights = tensor![[0.5_f32, 2.0, -3.0], [7.0, f32::INFINITY, f32::NAN]].to(device)?;
    let options = HistogramOptions::new().range(0.0, 4.0);
    assert_eq!(x.histogram_weighted_with(&weights, 2, options)?.counts.to_vec()?, [2.5, 4.0]);
    let top = x.slice(s![0])?.histogram_weighted(&vector(device, &[200_u8, 100, 3]), 2)?;
    assert_eq!((top.counts.to_vec()?, top.edges.numel()), (vec![300, 3], 3));
    assert!(message(x.histogram_weighted_with(&weights.t(), 2, options)).contains("one weight"));
    Ok(())
}

fn into_vec_gives_logical_order(device: &AnyDevice) -> Outcome {
    let x = tensor![[1, 2], [3, 4]].to(device)?;
    assert_eq!(x.clone().into_vec()?, [1, 2, 3, 4]);
    assert_eq!(x.copy()?.t().into_vec()?, [1, 3, 2, 4]);
    assert_eq!(x.slice(s![1])?.into_vec()?, [3, 4]);
    assert_eq!(x.slice(s![..1])?.broadcast_to([2, 2])?.into_vec()?, [1, 2, 1, 2]);
    assert_eq!((x.slice(s![..0])?.into_vec()?, x.into_vec()?), (vec![], vec![1, 2, 3, 4]));
    Ok(())
}
