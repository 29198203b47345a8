//! What is asked of a back end, apart from programs.

use crate::base::dtype::{DType, Scalar};
use crate::base::layout::Layout;
use crate::ir::{Address, Input, Program, Reducer, SortKey};

/// Elements of a buffer. Like an [`Address`], it keeps nothing alive.
#[derive(Clone, Debug)]
pub(crate) struct View {
    pub memory: Address,
    pub dtype: DType,
    pub layout: Layout,
}

impl View {
    pub fn program(&self) -> Program {
        Program::reading(self.memory, self.dtype, &self.layout)
    }
}

/// `c = alpha * a * b + beta * c` for each of a batch. If `beta` is zero, `c` is not read.
///
/// The shapes are `[batch, m, k]`, `[batch, k, n]` and `[batch, m, n]`, and none is empty.
#[derive(Clone, Debug)]
pub(crate) struct Product {
    pub alpha: Scalar,
    pub a: View,
    pub b: View,
    pub beta: Scalar,
    pub c: View,
    /// Whether `f32` factors may be rounded to TF32.
    #[cfg_attr(not(feature = "cuda"), allow(dead_code, reason = "only cuBLAS has TF32"))]
    pub allows_tf32: bool,
}

impl Product {
    /// `[batch, m, n, k]`.
    pub fn extents(&self) -> [usize; 4] {
        let c = self.c.layout.shape();
        [c[0], c[1], c[2], self.a.layout.shape()[2]]
    }
}

/// Running totals of a program along one axis, into dense row-major memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scan {
    /// `Sum`, `Prod`, `Min` or `Max`.
    pub reducer: Reducer,
    pub axis: usize,
    pub target: Address,
}

impl Scan {
    /// The number of elements before, along and after the axis.
    pub fn extents(&self, shape: &[usize]) -> [usize; 3] {
        let (outer, inner) = (&shape[..self.axis], &shape[self.axis + 1..]);
        [outer.iter().product(), shape[self.axis], inner.iter().product()]
    }

    /// Signed overflow is undefined in C, and unsigned totals have the same bits.
    pub fn working_type(&self, input: DType) -> DType {
        let wraps = matches!(self.reducer, Reducer::Sum | Reducer::Prod) && !input.is_float();
        if wraps { DType::U64 } else { input.computed_as() }
    }
}

/// Writes or adds entries, each a row of values, to places in a buffer.
///
/// On a GPU, and for sums of floats, entries with one place must be neighbours. Of those the last
/// is written, or all are added in a fixed order.
#[derive(Clone, Debug)]
pub(crate) struct Scatter {
    pub target: Address,
    /// For each entry, the `i64` storage position of its first column.
    pub places: Address,
    /// For each column, its `i64` distance from the first. One column needs none.
    pub columns: Option<Address>,
    /// Of shape `[entries, columns]`. Positions can be written, but not added.
    pub values: Input,
    /// For each entry, its `i64` row of the values, if that is not its own number.
    pub order: Option<Address>,
    pub adds: bool,
}

impl Scatter {
    /// How many entries are summed in a row. Every back end cuts here, so all get the same bits.
    pub const CHUNK: usize = 32;
}

/// Dense rows of elements, one after another, and their order.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rows {
    pub memory: Address,
    pub dtype: DType,
    pub offset: usize,
    pub count: usize,
    pub length: usize,
    pub key: SortKey,
}

/// Where a stable sort leaves the first `kept` elements of each row, and their `i64` positions.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sorted {
    pub kept: usize,
    pub values: Option<Address>,
    pub indices: Option<Address>,
}

/// Asks for the elements that some ranks of each row would hold if it were sorted.
#[derive(Clone, Copy, Debug)]
pub(crate) struct KthElements {
    /// How many pairs of ranks each row has.
    pub pairs: usize,
    /// Dense `i64`, each less than the rows' length.
    pub ranks: Address,
    pub target: Address,
}
