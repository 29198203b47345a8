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
use super::function::Function;
use super::materialize::materialize;
use super::node::{Node, Pending};
use super::policy::{self, Reason};
use crate::backend::Buffer;
use crate::base::error::Result;
use crate::base::layout::Layout;

/// Pending nodes that read another one.
pub(super) type Readers = SmallVec<[Arc<Node>; 4]>;

impl Core {
    /// Like [`Self::view`], for a `layout` that picks some of the elements and that a user will hold.
    pub fn part(&self, layout: Layout) -> Self {
        self.picked(layout, true)
    }

    /// Like [`Self::part`], for one of several views that cover this tensor. Copying all of those
    /// would free nothing, so only a write to this tensor does it.
    pub fn piece(&self, layout: Layout) -> Self {
        self.picked(layout, false)
    }

    #[inline]
    fn picked(&self, layout: Layout, is_alone: bool) -> Self {
        let (backend, dtype, len) = (self.backend(), self.dtype(), layout.numel());
        if len == 0 {
            return Self::from_buffer(Buffer::empty(backend, dtype), layout);
        } else if !policy::copies_view(&self.node, len) {
            return self.view(layout);
        }
        let dense = Layout::dense_along(layout.shape(), layout.axes_slowest_first().into_iter());
        if is_alone
            && policy::copies_view_at_once(&self.node, len)
            && let Some(copy) = self.try_copy_part(&layout, &dense)
        {
            return copy;
        }
        let pending = Pending::new(dense, Function::Cast, [self.view(layout).into()]);
        let copy = Self::from_pending(backend, dtype, pending);
        copy.node.inspect(|pending| pending.watch_as_view(&copy.node, is_alone));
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

    /// Stores the pending results that read this tensor and are as small as a small view, such as a
    /// row of `x * 2`. Returns whether there were any.
    pub(super) fn detach_results(&self) -> Result<bool> {
        let mut results = self.node.small_results();
        results.retain(|result| policy::copies_view(&self.node, result.len));
        if results.is_empty() || !policy::detaches_views(&self.node, &results) {
            return Ok(false);
        }
        results
            .iter()
            .try_for_each(|result| materialize(result, Reason::ReadsWriteTarget).map(drop))?;
        Ok(true)
    }

    /// Stores those of `views` that must not share the buffer during a write to `place`, and returns
    /// the others.
    ///
    /// Host memory is lent as slices of the whole buffer, so there no view may stay. On a GPU, one
    /// may stay if it has no element in `place`.
    pub(super) fn detach(&self, views: Readers, place: &Layout) -> Result<Readers> {
        let may_stay = !self.backend().is_host() && policy::leaves_views_attached(views.len());
        let mut attached = Readers::new();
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
