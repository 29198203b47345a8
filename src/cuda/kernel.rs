//! Custom CUDA kernels.

use std::fmt;

use super::driver::{Language, Parameter, UserKernel};
use super::driver_of;
use crate::backend::same_backend;
use crate::base::call::call;
use crate::base::dtype::{Element, Scalar};
use crate::base::error::{Error, Result};
use crate::base::layout::Order;
use crate::device::{Cuda, backend_of};
use crate::graph::Core;
use crate::tensor::CudaTensor;

/// A custom CUDA kernel to launch on tensors. Streams, graphs and metrics treat it like a built-in
/// kernel.
///
/// ```no_run
/// use strida::cuda::Kernel;
/// use strida::prelude::*;
///
/// const SOURCE: &str = r#"
/// extern "C" __global__ void reverse(float *out, const float *in, int len) {
///     int at = blockIdx.x * blockDim.x + threadIdx.x;
///     if (at < len) out[at] = in[len - 1 - at];
/// }"#;
/// let x = tensor![1.0_f32, 2.0, 3.0].cuda()?;
/// let (reverse, mut y) = (Kernel::compile(x.device(), SOURCE, "reverse")?, x.zeros_like());
/// // SAFETY: both tensors have three elements.
/// unsafe { reverse.launch([1], [32]).output(&mut y).input(&x).scalar(3_i32).run()? };
/// assert_eq!(y.to_vec()?, [3.0, 2.0, 1.0]);
/// # Ok::<(), strida::Error>(())
/// ```
#[doc(alias("RawKernel", "load_inline"))]
#[derive(Clone)]
pub struct Kernel {
    gpu: Cuda,
    name: String,
    kernel: UserKernel,
}

impl Kernel {
    /// Compiles CUDA C++ source, and loads its `extern "C"` kernel called `name`.
    ///
    /// The kernel is compiled and cached like the built-in kernels: as C++17, without headers, and
    /// with no fused multiply-add unless the source calls `fma`. Each distinct source stays loaded
    /// until the process ends.
    ///
    /// # Errors
    ///
    /// - [`Error::Device`], with NVRTC's log, if the source does not compile.
    /// - [`Error::InvalidArgument`] if there is no kernel called `name`, or if either string
    ///   contains a NUL.
    /// - [`Error::Unavailable`] if NVRTC is missing.
    pub fn compile(gpu: &Cuda, source: &str, name: &str) -> Result<Self> {
        call("Kernel::compile", &[]).run(|| Self::new(gpu, Language::Cuda, source, name))
    }

    /// Loads the kernel called `name` from PTX, such as the output of `nvcc --ptx`. This does not
    /// need NVRTC.
    ///
    /// ```no_run
    /// # use strida::{cuda::*, prelude::*};
    /// let ptx = std::fs::read_to_string("reverse.ptx").unwrap();
    /// let reverse = Kernel::from_ptx(&Cuda::new(0)?, &ptx, "reverse")?;
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Device`] if the driver rejects the PTX. [`Error::InvalidArgument`] if there is no
    /// kernel called `name`, or if either string contains a NUL.
    pub fn from_ptx(gpu: &Cuda, ptx: &str, name: &str) -> Result<Self> {
        call("Kernel::from_ptx", &[]).run(|| Self::new(gpu, Language::Ptx, ptx, name))
    }

    fn new(gpu: &Cuda, language: Language, source: &str, name: &str) -> Result<Self> {
        let kernel = UserKernel::new(driver_of(gpu), language, source, name)?;
        Ok(Self { gpu: gpu.clone(), name: name.into(), kernel })
    }

    /// Starts building a launch with the grid size `blocks` and the block size `threads`. Each has
    /// one to three dimensions.
    pub fn launch<const G: usize, const B: usize>(
        &self,
        blocks: [u32; G],
        threads: [u32; B],
    ) -> Launch<'_> {
        const { assert!(1 <= G && G <= 3 && 1 <= B && B <= 3, "a shape has one to three extents") };
        let shapes = [&blocks[..], &threads]
            .map(|shape| [0, 1, 2].map(|axis| *shape.get(axis).unwrap_or(&1)));
        Launch { kernel: self, shapes, shared_bytes: 0, arguments: Vec::new() }
    }
}

enum Argument<'a> {
    Input(Core),
    Output(&'a mut Core),
    Scalar(Scalar),
}

/// The arguments of a [`Kernel`], in the order of its parameters.
///
/// A tensor is passed as a pointer to dense, row-major elements. A tensor with any other layout is
/// copied first.
#[must_use = "nothing is launched until `run`"]
pub struct Launch<'a> {
    kernel: &'a Kernel,
    shapes: [[u32; 3]; 2],
    shared_bytes: u32,
    /// An output that cannot be written leaves an error here, for `run` to return.
    arguments: Vec<Result<Argument<'a>>>,
}

// An `Error` can hold a trait object, but nothing changes one through a shared `Launch`.
impl std::panic::RefUnwindSafe for Launch<'_> {}

impl<'a> Launch<'a> {
    fn with(mut self, argument: Result<Argument<'a>>) -> Self {
        self.arguments.push(argument);
        self
    }

    /// Appends a tensor that the kernel only reads.
    pub fn input<T: Element>(self, tensor: &CudaTensor<T>) -> Self {
        self.with(Ok(Argument::Input(tensor.core().clone())))
    }

    /// Appends a tensor that the kernel may read and write. Shared storage is copied first, so no
    /// other tensor sees the writes.
    pub fn output<T: Element>(self, tensor: &'a mut CudaTensor<T>) -> Self {
        self.with(tensor.core_mut().map(Argument::Output))
    }

    /// Appends a scalar, which is passed by value.
    pub fn scalar<T: Element>(self, value: T) -> Self {
        self.with(Ok(Argument::Scalar(Scalar::new(value))))
    }

    /// Sets the size in bytes of each block's `extern __shared__` array.
    pub fn shared_memory(self, shared_bytes: u32) -> Self {
        Self { shared_bytes, ..self }
    }

    /// Starts the kernel. A grid of no blocks does nothing.
    ///
    /// # Errors
    ///
    /// [`Error::DeviceMismatch`] if a tensor is on another GPU. With driver 550 or later,
    /// [`Error::InvalidArgument`] if the number or sizes of the arguments do not match the kernel's
    /// parameters.
    ///
    /// # Safety
    ///
    /// The arguments must have the types of the kernel's parameters. The kernel must stay within
    /// the bounds of its tensors, write only to outputs, and store only 0 or 1 in a `bool`. A fault
    /// in the kernel makes the device unusable until the process restarts.
    pub unsafe fn run(self) -> Result<()> {
        call("launch", &[]).run(|| {
            let backend = backend_of(&self.kernel.gpu);
            let prepare = |core: &mut Core, is_written: bool| {
                if !same_backend(core.backend(), backend) {
                    return Err(Error::device_mismatch(backend.name(), core.backend().name()));
                }
                *core = core.in_order(Order::RowMajor)?;
                let memory = if is_written {
                    core.make_writable()?.into_buffer()
                } else {
                    core.materialize()?
                }
                .memory();
                let offset =
                    if core.numel() == 0 { 0 } else { core.layout.offset() * core.dtype().size() };
                Ok(Parameter::Memory { memory, offset, is_written })
            };
            let mut arguments = self.arguments.into_iter().collect::<Result<Vec<_>>>()?;
            let parameters = arguments.iter_mut().map(|argument| match argument {
                Argument::Input(core) => prepare(core, false),
                Argument::Output(core) => prepare(core, true),
                Argument::Scalar(scalar) => Ok(Parameter::Scalar(*scalar)),
            });
            let parameters = parameters.collect::<Result<_>>()?;
            // SAFETY: the caller guarantees that the kernel is sound with these arguments, and
            // `arguments` keeps their buffers alive.
            unsafe { self.kernel.kernel.launch(self.shapes, self.shared_bytes, parameters) }
        })
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel")
            .field("gpu", &self.gpu)
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for Launch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Launch").field("kernel", self.kernel).finish_non_exhaustive()
    }
}
