//! The two caches of compiled kernels. `memory` is searched first, by `Spec`. On a miss it
//! generates the source and searches `disk`, whose key is a hash of the source and the compiler.

pub(super) mod disk;
pub(super) mod memory;
