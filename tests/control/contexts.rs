//! A thread on which other code has a CUDA context of its own.

use std::ffi::c_void;
use std::ptr;

use strida::prelude::*;

use crate::common::*;

on_cuda!(another_context_stays_current);

fn another_context_stays_current(gpu: &Cuda) -> Outcome {
    type Handle = *mut c_void;
    // SAFETY: these are the driver's signatures, and the context is destroyed once.
    unsafe {
        let driver =
            libloading::Library::new(if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" })?;
        let get = driver.get::<unsafe extern "C" fn(*mut Handle) -> i32>("cuCtxGetCurrent")?;
        let create =
            driver.get::<unsafe extern "C" fn(*mut Handle, u32, i32) -> i32>("cuCtxCreate_v2")?;
        let mut theirs = ptr::null_mut();
        assert_eq!(create(&mut theirs, 0, 0), 0);
        let check = |after: &str| {
            let mut current = ptr::null_mut();
            assert_eq!((get(&mut current), current), (0, theirs), "after {after}");
        };
        let x = Tensor::from_vec(vec![1.0_f32; 1 << 22], [2048, 2048])?.to(gpu)?;
        check("an upload");
        assert_eq!((x.matmul(&x)? + 1.0).max(..)?.item()?, 2049.0);
        check("a product, a kernel and a download");
        let stream = strida::cuda::Stream::new(gpu)?;
        assert_eq!(stream.run(|| x.sum(0))?.get(0)?, 2048.0);
        check("work on a stream");
        drop((x, stream));
        check("a drop");
        gpu.synchronize().and_then(|()| gpu.trim()).and_then(|()| gpu.info())?;
        gpu.metrics();
        check("a wait, a trim and a report");
        assert_eq!(
            driver.get::<unsafe extern "C" fn(Handle) -> i32>("cuCtxDestroy_v2")?(theirs),
            0
        );
    }
    Ok(())
}
