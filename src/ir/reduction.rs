//! Descriptions of the reductions and normalisations that a back end applies to a program's
//! elements.

use crate::base::dtype::DType;
use crate::base::layout::{Dims, Layout};

/// How the elements along the reduced axes become one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Reducer {
    Sum,
    Mean,
    Prod,
    /// The root of the sum of the squares.
    Norm,
    Min,
    Max,
    NanMin,
    NanMax,
    ArgMin,
    ArgMax,
    /// The mean as the first output, and the variance or its root as the second.
    Moments,
    NanMoments,
}

impl Reducer {
    /// The type that elements are converted to before they are combined.
    pub fn working_type(self, input: DType) -> DType {
        match self {
            Self::Sum | Self::Prod if !input.is_float() => self.result_type(input),
            _ => input.computed_as(),
        }
    }

    /// Whether a result that overflowed or underflowed on the way is computed again from scaled
    /// elements.
    #[cfg(any(feature = "cuda", feature = "opencl"))]
    pub fn rescales(self, input: DType) -> bool {
        input.is_float()
            && matches!(
                self,
                Self::Sum | Self::Mean | Self::Norm | Self::Moments | Self::NanMoments
            )
    }

    pub fn result_type(self, input: DType) -> DType {
        match self {
            Self::ArgMin | Self::ArgMax => DType::I64,
            Self::Sum | Self::Prod if input == DType::Bool || input.is_signed_integer() => {
                DType::I64
            }
            Self::Sum | Self::Prod if !input.is_float() => DType::U64,
            _ => input,
        }
    }
}

/// A reduction of a program, with its axes in three groups, each from slowest to fastest.
///
/// The outputs are dense, with the `outer` axes first and then the `inner` ones. The order in which
/// elements are combined depends only on this description, never on the program's inputs, so fusion
/// does not change any bit of the result.
#[derive(Clone, Debug)]
pub(crate) struct Reduction {
    pub reducer: Reducer,
    /// The kept axes that are not in `inner`.
    pub outer: Dims,
    pub reduced: Dims,
    /// The kept axes whose strides are smaller than those of every reduced axis.
    pub inner: Dims,
    /// Whether even the fastest axis has gaps between its elements.
    #[cfg_attr(
        not(any(feature = "cuda", feature = "opencl")),
        allow(dead_code, reason = "it only matters to GPUs")
    )]
    pub is_strided: bool,
    /// The variance's divisor is the count minus this number, as in NumPy.
    pub ddof: usize,
    /// Whether the second output is the standard deviation, not the variance.
    pub takes_root: bool,
}

impl Reduction {
    /// Groups the axes of a tensor with this layout so that reading it follows its storage.
    pub fn new(reducer: Reducer, layout: &Layout, axes: &[usize]) -> Self {
        let order = layout.axes_slowest_first();
        let is_reduced = |axis: &usize| axes.contains(axis);
        let inner_start = order.iter().rposition(is_reduced).map_or(0, |last| last + 1);
        let mut reduced: Dims = order.iter().copied().filter(is_reduced).collect();
        if matches!(reducer, Reducer::ArgMin | Reducer::ArgMax) {
            // These reducers return a position, which must count in row-major order.
            reduced = (0..layout.rank()).filter(is_reduced).collect();
        }
        Self {
            reducer,
            outer: order[..inner_start].iter().copied().filter(|axis| !is_reduced(axis)).collect(),
            reduced,
            inner: Dims::from_slice(&order[inner_start..]),
            is_strided: order
                .iter()
                .rfind(|&&axis| layout.shape()[axis] > 1)
                .is_some_and(|&axis| layout.strides()[axis].abs() > 1),
            ddof: 0,
            takes_root: false,
        }
    }

    /// A reduction of all elements, for a caller that needs no list of axes.
    #[inline]
    pub fn of_all(reducer: Reducer) -> Self {
        let [outer, reduced, inner] = [Dims::new(), Dims::new(), Dims::new()];
        Self { reducer, outer, reduced, inner, is_strided: false, ddof: 0, takes_root: false }
    }

    /// The kept axes in the order of the outputs.
    pub fn kept(&self) -> impl DoubleEndedIterator<Item = usize> {
        self.outer.iter().chain(&self.inner).copied()
    }

    /// The number of elements in the outer, reduced and inner groups.
    pub fn extents(&self, shape: &[usize]) -> [usize; 3] {
        [&self.outer, &self.reduced, &self.inner]
            .map(|axes| axes.iter().map(|&axis| shape[axis]).product())
    }
}

/// A rescaling of each row by statistics of that row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Normalization {
    /// `exp(x - max) * (1 / sum)`, where `sum` is that of the row's `exp(x - max)`.
    Softmax,
    /// `(x - max) - log(sum)`, with the same `sum`.
    LogSoftmax,
    /// `(x - mean) / sqrt(variance + eps)`.
    LayerNorm { eps: f64 },
}
