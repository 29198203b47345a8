//! Progress reports for long jobs.

use std::fmt;
use std::sync::Arc;

/// The progress of a job. Each `on_progress` method documents the unit that it counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The units finished so far. This equals `total` in the last report of a successful job.
    pub done: u64,
    /// The units in the whole job.
    pub total: u64,
}

/// A user's callback, if there is one.
#[derive(Clone, Default)]
pub(crate) struct Reporter(Option<Arc<dyn Fn(Progress) + Send + Sync>>);

impl Reporter {
    pub fn new(callback: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(callback)))
    }

    pub fn report(&self, done: u64, total: u64) {
        if let Some(callback) = &self.0 {
            callback(Progress { done, total });
        }
    }
}

impl fmt::Debug for Reporter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.0.is_some() { "Some(..)" } else { "None" })
    }
}
