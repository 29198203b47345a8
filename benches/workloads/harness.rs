//! Checking, timing and reporting. The timing follows `peers.py`, so that the figures compare.

use std::hint::black_box;
use std::io::Write;

use serde_json::{Map, Value, json};
use strida::prelude::*;
use strida::{Metrics, Result};

pub type On<T> = Tensor<T, AnyDevice>;

pub struct Bench {
    pub device: AnyDevice,
    only: Vec<String>,
    batch_seconds: f64,
    rng: Rng,
    rows: Map<String, Value>,
}

impl Bench {
    pub fn new(device: AnyDevice, only: Vec<String>, batch_seconds: f64) -> Self {
        print!("{device}\n{:16}{:>12}{:>12}{:>8}", "us a call", "strida", "ndarray", "ratio");
        Self { device, only, batch_seconds, rng: Rng::new(0), rows: Map::new() }
    }

    pub fn wants(&self, name: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|wanted| wanted == name)
    }

    pub fn wants_part(&self, name: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|wanted| name.contains(wanted))
    }

    /// A stored tensor of standard normal values.
    pub fn input<T: Float>(&mut self, shape: &[usize]) -> Result<On<T>> {
        self.rng.normal(shape, 0.0, 1.0)?.to(&self.device)?.eval()
    }

    /// Checks a few elements of the result against `expected`, which gets their flat positions, and then times it.
    pub fn row<T: Real, D: Device>(
        &mut self,
        name: &str,
        tolerance: f64,
        work: impl Fn() -> Result<Tensor<T, D>>,
        expected: impl Fn(usize) -> Result<f64>,
    ) -> Result<()> {
        let result = work()?.eval()?.flatten()?;
        for position in (0..=16).map(|part| (result.numel() - 1) * part / 16) {
            let (actual, expected) =
                (result.get(position)?.to_f64().unwrap_or(f64::NAN), expected(position)?);
            assert!(
                (actual - expected).abs() <= tolerance * expected.abs().max(1.0),
                "{name}: element {position} is {actual}, not {expected}"
            );
        }
        drop(result);
        self.case(name, work)
    }

    /// Times `work`, and notes the memory that it needs beside its result.
    pub fn case<T: Element, D: Device>(
        &mut self,
        name: &str,
        work: impl Fn() -> Result<Tensor<T, D>>,
    ) -> Result<()> {
        self.device.reset_memory_peak();
        let with_result = work()?.eval().map(|_result| self.device.metrics())?;
        let scratch_bytes = with_result.memory_peak - with_result.memory_in_use;

        let done = |metrics: Metrics| {
            metrics.launches
                + metrics.bytes_uploaded.saturating_add(metrics.bytes_downloaded) / 1024
        };
        let (before, mut calls) = (done(self.device.metrics()), 0);
        let microseconds = self.time(|| {
            calls += 1;
            work()?.eval().map(drop)
        })?;
        assert!(
            done(self.device.metrics()) - before >= calls,
            "{name}: the work was not done on every call"
        );
        self.rows
            .insert(name.into(), json!({ "strida": microseconds, "scratch_bytes": scratch_bytes }));
        print!("\n{name:16}{microseconds:12.2}");
        _ = std::io::stdout().flush();
        Ok(())
    }

    /// Times the faster of ndarray's ways to do the row that was just timed.
    pub fn beside<R>(&mut self, name: &str, ways: &[&dyn Fn() -> R]) -> Result<()> {
        let mut fastest = f64::INFINITY;
        for way in ways {
            fastest = fastest.min(self.time(|| {
                black_box(way());
                Ok(())
            })?);
        }
        let ours = self.rows[name]["strida"].as_f64().unwrap_or(f64::NAN);
        self.rows[name]["ndarray"] = fastest.into();
        print!("{fastest:12.2}{:8.2}", ours / fastest);
        Ok(())
    }

    fn time(&self, call: impl FnMut() -> Result<()>) -> Result<f64> {
        crate::timing::measure(&self.device, self.batch_seconds, call)
    }

    pub fn finish(self, by_part: bool) -> std::result::Result<Value, String> {
        println!();
        let is_named =
            |row: &String, name: &String| if by_part { row.contains(name) } else { row == name };
        match self.only.iter().find(|name| !self.rows.keys().any(|row| is_named(row, name))) {
            Some(name) => Err(format!("{} has no workload named {name}", self.device)),
            None => Ok(json!({ "device": self.device.to_string(), "us": self.rows })),
        }
    }
}
