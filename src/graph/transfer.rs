//! Moving elements between devices, and to and from host memory that is not a tensor's.

use super::Core;
use super::node::{Function, Pending};
use crate::backend::{BackendRef, Buffer, DirectCopy, Pinned, View, cpu, same_backend};
use crate::base::dtype::DType;
use crate::base::error::Result;
use crate::base::layout::{Layout, Order};
use crate::ir::{Address, Generator};

/// The view whose logical order is the storage order of a dense tensor in `order`.
fn along_storage(view: &View, order: Order) -> View {
    let layout =
        if order == Order::ColMajor { view.layout.transposed() } else { view.layout.clone() };
    View { layout, ..*view }
}

impl Core {
    pub fn to(&self, target: BackendRef) -> Result<Self> {
        if same_backend(self.backend(), target) {
            return Ok(self.clone());
        }
        Ok(Self { bound: self.bound, ..self.moved_to(target)? })
    }

    fn moved_to(&self, target: BackendRef) -> Result<Self> {
        target.check_type(self.dtype())?;
        if let Some(replayed) = self.replayed_on(target) {
            return Ok(replayed);
        }
        let layout = self.layout.packed();
        if self.is_pinned_for(target) {
            let arriving =
                Self::from_buffer(Buffer::allocate(target, self.dtype(), self.numel())?, layout);
            // SAFETY: the buffer is new.
            return unsafe { self.start_copy(&arriving, false) }.map(|()| arriving);
        }
        if self.backend().is_host() {
            let source = self.in_memory()?;
            // SAFETY: `source` keeps the view alive.
            return unsafe { Self::from_host(&source.stored_view()?, target, layout) };
        }
        let buffer = Buffer::allocate(cpu::backend(), self.dtype(), self.numel())?;
        // SAFETY: the buffer is new.
        unsafe { self.in_memory()?.copy_to_host(&buffer.view(layout.clone()))? };
        Self::from_buffer(buffer, layout).to(target)
    }

    /// Whether `gpu` can copy these elements, or over them, as they lie.
    fn is_pinned_for(&self, gpu: BackendRef) -> bool {
        self.buffer().is_some_and(|buffer| buffer.pinned().is_some())
            && gpu.takes_pinned()
            && self.numel() > 0
            && self.layout.is_contiguous()
    }

    /// Starts a copy between this pinned tensor and one on a GPU.
    ///
    /// # Safety
    ///
    /// Both must be dense in one order, and nobody else may reach the one that is written.
    unsafe fn start_copy(&self, on_gpu: &Self, is_download: bool) -> Result<()> {
        let (buffer, size) = (self.buffer().expect("it is stored"), self.dtype().size());
        let pinned: &Pinned = buffer.pinned().expect("it is pinned");
        pinned.settle(is_download)?;
        let copy = DirectCopy {
            host: Address(buffer.memory().0.wrapping_add(self.layout.offset() * size)),
            device: on_gpu.materialize()?.memory(),
            device_offset: on_gpu.layout.offset() * size,
            bytes: self.numel() * size,
            is_download,
        };
        // SAFETY: the caller's promise, and the host's uses of the buffer wait for what it expects.
        pinned.expect(unsafe { on_gpu.backend().start_copy(copy)? }, is_download);
        Ok(())
    }

    /// Overwrites every element from a tensor of this shape and type on any device.
    pub fn overwrite(&mut self, source: &Self) -> Result<()> {
        let (here, there) = (self.backend(), source.backend());
        let is_generator =
            source.node.inspect(|pending| pending.arguments.is_empty()) == Some(true);
        if here.is_host() == there.is_host() || is_generator || !self.is_writable() {
            return self.write("copy", &|all| Ok(all.clone()), source.to(here)?.into());
        }
        self.bound = None;
        let order = self.layout.copy_order();
        // SAFETY: nobody else can reach this tensor's buffer, and `source` keeps its own alive.
        unsafe {
            if self.is_pinned_for(there) {
                self.start_copy(&source.in_order(order)?.in_memory()?, true)
            } else if here.is_host() {
                source.copy_to_host(&self.writable_view()?)
            } else if source.is_pinned_for(here)
                && source.layout.is_dense(order)
                && self.layout.is_dense(order)
            {
                source.start_copy(self, false)
            } else {
                self.copy_from_host(&source.in_memory()?.stored_view()?)
            }
        }
    }

    /// The same recipe on another device, if this is one and that device can compute it.
    fn replayed_on(&self, target: BackendRef) -> Option<Self> {
        let (function, whole) =
            self.node.inspect(|pending| (pending.function, pending.layout.clone()))?;
        match function {
            Function::Generator(Generator::FloatRange { .. }) => {
                target.check_type(DType::F64).ok()?
            }
            Function::Generator(_) | Function::Draw(_) => {}
            _ => return None,
        }
        let view = Self::from_pending(target, self.dtype(), Pending::new(whole, function, []))
            .view(self.layout.clone());
        if self.layout.is_contiguous() && self.numel() == self.node.len {
            return Some(view);
        }
        Some(Self::from_pending(
            target,
            self.dtype(),
            Pending::new(self.layout.packed(), Function::Cast, [view.into()]),
        ))
    }

    /// A new tensor with the elements of host memory, in a dense `layout` of the same shape.
    ///
    /// # Safety
    ///
    /// `source` must be readable.
    pub unsafe fn from_host(source: &View, backend: BackendRef, layout: Layout) -> Result<Self> {
        let buffer = Buffer::allocate(backend, source.dtype, layout.numel())?;
        if layout.numel() > 0 {
            // SAFETY: the caller's promise, and the buffer is new.
            unsafe {
                backend.upload(&along_storage(source, layout.copy_order()), buffer.memory(), 0)?
            };
        }
        Ok(Self::from_buffer(buffer, layout))
    }

    /// Overwrites every element.
    ///
    /// # Safety
    ///
    /// `source` must be readable, with this tensor's type and shape.
    pub unsafe fn copy_from_host(&mut self, source: &View) -> Result<()> {
        self.bound = None;
        // SAFETY: the caller's promise, and nobody else can reach a writable buffer.
        unsafe {
            if self.numel() > 0 && self.layout.is_contiguous() && self.is_writable() {
                let source = along_storage(source, self.layout.copy_order());
                return self.backend().upload(
                    &source,
                    self.writable_view()?.memory,
                    self.layout.offset(),
                );
            }
            *self = Self::from_host(source, self.backend(), self.layout.packed())?;
        }
        Ok(())
    }

    /// # Safety
    ///
    /// `target` must be writable, with this tensor's type and shape, and name no element twice.
    pub unsafe fn copy_to_host(&self, target: &View) -> Result<()> {
        if self.numel() == 0 {
            return Ok(());
        }
        let backend = self.backend();
        if backend.is_host() {
            // SAFETY: the caller's promise, and the lowered program keeps its inputs alive.
            return unsafe { backend.map(&self.lower()?.program, target) };
        }
        // The device rearranges elements much faster than the host, so it matches the target's order.
        let order = target.layout.preferred_order().unwrap_or_default();
        let dense = match self.buffer() {
            Some(_) => self.in_order(order)?,
            None => self.copy_as(Layout::dense(self.shape(), order))?,
        };
        // SAFETY: the caller's promise, and `dense` keeps the buffer alive.
        unsafe {
            backend.download(
                dense.materialize()?.memory(),
                dense.layout.offset(),
                &along_storage(target, order),
            )
        }
    }
}
