//! Remembers which tensor a view came from, so that a write to the view is never lost in silence.
//!
//! Views share storage with clones and pending work too, so the storage cannot say whether the
//! parent is alive. Instead the parent owns a token, and each of its views has a weak reference to it.

use std::sync::{Arc, OnceLock, Weak};

use crate::base::error::{Error, Result};

#[derive(Default)]
pub(super) struct Lineage {
    /// This tensor's own token, which is made when the first view of it is.
    token: OnceLock<Arc<()>>,
    parent: Option<Weak<()>>,
}

impl Lineage {
    #[inline]
    fn live_parent(&self) -> Option<&Weak<()>> {
        self.parent.as_ref().filter(|parent| parent.strong_count() > 0)
    }

    #[inline]
    pub fn is_view(&self) -> bool {
        self.live_parent().is_some()
    }

    /// The lineage of a view of this tensor. A view whose parent is gone is a tensor of its own, so
    /// it begins a new chain.
    pub fn of_view(&self) -> Self {
        let own = || Arc::downgrade(self.token.get_or_init(|| Arc::new(())));
        Self {
            token: OnceLock::new(),
            parent: Some(self.live_parent().cloned().unwrap_or_else(own)),
        }
    }

    /// The lineage of another view of the same parent.
    pub fn of_sibling(&self) -> Self {
        Self { token: OnceLock::new(), parent: self.parent.clone() }
    }

    #[inline]
    pub fn check_writable(&self) -> Result<()> {
        if self.is_view() { Err(write_to_view()) } else { Ok(()) }
    }
}

/// A clone is a tensor of its own, with no parent and no views.
impl Clone for Lineage {
    #[inline]
    fn clone(&self) -> Self {
        Self::default()
    }
}

#[cold]
fn write_to_view() -> Error {
    Error::argument(
        "the target is a view, so the write would not reach the tensor that it came from; \
         call `slice_mut` on that tensor to write through, or `clone` the view for a tensor of your own",
    )
}
