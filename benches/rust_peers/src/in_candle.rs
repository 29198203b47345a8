//! The rows in candle, with its fused kernels where it has them.

use candle_core::{DType, Device, IndexOp, Tensor};
use candle_nn::ops;

use crate::{Call, Input, Result};

pub fn call(name: &str, inputs: &[Input], on_gpu: bool) -> Result<Option<Call>> {
    let device = if on_gpu { Device::new_cuda(0)? } else { Device::Cpu };
    let load = |at: usize| {
        let Input { shape, elements } = &inputs[at.min(inputs.len() - 1)];
        Tensor::from_slice(elements, &shape[..], &device)
    };
    let (x, y, z) = (load(0)?, load(1)?, load(2)?);
    let (indices, width) = (y.flatten_all()?.to_dtype(DType::U32)?, x.dim(1)?);
    let (ones, zeros) = (x.i(0)?.ones_like()?, x.i(0)?.zeros_like()?);
    macro_rules! rows {
        ($($name:pat => $work:expr,)+) => {
            Ok(match name {
                $($name => Some(Box::new(move || {
                    let result: Tensor = $work?;
                    device.synchronize()?;
                    Ok(Box::new(move || Ok(result.flatten_all()?.to_dtype(DType::F32)?.to_vec1()?)))
                })),)+
                _ => None,
            })
        };
    }
    rows! {
        "add" | "small_add" => &x + &y,
        "sigmoid" => ops::sigmoid(&x),
        "chain" | "small_chain" => ops::sigmoid(&(&x * &y + &z)?)?.affine(2.0, -1.0),
        "bias_relu" => x.broadcast_add(&y)?.relu(),
        "transpose" => x.t()?.contiguous(),
        "stencil" => {
            let part = |down, across| x.narrow(0, down, width - 2)?.narrow(1, across, width - 2);
            (((part(0, 1)? + part(2, 1)?)? + part(1, 0)?)? + part(1, 2)?)? * 0.25
        },
        "roll_laplace" => (((x.roll(1, 0)? + x.roll(-1, 0)?)? + x.roll(1, 1)?)? + x.roll(-1, 1)?)? - (&x * 4.0)?,
        "sum" => x.sum_all(),
        "sum_axis0" => x.sum(0),
        "sum_axis1" => x.sum(1),
        "argmax_axis1" => x.argmax(1),
        "squared_error" => (&x - &y)?.sqr()?.sum_all(),
        "softmax" => ops::softmax_last_dim(&x),
        "layer_norm" => ops::layer_norm(&x, &ones, &zeros, 1e-5),
        "rms_norm" => ops::rms_norm(&x, &y.flatten_all()?, 1e-6),
        "cross_entropy" => (ops::log_softmax(&x, 1)? * &y)?.sum(1),
        "standardize" => {
            let centred = x.broadcast_sub(&x.mean_keepdim(0)?)?;
            centred.broadcast_div(&centred.sqr()?.mean_keepdim(0)?.sqrt()?)
        },
        "nearest" => x.unsqueeze(1)?.broadcast_sub(&y)?.sqr()?.sum(2)?.argmin(1),
        "cumsum_rows" => x.cumsum(1),
        "sort_rows" => x.sort_last_dim(true).map(|sorted| sorted.0),
        "top_k_rows" => x.gather(&x.arg_sort_last_dim(false)?.narrow(1, 0, 10)?.contiguous()?, 1),
        "take_rows" => x.index_select(&indices, 0),
        "group_sum" => Tensor::zeros((1000, 32), DType::F32, x.device())?.index_add(&indices, &x, 0),
        "concat_columns" => Tensor::cat(&[&x, &x], 1),
        "gemm_f32" => x.matmul(&y),
        "gemv" => x.mv(&y.flatten_all()?),
        "matmul_3x3" => x.reshape(((), 3, 3)).and_then(|m| m.matmul(&m)),
    }
}
