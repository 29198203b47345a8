//! Whether a device still works, and how long to wait for it.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crate::base::error::{Error, Result, UNNAMED};

const NO_TIMEOUT: u64 = u64::MAX;

pub(crate) struct Health {
    device: String,
    fatal_error: OnceLock<String>,
    timeout_nanoseconds: AtomicU64,
}

impl Health {
    pub fn new(device: &str) -> Self {
        let timeout_nanoseconds = AtomicU64::new(NO_TIMEOUT);
        Self { device: device.into(), fatal_error: OnceLock::new(), timeout_nanoseconds }
    }

    pub fn check_alive(&self) -> Result<()> {
        self.fatal_error.get().map_or(Ok(()), |message| Err(self.lose(message)))
    }

    /// Marks the device as lost. The first cause is the one that every later call reports.
    #[cold]
    pub fn lose(&self, cause: &str) -> Error {
        if self.fatal_error.set(cause.into()).is_ok() {
            tracing::error!(device = self.device, cause, "the device is lost");
        }
        let message = self.fatal_error.wait().clone();
        Error::DeviceLost { op: UNNAMED, device: self.device.clone(), message }
    }

    pub fn set_timeout(&self, limit: Duration) {
        self.timeout_nanoseconds.store(limit.as_nanos().try_into().unwrap_or(NO_TIMEOUT), Relaxed);
    }

    pub fn has_limit(&self) -> bool {
        self.timeout_nanoseconds.load(Relaxed) != NO_TIMEOUT
    }

    /// Waits for the device by calling `block`, unless the time limit passes first.
    ///
    /// No driver has a timed wait, so when a limit is set this polls `is_done`. It still calls
    /// `block` afterwards, since only a real wait tells a driver that freed memory is idle.
    pub fn wait(
        &self,
        mut is_done: impl FnMut() -> Result<bool>,
        block: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let limit = match self.timeout_nanoseconds.load(Relaxed) {
            NO_TIMEOUT => return block(),
            nanoseconds => Duration::from_nanos(nanoseconds),
        };
        let start = Instant::now();
        while !is_done()? {
            let waited = start.elapsed();
            if waited >= limit {
                tracing::warn!(device = self.device, ?limit, "a wait timed out");
                return Err(Error::TimedOut { op: UNNAMED, device: self.device.clone(), limit });
            }
            // Short waits spin. Long waits sleep, and overshoot by about 3% at most.
            if waited < Duration::from_millis(2) {
                std::thread::yield_now();
            } else {
                std::thread::sleep((waited / 32).min(Duration::from_millis(5)));
            }
        }
        block()
    }
}
