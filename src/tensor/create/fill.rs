//! Constant tensors and the identity matrix.

use crate::backend::cpu;
use crate::base::call::call;
use crate::base::dtype::{Element, Scalar};
use crate::base::error::Result;
use crate::base::layout::{Layout, Shape};
use crate::device::{Cpu, Device};
use crate::graph::Core;
use crate::ir::Generator;
use crate::tensor::Tensor;

/// Constant tensors, ranges and random tensors are lazy: they take no memory until their elements
/// are needed. After [`to`](Self::to), they are generated directly on the target device.
impl<T: Element> Tensor<T, Cpu> {
    /// A tensor of rank 0.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(Tensor::scalar(7).shape(), [0; 0]);
    /// ```
    #[doc(alias = "arr0")]
    #[must_use]
    pub fn scalar(value: T) -> Self {
        Self::from_core(
            Core::filled(cpu::backend(), Layout::row_major(&[]), Scalar::new(value)),
            Cpu,
        )
    }

    /// A tensor filled with zeros, or with `false`.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(Tensor::<f32>::zeros([1, 2])?, tensor![[0.0, 0.0]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn zeros(shape: impl Shape) -> Result<Self> {
        call("zeros", &[])
            .run(|| Self::from_generator(shape, Generator::Fill(Scalar::zero(T::DTYPE))))
    }

    /// A tensor filled with ones, or with `true`.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(Tensor::<u8>::ones([3])?, tensor![1, 1, 1]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn ones(shape: impl Shape) -> Result<Self> {
        call("ones", &[])
            .run(|| Self::from_generator(shape, Generator::Fill(Scalar::one(T::DTYPE))))
    }

    /// A tensor filled with `value`.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(Tensor::full([2], 7)?, tensor![7, 7]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "from_elem")]
    pub fn full(shape: impl Shape, value: T) -> Result<Self> {
        call("full", &[]).run(|| Self::from_generator(shape, Generator::Fill(Scalar::new(value))))
    }

    /// The `n` by `n` identity matrix.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(Tensor::<i32>::eye(2)?, tensor![[1, 0], [0, 1]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "identity")]
    pub fn eye(n: usize) -> Result<Self> {
        call("eye", &[]).run(|| Self::from_generator([n, n], Generator::Eye(n)))
    }
}

impl<T: Element, D: Device> Tensor<T, D> {
    /// A tensor of zeros with this tensor's shape and device, and the memory order that
    /// [`copy`](Self::copy) would give.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![4, 5].zeros_like(), tensor![0, 0]);
    /// ```
    #[must_use]
    pub fn zeros_like(&self) -> Self {
        self.filled_like(Scalar::zero(T::DTYPE))
    }

    /// A tensor of ones with this tensor's shape and device.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![4, 5].ones_like(), tensor![1, 1]);
    /// ```
    #[must_use]
    pub fn ones_like(&self) -> Self {
        self.filled_like(Scalar::one(T::DTYPE))
    }

    /// A tensor filled with `value`, with this tensor's shape and device.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![4, 5].full_like(9), tensor![9, 9]);
    /// ```
    #[must_use]
    pub fn full_like(&self, value: T) -> Self {
        self.filled_like(Scalar::new(value))
    }

    /// A constant tensor on this tensor's device. `shape` must have passed `check_size`.
    pub(crate) fn filled<U: Element>(&self, shape: impl Shape, value: Scalar) -> Tensor<U, D> {
        self.wrap(Core::filled(self.core.backend(), Layout::row_major(shape.extents()), value))
    }

    fn filled_like(&self, value: Scalar) -> Self {
        self.wrap(Core::filled(self.core.backend(), self.core.layout.packed(), value))
    }
}
