//! Lends a host tensor's elements as a slice, and copies between host memory and a device.

use std::marker::PhantomData;
use std::slice;

use ndarray::{ArrayView, ArrayViewMut, Dimension};

use super::writable::Writable;
use crate::backend::{BackendRef, Buffer, DirectCopy, Job, Map, Transfer, View, cpu};
use crate::base::dtype::Element;
use crate::base::error::Result;
use crate::base::layout::{Layout, Order};
use crate::graph::core::Core;
use crate::graph::policy::{self, MAX_EAGER_LEN};
use crate::ir::Address;

/// Borrowed host elements of any type and strides. If `IS_MUT` is true, the elements may be
/// written, and the layout repeats none of them.
pub(crate) struct HostView<'a, const IS_MUT: bool>(View, PhantomData<&'a ()>);

impl<const IS_MUT: bool> HostView<'_, IS_MUT> {
    fn at<T: Element>(first: *const T, shape: &[usize], strides: &[isize]) -> Self {
        let layout = Layout::from_lowest(shape, strides);
        let memory = Address(first.wrapping_sub(layout.offset()).cast_mut().cast());
        Self(View { memory, dtype: T::DTYPE, layout }, PhantomData)
    }

    pub fn layout(&self) -> &Layout {
        &self.0.layout
    }

    /// The same elements in another shape of that size, if strides can describe it.
    pub fn reshaped(self, shape: &[usize]) -> Option<Self> {
        let is_same_size = self.0.layout.numel() == shape.iter().product::<usize>();
        let layout = is_same_size.then(|| self.0.layout.reshaped(shape))??;
        Some(Self(View { layout, ..self.0 }, PhantomData))
    }

    /// Arranges the axes so that visiting them in row-major order follows the storage of a tensor
    /// that is dense in `order`.
    fn along_storage(&self, order: Order) -> View {
        let layout = if order == Order::ColMajor {
            self.0.layout.transposed()
        } else {
            self.0.layout.clone()
        };
        View { layout, ..self.0 }
    }

    fn matches(&self, tensor: &Core) -> bool {
        self.0.dtype == tensor.dtype() && self.0.layout.shape() == tensor.shape()
    }
}

impl<'a, T: Element, Dim: Dimension> From<ArrayView<'a, T, Dim>> for HostView<'a, false> {
    fn from(view: ArrayView<'a, T, Dim>) -> Self {
        Self::at(view.as_ptr(), view.shape(), view.strides())
    }
}

impl<'a, T: Element, Dim: Dimension> From<ArrayViewMut<'a, T, Dim>> for HostView<'a, true> {
    fn from(mut view: ArrayViewMut<'a, T, Dim>) -> Self {
        Self::at(view.as_mut_ptr(), view.shape(), view.strides())
    }
}

/// Copies between host elements and a tensor that is dense in `order`.
///
/// # Safety
///
/// The source must be initialised, and nothing else may use the destination during the call.
unsafe fn transfer<const IS_DOWNLOAD: bool>(
    host: &HostView<IS_DOWNLOAD>,
    tensor: &Core,
    order: Order,
) -> Result<()> {
    assert!(host.matches(tensor) && tensor.layout.is_dense(order));
    if tensor.numel() == 0 {
        return Ok(());
    }
    let (device, start) = (tensor.stored_view()?.memory, tensor.layout.offset());
    let transfer =
        Transfer { host: host.along_storage(order), device, start, is_download: IS_DOWNLOAD };
    // SAFETY: both sides are borrowed for this call, and have the same type and shape. The caller
    // guarantees that the source is initialised and that nothing else uses the destination.
    tensor.backend().transfer(&unsafe { Job::new(transfer) })
}

impl Core {
    /// The whole buffer of a host tensor, which may hold more elements than the tensor views.
    #[inline(always)]
    pub fn host_storage<T: Element>(&self) -> Result<&[T]> {
        let buffer = self.materialize()?;
        assert!(cpu::is_host_memory(buffer) && buffer.dtype() == T::DTYPE);
        // SAFETY: a stored node's buffer is initialised, and its type was checked above. The slice
        // borrows this tensor, whose reference to the node prevents any write in place.
        Ok(unsafe { slice::from_raw_parts(buffer.memory().0.cast(), buffer.len()) })
    }

    /// The element at a storage position, if it is host memory that can be read without waiting.
    #[inline(always)]
    pub fn ready_element<T: Element>(&self, position: usize) -> Option<&T> {
        let buffer = self.buffer().filter(|buffer| cpu::is_ready(buffer))?;
        // SAFETY: as in `host_storage`, for an element that is within the buffer.
        (buffer.dtype() == T::DTYPE && position < buffer.len())
            .then(|| unsafe { &*buffer.memory().0.cast::<T>().add(position) })
    }

    /// Like [`Self::ready_element`], if it can also be written in place. Otherwise `self` is given back.
    #[inline(always)]
    pub fn ready_element_mut<T: Element>(
        &mut self,
        position: Option<usize>,
    ) -> Result<&mut T, &mut Self> {
        let ready =
            position.filter(|&at| self.ready_element::<T>(at).is_some() && self.is_writable_now());
        let Some((position, memory)) = ready.zip(self.buffer().map(Buffer::memory)) else {
            return Err(self);
        };
        self.bound = None;
        // SAFETY: the element is within the buffer, and only the mutably borrowed tensor can reach it.
        Ok(unsafe { &mut *memory.0.cast::<T>().add(position) })
    }

    /// Like [`Self::host_storage`], as bytes.
    #[cfg(feature = "io")]
    pub fn host_bytes(&self) -> Result<&[u8]> {
        let buffer = self.materialize()?;
        assert!(buffer.backend().is_host());
        // SAFETY: a stored node's buffer is initialised, and no element type has padding. The slice
        // borrows this tensor, whose reference to the node prevents any write in place.
        Ok(unsafe {
            slice::from_raw_parts(buffer.memory().0.cast(), buffer.len() * self.dtype().size())
        })
    }

    /// Returns the whole buffer as a vector, together with the tensor's layout in it. The elements
    /// are copied only if the buffer is shared or pinned, or the layout repeats an element.
    pub fn into_host_storage<T: Element>(self) -> Result<(Vec<T>, Layout)> {
        let (buffer, layout) = self.into_buffer()?;
        // SAFETY: the buffer comes from a stored node, so it is initialised.
        Ok((unsafe { buffer.into_vec()? }, layout))
    }

    pub(in crate::graph) fn host_view(&self) -> Result<HostView<'_, false>> {
        assert!(self.backend().is_host());
        Ok(HostView(self.stored_view()?, PhantomData))
    }

    /// Copies `source` into a new tensor. `layout` must be row-major or column-major.
    pub fn from_host(
        source: &HostView<false>,
        backend: BackendRef,
        layout: Layout,
    ) -> Result<Self> {
        let tensor =
            Self::from_buffer(Buffer::allocate(backend, source.0.dtype, layout.numel())?, layout);
        // SAFETY: a `HostView` is initialised, and nothing else can reach the new tensor. The
        // tensor is returned only if the transfer has written all of it.
        unsafe { transfer(source, &tensor, tensor.layout.copy_order()) }.map(|()| tensor)
    }

    /// Copies every element to `target`, which has this tensor's type and shape.
    pub fn copy_to_host(&self, target: HostView<true>) -> Result<()> {
        assert!(target.matches(self));
        let backend = self.backend();
        if self.node.inspect(|pending| policy::is_stored_to_download(pending)) == Some(true) {
            self.materialize()?;
        }
        if self.numel() == 0 {
            return Ok(());
        } else if backend.is_host() {
            let lowered = self.lower()?;
            let map = Map { program: lowered.checked(backend), target: &target.0 };
            // SAFETY: `lowered` keeps the checked inputs alive. The target is borrowed mutably, so
            // it overlaps no input, and it has the program's type and shape.
            return backend.map(&unsafe { Job::new(map) });
        }
        // A GPU rearranges elements much faster than the host, so they are put in the target's
        // order before the download.
        let order = target.layout().preferred_order().unwrap_or_default();
        let dense = match self.buffer() {
            Some(_) => self.in_order(order)?,
            None => self.copy_as(Layout::dense(self.shape(), order))?,
        };
        // SAFETY: `dense` is stored, and so initialised. The target is borrowed mutably.
        unsafe { transfer(&target, &dense, order) }
    }

    /// Copies the elements into a new host buffer. `layout` must be dense and have this tensor's
    /// shape.
    pub(in crate::graph) fn to_host_buffer(&self, layout: Layout) -> Result<Buffer> {
        let buffer = Buffer::allocate(cpu::backend(), self.dtype(), self.numel())?;
        assert!(layout.shape() == self.shape() && layout.fills(buffer.len()));
        self.copy_to_host(HostView(buffer.view(layout), PhantomData)).map(|()| buffer)
    }

    /// Copies the elements into a vector, in row-major order.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        if self.numel() <= MAX_EAGER_LEN
            && self.buffer().is_some_and(cpu::is_ready)
            && self.layout.is_dense(Order::RowMajor)
        {
            return Ok(self.host_storage()?[self.layout.offset()..][..self.numel()].to_vec());
        }
        let buffer = self.to_host_buffer(Layout::row_major(self.shape()))?;
        // SAFETY: the copy has written every element.
        unsafe { buffer.into_vec() }
    }

    /// Like [`Self::to_vec`], but without a copy if the elements fill a host buffer in that order and
    /// no other tensor shares it.
    pub fn into_vec<T: Element>(self) -> Result<Vec<T>> {
        let fills_buffer = self.layout.is_dense(Order::RowMajor) && self.numel() == self.node.len;
        if fills_buffer && self.backend().is_host() {
            return Ok(self.into_host_storage()?.0);
        }
        self.to_vec()
    }

    /// Whether these elements are contiguous in pinned memory, so that `gpu` can copy to or from
    /// them asynchronously.
    pub(in crate::graph) fn is_pinned_for(&self, gpu: BackendRef) -> bool {
        self.buffer().is_some_and(|buffer| buffer.pinned().is_some())
            && gpu.capabilities().concurrency.is_some()
            && self.numel() > 0
            && self.layout.is_contiguous()
    }

    /// Starts to copy this tensor into a new one on `gpu`, and returns without waiting. This tensor
    /// must be [pinned for](Self::is_pinned_for) `gpu`.
    pub(in crate::graph) fn start_upload(&self, gpu: BackendRef) -> Result<Self> {
        let mut tensor = Self::from_buffer(
            Buffer::allocate(gpu, self.dtype(), self.numel())?,
            self.layout.packed(),
        );
        tensor.make_writable()?.start_copy(self).map(|()| tensor)
    }
}

impl<'a> Writable<'a> {
    /// The whole buffer of a host tensor, as a mutable slice.
    #[inline]
    pub fn into_host_storage<T: Element>(self) -> &'a mut [T] {
        let buffer = self.into_buffer();
        assert!(buffer.backend().is_host() && buffer.dtype() == T::DTYPE);
        // SAFETY: the buffer is initialised, and only the mutably borrowed tensor can reach it.
        unsafe { slice::from_raw_parts_mut(buffer.memory().0.cast(), buffer.len()) }
    }

    pub(in crate::graph) fn into_host_view(self) -> HostView<'a, true> {
        assert!(self.tensor().backend().is_host());
        HostView(self.view(self.tensor().layout.clone()), PhantomData)
    }

    /// Overwrites every element of a contiguous tensor.
    pub(in crate::graph) fn upload(self, source: &HostView<false>) -> Result<()> {
        // SAFETY: a `HostView` is initialised, and `self` has exclusive use of the destination.
        unsafe { transfer(source, self.tensor(), self.tensor().layout.copy_order()) }
    }

    /// Starts an asynchronous copy that overwrites every element. One of the two tensors must be
    /// pinned for the other's GPU, and both must be dense in the same order.
    pub(in crate::graph) fn start_copy(self, source: &Core) -> Result<()> {
        let is_download = self.tensor().backend().is_host();
        let (on_host, on_gpu) =
            if is_download { (self.tensor(), source) } else { (source, self.tensor()) };
        assert!(on_host.is_pinned_for(on_gpu.backend()) && on_gpu.layout.is_contiguous());
        assert!(on_host.numel() == on_gpu.numel() && on_host.dtype() == on_gpu.dtype());
        let (buffer, size) = (on_host.materialize()?, on_host.dtype().size());
        let copy = DirectCopy {
            host: Address(buffer.memory().0.wrapping_add(on_host.layout.offset() * size)),
            device: on_gpu.stored_view()?.memory,
            device_offset: on_gpu.layout.offset() * size,
            bytes: on_host.numel() * size,
            is_download,
        };
        let concurrency = on_gpu.backend().capabilities().concurrency.expect("that was checked");
        // SAFETY: both sides are contiguous, in bounds and of equal size, and `self` has exclusive
        // use of the destination. The copy outlives this call, so it is recorded in the pinned
        // buffer below, whose later uses and drop wait for it. The GPU's back end orders its own
        // side.
        let end = concurrency.start_copy(&unsafe { Job::new(copy) })?;
        buffer.pinned().expect("that was checked").add_copy(end, is_download);
        Ok(())
    }
}
