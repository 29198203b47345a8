//! The workloads that both the host and the GPUs run, each with a plain formula to check it by.
//!
//! Each returns its inputs, so that ndarray can be timed on the same data.

use strida::Result;
use strida::prelude::*;

use crate::harness::{Bench, On};

pub const F32: f64 = 1e-5;

/// One element, by its flat position.
pub fn at<T: Real>(x: &On<T>, position: usize) -> Result<f64> {
    Ok(x.flatten()?.get(position)?.to_f64().unwrap_or(f64::NAN))
}

pub fn doubles<T: Real>(x: &On<T>) -> Result<Vec<f64>> {
    x.cast::<f64>().to_vec()
}

pub fn mean_and_variance(values: &[f64]) -> (f64, f64) {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    (mean, values.iter().map(|x| (x - mean) * (x - mean)).sum::<f64>() / values.len() as f64)
}

fn logistic(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

pub fn add(bench: &mut Bench, name: &str, len: usize) -> Result<[On<f32>; 2]> {
    let (a, b) = (bench.input(&[len])?, bench.input(&[len])?);
    bench.row(name, F32, || Ok(&a + &b), |i| Ok(at(&a, i)? + at(&b, i)?))?;
    Ok([a, b])
}

pub fn sigmoid<T: Float>(bench: &mut Bench, name: &str, len: usize) -> Result<[On<T>; 1]> {
    let x = bench.input(&[len])?;
    bench.row(name, F32, || Ok(x.sigmoid()), |i| at(&x, i).map(logistic))?;
    Ok([x])
}

pub fn chain(bench: &mut Bench, name: &str, len: usize) -> Result<[On<f32>; 3]> {
    let (a, b, c) = (bench.input(&[len])?, bench.input(&[len])?, bench.input(&[len])?);
    let expected = |i| Ok(logistic(at(&a, i)? * at(&b, i)? + at(&c, i)?) * 2.0 - 1.0);
    bench.row(name, F32, || Ok((&a * &b + &c).sigmoid() * 2.0 - 1.0), expected)?;
    Ok([a, b, c])
}

pub fn transpose(bench: &mut Bench, name: &str, side: usize) -> Result<[On<f32>; 1]> {
    let x = bench.input(&[side, side])?;
    bench.row(name, 0.0, || x.t().contiguous(), |i| at(&x, i % side * side + i / side))?;
    Ok([x])
}

pub fn sum(bench: &mut Bench, name: &str, len: usize) -> Result<[On<f32>; 1]> {
    let x = bench.input(&[len])?;
    let total: f64 = doubles(&x)?.iter().sum();
    bench.row(name, 1e-4, || x.sum(..), |_| Ok(total))?;
    Ok([x])
}

pub fn sum_axis<const AXIS: usize>(
    bench: &mut Bench,
    name: &str,
    side: usize,
) -> Result<[On<f32>; 1]> {
    let x = bench.input(&[side, side])?;
    let expected = |i: usize| Ok(doubles(&x.swap_axes(AXIS, 1)?.slice(s![i])?)?.iter().sum());
    bench.row(name, 1e-4, || x.sum(AXIS), expected)?;
    Ok([x])
}

pub fn softmax(bench: &mut Bench, name: &str, side: usize) -> Result<[On<f32>; 1]> {
    let x = bench.input(&[side, side])?;
    let expected = |i: usize| {
        Ok(at(&x, i)?.exp()
            / doubles(&x.slice(s![i / side])?)?.iter().map(|x| x.exp()).sum::<f64>())
    };
    bench.row(name, 1e-8, || x.softmax(1), expected)?;
    Ok([x])
}

pub fn standardize(bench: &mut Bench, name: &str, rows: usize) -> Result<[On<f32>; 1]> {
    let x = bench.input(&[rows, 32])?;
    let expected = |i: usize| {
        let (mean, variance) = mean_and_variance(&doubles(&x.slice(s![.., i % 32])?)?);
        Ok((at(&x, i)? - mean) / variance.sqrt())
    };
    bench.row(name, F32, || x.mean_std(0, 0).map(|(mean, std)| (&x - mean) / std), expected)?;
    Ok([x])
}

/// A square matrix times another, or times a vector if `RANK` is 1.
pub fn product<T: Float, const RANK: usize>(
    bench: &mut Bench,
    name: &str,
    side: usize,
) -> Result<[On<T>; 2]> {
    let (a, b) = (bench.input::<T>(&[side, side])?, bench.input::<T>(&[side; RANK])?);
    let columns = b.numel() / side;
    let expected = |i: usize| {
        let (row, column) =
            (a.slice(s![i / columns])?, b.reshape([side, columns])?.slice(s![.., i % columns])?);
        Ok(doubles(&row)?.iter().zip(doubles(&column)?).map(|(a, b)| a * b).sum())
    };
    bench.row(name, if size_of::<T>() == 2 { 1e-2 } else { 1e-3 }, || a.matmul(&b), expected)?;
    Ok([a, b])
}

pub fn cumsum(bench: &mut Bench, name: &str, len: usize) -> Result<()> {
    let x = bench.input::<f32>(&[len])?;
    let values = doubles(&x)?;
    bench.row(name, 1e-3, || x.cumsum(0), |i| Ok(values[..=i].iter().sum()))
}

fn sorted(mut values: Vec<f64>) -> Vec<f64> {
    values.sort_unstable_by(f64::total_cmp);
    values
}

pub fn sort(bench: &mut Bench, name: &str, len: usize) -> Result<()> {
    let x = bench.input::<f32>(&[len])?;
    let expected = sorted(doubles(&x)?);
    bench.row(name, 0.0, || x.sort(0), |i| Ok(expected[i]))
}

pub fn median_axis0(bench: &mut Bench, name: &str, rows: usize) -> Result<()> {
    let x = bench.input::<f32>(&[rows, 32])?;
    let expected = |i: usize| {
        let column = sorted(doubles(&x.slice(s![.., i])?)?);
        Ok((column[(rows - 1) / 2] + column[rows / 2]) / 2.0)
    };
    bench.row(name, 1e-9, || x.median(0), expected)
}

pub fn take_rows(bench: &mut Bench, name: &str, rows: usize) -> Result<()> {
    let x = bench.input::<f32>(&[rows, 32])?;
    let order = Rng::new(1).permutation(rows)?.to(&bench.device)?.eval()?;
    bench.row(
        name,
        0.0,
        || x.take(&order, 0),
        |i| at(&x, order.get(i / 32)? as usize * 32 + i % 32),
    )
}
