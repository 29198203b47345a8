//! Describes a reduction: what it computes, and which elements it combines.

use crate::base::dtype::DType;
use crate::base::layout::{Dims, Layout, Strides, collapsed};

/// How the elements along the reduced axes become one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Reducer {
    Sum,
    /// A sum of floats that cannot overflow, so that a kernel needs no code to recover from that.
    BoundedSum,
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
    /// The maximum, and as the second output the sum of `exp(x - maximum)`. Only GPUs have it.
    SumOfPowers,
}

impl Reducer {
    /// The type that elements are converted to before they are combined.
    pub fn working_type(self, input: DType) -> DType {
        match self {
            Self::Sum | Self::Prod if input.is_exact() => self.result_type(input),
            _ => input.computed_as(),
        }
    }

    /// Like [`Self::working_type`], but integer sums and products use `u64`. Signed overflow is undefined in C,
    /// and unsigned results have the same bits.
    pub fn wrapping_type(self, input: DType) -> DType {
        let wraps = matches!(self, Self::Sum | Self::Prod) && !input.is_float();
        if wraps { DType::U64 } else { self.working_type(input) }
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

    pub fn has_second_output(self) -> bool {
        matches!(self, Self::Moments | Self::NanMoments | Self::SumOfPowers)
    }

    pub fn finds_position(self) -> bool {
        matches!(self, Self::ArgMin | Self::ArgMax)
    }

    pub fn result_type(self, input: DType) -> DType {
        match self {
            Self::ArgMin | Self::ArgMax => DType::I64,
            Self::Sum | Self::Prod if input == DType::Bool || input.is_signed_integer() => {
                DType::I64
            }
            Self::Sum | Self::Prod if input.is_exact() => DType::U64,
            _ => input,
        }
    }
}

/// What a reduction computes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Reduction {
    pub reducer: Reducer,
    /// The variance's divisor is the count minus this number, as in NumPy.
    pub ddof: usize,
    /// Whether the second output is the standard deviation, not the variance.
    pub takes_root: bool,
}

impl From<Reducer> for Reduction {
    #[inline]
    fn from(reducer: Reducer) -> Self {
        Self { reducer, ddof: 0, takes_root: false }
    }
}

/// The axes of a reduction in three groups, each from slowest to fastest. Axes of length 1 are in
/// none of them. The elements that give one result are a *row*.
///
/// The order in which a row's elements are combined depends only on this description, never on the
/// program or its inputs, so fusion does not change any bit of the result.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Grouping {
    pub shape: Dims,
    /// The kept axes that are not in `inner`.
    pub outer: Dims,
    pub reduced: Dims,
    /// The kept axes whose strides are smaller than those of every reduced axis.
    pub inner: Dims,
    /// Whether even the fastest axis has gaps between its elements.
    pub is_strided: bool,
    /// The size of the elements.
    pub element_bytes: usize,
}

impl Grouping {
    /// Groups the axes of a tensor with this layout so that reading it follows its storage.
    pub fn new(reducer: Reducer, dtype: DType, layout: &Layout, axes: &[usize]) -> Self {
        let mut order = layout.axes_slowest_first();
        order.retain(|axis| layout.shape()[*axis] != 1);
        let is_reduced = |axis: &usize| axes.contains(axis);
        let inner_start = order.iter().rposition(is_reduced).map_or(0, |last| last + 1);
        let mut reduced: Dims = order.iter().copied().filter(is_reduced).collect();
        if reducer.finds_position() {
            // A position must count in row-major order.
            reduced = (0..layout.rank()).filter(|axis| reduced.contains(axis)).collect();
        }
        Self {
            shape: Dims::from_slice(layout.shape()),
            outer: order[..inner_start].iter().copied().filter(|axis| !is_reduced(axis)).collect(),
            reduced,
            inner: Dims::from_slice(&order[inner_start..]),
            is_strided: order.last().is_some_and(|&axis| layout.strides()[axis].abs() > 1),
            element_bytes: dtype.size(),
        }
    }

    /// The kept axes in the order of the results.
    pub fn kept(&self) -> impl DoubleEndedIterator<Item = usize> {
        self.outer.iter().chain(&self.inner).copied()
    }

    /// All three groups, in the order in which to read the elements.
    pub fn axes(&self) -> Dims {
        self.outer.iter().chain(&self.reduced).chain(&self.inner).copied().collect()
    }

    /// The number of elements in the outer, reduced and inner groups.
    pub fn extents(&self) -> [usize; 3] {
        [&self.outer, &self.reduced, &self.inner]
            .map(|axes| axes.iter().map(|&axis| self.shape[axis]).product())
    }

    /// The dense layout of the results, in which the reduced axes have length 1.
    pub fn results(&self) -> Layout {
        Layout::dense_along(&collapsed(&self.shape, &self.reduced), self.kept())
    }

    /// The layout of the results in this shape, in which each result repeats along its row.
    pub fn results_along_rows(&self) -> Layout {
        Layout::dense_along(&self.shape, self.kept())
    }

    /// Whether a layout of this shape names one element for each row.
    pub fn is_per_row(&self, layout: &Layout) -> bool {
        self.reduced.iter().all(|&axis| layout.strides()[axis] == 0)
    }

    /// Gives this shape to a layout that has as many elements, or one element for each row.
    pub fn spread(&self, layout: &Layout) -> Option<Layout> {
        let [outer, count, inner] = self.extents();
        if layout.has_shape(&self.shape) {
            Some(layout.clone())
        } else if layout.numel() == 1 {
            Some(Layout::new(
                &self.shape,
                &Strides::from_elem(0, self.shape.len()),
                layout.offset(),
            ))
        } else if layout.has_shape(&collapsed(&self.shape, &self.reduced)) {
            layout.broadcast_to(&self.shape).ok()
        } else if layout.numel() == outer * inner {
            layout.reshaped(&collapsed(&self.shape, &self.reduced))?.broadcast_to(&self.shape).ok()
        } else {
            (layout.numel() == outer * count * inner).then(|| layout.reshaped(&self.shape))?
        }
    }
}
