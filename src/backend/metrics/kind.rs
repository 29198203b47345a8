//! The kinds of work that metrics and profiles distinguish.

use std::fmt::{self, Display};

macro_rules! define_kinds {
    ($($(#[$doc:meta])+ $Kind:ident $name:literal,)+) => {
        /// What a device was asked to do. One library call may be several operations, and a whole
        /// chain of fused element-wise calls is a single operation.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize))]
        #[non_exhaustive]
        pub enum OperationKind {
            $($(#[$doc])+ #[cfg_attr(feature = "serde", serde(rename = $name))] $Kind,)+
        }

        impl OperationKind {
            pub(crate) const ALL: &[Self] = &[$(Self::$Kind),+];
        }

        impl Display for OperationKind {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self { $(Self::$Kind => $name),+ })
            }
        }
    };
}

define_kinds! {
    /// Fused element-wise work, a fill or a copy.
    Elementwise "elementwise",
    /// A reduction, such as a sum, a mean or a maximum.
    Reduction "reduction",
    /// Reductions along rows, and element-wise work that uses their results, such as a softmax.
    Normalization "normalization",
    /// Running totals.
    Scan "scan",
    /// A read at indices, or where a mask is true.
    Gather "gather",
    /// A write at indices, or a count into bins.
    Scatter "scatter",
    /// A sort, a selection of ranks, or a search in sorted rows.
    Ordering "ordering",
    /// A matrix product.
    Product "product",
    /// A factorisation or a triangular solve.
    Factorization "factorization",
    /// A launch of a user's CUDA kernel.
    Kernel "kernel",
    /// A replay of a CUDA graph.
    Graph "graph",
    /// A copy from the host.
    Upload "upload",
    /// A copy to the host.
    Download "download",
    /// A request for memory. It counts as an operation only when it fails.
    Allocation "allocation",
    /// A Fourier transform.
    Transform "transform",
    /// A convolution or a correlation that sums its products directly.
    Convolution "convolution",
    /// A copy from another GPU.
    PeerCopy "peer_copy",
}

impl OperationKind {
    pub(crate) fn is_transfer(self) -> bool {
        matches!(self, Self::Upload | Self::Download | Self::PeerCopy)
    }
}
