//! The rows in burn: its back end Flex on the host, and on a GPU CUDA with fusion and autotuning.

use burn::backend::Flex;
use burn::nn::LayerNormConfig;
use burn::tensor::backend::Backend;
use burn::tensor::ops::PadMode;
use burn::tensor::{IndexingUpdateOp, Tensor, TensorData, activation, linalg, signal};

use crate::{Call, Input, Result};

pub fn call(name: &str, inputs: &[Input], on_gpu: bool) -> Result<Option<Call>> {
    match on_gpu {
        false => Ok(call_on::<Flex>(name, inputs)),
        #[cfg(feature = "cuda")]
        true => Ok(call_on::<burn::backend::Cuda>(name, inputs)),
        #[cfg(not(feature = "cuda"))]
        true => Err("this needs the feature `cuda`".into()),
    }
}

fn call_on<B: Backend>(name: &str, inputs: &[Input]) -> Option<Call> {
    let device = B::Device::default();
    let [x, y, z] = [0, 1, 2].map(|at| {
        let Input { shape, elements } = &inputs[at.min(inputs.len() - 1)];
        Tensor::<B, 2>::from_data(TensorData::new(elements.clone(), *shape), &device)
    });
    let (indices, width) = (y.clone().flatten::<1>(0, 1).int(), x.dims()[1]);
    let layer_norm = LayerNormConfig::new(width).init::<B>(&device);
    // burn's operations take their operands by value, and a clone shares the elements.
    let [x, y, z] = [x, y, z].map(|input| move || input.clone());
    macro_rules! rows {
        ($($name:pat => $work:expr,)+) => {
            match name {
                $($name => Some(Box::new(move || {
                    let result = $work;
                    B::sync(&device)?;
                    Ok(Box::new(move || Ok(result.into_data().iter::<f32>().collect())))
                })),)+
                _ => None,
            }
        };
    }
    rows! {
        "add" | "small_add" => x() + y(),
        "sigmoid" => activation::sigmoid(x()),
        "chain" | "small_chain" => activation::sigmoid(x() * y() + z()) * 2.0 - 1.0,
        "bias_relu" => activation::relu(x() + y()),
        // Flattening is what makes burn copy a transposed view.
        "transpose" => x().t().flatten::<1>(0, 1),
        "stencil" => {
            let part = |down: usize, across: usize| x().narrow(0, down, width - 2).narrow(1, across, width - 2);
            (part(0, 1) + part(2, 1) + part(1, 0) + part(1, 2)) * 0.25
        },
        "roll_laplace" => x().roll_dim(1, 0) + x().roll_dim(-1, 0) + x().roll_dim(1, 1) + x().roll_dim(-1, 1) - x() * 4.0,
        "sum" => x().sum(),
        "sum_axis0" => x().sum_dim(0),
        "sum_axis1" => x().sum_dim(1),
        "argmax_axis1" => x().argmax(1),
        "squared_error" => (x() - y()).square().sum(),
        "softmax" => activation::softmax(x(), 1),
        "layer_norm" => layer_norm.forward(x()),
        "rms_norm" => x() / (x().square().mean_dim(1) + 1e-6).sqrt() * y(),
        "cross_entropy" => (activation::log_softmax(x(), 1) * y()).sum_dim(1),
        "standardize" => {
            let (variance, mean) = x().var_mean_bias(0);
            (x() - mean) / variance.sqrt()
        },
        "nearest" => (x().unsqueeze_dim::<3>(1) - y().unsqueeze()).square().sum_dim(2).argmin(1),
        "cumsum_rows" => x().cumsum(1),
        "sort_rows" => x().sort(1),
        "top_k_rows" => x().topk(10, 1),
        "take_rows" => x().select(0, indices.clone()),
        "group_sum" => Tensor::zeros([1000, 32], &device).select_assign(0, indices.clone(), x(), IndexingUpdateOp::Add),
        "concat_columns" => Tensor::cat(vec![x(), x()], 1),
        "pad_reflect" => x().pad([(3, 3); 2], PadMode::Reflect),
        "gemm_f32" => x().matmul(y()),
        "gemv" => x().matmul(y().t()),
        "matmul_3x3" => x().reshape([-1, 3, 3]).matmul(x().reshape([-1, 3, 3])),
        "det_3x3" => linalg::det::<B, 3, 2, 1>(x().reshape([-1, 3, 3])),
        "rfft_rows" => {
            let (re, im) = signal::rfft(x(), 1, None);
            (re.square() + im.square()).sqrt()
        },
    }
}
