//! Telling a program how far a long job has come.

use std::fmt;
use std::sync::Arc;

/// How far a job has come. Each `on_progress` says what is counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// What is done. It equals `total` in the last report of a job that succeeds.
    pub done: u64,
    /// What there is to do in all.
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
