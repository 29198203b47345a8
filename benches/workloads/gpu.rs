//! The rows for a GPU. `peers.py` has the same expressions and sizes.

use strida::Result;
use strida::prelude::*;

use crate::harness::Bench;
use crate::workloads::*;

const N: usize = 1 << 26;
const SIDE: usize = 8192;
const TABLE_ROWS: usize = 1 << 21;

pub fn run(bench: &mut Bench) -> Result<()> {
    macro_rules! rows {
        ($($name:literal $workload:expr, $size:expr;)+) => {$(
            if bench.wants($name) {
                $workload(bench, $name, $size)?;
            }
        )+};
    }
    rows! {
        "add" add, N;
        "relu_bf16" relu_bf16, 2 * N;
        "sigmoid" sigmoid::<f32>, N;
        "sigmoid_f64" sigmoid::<f64>, N;
        "chain" chain, N;
        "bias_relu" bias_relu, SIDE;
        "transpose" transpose, SIDE;
        "stencil" stencil, SIDE;
        "image" image, 224;
        "sum" sum, N;
        "sum_axis0" sum_axis::<0>, SIDE;
        "sum_axis1" sum_axis::<1>, SIDE;
        "argmax_axis1" argmax_axis1, TABLE_ROWS;
        "squared_error" squared_error, N;
        "softmax" softmax, SIDE;
        "layer_norm" layer_norm, SIDE;
        "standardize" standardize, TABLE_ROWS;
        "nearest" nearest, 1 << 18;
        "cumsum" cumsum, N;
        "sort" sort, 1 << 24;
        "median_axis0" median_axis0, TABLE_ROWS;
        "take_rows" take_rows, TABLE_ROWS;
        "randn" randn, N;
        "gemm_f32" product::<f32, 2>, 4096;
        "gemm_f64" product::<f64, 2>, 4096;
        "gemm_bf16" product::<bf16, 2>, SIDE;
        "gemv_f64" product::<f64, 1>, SIDE;
        "small_add" add, 1024;
        "small_chain" chain, 1024;
        "upload" upload, N;
        "download" download, N;
    }
    Ok(())
}

fn first_least(values: impl Iterator<Item = f64>) -> f64 {
    values.enumerate().min_by(|a, b| a.1.total_cmp(&b.1)).map_or(f64::NAN, |least| least.0 as f64)
}

fn relu_bf16(bench: &mut Bench, name: &str, len: usize) -> Result<()> {
    let x = bench.input::<bf16>(&[len])?;
    bench.row(name, 0.0, || Ok(x.relu()), |i| Ok(at(&x, i)?.max(0.0)))
}

fn bias_relu(bench: &mut Bench, name: &str, side: usize) -> Result<()> {
    let (x, bias) = (bench.input::<f32>(&[side, side])?, bench.input(&[side])?);
    bench.row(
        name,
        F32,
        || Ok((&x + &bias).relu()),
        |i| Ok((at(&x, i)? + at(&bias, i % side)?).max(0.0)),
    )
}

fn stencil(bench: &mut Bench, name: &str, side: usize) -> Result<()> {
    let u = bench.input::<f32>(&[side, side])?;
    let work = || {
        let vertical = u.slice(s![..-2, 1..-1])? + u.slice(s![2.., 1..-1])?;
        Ok(0.25 * (vertical + u.slice(s![1..-1, ..-2])? + u.slice(s![1..-1, 2..])?))
    };
    let expected = |i: usize| {
        let centre = (i / (side - 2) + 1) * side + i % (side - 2) + 1;
        [centre - side, centre + side, centre - 1, centre + 1]
            .into_iter()
            .map(|i| Ok(0.25 * at(&u, i)?))
            .sum()
    };
    bench.row(name, F32, work, expected)
}

fn image(bench: &mut Bench, name: &str, side: usize) -> Result<()> {
    let x = (bench.input::<f32>(&[512, side, side, 3])? * 50.0 + 128.0).cast::<u8>().eval()?;
    let (mean, std) = (bench.input::<f32>(&[3])?, bench.input::<f32>(&[3])?);
    let expected = |i: usize| {
        let (pixel, channel, picture) =
            (i % (side * side), i / (side * side) % 3, i / (3 * side * side));
        Ok((at(&x, (picture * side * side + pixel) * 3 + channel)? / 255.0 - at(&mean, channel)?)
            / at(&std, channel)?)
    };
    bench.row(
        name,
        F32,
        || ((x.cast::<f32>() / 255.0 - &mean) / &std).permute([0, 3, 1, 2])?.contiguous(),
        expected,
    )
}

fn argmax_axis1(bench: &mut Bench, name: &str, rows: usize) -> Result<()> {
    let x = bench.input::<f32>(&[rows, 32])?;
    bench.row(
        name,
        0.0,
        || x.argmax(1),
        |i| Ok(first_least(doubles(&x.slice(s![i])?)?.into_iter().map(|x| -x))),
    )
}

fn squared_error(bench: &mut Bench, name: &str, len: usize) -> Result<()> {
    let (a, b) = (bench.input::<f32>(&[len])?, bench.input::<f32>(&[len])?);
    let total: f64 = doubles(&a)?.iter().zip(doubles(&b)?).map(|(a, b)| (a - b) * (a - b)).sum();
    bench.row(name, F32, || (&a - &b).square().sum(..), |_| Ok(total))
}

fn layer_norm(bench: &mut Bench, name: &str, side: usize) -> Result<()> {
    let x = bench.input::<f32>(&[side, side])?;
    let expected = |i: usize| {
        let (mean, variance) = mean_and_variance(&doubles(&x.slice(s![i / side])?)?);
        Ok((at(&x, i)? - mean) / (variance + 1e-5).sqrt())
    };
    bench.row(name, F32, || x.layer_norm(1, 1e-5), expected)
}

fn nearest(bench: &mut Bench, name: &str, rows: usize) -> Result<()> {
    let (x, centres) = (bench.input::<f32>(&[rows, 32])?, bench.input::<f32>(&[64, 32])?);
    let expected = |i: usize| {
        let point = doubles(&x.slice(s![i])?)?;
        let distance =
            |centre: &[f64]| centre.iter().zip(&point).map(|(c, x)| (c - x) * (c - x)).sum();
        Ok(first_least(doubles(&centres)?.chunks(32).map(distance)))
    };
    bench.row(name, 0.0, || (x.unsqueeze(1)? - &centres).square().sum(2)?.argmin(1), expected)
}

fn randn(bench: &mut Bench, name: &str, len: usize) -> Result<()> {
    let (device, draw) = (bench.device.clone(), || Rng::new(1).normal::<f32>([len], 0.0, 1.0));
    bench.row(name, 0.0, || draw()?.to(&device), |i| draw()?.get(i).map(f64::from))
}

fn upload(bench: &mut Bench, name: &str, len: usize) -> Result<()> {
    // A plain vector, without the huge pages that the library's own buffers get.
    let (device, x) =
        (bench.device.clone(), Tensor::from_slice(&bench.input::<f32>(&[len])?.to_vec()?, [len])?);
    bench.row(name, 0.0, || x.to(&device), |i| x.get(i).map(f64::from))
}

fn download(bench: &mut Bench, name: &str, len: usize) -> Result<()> {
    let x = bench.input::<f32>(&[len])?;
    bench.row(name, 0.0, || x.cpu(), |i| at(&x, i))
}
