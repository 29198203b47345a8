//! Decides which kernels run for each job, on how many blocks, and with what arguments.
//!
//! Most files plan the kernel of the same name in `kernels/`. `factorize` plans
//! the kernels that assist a vendor's solver. `operands` builds the
//! arguments that all fused kernels share, `teams` divides a reduction among threads, and `samples`
//! makes kernel sources for tests.
//!
//! The plans and the kernels share these terms:
//!
//! - A *pack* is a short vector of adjacent elements that one thread loads or stores at once.
//! - A *lane* is one of the elements that a thread handles side by side, as in SIMD.
//! - An *item* is one of the packs or elements that a thread has in flight together.
//! - A *team* is a group of threads in one block that work on the same row or output. Its size is a
//!   power of two.
//! - A *split* is one part of an axis that is too long for a single team.

mod banded;
mod compact;
#[cfg(feature = "fft")]
mod correlate;
#[cfg(all(feature = "cuda", feature = "linalg"))]
pub(super) mod factorize;
pub(super) mod gemm;
mod join;
pub(super) mod map;
pub(super) mod operands;
mod put;
pub(super) mod reduce;
pub(super) mod rows;
#[cfg(all(test, feature = "cuda"))]
pub(crate) mod samples;
pub(super) mod scan;
pub(super) mod scatter;
mod search;
mod select;
#[cfg(feature = "linalg")]
mod small;
pub(super) mod sort;
mod tally;
pub(super) mod teams;
