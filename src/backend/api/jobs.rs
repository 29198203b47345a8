//! The jobs that a back end runs.
//!
//! A job names memory by raw addresses, because a kernel or a vendor's library takes nothing else.
//! Whoever wraps one in [`Job`] vouches for those addresses, once. Everything that the job is then
//! passed through is safe code, down to the loop or the driver call that touches the memory.

use std::ops::Deref;

use crate::base::dtype::{DType, Scalar};
use crate::base::layout::Layout;
use crate::ir::{Address, Gather, Input, Normalization, Program, Reducer, Reduction, SortKey};

/// A description of work whose addresses are known to be valid.
pub(crate) struct Job<T>(T);

impl<T> Job<T> {
    /// # Safety
    ///
    /// For as long as the job exists:
    ///
    /// - each address is a live buffer of the back end that gets the job, or host memory where a field says so;
    /// - no shape is empty, and every layout stays within its buffer;
    /// - what the job reads is initialised;
    /// - what it writes names no element twice, and nothing else uses those elements;
    /// - the conditions in the documentation of `T` hold.
    pub unsafe fn new(work: T) -> Self {
        Self(work)
    }

    #[cfg(any(feature = "cuda", feature = "opencl"))]
    pub fn into_inner(self) -> T {
        self.0
    }
}

impl<T> Deref for Job<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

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

/// Drops a reference to a whole allocation of this type and size. The address is not used again.
#[derive(Clone, Copy)]
pub(crate) struct Release {
    pub memory: Address,
    pub dtype: DType,
    pub bytes: usize,
}

/// Copies between host elements, in logical order, and a dense run of a device's buffer.
pub(crate) struct Transfer {
    pub host: View,
    pub device: Address,
    /// The number of the run's first element.
    pub start: usize,
    pub is_download: bool,
}

impl Transfer {
    #[cfg(any(feature = "cuda", feature = "opencl"))]
    pub fn bytes(&self) -> usize {
        self.host.layout.numel() * self.host.dtype.size()
    }
}

/// A copy of dense bytes between pinned memory and a device's.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "cuda"), allow(dead_code, reason = "only CUDA pins memory"))]
pub(crate) struct DirectCopy {
    /// The first byte on the host.
    pub host: Address,
    pub device: Address,
    pub device_offset: usize,
    pub bytes: usize,
    pub is_download: bool,
}

/// Stores a program's elements. An input may overlap the target only by naming the same positions.
#[derive(Clone, Copy)]
pub(crate) struct Map<'a> {
    pub program: &'a Program,
    pub target: &'a View,
}

/// Reduces a program's elements. An output without an address is left out.
#[derive(Clone, Copy)]
pub(crate) struct Reduce<'a> {
    pub program: &'a Program,
    pub reduction: &'a Reduction,
    pub outputs: [Option<Address>; 2],
}

/// Normalises a program's elements along their last axis, into all of a buffer. The rows are no
/// longer than the back end's `max_row_len`.
#[derive(Clone, Copy)]
pub(crate) struct Normalize<'a> {
    pub program: &'a Program,
    pub kind: Normalization,
    pub target: &'a View,
}

/// Stores the picked elements in dense row-major memory. Indices are clamped, so any value is safe.
#[derive(Clone, Copy)]
pub(crate) struct Take<'a> {
    pub gather: &'a Gather,
    pub target: Address,
}

/// `c = alpha * a * b + beta * c` for each of a batch. If `beta` is zero, `c` is not read.
///
/// The shapes are `[batch, m, k]`, `[batch, k, n]` and `[batch, m, n]`, and the back end's
/// `multiplies_in_place` accepts all three layouts.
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
pub(crate) struct Scan<'a> {
    pub program: &'a Program,
    /// `Sum`, `Prod`, `Min` or `Max`.
    pub reducer: Reducer,
    pub axis: usize,
    pub target: Address,
}

impl Scan<'_> {
    /// The number of elements before, along and after the axis.
    pub fn extents(&self) -> [usize; 3] {
        let shape = &self.program.shape;
        let (outer, inner) = (&shape[..self.axis], &shape[self.axis + 1..]);
        [outer.iter().product(), shape[self.axis], inner.iter().product()]
    }

    /// Signed overflow is undefined in C, and unsigned totals have the same bits.
    pub fn working_type(&self) -> DType {
        let input = self.program.result_type();
        let wraps = matches!(self.reducer, Reducer::Sum | Reducer::Prod) && !input.is_float();
        if wraps { DType::U64 } else { input.computed_as() }
    }
}

/// Writes or adds entries, each a row of values, to places in a buffer.
///
/// Every place, plus any column's distance, lies within the target. On a GPU, and for sums of floats, entries with one place must be neighbours. Of those the last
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

/// Sorts each row stably, and writes its first `kept` elements and their `i64` positions.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sort {
    pub rows: Rows,
    pub kept: usize,
    pub values: Option<Address>,
    pub indices: Option<Address>,
}

/// Finds the elements that some ranks of each row would hold if it were sorted.
#[derive(Clone, Copy, Debug)]
pub(crate) struct KthElements {
    pub rows: Rows,
    /// How many pairs of ranks each row has.
    pub pairs: usize,
    /// Dense `i64`, each less than the rows' length.
    pub ranks: Address,
    pub target: Address,
}

/// For each needle, counts the elements of the matching sorted row that come before it, as `i64`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Search {
    pub sorted: Rows,
    pub needles: Rows,
    pub is_after_equals: bool,
    pub target: Address,
}
