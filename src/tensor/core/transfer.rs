//! Moving elements between devices, and to and from host memory that is not a tensor's.

use super::Core;
use super::node::{Function, Pending};
use crate::backend::{BackendRef, Buffer, View, cpu, same_backend};
use crate::dtype::DType;
use crate::error::Result;
use crate::expr::Recipe;
use crate::layout::{Layout, Order};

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

    /// The same recipe on another device, if this is one and that device can compute it.
    fn replayed_on(&self, target: BackendRef) -> Option<Self> {
        let (function, whole) =
            self.node.inspect(|pending| (pending.function, pending.layout.clone()))?;
        match function {
            Function::Recipe(Recipe::FloatRange { .. }) => target.check_type(DType::F64).ok()?,
            Function::Recipe(_) | Function::Draw(_) => {}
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
                    self.store()?.memory(),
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
        let order = target.layout.favoured_order().unwrap_or_default();
        let dense = match self.buffer() {
            Some(_) => self.in_order(order)?,
            None => self.copy_as(Layout::dense(self.shape(), order))?,
        };
        // SAFETY: the caller's promise, and `dense` keeps the buffer alive.
        unsafe {
            backend.download(
                dense.store()?.memory(),
                dense.layout.offset(),
                &along_storage(target, order),
            )
        }
    }
}
