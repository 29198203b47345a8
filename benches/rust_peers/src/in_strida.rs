//! The rows in strida.

use strida::prelude::*;
use strida::{PadMode, fft, linalg};

use crate::{Call, Input, Result};

pub fn call(name: &str, inputs: &[Input], on_gpu: bool) -> Result<Option<Call>> {
    let device: AnyDevice = if on_gpu { "cuda" } else { "cpu" }.parse()?;
    let load = |at: usize| {
        let Input { shape, elements } = &inputs[at.min(inputs.len() - 1)];
        Tensor::from_slice(elements, *shape)?.to(&device)
    };
    let (x, y, z) = (load(0)?, load(1)?, load(2)?);
    let indices = y.flatten()?.cast::<i64>().eval()?;
    macro_rules! rows {
        ($($name:pat => $work:expr,)+) => {
            Ok(match name {
                $($name => Some(Box::new(move || {
                    let result = $work.eval()?;
                    device.synchronize()?;
                    Ok(Box::new(move || Ok(result.cast::<f32>().to_vec()?)))
                })),)+
                _ => None,
            })
        };
    }
    rows! {
        "add" | "small_add" => &x + &y,
        "sigmoid" => x.sigmoid(),
        "chain" | "small_chain" => (&x * &y + &z).sigmoid() * 2.0 - 1.0,
        "bias_relu" => (&x + &y).relu(),
        "transpose" => x.t().contiguous()?,
        "stencil" => {
            let vertical = x.slice(s![..-2, 1..-1])? + x.slice(s![2.., 1..-1])?;
            (vertical + x.slice(s![1..-1, ..-2])? + x.slice(s![1..-1, 2..])?) * 0.25
        },
        "roll_laplace" => x.roll(1, 0)? + x.roll(-1, 0)? + x.roll(1, 1)? + x.roll(-1, 1)? - &x * 4.0,
        "sum" => x.sum(..)?,
        "sum_axis0" => x.sum(0)?,
        "sum_axis1" => x.sum(1)?,
        "argmax_axis1" => x.argmax(1)?,
        "squared_error" => (&x - &y).square().sum(..)?,
        "softmax" => x.softmax(1)?,
        "layer_norm" => x.layer_norm(1, 1e-5)?,
        "rms_norm" => &x * (x.square().mean(Keep(1))? + 1e-6).rsqrt() * &y,
        "cross_entropy" => (x.log_softmax(1)? * &y).sum(1)?,
        "standardize" => x.mean_std(0, 0).map(|(mean, std)| (&x - mean) / std)?,
        "nearest" => (x.unsqueeze(1)? - &y).square().sum(2)?.argmin(1)?,
        "cumsum_rows" => x.cumsum(1)?,
        "sort_rows" => x.sort(1)?,
        "top_k_rows" => x.top_k(10, 1)?.values,
        "take_rows" => x.take(&indices, 0)?,
        "group_sum" => {
            let mut sums = Tensor::zeros([1000, 32])?.to(x.device())?;
            sums.scatter_add(&indices, &x, 0)?;
            sums
        },
        "concat_columns" => concat([&x, &x], 1)?,
        "pad_reflect" => x.pad_with([(3, 3); 2], PadMode::Reflect)?,
        "gemm_f32" => x.matmul(&y)?,
        "gemv" => x.matmul(&y.t())?,
        "matmul_3x3" => x.reshape((-1, 3, 3)).and_then(|m| m.matmul(&m))?,
        "det_3x3" => linalg::det(&x.reshape((-1, 3, 3))?)?,
        "rfft_rows" => fft::rfft(&x, 1)?.modulus(),
    }
}
