//! The state inside every device handle.

use std::fmt::{self, Debug};

use crate::backend::{self, BackendRef, Precision};

/// A back end, and the precision settings (TF32 and fast math) of this handle.
#[derive(Clone, Copy)]
pub(crate) struct Handle(pub(super) BackendRef, pub(super) Precision);

impl Handle {
    pub(super) fn new(backend: BackendRef) -> Self {
        Self(backend, Precision::default())
    }
}

impl PartialEq for Handle {
    fn eq(&self, other: &Self) -> bool {
        backend::same_backend(self.0, other.0) && self.1 == other.1
    }
}

impl Eq for Handle {}

impl Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.0.name())
    }
}

// Locks inside a back end recover from poisoning, and a panic leaves no tensor partly built.
impl std::panic::UnwindSafe for Handle {}
impl std::panic::RefUnwindSafe for Handle {}
