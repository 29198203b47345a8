//! Element-wise operations that a user defines.

use std::any::TypeId;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Mutex;

use super::operand::argument;
use crate::backend::cpu::custom_loop;
use crate::base::call::call;
use crate::base::dtype::Element;
use crate::base::error::{Error, Result};
use crate::base::lock::lock;
use crate::device::Device;
use crate::graph::Function;
use crate::ir::Custom;
use crate::tensor::Tensor;

/// A user-defined element-wise operation, which takes one to three operands of type `T` and returns
/// a `U`. It is deferred and fused exactly as the built-in operations are.
///
/// ```
/// use strida::Elementwise;
/// use strida::prelude::*;
///
/// // SAFETY: the expression is plain arithmetic.
/// let fused = unsafe { Elementwise::new("fma(x, y, z)", |[x, y, z]: [f32; 3]| x.mul_add(y, z))? };
/// let a = tensor![1.0_f32, 2.0].to(&AnyDevice::best()?)?;
/// assert_eq!(fused.apply([&a, &a, &-&a])?.sum(..)?.item()?, 2.0);
/// # Ok::<(), strida::Error>(())
/// ```
#[doc(alias("ufunc", "ElementwiseKernel"))]
#[derive(Clone, Copy)]
pub struct Elementwise<T: Element, const N: usize, U: Element = T> {
    custom: &'static Custom,
    signature: PhantomData<fn([T; N]) -> U>,
}

impl<T: Element, const N: usize, U: Element> Elementwise<T, N, U> {
    /// Defines an operation by two implementations: GPUs compute `expression`, and the host calls
    /// `function`. Nothing checks that the two agree.
    ///
    /// `expression` is C code in the variables `x`, `y` and `z`, and may call the functions of CUDA
    /// or OpenCL. It may also name the types `f32`, `u8` and so on. It is compiled when a result is
    /// first needed, and a compile error is then returned with the compiler's log. Each distinct
    /// expression stays in memory until the process ends.
    ///
    /// `function` may not capture anything, so pass a value that varies as a scalar tensor. It runs
    /// on several threads while the result is locked, so it must not use tensors.
    ///
    /// # Safety
    ///
    /// `expression` is pasted into a kernel unchanged. It must be a single expression that accesses
    /// no memory and is defined for every input. Never take it from an untrusted source.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if `expression` contains a NUL byte, or if `T` or `U` is a 16-bit
    /// float. For those types, define the operation for `f32` and cast.
    pub unsafe fn new<F>(expression: &str, function: F) -> Result<Self>
    where
        F: Fn([T; N]) -> U + Copy + Send + Sync + 'static,
    {
        call("Elementwise::new", &[]).run(|| {
            static DEFINED: Mutex<Vec<(TypeId, &'static Custom)>> = Mutex::new(Vec::new());
            const { assert!(1 <= N && N <= 3, "an operation has one to three operands") };
            let reject_unsupported = |reason| Err(Error::argument(reason));
            if T::DTYPE.is_half() || U::DTYPE.is_half() {
                return reject_unsupported(
                    "kernels have no 16-bit floats; define it for f32, and cast",
                );
            }
            if expression.contains('\0') {
                return reject_unsupported("the expression holds a NUL");
            }
            // Kernels are cached by the definition's address, so an equal definition must reuse it.
            let mut defined = lock(&DEFINED);
            let id = TypeId::of::<F>();
            let known = defined
                .iter()
                .find(|known| known.0 == id && known.1.device_expression == expression);
            let custom = known.map(|known| known.1).unwrap_or_else(|| {
                let custom = Custom {
                    host_loop: custom_loop(function),
                    device_expression: expression.into(),
                };
                let custom: &Custom = Box::leak(Box::new(custom));
                defined.push((id, custom));
                custom
            });
            Ok(Self { custom, signature: PhantomData })
        })
    }

    /// Applies the operation to each element of the operands, which broadcast together.
    pub fn apply<D: Device>(&self, operands: [&Tensor<T, D>; N]) -> Result<Tensor<U, D>> {
        operands[0].computed("apply", Function::Custom(self.custom), operands.map(argument))
    }
}

impl<T: Element, const N: usize, U: Element> fmt::Debug for Elementwise<T, N, U> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Elementwise").field(&self.custom.device_expression).finish()
    }
}
