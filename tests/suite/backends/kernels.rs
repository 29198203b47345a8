//! Every kernel family and code path, at ragged edges, against the host. The sizes are small enough
//! for oclgrind and compute-sanitizer, which look for stray accesses and races while these run.

use strida::prelude::*;
use strida::{concat, stack};

use crate::common::*;

on_gpus!(
    maps,
    transposes,
    recipes,
    reductions,
    split_reductions,
    rows,
    pairs_and_shifts,
    products,
    gathers,
    scatters,
    scans,
    short_sorts,
    long_sorts,
    selections,
    tallies,
    joins,
    banded_products,
    small_matrices
);

/// Runs the same work on whole numbers on the host and on the device.
fn compare<T: Real, U: Real>(
    device: &AnyDevice,
    shape: &[usize],
    work: impl Fn(Tensor<T, AnyDevice>) -> strida::Result<Tensor<U, AnyDevice>>,
) -> Outcome {
    let elements: Vec<T> =
        (0..shape.iter().product()).map(hash).map(crate::strategies::small(5)).collect();
    let input = |device| Tensor::from_slice(&elements, shape)?.to(device);
    let (actual, expected) = (work(input(device)?)?, work(input(&AnyDevice::Cpu)?)?);
    let tolerance = if size_of::<U>() == 2 { 1e-2 } else { 1e-5 };
    assert_close(
        &doubles(&actual),
        &doubles(&expected),
        tolerance,
        tolerance,
        &format!("{shape:?}"),
    );
    Ok(())
}

fn maps(device: &AnyDevice) -> Outcome {
    compare::<f32, _>(device, &[1027], |x| Ok((&x * &x + 1.0).sigmoid()))?;
    compare::<u8, _>(device, &[1027], |x| Ok(x.slice(s![1..])? + x.slice(s![..-1])?))?;
    compare::<bf16, _>(device, &[9, 31], |x| Ok(&x * x.slice(s![-1])? - x.slice(s![.., ..1])?))?;
    compare::<i64, _>(device, &[5, 7, 9], |x| Ok(x.slice(s![..;-1, 1.., ..;-2])?.cast::<f16>()))?;
    compare::<u8, _>(device, &[1027], |x| Ok(x.slice(s![1..])?.cast::<f32>()))?;
    compare::<f32, _>(device, &[9, 32], |x| Ok(x.slice(s![.., 1..29])? * x.slice(s![0, ..28])?))?;
    compare::<u8, _>(device, &[3, 131, 3], |x| x.cast::<f32>().swap_axes(1, 2)?.contiguous())?;
    compare::<u8, _>(device, &[9, 1031], |mut x| {
        x.assign(s![.., 3..518], x.slice(s![..;-1, 1..;2])?.copy()?.flip(1)?.cast::<u8>())?;
        x.slice(s![.., ..;2])?.cast::<f64>().contiguous()
    })?;
    compare::<i16, _>(device, &[13, 29], |mut x| {
        x.assign(s![1.., ..;2], x.slice(s![..-1, ..;2])? * 3)?;
        x += 1;
        Ok(x)
    })
}

fn transposes(device: &AnyDevice) -> Outcome {
    compare::<f32, _>(device, &[67, 17], |x| x.t().contiguous())?;
    compare::<u8, _>(device, &[2, 19, 65], |x| x.swap_axes(1, 2)?.contiguous())?;
    compare::<f64, _>(device, &[35, 35], |x| Ok(&x + x.t() * x.flip(0)?.t()))
}

fn recipes(device: &AnyDevice) -> Outcome {
    compare::<f32, _>(device, &[3, 37], |x| {
        Ok(Rng::new(1).normal([3, 37], 0.0, 1.0)?.to(x.device())? + x)
    })?;
    compare::<f64, _>(device, &[37], |x| {
        Ok(Rng::new(1).uniform([38], 0.0, 1.0)?.to(x.device())?.slice(s![1..])? + x)
    })
}

fn reductions(device: &AnyDevice) -> Outcome {
    for shape in [[7, 3], [5, 64], [37, 21]] {
        for axis in [0, 1] {
            compare::<f32, _>(device, &shape, |x| x.sum(axis))?;
            compare::<i8, _>(device, &shape, |x| x.argmax(axis))?;
            compare::<f16, _>(device, &shape, |x| x.std(axis, 1))?;
        }
    }
    compare::<f32, _>(device, &[5, 4099], |x| x.sum(0))?;
    compare::<f64, _>(device, &[9, 10], |x| x.slice(s![.., 1..8])?.max(..))
}

fn split_reductions(device: &AnyDevice) -> Outcome {
    compare::<f64, _>(device, &[16_411], |x| x.sum(..))?;
    compare::<f64, _>(device, &[16_411], |x| x.argmin(..))?;
    compare::<f32, _>(device, &[261, 68], |x| x.mean_std(0, 0).map(|(mean, std)| mean + std))
}

fn rows(device: &AnyDevice) -> Outcome {
    for shape in [[9, 5], [3, 132], [2, 1001]] {
        compare::<f32, _>(device, &shape, |x| x.softmax(1))?;
        compare::<f64, _>(device, &shape, |x| x.layer_norm(1, 1e-5))?;
    }
    compare::<f32, _>(device, &[300, 3], |x| x.softmax(1))?;
    compare::<f16, _>(device, &[2, 75], |x| x.softmax(1))?;
    compare::<f32, _>(device, &[2, 5, 150], |x| x.flip(1)?.layer_norm(1, 1e-5))?;
    compare::<f32, _>(device, &[5, 131], |x| Ok(&x / (x.abs().max(Keep(1))? + 1.0)))?;
    compare::<i32, _>(device, &[37, 21], |x| Ok(x.max(0)? - x.min(0)?))?;
    compare::<bf16, _>(device, &[3, 40], |x| x.log_softmax(1))
}

fn pairs_and_shifts(device: &AnyDevice) -> Outcome {
    compare::<f32, _>(device, &[67, 5], |x| (x.unsqueeze(1)? - &x).square().sum(2)?.max(1))?;
    compare::<f32, _>(device, &[301], |x| x.windows(9, 0)?.sum(1))?;
    // Shifted inputs that go through a tile.
    compare::<f32, _>(device, &[2, 37, 70], |x| {
        x.roll([5, -9], [1, 2])?.swap_axes(1, 2)?.contiguous()
    })?;
    compare::<f64, _>(device, &[37, 20], |x| {
        let (mirrored, filled) = (
            x.pad_with([(3, 2)], PadMode::Reflect)?,
            x.pad_with([(1, 4)], PadMode::Constant(7.0))?,
        );
        (mirrored.flip(1)? + filled).t().contiguous()
    })?;
    compare::<u8, _>(device, &[40, 67], |x| {
        x.pad_with([(2, 30), (1, 0)], PadMode::Edge)?.t().contiguous()
    })?;
    compare::<u8, _>(device, &[9, 35], |x| Ok(x.roll(1, 0)? + x.roll([-1, 3], [0, 1])?))
}

fn products(device: &AnyDevice) -> Outcome {
    compare::<i32, _>(device, &[129, 17], |x| x.matmul(&x.slice(s![..9])?.t()))?;
    compare::<i64, _>(device, &[2, 9, 25], |x| x.swap_axes(1, 2)?.matmul(&x.flip(1)?))?;
    compare::<f16, _>(device, &[25, 25], |x| {
        let mut c = x.t().clone();
        gemm(f16::ONE, &x, &x, -f16::ONE, &mut c).map(|()| c)
    })?;
    compare::<f32, _>(device, &[300, 14], |x| x.t().matmul(&x))?;
    compare::<f32, _>(device, &[33, 9], |x| x.matmul(&x.slice(s![0])?))
}

/// Indices below `extent`, with repeats.
fn indices(
    device: &AnyDevice,
    shape: &[usize],
    extent: u64,
) -> strida::Result<Tensor<i64, AnyDevice>> {
    let elements = (0..shape.iter().product()).map(|at| (hash(at) % extent) as i64).collect();
    Tensor::from_vec(elements, shape)?.to(device)
}

fn gathers(device: &AnyDevice) -> Outcome {
    compare::<f32, _>(device, &[9, 13], |x| x.take(&indices(x.device(), &[21], 9)?, 0))?;
    compare::<u8, _>(device, &[9, 13], |x| {
        x.take_along_axis(&indices(x.device(), &[9, 35], 13)?, 1)
    })?;
    compare::<i32, _>(device, &[301], |x| x.sort(0)?.searchsorted(&x))?;
    compare::<i32, _>(device, &[1030], |x| Ok(x.isin(&x.slice(s![..3])?)?.cast::<u8>()))
}

fn scatters(device: &AnyDevice) -> Outcome {
    compare::<f32, _>(device, &[5, 3], |mut x| {
        let values = x.tile([14, 1])?;
        x.scatter_add(&indices(x.device(), &[70], 5)?, &values, 0)?;
        x.put(&indices(x.device(), &[7], 4)?, values.slice(s![..7])?, 0)?;
        Ok(x)
    })?;
    compare::<i32, _>(device, &[301], |x| x.nonzero())
}

fn scans(device: &AnyDevice) -> Outcome {
    for shape in [[7, 3], [2, 4099], [67, 9]] {
        compare::<f32, _>(device, &shape, |x| x.cumsum(1))?;
        compare::<f32, _>(device, &shape, |x| x.cumsum(0))?;
    }
    compare::<f16, _>(device, &[35, 3, 5], |x| x.slice(s![.., .., 1..])?.flip(1)?.cummax(0))
}

fn short_sorts(device: &AnyDevice) -> Outcome {
    compare::<f32, _>(device, &[70, 19], |x| x.argsort(1))?;
    compare::<f32, _>(device, &[2, 130], |x| Ok(x.top_k(3, 1)?.values))
}

fn long_sorts(device: &AnyDevice) -> Outcome {
    compare::<i8, _>(device, &[4399], |x| x.argsort(0))?;
    compare::<f16, _>(device, &[4353], |x| x.sort(0))
}

fn selections(device: &AnyDevice) -> Outcome {
    compare::<f32, _>(device, &[2, 601], |x| Ok(x.top_k(3, 1)?.indices))?;
    compare::<f32, _>(device, &[4355], |x| Ok(x.bottom_k(140, 0)?.indices))?;
    compare::<f16, _>(device, &[4355], |x| x.quantiles(&[0.1, 0.5], 0))
}

fn tallies(device: &AnyDevice) -> Outcome {
    compare::<f32, _>(device, &[301], |x| Ok(x.histogram_weighted(&x, 7)?.counts))?;
    compare::<i64, _>(device, &[4099], |x| (x.abs() * 2000).bincount(0))
}

fn joins(device: &AnyDevice) -> Outcome {
    compare::<f32, _>(device, &[301, 7], |x| concat([&x, &x.slice(s![.., 1..])?, &x], 1))?;
    compare::<u8, _>(device, &[3, 16], |x| stack([&x; 5], 0))?;
    compare::<i16, _>(device, &[4099], |x| x.filter(&x.greater(0)?))
}

fn banded_products(device: &AnyDevice) -> Outcome {
    use strida::preprocess::image::resize;
    compare::<u8, _>(device, &[5, 9, 11, 3], |x| resize(&x, [4, 13]))?;
    compare::<f64, _>(device, &[1, 2, 150, 1], |x| resize(&x, [2, 3]))
}

fn small_matrices(device: &AnyDevice) -> Outcome {
    #[cfg(feature = "linalg")]
    for shape in [[3, 2, 2], [2, 5, 5]] {
        use strida::linalg;
        let definite = |x: &On<f64>| {
            Ok::<_, strida::Error>(
                x.matmul(&x.swap_axes(1, 2)?)? + Tensor::eye(shape[1])?.to(x.device())?,
            )
        };
        compare(device, &shape, |x| linalg::solve(&linalg::cholesky(&definite(&x)?)?, &x))?;
        compare(device, &shape, |x| linalg::det(&definite(&x)?))?;
        compare(device, &shape, |x| Ok(linalg::qr(&definite(&x)?)?.q))?;
        compare(device, &shape, |x| Ok(linalg::eigh(&definite(&x)?)?.values))?;
        compare(device, &shape, |x| Ok(linalg::svd(&definite(&x)?)?.s))?;
    }
    compare::<f32, _>(device, &[5, 9, 9], |x| x.matmul(&x))?;
    compare::<f32, _>(device, &[50, 17], |x| x.cdist(&x))
}
