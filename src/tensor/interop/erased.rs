//! Tensors of several element types in one collection.

use std::fmt;
#[cfg(feature = "io")]
use std::io::{self, Write};

use crate::backend::cpu;
use crate::base::dtype::{DType, Element};
use crate::base::error::Result;
#[cfg(feature = "io")]
use crate::base::layout::{Layout, Order};
use crate::device::{Cpu, Device};
use crate::graph::Core;
use crate::tensor::Tensor;

/// A stored host tensor whose element type is known only at run time.
#[derive(Clone)]
pub(crate) struct Erased(pub(crate) Core);

impl Erased {
    pub(crate) fn of<T: Element, D: Device>(tensor: &Tensor<T, D>) -> Result<Self> {
        Self::of_core(&tensor.core)
    }

    /// Not inlined, so that it is compiled once and not for each type.
    #[inline(never)]
    fn of_core(core: &Core) -> Result<Self> {
        core.to(cpu::backend())?.in_memory().map(Self)
    }

    pub(crate) fn dtype(&self) -> DType {
        self.0.dtype()
    }

    pub(crate) fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    /// The elements, converted if they have another type.
    pub(crate) fn cast<T: Element>(&self) -> Tensor<T> {
        Tensor::from_core(self.0.clone().deferred_cast(T::DTYPE), Cpu)
    }
}

#[cfg(feature = "io")]
impl Erased {
    /// Takes over a host buffer whose elements are in the given order.
    pub(crate) fn from_buffer(
        buffer: crate::backend::Buffer,
        shape: &[usize],
        order: Order,
    ) -> Result<Self> {
        crate::tensor::create::data::shaped(buffer, shape, order).map(Self)
    }

    /// Like [`Self::cast`], but refuses to drop imaginary parts that the caller may not know of.
    pub(crate) fn converted<T: Element>(&self) -> Result<Tensor<T>> {
        if self.dtype().is_complex() && !T::DTYPE.is_complex() {
            let reason = format!(
                "the file holds {}, whose imaginary parts {} would lose",
                self.dtype(),
                T::DTYPE
            );
            return Err(crate::Error::argument(reason));
        }
        Ok(self.cast())
    }

    /// The order in which the elements are cheapest to write.
    pub(crate) fn order(&self) -> Order {
        self.0.layout.copy_order()
    }

    /// Writes the elements' bytes in `order`.
    pub(crate) fn write_bytes(&self, order: Order, stream: &mut dyn Write) -> io::Result<()> {
        let layout = &self.0.layout;
        let view = if order == Order::ColMajor { layout.transposed() } else { layout.clone() };
        self.write_view(view, stream)
    }

    /// A view that is not dense must be copied first. It can be far larger than its buffer, so it
    /// is copied a few rows at a time.
    fn write_view(&self, view: Layout, stream: &mut dyn Write) -> io::Result<()> {
        const MAX_COPIED_ELEMENTS: usize = 1 << 20;
        let (len, size) = (view.numel(), self.dtype().size());
        if len == 0 {
            return Ok(());
        } else if len <= MAX_COPIED_ELEMENTS || view.is_dense(Order::RowMajor) {
            let dense = self.0.view(view).in_order(Order::RowMajor).map_err(io::Error::other)?;
            let bytes = dense.host_bytes().map_err(io::Error::other)?;
            return stream.write_all(&bytes[dense.layout.offset() * size..][..len * size]);
        }
        let shape = view.shape();
        let axis = shape.iter().position(|&extent| extent > 1).expect("there are many elements");
        let rows = shape[axis];
        let step = (MAX_COPIED_ELEMENTS / (len / rows)).max(1);
        (0..rows).step_by(step).try_for_each(|first| {
            self.write_view(view.narrowed(axis, first..rows.min(first + step)), stream)
        })
    }
}

impl fmt::Debug for Erased {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.dtype(), self.shape())
    }
}
