//! Moves elements between devices, and between tensors and other host memory.

use super::core::Core;
use super::function::Function;
use super::launch::HostView;
use super::node::Pending;
use crate::backend::{BackendRef, cpu, same_backend};
use crate::base::dtype::{DType, Element};
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::ir::Generator;

impl Core {
    pub fn to(&self, target: BackendRef) -> Result<Self> {
        if same_backend(self.backend(), target) {
            return Ok(self.clone());
        }
        Ok(Self { bound: self.bound, ..self.moved_to(target)? })
    }

    fn moved_to(&self, target: BackendRef) -> Result<Self> {
        target.check_type(self.dtype())?;
        let layout = self.layout.packed();
        if let Some(regenerated) = self.regenerated_on(target, &layout) {
            return Ok(regenerated);
        }
        if self.is_pinned_for(target) {
            return self.start_upload(target);
        }
        if self.backend().is_host() {
            let source = self.source().map_or_else(|| self.in_memory(), Ok)?;
            return Self::from_host(&source.host_view()?, target, layout);
        }
        if let Some(copy) = self.copied_to_peer(target, &layout)? {
            return Ok(copy);
        }
        Self::from_buffer(self.in_memory()?.to_host_buffer(layout.clone())?, layout).to(target)
    }

    /// Overwrites every element from a tensor of this shape and type on any device.
    pub fn overwrite(&mut self, source: &Self) -> Result<()> {
        let (target_device, source_device) = (self.backend(), source.backend());
        let is_generator =
            source.node.inspect(|pending| pending.arguments.is_empty()) == Some(true);
        let is_transfer = target_device.is_host() != source_device.is_host()
            && !is_generator
            && self.node.is_stored();
        let Some(target) = is_transfer.then(|| self.try_writable()).transpose()?.flatten() else {
            return self.write(None, source.to(target_device)?.into());
        };
        let (layout, order) = (&target.tensor().layout, target.tensor().layout.copy_order());
        if target.tensor().is_pinned_for(source_device) {
            target.start_copy(&source.in_order(order)?.in_memory()?)
        } else if target_device.is_host() {
            source.copy_to_host(target.into_host_view())
        } else if source.is_pinned_for(target_device)
            && source.layout.is_dense(order)
            && layout.is_dense(order)
        {
            target.start_copy(source)
        } else {
            self.copy_from_host(&source.in_memory()?.host_view()?)
        }
    }

    /// If this tensor is a pending generator or draw that `target` can compute, recreates it there,
    /// which saves a transfer. The result has the strides of `packed`.
    fn regenerated_on(&self, target: BackendRef, packed: &Layout) -> Option<Self> {
        if let Some(source) = self.copied() {
            return source.regenerated_on(target, packed);
        }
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
        if self.layout.steps_like(packed) && self.numel() == self.node.len {
            return Some(view);
        }
        Some(Self::from_pending(
            target,
            self.dtype(),
            Pending::new(packed.clone(), Function::Cast, [view.into()]),
        ))
    }

    /// Overwrites every element from host elements of this type and shape.
    pub fn copy_from_host(&mut self, source: &HostView<false>) -> Result<()> {
        if self.numel() > 0
            && self.layout.is_contiguous()
            && self.node.is_stored()
            && let Some(target) = self.try_writable()?
        {
            return target.upload(source);
        }
        *self = Self::from_host(source, self.backend(), self.layout.packed())?;
        Ok(())
    }

    /// The element at a storage position.
    #[inline]
    pub fn element_at<T: Element>(&self, position: usize) -> Result<T> {
        match self.buffer().is_some_and(cpu::is_host_memory) {
            true => Ok(self.host_storage()?[position]),
            false => self.fetch_element(position),
        }
    }

    fn fetch_element<T: Element>(&self, position: usize) -> Result<T> {
        if self.node.len == 1 && self.backend().is_host() {
            return Ok(self.host_storage()?[position]);
        }
        let mut element = ndarray::arr0(T::default());
        self.view(Layout::new(&[], &[], position)).copy_to_host(element.view_mut().into())?;
        Ok(element.into_scalar())
    }
}
