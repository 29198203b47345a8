//! The untyped tensor: a layout over a node, which is either stored or pending.
//!
//! All real work happens here, once, for every element type and device.

mod defer;
mod holdings;
mod lower;
mod node;
mod normalize;
mod product;
mod reduce;
mod store;
mod transfer;
mod write;

use std::sync::Arc;

pub(crate) use node::{Argument, Function};
use node::{Node, Pending};

use crate::backend::{BackendRef, Buffer, View, same_backend};
use crate::dtype::{DType, Scalar};
use crate::error::{Error, Result};
use crate::expr::Recipe;
use crate::layout::Layout;

#[derive(Clone)]
pub(crate) struct Core {
    /// Over the node's storage, or over the dense storage that a pending node would get.
    pub layout: Layout,
    node: Arc<Node>,
}

impl Core {
    pub fn from_buffer(buffer: Buffer, layout: Layout) -> Self {
        Self { layout, node: Arc::new(Node::stored(buffer)) }
    }

    /// `layout` is dense, and row-major unless the recipe is a fill.
    pub fn from_recipe(backend: BackendRef, dtype: DType, layout: Layout, recipe: Recipe) -> Self {
        Self::from_pending(backend, dtype, Pending::new(layout, Function::Recipe(recipe), []))
    }

    pub fn filled(backend: BackendRef, layout: Layout, value: Scalar) -> Self {
        Self::from_recipe(backend, value.dtype, layout, Recipe::Fill(value))
    }

    /// An empty result has nothing to compute, so no back end ever sees one.
    fn from_pending(backend: BackendRef, dtype: DType, pending: Pending) -> Self {
        let layout = pending.layout.clone();
        if layout.numel() == 0 {
            return Self::from_buffer(Buffer::empty(backend, dtype), layout);
        }
        Self { layout, node: Arc::new(Node::pending(backend, dtype, pending)) }
    }

    /// Other elements of the same node. The layout must come from this one's.
    pub fn view(&self, layout: Layout) -> Self {
        Self { layout, node: Arc::clone(&self.node) }
    }

    pub fn backend(&self) -> BackendRef {
        self.node.backend
    }

    pub fn dtype(&self) -> DType {
        self.node.dtype
    }

    pub fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    pub fn numel(&self) -> usize {
        self.layout.numel()
    }

    /// The buffer, if nothing is pending.
    pub fn buffer(&self) -> Option<&Buffer> {
        self.node.buffer.get()
    }

    /// The elements where they lie, for as long as `self` lives.
    fn stored_view(&self) -> Result<View> {
        Ok(self.store()?.view(self.layout.clone()))
    }

    fn check_same_device(&self, op: &'static str, other: &Self) -> Result<()> {
        let (left, right) = (self.backend(), other.backend());
        if same_backend(left, right) {
            return Ok(());
        }
        Err(Error::DeviceMismatch {
            op,
            left: left.name().to_owned(),
            right: right.name().to_owned(),
        })
    }
}
