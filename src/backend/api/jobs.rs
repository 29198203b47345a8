//! The jobs that a back end runs.
//!
//! A job refers to memory by raw addresses, because kernels and vendor libraries take nothing else.
//! The unsafe [`Job::new`] is the one place where a caller promises that those addresses are valid.
//! The functions that pass the job on are safe, and the loop or driver call that finally touches
//! the memory relies on that promise.

use std::ops::Deref;

use crate::backend::metrics::kind::OperationKind;
use crate::base::dtype::DType;
use crate::base::layout::Layout;
use crate::ir::{
    Address, Gather, Grouping, Opcode, Program, Reducer, SortKey, Value, stages_before,
};

/// A description of work whose addresses are known to be valid.
pub(crate) struct Job<T>(T);

impl<T> Job<T> {
    /// # Safety
    ///
    /// For as long as the job exists:
    ///
    /// - each address is a live buffer of the back end that gets the job, or host memory where a
    ///   field says so;
    /// - no shape is empty, and every layout stays within its buffer;
    /// - the elements that the job reads are initialised;
    /// - a layout that the job writes repeats no element, and nothing else uses the written
    ///   elements;
    /// - the conditions in the documentation of `T` hold.
    ///
    /// A GPU may do the work after the job has been dropped. Its back end orders later jobs and
    /// releases after that work. For the host side of a [`DirectCopy`], the caller must do so.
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

/// Elements of a buffer. Like an [`Address`], a view does not keep the buffer alive.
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

/// Drops a reference to a whole allocation of this type and size. The caller must not use the
/// address again.
#[derive(Clone, Copy)]
pub(crate) struct Release {
    pub memory: Address,
    pub dtype: DType,
    pub bytes: usize,
}

/// Copies between host elements, taken in row-major order, and a dense run of a device's buffer.
pub(crate) struct Transfer {
    pub host: View,
    pub device: Address,
    /// The position of the run's first element in the device's buffer.
    pub start: usize,
    pub is_download: bool,
}

impl Transfer {
    #[cfg(any(feature = "cuda", feature = "opencl"))]
    pub fn bytes(&self) -> usize {
        self.host.layout.numel() * self.host.dtype.size()
    }
}

/// An asynchronous copy of contiguous bytes between pinned host memory and device memory.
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

/// A copy of contiguous bytes from another GPU, to the start of a new buffer.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "cuda"), allow(dead_code, reason = "only CUDA has peers"))]
pub(crate) struct PeerCopy {
    pub source: Address,
    pub source_offset: usize,
    pub target: Address,
    pub bytes: usize,
}

/// Stores a program's elements. An input may share an element with the target only if it has the
/// same position as the target for every element.
#[derive(Clone, Copy)]
pub(crate) struct Map<'a> {
    pub program: &'a Program,
    pub target: &'a View,
}

/// Runs a program that has reductions, and stores some of its values.
///
/// Unless the job [is plain](Self::is_plain), the back end's `fuses_rows` must accept its
/// grouping. An input may then share elements with an output, as in a [`Map`].
#[derive(Clone, Copy)]
pub(crate) struct Reduce<'a> {
    pub program: &'a Program,
    pub grouping: &'a Grouping,
    pub outputs: &'a [Output],
}

/// Where to store a value. The target has the program's shape. Only for a value that is the same
/// all along a row may it repeat one element along the reduced axes.
#[derive(Clone)]
pub(crate) struct Output {
    pub value: Value,
    pub target: View,
}

impl Reduce<'_> {
    /// Whether the job is a single stage that stores the results of its reductions, densely, and
    /// nothing else.
    pub fn is_plain(&self) -> bool {
        let (instructions, grouping) = (&self.program.instructions, self.grouping);
        let results = grouping.results_along_rows();
        stages_before(instructions).iter().all(|&stages| stages <= 1)
            && self.outputs.iter().all(|Output { value, target }| {
                let opcode = instructions[value.index()].opcode;
                matches!(opcode, Opcode::Reduce(..) | Opcode::Spread { .. })
                    && target.layout.same_positions(&results)
                    && self.program.inputs.iter().all(|input| input.memory != Some(target.memory))
            })
    }

    /// What profiles and metrics count the job as.
    pub fn kind(&self) -> OperationKind {
        let is_per_row = |output: &Output| self.grouping.is_per_row(&output.target.layout);
        match self.outputs.iter().all(is_per_row) {
            true => OperationKind::Reduction,
            false => OperationKind::Normalization,
        }
    }
}

/// Stores the picked elements in dense row-major memory. Indices are clamped, so any value is safe.
#[derive(Clone, Copy)]
pub(crate) struct Take<'a> {
    pub gather: &'a Gather,
    pub target: Address,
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

    /// The type in which the totals are computed.
    pub fn working_type(&self) -> DType {
        self.reducer.wrapping_type(self.program.result_type())
    }
}

/// Dense rows of elements, stored one after another, and the key that they are ordered by.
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
    /// The ranks, as dense `i64`. Each must be less than the length of a row.
    pub ranks: Address,
    pub target: Address,
}

/// Looks for each needle in the matching sorted row.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Search {
    pub sorted: Rows,
    pub needles: Rows,
    pub sought: Sought,
    pub target: Address,
}

/// What a [`Search`] finds for each needle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sought {
    /// The number of smaller elements, as `i64`.
    FirstPlace,
    /// The number of smaller or equal elements, as `i64`.
    LastPlace,
    /// Whether an element equals the needle, as `bool`. NaN equals nothing.
    Presence,
}
