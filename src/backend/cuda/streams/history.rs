//! Which commands last used a buffer.

use smallvec::SmallVec;

/// Identifies a command by the number of its stream, and that stream's command count (its tick).
#[derive(Clone, Copy)]
pub(super) struct Mark {
    pub stream: usize,
    pub tick: u64,
}

pub(crate) struct History {
    pub(super) written: Mark,
    /// Each stream's last read since the write. The most recent read comes last.
    pub(super) read: SmallVec<[Mark; 2]>,
}

impl Default for History {
    /// Tick 1 of the main stream stands for all of its work before a second stream existed.
    fn default() -> Self {
        Self { written: Mark { stream: 0, tick: 1 }, read: SmallVec::new() }
    }
}
