//! The jobs of signal processing: Fourier transforms, and correlations with a kernel.

use super::jobs::Rows;
use crate::base::dtype::DType;
use crate::base::layout::Dims;
use crate::ir::Address;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TransformKind {
    Forward,
    Inverse,
    /// From real numbers to the first `n / 2 + 1` frequencies of the last axis.
    FromReal,
    /// The inverse of `FromReal`.
    ToReal,
}

/// Everything that a library's plan for a transform depends on.
///
/// The elements are dense and row-major, with the shape `[outer, lengths.., inner]`. The axes of
/// `lengths` are transformed. For real numbers `inner` is 1, and `ToReal` has only one such axis.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct TransformShape {
    pub kind: TransformKind,
    /// The type of the parts: `f32` or `f64`.
    pub part: DType,
    pub outer: usize,
    /// Up to [`Self::MAX_AXES`] lengths, which for real numbers count those and not the frequencies.
    pub lengths: Dims,
    pub inner: usize,
    /// The target has the shape `[inner, length]`. This needs complex numbers, one length, and an `outer` of 1.
    pub transposes: bool,
}

impl TransformShape {
    pub const MAX_AXES: usize = 3;

    /// The extent of the last transformed axis on the complex side.
    pub fn bins(&self) -> usize {
        let len = self.lengths[self.lengths.len() - 1];
        if matches!(self.kind, TransformKind::FromReal | TransformKind::ToReal) {
            len / 2 + 1
        } else {
            len
        }
    }
}

/// Discrete Fourier transforms into a new buffer. Neither direction divides by the length.
///
/// Off the host, the source must start at a whole complex number's distance from its buffer's start.
/// There `ToReal` also overwrites its source, whose imaginary parts must be 0 at the frequencies that
/// cannot have one.
#[derive(Clone, Debug)]
pub(crate) struct Transform {
    pub shape: TransformShape,
    pub source: Address,
    pub offset: usize,
    pub target: Address,
    /// What the results are multiplied by. It is 1 unless the library [scales](super::capabilities::Fft::scales).
    pub factor: f64,
}

/// Slides a matrix of weights over each matrix of a batch, and sums the products at each position:
///
/// ```text
/// target[i] = sum over t of source[i + t - before] * weights[t]
/// ```
///
/// Terms beyond the source's edges are left out. The type is `f32`, `f64` or a 64-bit integer.
#[derive(Clone, Copy)]
pub(crate) struct Correlation {
    /// Each of these two is a single row that holds its matrices.
    pub source: Rows,
    pub weights: Rows,
    pub batch: usize,
    /// These four give the rows first, and then the columns.
    pub input: [usize; 2],
    pub kernel: [usize; 2],
    pub output: [usize; 2],
    pub before: [usize; 2],
    pub target: Address,
}
