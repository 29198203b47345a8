//! Operations that only host tensors have: borrowing elements, and comparing whole tensors.

use approx::{AbsDiffEq, RelativeEq, UlpsEq};

use crate::base::alloc::try_vec;
use crate::base::call::call;
use crate::base::dtype::Element;
use crate::base::error::{Error, Result, or_panic};
use crate::base::layout::Order;
use crate::device::Cpu;
use crate::tensor::Tensor;

impl<T: Element> Tensor<T, Cpu> {
    /// Borrows the elements as a slice, in logical order.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![[1, 2], [3, 4]].as_slice()?, [1, 2, 3, 4]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if the tensor is not row-major contiguous. A column or
    /// another part with gaps is contiguous only if it is a [small view](crate::manual::writes), so call
    /// [`contiguous`](Self::contiguous) first.
    pub fn as_slice(&self) -> Result<&[T]> {
        call("as_slice", &[self]).run(|| {
            if !self.is_row_major_contiguous() {
                let (shape, strides) = (self.shape(), self.strides());
                let reason = format!(
                    "shape {shape:?} with strides {strides:?} is not row-major contiguous; \
                     call `contiguous` first"
                );
                return Err(Error::argument(reason));
            }
            Ok(&self.core.host_storage()?[self.core.layout.offset()..][..self.numel()])
        })
    }

    /// Iterates over the elements in logical order.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![[1, 2], [3, 4]].t().iter()?.nth(1), Some(&3));
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias = "flat")]
    pub fn iter(&self) -> Result<impl ExactSizeIterator<Item = &T> + Clone> {
        call("iter", &[self]).run(|| Ok(self.as_array()?.into_iter()))
    }

    /// Calls `f` on each element in logical order, and returns a tensor of the results.
    ///
    /// This runs immediately, on one thread. Built-in operations are faster, because they fuse.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![3_u8, 4].map(|x| x.is_power_of_two())?, tensor![false, true]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[doc(alias("mapv", "vectorize"))]
    pub fn map<U: Element>(&self, mut f: impl FnMut(T) -> U) -> Result<Tensor<U, Cpu>> {
        call("map", &[self]).run(|| {
            let mut results = try_vec(self.numel())?;
            self.iter()?.for_each(|&x| results.push(f(x)));
            Tensor::from_vec_in(results, self.shape(), Order::RowMajor)
        })
    }

    #[track_caller]
    fn all_pairs(&self, other: &Self, holds: impl Fn(&T, &T) -> bool) -> bool {
        self.shape() == other.shape()
            && or_panic(self.iter()).zip(or_panic(other.iter())).all(|(a, b)| holds(a, b))
    }
}

/// Two tensors are equal if they have the same shape and equal elements, whatever their layouts.
///
/// # Panics
///
/// `==` and the comparisons of the `approx` crate panic if pending elements cannot be computed.
/// Call [`eval`](Tensor::eval) first to get an error instead.
impl<T: Element> PartialEq for Tensor<T, Cpu> {
    #[track_caller]
    fn eq(&self, other: &Self) -> bool {
        self.all_pairs(other, T::eq)
    }
}

impl<T: Element + AbsDiffEq<Epsilon: Clone>> AbsDiffEq for Tensor<T, Cpu> {
    type Epsilon = T::Epsilon;

    fn default_epsilon() -> T::Epsilon {
        T::default_epsilon()
    }

    #[track_caller]
    fn abs_diff_eq(&self, other: &Self, epsilon: T::Epsilon) -> bool {
        self.all_pairs(other, |a, b| a.abs_diff_eq(b, epsilon.clone()))
    }
}

impl<T: Element + RelativeEq<Epsilon: Clone>> RelativeEq for Tensor<T, Cpu> {
    fn default_max_relative() -> T::Epsilon {
        T::default_max_relative()
    }

    #[track_caller]
    fn relative_eq(&self, other: &Self, epsilon: T::Epsilon, max_relative: T::Epsilon) -> bool {
        self.all_pairs(other, |a, b| a.relative_eq(b, epsilon.clone(), max_relative.clone()))
    }
}

impl<T: Element + UlpsEq<Epsilon: Clone>> UlpsEq for Tensor<T, Cpu> {
    fn default_max_ulps() -> u32 {
        T::default_max_ulps()
    }

    #[track_caller]
    fn ulps_eq(&self, other: &Self, epsilon: T::Epsilon, max_ulps: u32) -> bool {
        self.all_pairs(other, |a, b| a.ulps_eq(b, epsilon.clone(), max_ulps))
    }
}
