//! A program that owns its inputs, and the jobs that run one into new buffers.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use smallvec::SmallVec;

use super::reduce::RowOutputs;
use crate::backend::{BackendRef, Buffer, Job, Map, Scan, Take, View, same_backend};
use crate::base::dtype::DType;
use crate::base::error::Result;
use crate::base::layout::{Layout, check_size};
use crate::graph::core::Core;
use crate::graph::node::Node;
use crate::ir::{Gather, Input, Program, Reducer, Value};

/// A [`Program`] on one device, together with the stored nodes that it reads. Operations may extend
/// it with more instructions and more inputs before they run it. Nothing about the program is
/// trusted until then: [`Lowered::checked`] compares each input with its node before every launch.
#[derive(Clone)]
pub(in crate::graph) struct Lowered {
    backend: BackendRef,
    program: Program,
    /// The node behind each input that reads memory, in the order of the inputs.
    leaves: SmallVec<[Arc<Node>; 4]>,
    /// How many times lowering reused the value of a node that it had already emitted for the same
    /// view.
    pub revisits: usize,
    /// What a row program stores.
    pub(super) rows: Option<Box<RowOutputs>>,
}

impl Deref for Lowered {
    type Target = Program;

    fn deref(&self) -> &Program {
        &self.program
    }
}

impl DerefMut for Lowered {
    fn deref_mut(&mut self) -> &mut Program {
        &mut self.program
    }
}

impl Lowered {
    pub fn new(backend: BackendRef, shape: &[usize]) -> Self {
        Self {
            backend,
            program: Program::new(shape),
            leaves: SmallVec::new(),
            revisits: 0,
            rows: None,
        }
    }

    /// Adds a view of a stored node as an input.
    pub fn load_node(&mut self, node: &Arc<Node>, view: Layout) -> Value {
        let buffer = node.buffer.get().expect("only a stored node is loaded");
        self.leaves.push(Arc::clone(node));
        self.program.load(buffer.memory(), node.dtype, view)
    }

    /// Adds a tensor as an input, broadcast to the program's shape. A pending one is stored first.
    pub fn load(&mut self, tensor: &Core) -> Result<Value> {
        let view = tensor.layout.broadcast_to(&self.shape)?;
        tensor.materialize()?;
        Ok(self.load_node(&tensor.node, view))
    }

    pub fn backend(&self) -> BackendRef {
        self.backend
    }

    pub fn leaves(&self) -> &[Arc<Node>] {
        &self.leaves
    }

    /// The number of each input that reads memory, the input, and the node that it reads.
    fn owned_inputs<'a>(
        &'a self,
        program: &'a Program,
    ) -> impl Iterator<Item = (usize, &'a Input, &'a Arc<Node>)> {
        let in_memory = program.inputs.iter().enumerate().filter(|input| input.1.memory.is_some());
        in_memory.zip(&self.leaves).map(|((number, input), leaf)| (number, input, leaf))
    }

    /// The views through which the program reads a node. That of a shifted or folded input has more
    /// axes than the program.
    pub fn reads<'a>(&'a self, node: &'a Arc<Node>) -> impl Iterator<Item = Layout> {
        let of_node = self.owned_inputs(self).filter(|input| Arc::ptr_eq(input.2, node));
        of_node.map(|input| self.reach_of(input.0))
    }

    /// Returns the program, after asserting that it is not empty and that each input lies within
    /// the buffer of its leaf, on `backend`.
    pub(super) fn checked(&self, backend: BackendRef) -> &Program {
        assert!(self.reductions().next().is_none());
        self.checked_with_reductions(backend)
    }

    pub(super) fn checked_with_reductions(&self, backend: BackendRef) -> &Program {
        assert!(same_backend(self.backend, backend) && !self.shape.contains(&0));
        assert_eq!(
            self.inputs.iter().filter(|input| input.memory.is_some()).count(),
            self.leaves.len()
        );
        for (number, input, leaf) in self.owned_inputs(self) {
            let buffer = leaf.buffer.get().expect("a leaf is stored");
            assert!(input.memory == Some(buffer.memory()) && input.dtype == leaf.dtype);
            let is_within = match self.reads_in_order() {
                true => input.layout.lies_within(leaf.len),
                false => self.reach_of(number).lies_within(leaf.len),
            };
            assert!(same_backend(leaf.backend, backend) && is_within);
        }
        &self.program
    }

    /// Runs the program into a new buffer. `layout` must be dense and have the program's shape.
    pub fn map_to_buffer(&self, layout: &Layout) -> Result<Buffer> {
        let (program, buffer) = (
            self.checked(self.backend),
            Buffer::allocate(self.backend, self.result_type(), layout.numel())?,
        );
        let target = &buffer.view(layout.clone());
        assert!(layout.shape() == &self.shape[..] && layout.fills(buffer.len()));
        // SAFETY: `self` keeps the inputs alive, and `checked` has verified their bounds. The
        // target is a new buffer, and the dense `layout` lies within it.
        self.backend.map(&unsafe { Job::new(Map { program, target }) })?;
        Ok(buffer)
    }

    /// Like [`Self::map_to_buffer`], but returns a tensor, and takes a row program too.
    pub fn map(&self, layout: Layout) -> Result<Core> {
        if self.rows.is_none() {
            return Ok(Core::from_buffer(self.map_to_buffer(&layout)?, layout));
        }
        let (buffer, others) = self.run_rows(&layout)?;
        others.store();
        Ok(Core::from_buffer(buffer, layout))
    }

    /// Computes the running totals along `axis`. The result is row-major.
    pub fn scan(&self, reducer: Reducer, axis: usize) -> Result<Core> {
        let (program, layout) = (self.checked(self.backend), Layout::row_major(&self.shape));
        let buffer = Buffer::allocate(
            self.backend,
            reducer.result_type(self.result_type()),
            layout.numel(),
        )?;
        let scan = Scan { program, reducer, axis, target: buffer.memory() };
        // SAFETY: `self` keeps the checked inputs alive. The target is a new buffer with one total
        // for each of the program's elements.
        self.backend.scan(&unsafe { Job::new(scan) })?;
        Ok(Core::from_buffer(buffer, layout))
    }

    /// Computes the elements at `indices` along `axis`, into a row-major tensor with the shape of
    /// `indices`. Returns `None` if the program does not fit one kernel. See [`Gather::new`] for
    /// `to_index_shape`.
    pub fn gather(
        &self,
        axis: usize,
        indices: &Core,
        to_index_shape: impl Fn(&Layout) -> Layout,
    ) -> Result<Option<Core>> {
        assert!(indices.dtype() == DType::I64 && indices.numel() > 0 && self.reads_in_order());
        let View { memory, dtype, layout } = indices.stored_view()?;
        let picks = Input { memory: Some(memory), dtype, layout };
        let gather = &Gather::new(self.checked(indices.backend()), axis, picks, to_index_shape);
        if !self.backend.fits(&gather.program) && !self.is_plain_load() {
            return Ok(None);
        }
        for ((_, gathered, leaf), (_, input, _)) in
            self.owned_inputs(&gather.program).zip(self.owned_inputs(self))
        {
            let mut reached = gathered.layout.clone();
            reached.push_axis(self.shape[axis], input.layout.strides()[axis]);
            assert!(reached.lies_within(leaf.len));
        }
        let buffer = Buffer::allocate(self.backend, self.result_type(), indices.numel())?;
        // SAFETY: `self` and `indices` keep the inputs alive. The back end clamps each index to the
        // axis, and the loop above has verified that the whole axis lies within each buffer. The
        // target is a new buffer with one element for each index.
        self.backend.gather(&unsafe { Job::new(Take { gather, target: buffer.memory() }) })?;
        Ok(Some(Core::from_buffer(buffer, Layout::row_major(indices.shape()))))
    }

    /// Whether the program only loads one buffer, so that storing more nodes could not make it
    /// smaller.
    fn is_plain_load(&self) -> bool {
        self.instructions.len() == 1 && self.leaves.len() == 1
    }
}

impl Core {
    /// Allocates an uninitialised row-major tensor, which the caller fills with writes.
    ///
    /// # Safety
    ///
    /// No element may be read before it is written.
    pub unsafe fn unwritten(backend: BackendRef, dtype: DType, shape: &[usize]) -> Result<Self> {
        check_size(shape)?;
        let layout = Layout::row_major(shape);
        Ok(Self::from_buffer(Buffer::allocate(backend, dtype, layout.numel())?, layout))
    }

    /// The address and layout of the elements, which stay valid for as long as `self` lives. A
    /// pending tensor is stored first.
    pub(super) fn stored_view(&self) -> Result<View> {
        let buffer = self.materialize()?;
        assert!(self.layout.lies_within(buffer.len()));
        Ok(buffer.view(self.layout.clone()))
    }
}
