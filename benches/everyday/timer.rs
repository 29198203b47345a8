//! Making inputs, and timing rows whose results have any type.

#[path = "../workloads/timing.rs"]
mod timing;

use std::hint::black_box;

use serde_json::{Map, Value, json};
use strida::Result;
use strida::prelude::*;

pub type On<T> = Tensor<T, AnyDevice>;

/// Times each `name => expression`. An expression may use `?`.
macro_rules! rows {
    ($timer:ident; $($name:expr => $work:expr;)+) => {
        $($timer.row($name, &mut || $crate::timer::Outcome::finish($work))?;)+
    };
}

pub(crate) use rows;

/// A result that may hold pending tensors, whose work must be part of the time.
pub trait Outcome {
    fn finish(self) -> Result<()>;
}

impl<T: Element, D: Device> Outcome for Tensor<T, D> {
    fn finish(self) -> Result<()> {
        self.eval().map(drop)
    }
}

impl<O: Outcome> Outcome for Result<O> {
    fn finish(self) -> Result<()> {
        self?.finish()
    }
}

impl<A: Outcome, B: Outcome> Outcome for (A, B) {
    fn finish(self) -> Result<()> {
        self.0.finish().and(self.1.finish())
    }
}

/// A result that needs no further work, such as a number or a view.
pub struct Ready<R>(pub R);

impl<R> Outcome for Ready<R> {
    fn finish(self) -> Result<()> {
        black_box(self.0);
        Ok(())
    }
}

/// Applies a call that writes to a copy of `x`, as the peers' rows do.
pub fn changed<T: Element>(
    x: &On<T>,
    write: impl FnOnce(&mut On<T>) -> Result<()>,
) -> Result<On<T>> {
    let mut copy = x.copy()?;
    write(&mut copy).map(|()| copy)
}

pub struct Timer {
    pub device: AnyDevice,
    pub lists_jobs: bool,
    only: Vec<String>,
    batch_seconds: f64,
    rng: Rng,
    rows: Map<String, Value>,
}

impl Timer {
    pub fn new(device: AnyDevice, only: Vec<String>, batch_seconds: f64) -> Self {
        Self { device, lists_jobs: false, only, batch_seconds, rng: Rng::new(0), rows: Map::new() }
    }

    pub fn normal(&mut self, shape: &[usize]) -> Result<On<f32>> {
        self.rng.normal(shape, 0.0, 1.0)?.to(&self.device)?.eval()
    }

    /// Integers from 0 up to `bound`. As indices they need no bounds check, because strida drew them.
    pub fn indices(&mut self, shape: &[usize], bound: usize) -> Result<On<i64>> {
        self.rng.integers::<i64>(shape, 0, bound as i64)?.to(&self.device)?.eval()
    }

    /// The same, but as a user's own numbers, of which strida knows nothing.
    pub fn codes(&mut self, shape: &[usize], bound: usize) -> Result<On<i64>> {
        (self.indices(shape, bound)? + 0).eval()
    }

    /// Times `work`, and notes its launches and the most memory that it holds.
    pub fn row(&mut self, name: &str, work: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        if !self.only.is_empty() && !self.only.iter().any(|wanted| wanted == name) {
            return Ok(());
        }
        let time = timing::measure(&self.device, self.batch_seconds, &mut *work)?;
        self.device.reset_memory_peak();
        let before = self.device.metrics();
        work()?;
        let after = self.device.metrics();
        let (launches, bytes) =
            (after.launches - before.launches, after.memory_peak - before.memory_in_use);
        println!("{name:28}{time:12.1} µs{launches:6} launches{:8} MiB", bytes >> 20);
        if self.lists_jobs {
            let (outcome, profile) = self.device.profile(&mut *work);
            outcome?;
            for job in profile.operations {
                let (kind, time) = (format!("{:?}", job.kind), job.duration.as_secs_f64() * 1e6);
                println!("  {kind:26}{time:12.1} µs  {}", job.fused.join(" "));
            }
        }
        self.rows
            .insert(name.into(), json!({ "strida": time, "launches": launches, "bytes": bytes }));
        Ok(())
    }

    pub fn report(&self) -> Value {
        json!({ "device": self.device.to_string(), "us": self.rows })
    }
}
