//! The rules that decide when a pending tensor is stored.
//!
//! Leaving work pending lets it fuse into whatever reads it, which saves a pass over memory. But a
//! pending node is computed again for each reader, keeps its inputs alive, and makes kernels
//! longer. Every rule that weighs those costs is in this file, and each gives a [`Reason`], which
//! `STRIDA_EXPLAIN` shows.

use std::fmt;
use std::sync::Arc;

use super::core::Core;
use super::function::{Argument, Function};
use super::handle::UNCOUNTED_BYTES;
use super::node::{Node, Pending};
use crate::backend::{BackendRef, cpu};
use crate::base::dtype::DType;
use crate::base::layout::Layout;
use crate::ir::{Generator, Grouping, Op};

/// A tree is stored when it has more operations than this.
pub(super) const MAX_OPERATIONS: usize = 64;
/// The limit on recursion in lowering. A tree can be deeper than `MAX_OPERATIONS` if earlier
/// attempts to store it failed.
const MAX_DEPTH: usize = MAX_OPERATIONS + 16;
/// A node is emitted once for each view of it, so `MAX_OPERATIONS` alone does not bound the length
/// of a program.
const MAX_INSTRUCTIONS: usize = 512;
/// Each reduction makes a kernel longer, and needs shared memory for its states.
pub(super) const MAX_REDUCTIONS: usize = 8;
/// A waiting reduction runs when its thread has asked for this many newer ones.
pub(super) const MAX_WAITING: usize = 32;
/// Host results of up to this many elements are computed at once, because fusing them would gain
/// nothing.
pub(super) const MAX_EAGER_LEN: usize = cpu::BLOCK;
/// A host write of stored elements needs no program up to this length. Beyond it, building one takes
/// little of the time, and threads and tiles start to pay.
pub(super) const MAX_EAGER_WRITE_LEN: usize = 1 << 14;
/// Each write looks at the small views that are still attached, so only this many may stay.
const MAX_ATTACHED_VIEWS: usize = 8;
/// A tree that keeps at most this many bytes alive is not worth a walk, or a launch to free them.
const NEGLIGIBLE_BYTES: usize = 32 << 10;
/// A node of at least this size that is larger than its inputs is recomputed rather than stored.
const LARGE_BYTES: usize = 1 << 20;
/// Of the functions that are larger than their inputs, only `pow` is slow enough to store, and only up
/// to this size.
const MAX_COSTLY_BYTES: usize = 256 << 20;
/// A roll or a padding costs little more to read than its original. This allows a 27-point stencil.
const MAX_SHIFTED_READS: usize = 32;
/// A thread can keep the coordinates of one point in registers, up to this many.
const MAX_NESTED_DEPTH: usize = 64;
/// Even the smallest launch costs about as much as computing this many elements.
const LAUNCH_COST: usize = 1024;

/// Why a pending tensor was stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reason {
    /// The elements were needed by `eval`, or by a call that cannot fuse its input, such as a
    /// product or a sort.
    Needed,
    Small,
    TooManyOperations,
    TooLargeForKernel,
    Recomputed,
    RetainsDroppedInputs,
    ViewCannotFuse,
    NotElementwise,
    Costly,
    Shifted,
    OtherRows,
    Awaited,
    Written,
    ReadsWriteTarget,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Needed => "the call needs its elements in memory",
            Self::Small => "it is too small to gain from fusion",
            Self::TooManyOperations => "its chain of operations has grown too long",
            Self::TooLargeForKernel => "the expression that reads it does not fit one kernel",
            Self::Recomputed => "it would otherwise be computed more than twice",
            Self::RetainsDroppedInputs => "it kept larger inputs alive after they were dropped",
            Self::ViewCannotFuse => {
                "it is read through a view that its inputs' strides cannot express"
            }
            Self::NotElementwise => "its elements cannot be computed one at a time",
            Self::Costly => "it is costly to compute, and several results read it",
            Self::Shifted => "it is rolled or padded",
            Self::OtherRows => {
                "it is a reduction, and its reader does not work on the same short rows"
            }
            Self::Awaited => "it is a reduction that can wait no longer",
            Self::Written => "it is about to be written to",
            Self::ReadsWriteTarget => "it reads a tensor that is about to be written to",
        })
    }
}

fn is_small(backend: BackendRef, pending: &Pending) -> bool {
    // Work on a pending reduction is small only if what that reduces is.
    let is_tiny = || pending.leaf_bytes <= UNCOUNTED_BYTES && pending.operations == 1;
    pending.layout.numel() <= MAX_EAGER_LEN
        && backend.is_host()
        && (!pending.has_reduction || is_tiny())
}

/// The bytes of dropped inputs that a pending result of this size may keep alive. A reduction has to run
/// anyway, so it keeps not even small ones.
#[inline]
fn may_retain(pending: &Pending, bytes: usize) -> usize {
    bytes.saturating_mul(2).max(if pending.has_reduction {
        UNCOUNTED_BYTES
    } else {
        NEGLIGIBLE_BYTES
    })
}

/// Whether [`on_creation`] could store a new node. This quick test takes no lock, and rules out
/// most nodes.
#[inline]
pub(super) fn may_store_on_creation(backend: BackendRef, dtype: DType, pending: &Pending) -> bool {
    pending.operations > MAX_OPERATIONS
        || pending.leaf_bytes
            > may_retain(pending, pending.layout.numel().saturating_mul(dtype.size()))
        || is_small(backend, pending)
}

/// Whether to store an element-wise result as soon as it is made.
pub(super) fn on_creation(node: &Arc<Node>, pending: &mut Pending) -> Option<Reason> {
    if pending.has_failed {
        return None;
    }
    if pending.operations > MAX_OPERATIONS {
        // `operations` is only an upper bound, so count the operations exactly.
        pending.operations =
            1 + pending.descendants().iter().filter(|node| !node.is_stored()).count();
    }
    if is_small(node.backend, pending) {
        Some(Reason::Small)
    } else if pending.operations > MAX_OPERATIONS {
        Some(Reason::TooManyOperations)
    } else {
        on_dropped_input(node, pending)
    }
}

/// Whether to store a result in order to free its inputs. It is stored if the dropped inputs that
/// it keeps alive are more than twice its own size. If that could become true later, the result
/// watches its inputs, and this function is called again when one of them is dropped.
pub(super) fn on_dropped_input(node: &Arc<Node>, pending: &mut Pending) -> Option<Reason> {
    let allowed = may_retain(pending, node.bytes());
    let could_retain = pending.leaf_bytes > allowed && !pending.has_failed;
    (could_retain && pending.watch_inputs(node) > allowed).then_some(Reason::RetainsDroppedInputs)
}

/// Whether a node this far down a tree is too deep to be fused.
pub(super) fn is_too_deep(depth: usize) -> bool {
    depth > MAX_DEPTH
}

/// Whether a program that is still being built has to be split.
pub(super) fn is_too_long(instructions: usize) -> bool {
    instructions > MAX_INSTRUCTIONS
}

/// Whether a reduction runs at once. The total of a few stored elements is mostly read right away, and
/// waiting would add a tenth to its time.
pub(super) fn reduces_at_once(operand: &Core, results: usize) -> bool {
    results == 1 && operand.numel() <= 4 * LAUNCH_COST && operand.node.is_stored()
}

/// Whether the input of a softmax or the like is stored, if that takes several passes. Each of them
/// would otherwise repeat the last pass of an earlier such call.
pub(super) fn is_stored_for_passes(pending: &Pending) -> bool {
    pending.has_reduction && pending.waiting.is_some()
}

/// Whether a row program can be stored in `target`. It must not have to transpose.
pub(super) fn fuses_rows_into(backend: BackendRef, rows: &Grouping, target: &Layout) -> bool {
    let follows = || target.axes_slowest_first().last() == rows.axes().last();
    backend.fuses_rows(rows) && (rows.is_per_row(target) || follows())
}

/// Whether two reductions combine their elements in one order, so that they can share a pass. On short
/// rows, all types of up to four bytes do.
pub(super) fn share_rows(backend: BackendRef, a: &Grouping, b: &Grouping) -> bool {
    let widened =
        |own: &Grouping| Grouping { element_bytes: own.element_bytes.max(4), ..own.clone() };
    a == b || backend.fuses_rows(a) && widened(a) == widened(b)
}

/// Whether each thread can compute this reduction by itself, and gains from that because the elements
/// are pairs or windows, whose inputs neighbouring results share.
fn can_fold(node: &Node, pending: &Pending, rows: &Grouping) -> bool {
    let Function::Reduce(reduction, _) = pending.function else { return false };
    let bytes = node.len.saturating_mul(rows.extents()[1]).saturating_mul(rows.element_bytes);
    !reduction.reducer.has_second_output()
        && node.backend.ways_of_fold(rows).is_some()
        && (1..=bytes / 3).contains(&input_bytes(pending))
        // Every instruction among a fold's terms must be needed, which the parts of a number need not be.
        && !pending.descendants().iter().any(|below| below.dtype.is_complex())
}

/// Whether a reduction that is stored by itself is computed as a fold. Long folds need many results,
/// and pairs need enough of them on both sides to fill a tile.
pub(super) fn folds_alone(node: &Node, pending: &Pending, rows: &Grouping) -> bool {
    let is_window = || {
        let operand = pending.arguments[0].tensor().expect("it reduces a tensor");
        operand.node.is_stored()
            && rows.kept().next_back().is_some_and(|axis| operand.layout.strides()[axis] == 1)
    };
    let fills_tiles =
        || rows.kept().rev().take(2).filter(|&axis| rows.shape[axis] >= 32).count() == 2;
    let depth = rows.extents()[1];
    !node.backend.is_host()
        && (depth <= MAX_NESTED_DEPTH || node.len >= 1 << 15)
        && (depth <= 8 && rows.kept().count() > 1 || is_window() || fills_tiles())
        && can_fold(node, pending, rows)
}

/// Whether a reduction is folded into a program that reads `elements` of it, and so never stored. A program
/// that `is_reduced` has no tiles, so it takes only short folds.
pub(super) fn folds_into_reader(
    node: &Node,
    pending: &Pending,
    rows: &Grouping,
    elements: usize,
    is_reduced: bool,
) -> bool {
    let has_room = match node.backend.is_host() {
        // The host gains only the memory.
        true => node.bytes() > NEGLIGIBLE_BYTES,
        false => rows.extents()[1] <= MAX_NESTED_DEPTH,
    };
    let is_short = has_room && rows.kept().count() > 1;
    pending.computed == 0
        && elements <= node.len.saturating_mul(4)
        && (is_short && can_fold(node, pending, rows)
            || !is_reduced && folds_alone(node, pending, rows))
}

/// Whether computing `elements` of a node again takes longer than storing it would. On a GPU, most
/// functions of `f32` hide behind the loads.
pub(super) fn is_costly(node: &Node, pending: &Pending, elements: usize) -> bool {
    let is_slow = match pending.function {
        Function::Table(op) if node.backend.is_host() || node.dtype == DType::F64 => op.is_costly(),
        Function::Table(op) => op == Op::Pow,
        Function::Custom(_) => node.backend.is_host(),
        _ => false,
    };
    let is_power = matches!(pending.function, Function::Table(Op::Pow));
    let is_small_power = || {
        is_power
            && matches!(pending.arguments[1], Argument::Scalar(exponent) if [2.0, 3.0, 4.0].contains(&exponent.to_f64()))
    };
    is_slow
        && !pending.is_inner
        && elements >= node.len
        && !is_small_power()
        && !may_exceed_memory(node, pending)
        && (is_power && node.bytes() <= MAX_COSTLY_BYTES
            || is_stored_when_reused(node)
            || node.bytes() <= input_bytes(pending))
}

/// Whether to store a costly node before its first use, because other results will read it too.
pub(super) fn shares_costly_work(other_readers: usize) -> bool {
    other_readers > 0
}

/// Whether a row program also stores a reduction that it reads, because that will be needed again.
pub(super) fn stores_fused_reduction(node: &Node, pending: &Pending) -> bool {
    node.holders.has_tensor() || pending.computed > 0
}

/// Whether a tensor is stored when the host reads it, as the results of waiting calls are.
pub(super) fn is_stored_to_download(pending: &Pending) -> bool {
    pending.waiting.is_some()
}

/// The cost, in elements, of computing `node` inside a kernel that has `elements` elements.
pub(super) fn cost_of_use(node: &Node, elements: usize) -> usize {
    elements.max(node.len.min(LAUNCH_COST))
}

/// How many elements a gather of `picked` elements counts as computing. A gather of at most half
/// the node counts as none, so taking mini-batches from a pending data set never stores the whole
/// set.
pub(super) fn elements_of_gather(node: &Node, picked: usize) -> usize {
    if picked <= node.len / 2 { 0 } else { picked }
}

/// Whether [`on_reuse`] is sure to store this node eventually. Operands that only this node refers
/// to then need no count of their own.
pub(super) fn is_stored_when_reused(node: &Node) -> bool {
    node.bytes() < LARGE_BYTES
}

/// Whether to store a node instead of fusing it again. `computed` is the total number of elements
/// that would then have been computed from it, of which this use adds `cost`.
pub(super) fn on_reuse(
    node: &Node,
    pending: &Pending,
    cost: usize,
    computed: usize,
) -> Option<Reason> {
    // Only stored tensors can take the host's shortcuts.
    let is_in_small_loop = || {
        node.backend.is_host() && computed <= 3 * MAX_EAGER_LEN && pending.computed >= 2 * node.len
    };
    let is_worth_storing = || match &pending.function {
        Function::Generator(Generator::Fill(_)) => is_in_small_loop(),
        Function::Generator(generator) => {
            // The host needs several passes to compute a range, and none to read a stored one.
            !generator.is_cheap() || node.backend.is_host() && is_stored_when_reused(node)
        }
        Function::Shift(_) => {
            cost / 2 > node.len || computed > node.len.saturating_mul(MAX_SHIFTED_READS)
        }
        _ if pending.copied(node).is_some_and(|source| source.node.is_stored()) => false,
        _ => is_stored_when_reused(node) || node.bytes() <= input_bytes(pending),
    };
    (computed > node.len.saturating_mul(2)
        && is_worth_storing()
        && !may_exceed_memory(node, pending))
    .then_some(Reason::Recomputed)
}

/// Whether a result is at least an eighth as large as a mapped file that it reads. It is then never stored
/// just to save work.
fn may_exceed_memory(node: &Node, pending: &Pending) -> bool {
    let is_like = |input: &Arc<Node>| input.is_mapped() && node.bytes() >= input.bytes() / 8;
    node.bytes() >= LARGE_BYTES && pending.descendants().iter().any(is_like)
}

/// The bytes of the stored nodes below a pending one. A pending random tensor counts too, since it
/// will be stored once it is reused.
fn input_bytes(pending: &Pending) -> usize {
    let is_input =
        |node: &&Arc<Node>| node.inspect(|below| below.function.is_random()).unwrap_or(true);
    pending
        .descendants()
        .iter()
        .filter(is_input)
        .map(|input| input.bytes())
        .fold(0, usize::saturating_add)
}

/// Whether a call that needs `len` of a node's elements in memory stores the whole node. If not,
/// the call copies only the part that it needs.
pub(super) fn stores_whole_to_read(node: &Node, len: usize) -> bool {
    node.is_stored() || len >= node.len / 2
}

/// Like [`stores_whole_to_read`], for a view of `len` elements that is about to be written to.
pub(super) fn stores_whole_to_write(node: &Node, len: usize) -> bool {
    node.is_stored() || len >= node.len / 4
}

/// Whether to store a shared pending node before a write to a part of `target`. Storing a node that
/// reads `target` drops its reference to `target`. If the node is no larger than `target`, that is
/// cheaper than the copy that the write would otherwise need. Small views are left to `detach`.
pub(super) fn before_write(node: &Arc<Node>, target: &Arc<Node>) -> Option<Reason> {
    let reads_target = |reader: &Arc<Node>| {
        let reads = |pending: &mut Pending| {
            let is_view = pending.copied(reader).is_some() && copies_view(target, reader.len);
            !is_view && pending.operands().any(|operand| Arc::ptr_eq(operand, target))
        };
        reader.inspect(reads) == Some(true)
    };
    let below =
        node.inspect(|pending| pending.descendants()).filter(|_| node.bytes() <= target.bytes())?;
    (reads_target(node) || below.iter().any(reads_target)).then_some(Reason::ReadsWriteTarget)
}

/// Whether a view of `len` of a node's elements is made as a copy. A write beside any other view
/// copies the node, which is then tiny or less than four times the view's size. Views of pinned
/// memory are left alone, because their transfers need that memory, and so are those of a mapped file,
/// which need not fit in memory.
///
/// It must not matter whether the node is stored, because strides decide the order of a sum.
pub(super) fn copies_view(node: &Node, len: usize) -> bool {
    len <= node.len / 4
        && node.bytes() > UNCOUNTED_BYTES
        && node.buffer.get().is_none_or(|buffer| buffer.pinned().is_none())
        && !node.is_mapped()
}

/// Whether that copy is made at once, which takes the host no longer than a launch would.
pub(super) fn copies_view_at_once(node: &Node, len: usize) -> bool {
    node.backend.is_host() && len * node.dtype.size() <= NEGLIGIBLE_BYTES
}

/// Whether storing these small views or results of a node costs no more than copying the node.
pub(super) fn detaches_views(node: &Node, views: &[Arc<Node>]) -> bool {
    let cost = |node: &Node| node.len + LAUNCH_COST;
    views.len() <= MAX_ATTACHED_VIEWS
        || views.iter().map(|view| cost(view)).sum::<usize>() <= cost(node)
}

/// Whether this many small views may stay pending through a write that does not touch them.
pub(super) fn leaves_views_attached(count: usize) -> bool {
    count < MAX_ATTACHED_VIEWS
}
