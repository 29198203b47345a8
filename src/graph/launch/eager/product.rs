//! Matrix products.

use std::sync::Arc;

use super::{is_allowed, unwritten};
use crate::backend::cpu::{self, Matrix};
use crate::base::layout::Layout;
use crate::graph::core::Core;
use crate::graph::node::Node;

impl Core {
    /// Computes what [`Core::matmul`] would return for matrices and vectors.
    #[inline(always)]
    pub fn try_matmul_eagerly(&self, other: &Self) -> Option<Self> {
        let (extents, rank) = match (self.shape(), other.shape()) {
            ([_], [_]) if self.dtype().is_float() => return self.try_dot_eagerly(other),
            (&[m, _], &[_, n]) => ([m, n], 2),
            (&[len, _], [_]) | ([_], &[_, len]) => ([len, 1], 1),
            _ => return None,
        };
        Some(Self::from_node(self.multiply_tiny(other)?, Layout::row_major(&extents[..rank])))
    }

    /// The extents and elements of a matrix, or of a vector that lies along `axis`.
    fn as_matrix(&self, axis: usize) -> Option<([usize; 2], Matrix)> {
        let (mut extents, mut strides) = ([1; 2], [0; 2]);
        match (self.shape(), self.layout.strides()) {
            (&[len], &[stride]) => (extents[axis], strides[axis]) = (len, stride),
            (&[rows, columns], &[down, across]) => {
                (extents, strides) = ([rows, columns], [down, across]);
            }
            _ => return None,
        }
        Some((extents, Matrix { first: self.first_element()?, strides }))
    }

    fn multiply_tiny(&self, other: &Self) -> Option<Arc<Node>> {
        let (([m, k], a), ([depth, n], b)) = (self.as_matrix(1)?, other.as_matrix(0)?);
        let dtype = self.dtype();
        if k != depth || other.dtype() != dtype || !cpu::is_tiny(dtype, [m, n, k]) || !is_allowed()
        {
            return None;
        }
        // SAFETY: the factors are stored and have these extents, and the product is written whole.
        unsafe {
            let (node, target) = unwritten(dtype, m * n)?;
            let c = Matrix { first: target.0, strides: [n as isize, 1] };
            cpu::multiply_tiny(dtype, [m, n, k], [a, b, c]);
            Some(node)
        }
    }
}
