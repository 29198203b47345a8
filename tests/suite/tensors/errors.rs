//! Bad input is an error that names the operation and what was wrong.

use std::panic::{AssertUnwindSafe, catch_unwind};

use strida::Error;
use strida::prelude::*;

use crate::common::*;

on_every_device!(running_out_of_memory_leaves_everything_usable);

fn running_out_of_memory_leaves_everything_usable(device: &AnyDevice) -> Outcome {
    let endless = Tensor::<f32>::ones([1 << 58])?.to(device)?;
    let expected =
        format!("eval: {device} is out of memory: cannot allocate {} bytes, with ", 1_u64 << 60);
    assert!(message(endless.eval()).starts_with(&expected));
    assert!(matches!(
        endless.cast::<f64>().broadcast_to([16, 1 << 58])?.copy(),
        Err(Error::OutOfMemory { .. })
    ));

    // Every cut of this chain fails, so it grows deep. A small view of it can still be read.
    let chain = |steps| (0..steps).fold(endless.clone(), |x, _| x + 1.0);
    assert_eq!(chain(70).slice(s![..2])?.to_vec()?, [71.0; 2]);
    let deep = chain(250_000);
    assert!(matches!(deep.eval(), Err(Error::OutOfMemory { .. })));
    assert!(deep.to_string().contains("out of memory"));
    drop(deep);
    assert_eq!(vector(device, &[1.0_f32, 2.0]).sum(..)?.item()?, 3.0);
    Ok(())
}

#[test]
fn messages_name_the_operation_and_the_fault() -> Outcome {
    let (x, v) = (Tensor::<f32>::zeros([2, 3])?, Tensor::<f32>::zeros([4])?);
    let rows = [
        (message(x.try_mul(&v)), "mul: shapes [2, 3] and [4] do not fit: they do not broadcast"),
        (message(x.clip(0.0, &v)), "clip: shapes [2, 3] and [4] do not fit: they do not broadcast"),
        (
            message(x.matmul(&x)),
            "matmul: shapes [2, 3] and [2, 3] do not fit: their inner extents differ",
        ),
        (
            message(x.dot(&Tensor::scalar(1.0))),
            "dot: shapes [2, 3] and [] do not fit: a scalar has no axis to multiply along",
        ),
        (
            message(gemv(1.0, &x, &x, 0.0, &mut v.clone())),
            "gemv: shapes [2, 3] and [2, 3] do not fit: they must be a matrix and a vector",
        ),
        (
            message(gemm(1.0, &x, &x.t(), 0.0, &mut x.clone())),
            "gemm: shapes [2, 2] and [2, 3] do not fit: the product has the first, but the output the second",
        ),
        (
            message(x.clone().assign(s![0], &v)),
            "assign: shapes [4] and [3] do not fit: the first does not broadcast to the second",
        ),
        (message(x.flip(Keep(0))), "flip: `Keep` is only for reductions"),
        (message(x.squeeze(Keep(..))), "squeeze: `Keep` is only for reductions"),
        (
            message(Tensor::<f32>::zeros([0, 1 << 62])?.quantiles(&[0.5; 4], 0)),
            "quantiles: shape [4, 4611686018427387904] has too many elements",
        ),
        (message(x.sum(2)), "sum: axis 2 is out of range for shape [2, 3]"),
        (message(x.softmax(-3)), "softmax: axis -3 is out of range for shape [2, 3]"),
        (
            message(x.unsqueeze(usize::MAX)),
            "unsqueeze: axis 18446744073709551615 is out of range for shape [2, 3]",
        ),
        (message(x.mean([1, -1])), "mean: axes [1, -1] name axis 1 twice"),
        (message(x.permute([1])), "permute: axes [1] leave out an axis of shape [2, 3]"),
        (message(x.squeeze(0)), "squeeze: axis 0 of shape [2, 3] does not have length 1"),
        (message(x.get([0, -4])), "get: index -4 is out of range for axis 1 of shape [2, 3]"),
        (message(x.get(0)), "get: index [0] does not have one entry for each axis of shape [2, 3]"),
        (message(x.item()), "item: shape [2, 3] does not have exactly one element"),
        (message(x.slice(s![2])), "slice: index 2 is out of range for axis 0 of shape [2, 3]"),
        (message(x.slice(s![.., ..;0])), "slice: the step on axis 1 is 0"),
        (message(x.slice(s![0, 0, 0])), "slice: the slice names 3 axes, but the shape is [2, 3]"),
        (message(x.slice(s![..., ...])), "slice: a slice may hold `...` only once"),
        (
            message(x.reshape((4, -1))),
            "reshape: shape [2, 3] cannot become [4, -1]: the numbers of elements differ",
        ),
        (message(x.windows(4, 1)), "windows: a window of 4 does not fit axis 1 of shape [2, 3]"),
        (
            message(x.layer_norm(1, -1.0)),
            "layer_norm: eps is -1, but must be finite and not negative",
        ),
        (
            message(Tensor::from_vec(vec![1], [2])),
            "from_vec: shape [2] has 2 elements, but the data has 1",
        ),
        (
            message(Tensor::<u8>::zeros([1 << 40, 0, 1 << 40])),
            "zeros: shape [1099511627776, 0, 1099511627776] has too many elements",
        ),
        (message(Tensor::arange(0, 5, 0)), "arange: the step is 0"),
        (
            message(Rng::new(0).uniform::<f16>([1], 0.0, 1e6)),
            "uniform: 0 to 1000000 is not a rising range of finite width in f16",
        ),
        (
            message("gpu".parse::<AnyDevice>()),
            "parse: \"gpu\" is not a device; use cpu, cuda, cuda:N, opencl or opencl:PLATFORM:DEVICE",
        ),
    ];
    for (actual, expected) in rows {
        assert_eq!(actual, expected);
    }
    assert!(matches!(Cuda::new(999), Err(Error::Unavailable { .. })));
    assert!(matches!(OpenCl::new(999, 0), Err(Error::Unavailable { .. })));
    Ok(())
}

#[test]
fn operators_and_indexing_panic_with_the_same_messages() {
    let panic_of = |action: &dyn Fn()| {
        *catch_unwind(AssertUnwindSafe(action)).unwrap_err().downcast::<String>().unwrap()
    };
    let (x, y) = (tensor![1, 2], tensor![1, 2, 3]);
    assert_eq!(panic_of(&|| _ = &x - &y), message(x.try_sub(&y)));
    assert_eq!(panic_of(&|| _ = x[[2]]), message(x.get([2])));
    let grow = || {
        let mut x = x.clone();
        x += tensor![[1], [2]];
    };
    assert_eq!(
        panic_of(&grow),
        "add: shapes [2, 1] and [2] do not fit: the first does not broadcast to the second"
    );
}
