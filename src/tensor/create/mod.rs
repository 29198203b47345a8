//! Making tensors.

use std::ops::Range;

use super::Tensor;
use crate::backend::{Buffer, cpu};
use crate::base::alloc::try_vec;
use crate::base::call::call;
use crate::base::dtype::{DType, Element, Float, Real, Scalar};
use crate::base::error::{Error, Result};
use crate::base::layout::{Dims, Layout, Order, Shape, check_size};
use crate::device::{Cpu, Device};
use crate::graph::Core;
use crate::ir::{Draw, Generator};

/// A host tensor from nested lists, up to rank 6.
///
/// ```
/// use strida::prelude::*;
///
/// let x = tensor![[1.0_f32, 2.0, 3.0], [4.0, 5.0, 6.0]];
/// assert_eq!(x.shape(), [2, 3]);
/// ```
#[macro_export]
macro_rules! tensor {
    ($($elements:tt)*) => {
        $crate::Tensor::<_, $crate::Cpu>::from($crate::ndarray::array![$($elements)*])
    };
}

/// Fills, ranges and random tensors are recipes: they take no memory until they are needed, and
/// after [`to`](Self::to) they are made on that device without touching the host's.
impl<T: Element> Tensor<T, Cpu> {
    /// Takes over a vector of elements in row-major order, without copying.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(Tensor::from_vec(vec![1, 2, 3, 4], [2, 2])?, tensor![[1, 2], [3, 4]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn from_vec(data: Vec<T>, shape: impl Shape) -> Result<Self> {
        call("from_vec", &[]).run(|| Self::from_vec_in(data, shape, Order::RowMajor))
    }

    /// Takes over a vector of elements in the given order, without copying.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let x = Tensor::from_vec_in(vec![1, 2, 3, 4], [2, 2], Order::ColMajor)?;
    /// assert_eq!(x, tensor![[1, 3], [2, 4]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn from_vec_in(data: Vec<T>, shape: impl Shape, order: Order) -> Result<Self> {
        call("from_vec_in", &[]).run(|| {
            let shape = shape.extents();
            check_size(shape)?;
            let layout = Layout::dense(shape, order);
            if layout.numel() != data.len() {
                let reason = format!(
                    "shape {shape:?} has {} elements, but the data has {}",
                    layout.numel(),
                    data.len()
                );
                return Err(Error::argument(reason));
            }
            Ok(Self::from_core(Core::from_buffer(Buffer::from_vec(data), layout), Cpu))
        })
    }

    /// Copies a slice of elements in row-major order.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(Tensor::from_slice(&[1, 2, 3, 4], [2, 2])?, tensor![[1, 2], [3, 4]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn from_slice(data: &[T], shape: impl Shape) -> Result<Self> {
        call("from_slice", &[]).run(|| {
            let mut elements = try_vec(data.len())?;
            elements.extend_from_slice(data);
            Self::from_vec(elements, shape)
        })
    }

    /// Calls `element` with each index, in row-major order.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let x = Tensor::from_fn([2, 2], |index| (10 * index[0] + index[1]) as u8)?;
    /// assert_eq!(x, tensor![[0, 1], [10, 11]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn from_fn(shape: impl Shape, mut element: impl FnMut(&[usize]) -> T) -> Result<Self> {
        call("from_fn", &[]).run(|| {
            let shape = shape.extents();
            check_size(shape)?;
            let len = shape.iter().product();
            let mut elements = try_vec(len)?;
            let mut index = Dims::from_elem(0, shape.len());
            for _ in 0..len {
                elements.push(element(&index));
                for (position, &extent) in index.iter_mut().zip(shape).rev() {
                    *position += 1;
                    if *position < extent {
                        break;
                    }
                    *position = 0;
                }
            }
            Self::from_vec(elements, shape)
        })
    }

    pub(crate) fn from_generator(shape: impl Shape, generator: Generator) -> Result<Self> {
        check_size(shape.extents())?;
        let layout = Layout::row_major(shape.extents());
        Ok(Self::from_core(Core::from_generator(cpu::backend(), T::DTYPE, layout, generator), Cpu))
    }

    /// Notes the range of `i64` elements, which can spare them the check as indices.
    pub(crate) fn known_within(mut self, range: Range<i128>) -> Self {
        if let (DType::I64, 0.., Ok(bound)) = (T::DTYPE, range.start, range.end.try_into()) {
            self.core = self.core.known_below(bound);
        }
        self
    }

    /// A tensor of rank 0.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(Tensor::scalar(7).shape(), [0; 0]);
    /// ```
    #[must_use]
    pub fn scalar(value: T) -> Self {
        Self::from_core(
            Core::filled(cpu::backend(), Layout::row_major(&[]), Scalar::new(value)),
            Cpu,
        )
    }

    /// All zeros, or all `false`.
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

    /// All ones, or all `true`.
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

    /// One value throughout.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(Tensor::full([2], 7)?, tensor![7, 7]);
    /// # Ok::<(), strida::Error>(())
    /// ```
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
    pub fn eye(n: usize) -> Result<Self> {
        call("eye", &[]).run(|| Self::from_generator([n, n], Generator::Eye(n)))
    }
}

impl<T: Real> Tensor<T, Cpu> {
    /// `start`, `start + step` and so on, up to but not including `stop`.
    ///
    /// With a fractional step, rounding decides whether `stop` is just reached: prefer [`linspace`](Self::linspace).
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(Tensor::arange(5, -2, -3)?, tensor![5, 2, -1]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn arange(start: T, stop: T, step: T) -> Result<Self> {
        call("arange", &[]).run(|| {
            let bounds = [start, stop, step];
            let range = if T::DTYPE.is_float() {
                float_range(T::DTYPE, bounds.map(|bound| Scalar::new(bound).to_f64()))
            } else {
                let generator =
                    Generator::IntegerRange { start: Scalar::new(start), step: Scalar::new(step) };
                integer_range_len(bounds.map(|bound| bound.to_i128().expect("an integer")))
                    .map(|len| (len, generator))
            };
            let endless = || {
                Error::argument(format!(
                    "steps of {step} from {start} to {stop} are too many to count"
                ))
            };
            let (len, generator) = range.ok_or_else(endless)?;
            let range = Self::from_generator([len], generator)?;
            Ok(match [start, stop].map(|bound| bound.to_i128().unwrap_or(-1)) {
                [first, end] if first <= end => range.known_within(first..end),
                [first, end] => range.known_within(end + 1..first.saturating_add(1)),
            })
        })
    }
}

impl Tensor<i64, Cpu> {
    pub(crate) fn from_draw(shape: impl Shape, draw: Draw) -> Result<Self> {
        check_size(shape.extents())?;
        Ok(Self::from_core(
            Core::from_draw(cpu::backend(), Layout::row_major(shape.extents()), draw),
            Cpu,
        ))
    }
}

fn integer_range_len([start, stop, step]: [i128; 3]) -> Option<usize> {
    let distance = ((stop - start) * step.signum()).max(0).unsigned_abs();
    (step != 0).then(|| distance.div_ceil(step.unsigned_abs()).try_into().ok())?
}

fn float_range(dtype: DType, [start, stop, step]: [f64; 3]) -> Option<(usize, Generator)> {
    let steps = (stop - start) / step;
    if !(steps.is_finite() && step.is_finite()) {
        return None;
    }
    let mut len = steps.ceil().max(0.0);
    // The arguments were rounded to a narrow type, which can leave a sliver of a step at the end.
    if dtype != DType::F64
        && len > steps.max(1.0)
        && Scalar::float(dtype, start + (len - 1.0) * step).to_f64() == stop
    {
        len -= 1.0;
    }
    Some((len as usize, Generator::FloatRange { start, step, last: 0, end: start }))
}

impl<T: Float> Tensor<T, Cpu> {
    /// `n` evenly spaced values, of which the first is `start` and the last is `stop`.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(Tensor::linspace(0.0, 1.0, 5)?, tensor![0.0, 0.25, 0.5, 0.75, 1.0]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn linspace(start: T, stop: T, n: usize) -> Result<Self> {
        call("linspace", &[]).run(|| {
            let [start, stop] = [start, stop].map(|bound| Scalar::new(bound).to_f64());
            if !(stop - start).is_finite() {
                return Err(Error::argument(format!("{start} to {stop} is not a finite range")));
            }
            let last = n.saturating_sub(1);
            let (step, end) =
                if last == 0 { (0.0, start) } else { ((stop - start) / last as f64, stop) };
            Self::from_generator([n], Generator::FloatRange { start, step, last, end })
        })
    }
}

impl<T: Element, D: Device> Tensor<T, D> {
    /// Zeros of this shape on this device, in the order that a copy would have.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![4, 5].zeros_like(), tensor![0, 0]);
    /// ```
    #[must_use]
    pub fn zeros_like(&self) -> Self {
        self.filled_like(Scalar::zero(T::DTYPE))
    }

    /// Ones of this shape on this device.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![4, 5].ones_like(), tensor![1, 1]);
    /// ```
    #[must_use]
    pub fn ones_like(&self) -> Self {
        self.filled_like(Scalar::one(T::DTYPE))
    }

    /// One value throughout, with this shape on this device.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![4, 5].full_like(9), tensor![9, 9]);
    /// ```
    #[must_use]
    pub fn full_like(&self, value: T) -> Self {
        self.filled_like(Scalar::new(value))
    }

    /// One value throughout, on this device. The shape is known to be of a valid size.
    pub(crate) fn filled<U: Element>(&self, shape: impl Shape, value: Scalar) -> Tensor<U, D> {
        self.wrap(Core::filled(self.core.backend(), Layout::row_major(shape.extents()), value))
    }

    /// `len` whole numbers from `start` on, on this device.
    pub(crate) fn index_range(&self, start: i64, len: usize) -> Result<Tensor<i64, D>> {
        let generator =
            Generator::IntegerRange { start: Scalar::new(start), step: Scalar::new(1_i64) };
        let range = i128::from(start)..i128::from(start) + len as i128;
        Tensor::from_generator([len], generator)?.known_within(range).to(self.device())
    }

    fn filled_like(&self, value: Scalar) -> Self {
        self.wrap(Core::filled(self.core.backend(), self.core.layout.packed(), value))
    }
}
