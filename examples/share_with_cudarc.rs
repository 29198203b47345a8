//! Shares GPU memory with plain cudarc code in both directions, with no copy.
//!
//!     cargo run --release --example share_with_cudarc

use cudarc::driver::{CudaContext, DevicePtr, LaunchConfig, PushKernelArg};
use strida::prelude::*;

const SOURCE: &str = r#"
extern "C" __global__ void add_index(float *x, int len) {
    int at = blockIdx.x * blockDim.x + threadIdx.x;
    if (at < len) x[at] += at;
}"#;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // Both libraries use the GPU's primary context.
    let (gpu, context) = (Cuda::new(0)?, CudaContext::new(0)?);
    assert_eq!(gpu.raw_context()?, context.cu_ctx().cast());
    // Work in strida's own stream needs no waits to be in order.
    // SAFETY: the stream is of this context, and lives as long as the process.
    let stream = unsafe { context.wrap_borrowed_stream(gpu.raw_stream()?.cast()) };

    // From strida to cudarc: its kernel writes to a tensor.
    let module = context.load_module(cudarc::nvrtc::compile_ptx(SOURCE)?)?;
    let add_index = module.load_function("add_index")?;
    let mut x = Tensor::full([2, 3], 10.0_f32)?.to(&gpu)?;
    x.with_device_ptr_mut(|pointer| {
        // SAFETY: the tensor is contiguous, with six elements.
        unsafe {
            stream
                .launch_builder(&add_index)
                .arg(&pointer)
                .arg(&6_i32)
                .launch(LaunchConfig::for_num_elems(6))
        }
    })??;
    println!("cudarc's kernel has written\n{x}");
    assert_eq!(x.to_vec()?, [10.0, 11.0, 12.0, 13.0, 14.0, 15.0]);

    // From cudarc to strida: its slice becomes a tensor, which frees it in the end.
    let slice = stream.clone_htod(&[1.0_f32, 2.0, 3.0])?;
    let pointer = slice.device_ptr(&stream).0;
    // SAFETY: the slice has three elements, is filled in strida's stream, and is given away.
    let y = unsafe { CudaTensor::<f32>::from_device_ptr(&gpu, pointer, [3], slice)? };
    let product = x.dot(&y)?;
    println!("times cudarc's vector, that is {product}");
    assert_eq!(product.to_vec()?, [68.0, 86.0]);
    Ok(())
}
