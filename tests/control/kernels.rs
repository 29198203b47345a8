//! A user's CUDA kernels, and memory shared with other CUDA code.

use std::sync::Arc;

use cudarc::driver::{CudaContext, DevicePtr, result};
use strida::cuda::{Graph, Kernel, Stream};
use strida::prelude::*;

use crate::common::*;
use crate::gate::Gate;

on_cuda!(
    a_users_kernel_runs_on_any_layout,
    ptx_is_loaded_as_it_is,
    mistakes_are_errors_that_say_why,
    raw_pointers_are_ordered_like_our_own_work,
    foreign_memory_is_held_for_as_long_as_it_is_needed,
);

const SOURCE: &str = r#"
extern "C" __global__ void add_reversed(double *out, const int *in, short len, double factor) {
    extern __shared__ int row[];
    int first = blockIdx.y * len;
    if (threadIdx.x < len) row[threadIdx.x] = in[first + threadIdx.x];
    __syncthreads();
    if (threadIdx.x < len) out[first + threadIdx.x] += factor * row[len - 1 - threadIdx.x];
}"#;

const PTX: &str = "
.version 7.0
.target sm_50
.address_size 64
.visible .entry put(.param .u64 out, .param .u32 value) {
    .reg .b64 %place;
    .reg .b32 %value;
    ld.param.u64 %place, [out];
    ld.param.u32 %value, [value];
    st.u32 [%place], %value;
    ret;
}";

fn a_users_kernel_runs_on_any_layout(gpu: &Cuda) -> Outcome {
    let kernel = Kernel::compile(gpu, SOURCE, "add_reversed")?;
    let add = |(mut out, x): (CudaTensor<f64>, CudaTensor<i32>)| {
        let launch = kernel.launch([1, x.shape()[0] as u32], [32]).shared_memory(60_000);
        // SAFETY: both tensors have a row for each block, of up to 32 elements.
        unsafe { launch.output(&mut out).input(&x).scalar(x.shape()[1] as i16).scalar(0.5).run()? };
        Ok(out)
    };
    let host = Tensor::from_vec((0..400).collect(), [20, 20])?;
    type View = fn(&CudaTensor<i32>) -> strida::Result<CudaTensor<i32>>;
    let views: [View; 5] = [
        |x| Ok(x.t()),
        |x| x.slice(s![3..]),
        |x| x.slice(s![..;-2, 1..]),
        |x| Ok(x * 2),
        |x| x.slice(s![..0]),
    ];
    for view in views {
        let x = view(&host.to(gpu)?)?;
        let start = x.cast::<f64>().eval()?;
        let expected = (x.cpu()?.flip(1)?.cast::<f64>() * 0.5) + x.cpu()?.cast::<f64>();
        assert_eq!(add((start.clone(), x.clone()))?.cpu()?, expected);
        assert_eq!(start.cpu()?, x.cpu()?.cast(), "the write shows in no other tensor");
        let mut graph = Graph::capture(gpu, (start.zeros_like(), x.zeros_like()), add)?;
        assert_eq!(graph.replay((&start, &x))?.cpu()?, expected);
    }
    Ok(())
}

fn ptx_is_loaded_as_it_is(gpu: &Cuda) -> Outcome {
    let mut x = tensor![1_u32, 2, 3].to(gpu)?.slice(s![1..])?;
    // SAFETY: the tensor has an element.
    unsafe {
        Kernel::from_ptx(gpu, PTX, "put")?.launch([1], [1]).output(&mut x).scalar(9_u32).run()?
    };
    assert_eq!(x.to_vec()?, [9, 3]);
    Ok(())
}

fn mistakes_are_errors_that_say_why(gpu: &Cuda) -> Outcome {
    let (put, mut x) = (Kernel::from_ptx(gpu, PTX, "put")?, tensor![1_u32].to(gpu)?);
    // SAFETY: none of these is launched.
    let mistakes = unsafe {
        [
            (
                message(Kernel::compile(
                    gpu,
                    &SOURCE.replace("+= factor", "+= facter"),
                    "add_reversed",
                )),
                "(7): error: identifier \"facter\"",
            ),
            (message(Kernel::compile(gpu, SOURCE, "other")), "no kernel named \"other\""),
            (message(Kernel::compile(gpu, "\0", "other")), "NUL"),
            (message(Kernel::from_ptx(gpu, "\x7fELF\x02\x01\x01", "put")), "did not load"),
            (message(Kernel::from_ptx(gpu, &PTX.replace("st.u32", "store.u32"), "put")), "line 10"),
            (
                message(put.launch([1], [1]).output(&mut x).run()),
                "[8, 4] bytes, but the arguments [8]",
            ),
            (
                message(put.launch([1], [1]).output(&mut x).scalar(1_u64).run()),
                "the arguments [8, 8]",
            ),
            (
                message(put.launch([1], [4096]).output(&mut x).scalar(1_u32).run()),
                "[4096, 1, 1] threads",
            ),
        ]
    };
    for (message, expected) in mistakes {
        assert!(message.contains(expected), "{message}");
    }
    assert_eq!(x.to_vec()?, [1]);
    Ok(())
}

fn raw_pointers_are_ordered_like_our_own_work(gpu: &Cuda) -> Outcome {
    assert_eq!(gpu.raw_context()?, CudaContext::new(0)?.cu_ctx().cast());
    let stream = Stream::new(gpu)?;
    Gate::rehearse(gpu, |gate| {
        let mut x = tensor![1_u8, 2, 3, 4].to(gpu)?.slice(s![1..])?;
        stream.run(|| -> Outcome {
            gate.close()?;
            let raw = gpu.raw_stream()?.cast();
            // SAFETY: the tensor has those bytes.
            Ok(x.with_device_ptr_mut(|pointer| unsafe {
                result::memset_d8_async(pointer, 9, 2, raw)
            })??)
        })?;
        gate.open_soon();
        assert_eq!(x.to_vec()?, [9, 9, 4]);
        Ok(())
    })
}

fn foreign_memory_is_held_for_as_long_as_it_is_needed(gpu: &Cuda) -> Outcome {
    let theirs = CudaContext::new(0)?.default_stream();
    let slice = Arc::new(theirs.clone_htod(&[1_i32, 2, 3, 4])?);
    theirs.synchronize()?;
    let (pointer, in_use) = (slice.device_ptr(&theirs).0, gpu.metrics().memory_in_use);
    // SAFETY: the slice has these elements, and is not used again.
    let adopt = |pointer| unsafe {
        CudaTensor::<i32>::from_device_ptr(gpu, pointer, [2, 2], Arc::clone(&slice))
    };
    assert!(message(adopt(pointer + 4)).contains("not aligned"));
    let x = adopt(pointer)?;
    assert_eq!(x.with_device_ptr(|ours| ours)?, pointer);
    let column = x.slice(s![.., 1])?;
    drop(x);
    assert_eq!((column.to_vec()?, Arc::strong_count(&slice)), (vec![2, 4], 2));
    drop(column);
    assert_eq!((Arc::strong_count(&slice), gpu.metrics().memory_in_use), (1, in_use));
    Ok(())
}
