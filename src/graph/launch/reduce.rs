//! Jobs that run a program with reductions.

use std::sync::Arc;

use smallvec::SmallVec;

use super::program::Lowered;
use crate::backend::{Buffer, Job, Output, Reduce, View};
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::graph::node::Node;
use crate::ir::{Grouping, Value};

/// The rows of a program, its result, and the pending reductions that it computes on the way.
#[derive(Clone)]
pub(super) struct RowOutputs {
    grouping: Arc<Grouping>,
    result: Value,
    others: Vec<(Arc<Node>, Value)>,
}

/// The buffers of those other reductions.
#[must_use]
pub(in crate::graph) struct Computed(Vec<(Arc<Node>, Buffer)>);

impl Computed {
    /// Gives each node its buffer. The caller must not hold the lock of any node.
    pub fn store(self) {
        let filled: Vec<_> =
            self.0.into_iter().map(|(node, own)| (node.fill(own), node).1).collect();
        filled.iter().for_each(|node| node.notify_watchers());
    }
}

impl Lowered {
    /// Makes this a row program. Each of `others` must be a reduction with these rows.
    pub fn with_rows(
        mut self,
        grouping: Arc<Grouping>,
        result: Value,
        others: Vec<(Arc<Node>, Value)>,
    ) -> Self {
        self.rows = Some(Box::new(RowOutputs { grouping, result, others }));
        self
    }

    /// The layout, with the program's shape, by which the program would store its result at `place`.
    pub(super) fn spread(&self, place: &Layout) -> Layout {
        let spread =
            |rows: &RowOutputs| rows.grouping.spread(place).expect("it was lowered for this");
        self.rows.as_deref().map_or_else(|| place.clone(), spread)
    }

    /// Runs a row program into a new buffer, with a dense `layout`.
    pub fn run_rows(&self, layout: &Layout) -> Result<(Buffer, Computed)> {
        let result = self.rows.as_ref().expect("it is a row program").result;
        let buffer = Buffer::allocate(self.backend(), self.dtype(result), layout.numel())?;
        assert!(layout.fills(buffer.len()));
        // SAFETY: the buffer is new, and the layout lies within it.
        let others = unsafe { self.run_rows_into(buffer.view(layout.clone()))? };
        Ok((buffer, others))
    }

    /// # Safety
    ///
    /// The target must be writable, and repeat no element. The program may read one of its elements
    /// only to compute that element.
    pub(super) unsafe fn run_rows_into(&self, mut target: View) -> Result<Computed> {
        let (backend, program) = (self.backend(), self.checked_with_reductions(self.backend()));
        let RowOutputs { grouping, result, others } = self.rows.as_deref().expect("it has rows");
        target.layout = self.spread(&target.layout);
        assert!(target.dtype == self.dtype(*result) && program.shape == grouping.shape);
        let mut outputs = SmallVec::<[Output; 1]>::from_buf([Output { value: *result, target }]);
        let mut computed = Vec::new();
        for &(ref node, value) in others {
            let [outer, _, inner] = grouping.extents();
            assert!(node.dtype == self.dtype(value) && node.len == outer * inner);
            let buffer = Buffer::allocate(backend, node.dtype, node.len)?;
            outputs.push(Output { value, target: buffer.view(grouping.results_along_rows()) });
            computed.push((Arc::clone(node), buffer));
        }
        let job = Reduce { program, grouping, outputs: &outputs };
        assert!(backend.fuses_rows(grouping) || job.is_plain());
        // SAFETY: `self` keeps the checked inputs alive, and the caller guarantees the first output.
        // Each of the others is a new buffer with one element for each row.
        backend.reduce(&unsafe { Job::new(job) }).map(|()| Computed(computed))
    }
}
