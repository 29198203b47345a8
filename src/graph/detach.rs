//! Small views of large tensors, which are copies, so that a write beside one costs only its size.
//!
//! A view has to keep its values, so a write to a buffer that a view shares must copy one of the
//! two. The view cannot move, because its strides are fixed. So a small view is made as a copy with
//! dense strides from the start.
//!
//! Unless it is cheap to make at once, that copy stays pending, and so costs nothing: kernels read
//! straight through it. The parent's node lists such views, and a write *detaches* them by storing them.

use std::sync::Arc;

use smallvec::SmallVec;

use super::core::Core;
use super::materialize::materialize;
use super::node::{Function, Node, Pending};
use super::policy::{self, Reason};
use crate::base::error::Result;
use crate::base::layout::Layout;

/// Pending copies, each of which holds one reference to the node that it copies.
pub(super) type SmallViews = SmallVec<[Arc<Node>; 4]>;

impl Core {
    /// Like [`Self::view`], for a `layout` that picks some of the elements and that a user will hold.
    pub fn part(&self, layout: Layout) -> Self {
        if !policy::copies_view(&self.node, layout.numel()) {
            return self.view(layout);
        }
        let dense = Layout::dense_along(layout.shape(), layout.axes_slowest_first().into_iter());
        if policy::copies_view_at_once(&self.node, layout.numel())
            && let Some(copy) = self.try_copy_part(&layout, &dense)
        {
            return copy;
        }
        let pending = Pending::new(dense, Function::Cast, [self.view(layout).into()]);
        let copy = Self::from_pending(self.backend(), self.dtype(), pending);
        copy.node.inspect(|pending| pending.watch_as_view(&copy.node));
        Self { bound: self.bound, ..copy }
    }

    /// If this tensor is a pending copy of stored elements, returns a view of those elements.
    pub fn source(&self) -> Option<Self> {
        self.copied().filter(|source| source.node.is_stored())
    }

    /// Like [`Self::source`], whether those elements are stored or not.
    pub(super) fn copied(&self) -> Option<Self> {
        let found = self.node.inspect(|pending| {
            let source = pending.copied(&self.node)?;
            let layout = match self.layout.same_positions(&pending.layout) {
                true => source.layout.clone(),
                false if self.numel() == 0 => return None,
                false => self.layout.pushed_down(&pending.layout, &source.layout)?,
            };
            Some(Self { bound: self.bound, ..source.view(layout) })
        });
        found.flatten()
    }

    /// Stores those of `views` that must not share the buffer during a write to `place`, and returns
    /// the others.
    ///
    /// Host memory is lent as slices of the whole buffer, so there no view may stay. On a GPU, one
    /// may stay if it has no element in `place`.
    pub(super) fn detach(&self, views: SmallViews, place: &Layout) -> Result<SmallViews> {
        let may_stay = !self.backend().is_host() && policy::leaves_views_attached(views.len());
        let mut attached = SmallViews::new();
        for view in views {
            let is_clear = |pending: &mut Pending| {
                pending.copied(&view).is_some_and(|source| !source.layout.may_overlap(place))
            };
            if may_stay && view.inspect(is_clear) == Some(true) {
                attached.push(view);
            } else {
                materialize(&view, Reason::ReadsWriteTarget)?;
            }
        }
        Ok(attached)
    }
}

impl Pending {
    /// The tensor that this work only copies, if that is all it does. `node` owns the work.
    pub fn copied(&self, node: &Node) -> Option<&Core> {
        let source = self.arguments.first()?.tensor()?;
        let is_copy = matches!(self.function, Function::Cast) && source.dtype() == node.dtype;
        is_copy.then_some(source)
    }
}
