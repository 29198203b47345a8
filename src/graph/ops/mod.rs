//! The operations that are not element-wise. Reductions, normalisations and shifts stay pending, and the
//! others run immediately.
//!
//! Each file handles the shapes and special cases of one family, and then calls `launch`: `reduce`,
//! `scan`, `shift` (roll and pad), `normalize` (softmax and layer norm), `matmul`, `factorize`, `sort`, `gather`,
//! `scatter`, `tally` (sums into bins), `draw` (random permutations and binomials), and `transform` (Fourier
//! transforms). `complex` and `complex_product` build operations on complex numbers from those on their parts.
#![forbid(unsafe_code)]

mod complex;
mod complex_product;
pub(super) mod draw;
#[cfg(feature = "linalg")]
mod factorize;
mod gather;
mod matmul;
mod normalize;
mod reduce;
mod scan;
mod scatter;
mod shift;
mod sort;
mod tally;
#[cfg(feature = "fft")]
mod transform;
