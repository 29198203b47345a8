//! The shared state behind tensors: a buffer, or the work that will fill one.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use smallvec::SmallVec;

use super::core::Core;
use super::function::{Argument, Function};
use super::handle::{Holders, Watch};
use super::ownership::{MAX_NODES, Reference};
use super::policy::MAX_OPERATIONS;
use crate::backend::{BackendRef, Buffer};
use crate::base::call::Caller;
use crate::base::dtype::DType;
use crate::base::layout::Layout;
use crate::base::lock::lock;
use crate::ir::Grouping;

/// A stored or pending array of elements. Exactly one of `buffer` and `pending` is set whenever
/// `pending` is not locked.
///
/// A thread that holds a node's lock waits only for the locks of nodes below it, so the locks
/// cannot deadlock.
///
/// **Never make a `Weak<Node>`.** A write in place is sound because the strong count shows that no
/// other thread can reach the node, and a weak reference could be upgraded after that check. The
/// one exception is [`Watch`], which `ownership::reach` revokes before it trusts the count.
pub(super) struct Node {
    pub backend: BackendRef,
    pub dtype: DType,
    pub len: usize,
    pub buffer: Storage,
    pub holders: Holders,
    pending: Mutex<Option<Box<Pending>>>,
}

/// A node's buffer. Filling a `OnceLock` takes a fifth of the time of a small operation, so a node
/// that is stored from the start has none.
pub(super) enum Storage {
    Given(Buffer),
    Computed(OnceLock<Buffer>),
}

impl Storage {
    #[inline(always)]
    pub fn get(&self) -> Option<&Buffer> {
        match self {
            Self::Given(buffer) => Some(buffer),
            Self::Computed(slot) => slot.get(),
        }
    }

    /// Does nothing if there is a buffer already.
    pub fn set(&self, buffer: Buffer) {
        if let Self::Computed(slot) = self {
            slot.get_or_init(|| buffer);
        }
    }

    pub fn take(&mut self) -> Option<Buffer> {
        match std::mem::replace(self, Self::Computed(OnceLock::new())) {
            Self::Given(buffer) => Some(buffer),
            Self::Computed(slot) => slot.into_inner(),
        }
    }
}

// A node changes only by being stored, which is all or nothing, so a panic leaves it consistent.
impl std::panic::UnwindSafe for Node {}
impl std::panic::RefUnwindSafe for Node {}

/// An operation that has not been computed yet, and its arguments.
pub(super) struct Pending {
    /// The dense layout that the result will have. Tensor operands have its shape, except along
    /// the axes of a reduction or a padding.
    pub layout: Layout,
    pub function: Function,
    pub arguments: SmallVec<[Argument; 2]>,
    /// An upper bound on the number of operations in the tree. A shared operation may be counted
    /// more than once.
    pub operations: usize,
    /// An upper bound on the bytes of storage that the tree keeps alive. The bound still holds if
    /// some of the tree's nodes are stored later.
    pub leaf_bytes: usize,
    /// The address and bytes of a few stored nodes that `leaf_bytes` includes, so that an expression
    /// over many views of one tensor counts it once.
    counted_leaves: [(usize, usize); 3],
    /// How many elements kernels have computed from this node so far.
    pub computed: usize,
    /// Whether storing a part of this tree has failed. The tree then stays pending until a call
    /// that can return the error needs it.
    pub has_failed: bool,
    /// How a reduction or a normalisation groups the axes of its operand.
    pub rows: Option<Arc<Grouping>>,
    /// Whether the tree had a pending reduction when this was last checked.
    pub has_reduction: bool,
    /// Whether this is an inner step of a call such as `softmax`, whose passes count as one use.
    pub is_inner: bool,
    pub watch: Option<Arc<Watch>>,
    /// The node's entry in a thread's waiting list, and the call that profiles count it under.
    pub waiting: Option<(Arc<Watch>, Option<Arc<Caller>>)>,
}

impl Drop for Pending {
    fn drop(&mut self) {
        self.cancel_watches();
    }
}

impl Pending {
    #[inline]
    pub fn new<const N: usize>(
        layout: Layout,
        function: Function,
        arguments: [Argument; N],
    ) -> Box<Self> {
        // Arguments are large, so the box is made first and each argument is moved only once.
        let mut pending = Box::write(
            Box::new_uninit(),
            Self {
                layout,
                function,
                arguments: SmallVec::new(),
                operations: 1,
                leaf_bytes: 0,
                counted_leaves: [(0, 0); 3],
                computed: 0,
                has_failed: false,
                rows: None,
                has_reduction: false,
                is_inner: false,
                watch: None,
                waiting: None,
            },
        );
        for argument in arguments {
            pending.arguments.push(argument);
        }
        pending.adopt_operands();
        pending
    }

    /// Stops counting the operands as tensors, and adds their trees to this one's bounds.
    fn adopt_operands(&mut self) {
        for argument in &mut self.arguments {
            let Argument::Tensor(Core { node, .. }) = argument else { continue };
            node.release();
            let own = [(Arc::as_ptr(node).addr(), node.bytes()), (0, 0), (0, 0)];
            let (operations, mut bytes, leaves, has_failed) = node
                .inspect(|below| {
                    self.has_reduction |= below.has_reduction;
                    // Another holder could store the operand, which would then count in its own right.
                    let leaves = if Arc::strong_count(node) == 1 {
                        below.counted_leaves
                    } else {
                        [(0, 0); 3]
                    };
                    (below.operations, below.leaf_bytes.max(node.bytes()), leaves, below.has_failed)
                })
                .unwrap_or((0, node.bytes(), own, false));
            for leaf in leaves.into_iter().filter(|leaf| leaf.1 > 0) {
                match self.counted_leaves.iter_mut().find(|known| **known == leaf || known.1 == 0) {
                    Some(known) if *known == leaf => bytes = bytes.saturating_sub(leaf.1),
                    Some(free) => *free = leaf,
                    None => {}
                }
            }
            self.operations = self.operations.saturating_add(operations);
            self.leaf_bytes = self.leaf_bytes.saturating_add(bytes);
            self.has_failed |= has_failed;
        }
    }

    fn cancel_watches(&mut self) {
        self.watch.take().inspect(|watch| watch.cancel());
        self.waiting.as_ref().inspect(|waiting| waiting.0.cancel());
    }

    /// Completes the work of a reduction or a normalisation.
    pub fn over_rows(mut self: Box<Self>, rows: Arc<Grouping>) -> Box<Self> {
        (self.rows, self.has_reduction) = (Some(rows), true);
        self
    }

    pub fn operands(&self) -> impl Iterator<Item = &Arc<Node>> {
        self.arguments.iter().filter_map(|argument| Some(&*argument.tensor()?.node))
    }

    /// The distinct nodes below this one, stored or pending.
    pub fn descendants(&self) -> Vec<Arc<Node>> {
        let mut found: Vec<Arc<Node>> = Vec::new();
        let add_operands = |pending: &Self, found: &mut Vec<Arc<Node>>| {
            for operand in pending.operands() {
                if !found.iter().any(|node| Arc::ptr_eq(node, operand)) {
                    found.push(Arc::clone(operand));
                }
            }
        };
        add_operands(self, &mut found);
        for index in 0..MAX_NODES {
            let Some(node) = found.get(index).cloned() else { break };
            node.inspect(|pending| add_operands(pending, &mut found));
        }
        found
    }
}

impl Reference for Arc<Node> {
    fn is_same(&self, other: &Self) -> bool {
        Self::ptr_eq(self, other)
    }

    fn strong_count(&self) -> usize {
        Self::strong_count(self)
    }

    fn revoke_weak(&self) {
        self.lock().as_deref_mut().map(Pending::cancel_watches);
    }

    fn acquire() {
        std::sync::atomic::fence(std::sync::atomic::Ordering::Acquire);
    }

    fn for_each_operand(&self, visit: impl FnMut(&Self)) {
        self.inspect(|pending| pending.operands().for_each(visit));
    }
}

impl Node {
    #[inline(always)]
    pub fn stored(buffer: Buffer) -> Self {
        let (backend, dtype, len) = (buffer.backend(), buffer.dtype(), buffer.len());
        let holders = Holders::new(Some(buffer.bytes().min(len * dtype.size())));
        Self {
            backend,
            dtype,
            len,
            buffer: Storage::Given(buffer),
            holders,
            pending: Mutex::new(None),
        }
    }

    pub fn pending(backend: BackendRef, dtype: DType, pending: Box<Pending>) -> Self {
        let len = pending.layout.numel();
        Self {
            backend,
            dtype,
            len,
            buffer: Storage::Computed(OnceLock::new()),
            holders: Holders::new(None),
            pending: Mutex::new(Some(pending)),
        }
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.len.saturating_mul(self.dtype.size())
    }

    #[inline]
    pub fn is_stored(&self) -> bool {
        self.buffer.get().is_some()
    }

    /// Whether the elements are in a file, and so take no memory.
    pub fn is_mapped(&self) -> bool {
        self.len > 0 && self.buffer.get().is_some_and(|buffer| buffer.bytes() == 0)
    }

    /// Whether something other than tensors also refers to the buffer.
    pub fn is_shared(&self) -> bool {
        self.buffer.get().is_some_and(Buffer::is_shared)
    }

    pub fn lock(&self) -> MutexGuard<'_, Option<Box<Pending>>> {
        lock(&self.pending)
    }

    /// Calls `visit` on the pending work under the node's lock. Returns `None` if the node is
    /// stored.
    pub fn inspect<R>(&self, visit: impl FnOnce(&mut Pending) -> R) -> Option<R> {
        if self.is_stored() { None } else { self.lock().as_deref_mut().map(visit) }
    }

    /// Stores a buffer that was computed without the node's lock, unless another thread was quicker.
    pub fn fill(&self, buffer: Buffer) {
        let mut pending = self.lock();
        if pending.is_some() {
            self.buffer.set(buffer);
            *pending = None;
        }
    }

    fn take_operands(&mut self, into: &mut SmallVec<[Arc<Self>; 4]>) {
        if let Some(mut pending) =
            self.pending.get_mut().unwrap_or_else(PoisonError::into_inner).take()
        {
            for argument in pending.arguments.drain(..) {
                if let Argument::Tensor(core) = argument {
                    into.push(core.node.into_arc());
                }
            }
        }
    }
}

impl Drop for Node {
    /// A tree that could not be stored can be of any depth, so a large one is dropped without
    /// recursion.
    fn drop(&mut self) {
        let pending = self.pending.get_mut().unwrap_or_else(PoisonError::into_inner);
        if pending.as_ref().is_none_or(|pending| pending.operations <= MAX_OPERATIONS) {
            return;
        }
        let mut orphans = SmallVec::new();
        self.take_operands(&mut orphans);
        while let Some(orphan) = orphans.pop() {
            if let Some(mut node) = Arc::into_inner(orphan) {
                node.take_operands(&mut orphans);
            }
        }
    }
}
