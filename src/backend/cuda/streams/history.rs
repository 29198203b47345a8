//! Which commands last used a buffer.

use smallvec::SmallVec;

/// One command: the number of its stream, and that stream's count of commands.
#[derive(Clone, Copy)]
pub(super) struct Mark {
    pub stream: usize,
    pub tick: u64,
}

pub(crate) struct History {
    pub(super) written: Mark,
    /// The latest comes last.
    pub(super) read: SmallVec<[Mark; 2]>,
}

impl Default for History {
    /// The main stream's first tick stands for all that it did while it was alone.
    fn default() -> Self {
        Self { written: Mark { stream: 0, tick: 1 }, read: SmallVec::new() }
    }
}
