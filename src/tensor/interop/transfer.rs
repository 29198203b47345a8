//! Moving tensors between devices.

use crate::base::call::call;
use crate::base::dtype::Element;
use crate::base::error::{Error, Result};
use crate::device::{AnyDevice, Cpu, Cuda, Device, backend_of};
use crate::tensor::{CudaTensor, Tensor};

impl<T: Element, D: Device> Tensor<T, D> {
    /// Returns this tensor on `device`. Nothing is copied if it is already there.
    ///
    /// A contiguous row- or column-major tensor keeps its strides, and any other tensor becomes
    /// row-major. Constant tensors, ranges and random tensors are generated on the target device
    /// instead of being copied.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let device = AnyDevice::best()?;
    /// let x = tensor![1.0_f32, 2.0].to(&device)?;
    /// assert_eq!((x * 2.0).cpu()?, tensor![2.0, 4.0]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "to_device")]
    pub fn to<E: Device>(&self, device: &E) -> Result<Tensor<T, E>> {
        call("to", &[self])
            .run(|| Ok(Tensor::from_core(self.core.to(backend_of(device))?, device.clone())))
    }

    /// Overwrites every element from a tensor on any device. The write is in place unless the
    /// storage is shared.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let mut x = tensor![1, 2].to(&AnyDevice::best()?)?;
    /// x.copy_from_tensor(&tensor![3, 4])?;
    /// assert_eq!(x.to_vec()?, [3, 4]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::ShapeMismatch`] if the shapes differ. `source` is not broadcast.
    #[doc(alias = "copy_")]
    pub fn copy_from_tensor<E: Device>(&mut self, source: &Tensor<T, E>) -> Result<()> {
        call("copy_from_tensor", &[self, source]).run(|| {
            if self.shape() != source.shape() {
                return Err(Error::shapes(self.shape(), source.shape(), "they must be equal"));
            }
            self.core_mut()?.overwrite(&source.core)
        })
    }

    /// The same tensor, with its device's type erased.
    pub(crate) fn on_any_device(&self) -> Tensor<T, AnyDevice> {
        Tensor::from_core(self.core.clone(), self.device.erased())
    }

    /// Whether this tensor's device computes in `f64`.
    pub(crate) fn has_f64(&self) -> bool {
        self.core.backend().check_type(crate::DType::F64).is_ok()
    }

    /// Returns this tensor on the host.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let x = tensor![1, 2].to(&AnyDevice::best()?)?;
    /// assert_eq!((x + 1).cpu()?, tensor![2, 3]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn cpu(&self) -> Result<Tensor<T, Cpu>> {
        call("cpu", &[self]).run(|| self.to(&Cpu))
    }

    /// Returns this tensor on an NVIDIA GPU.
    ///
    /// A tensor that is already on one stays there. Any other goes to the GPU whose number
    /// `STRIDA_DEVICE` gives, or else to the GPU that had the most free memory at the first such
    /// call.
    ///
    /// ```no_run
    /// # use strida::prelude::*;
    /// let x: CudaTensor<f32> = tensor![1.0, 2.0].cuda()?;
    /// assert_eq!(x.sum(..)?.item()?, 3.0);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Unavailable`] if there is no usable NVIDIA GPU, or the `cuda` feature is off.
    pub fn cuda(&self) -> Result<CudaTensor<T>> {
        call("cuda", &[self]).run(|| {
            let device =
                self.device.as_cuda().map_or_else(Cuda::preferred, |device| Ok(device.clone()));
            device.and_then(|device| self.to(&device))
        })
    }
}
