//! Measuring an engine's defaults.

use std::time::{Duration, Instant};

use super::batch::VectorOp;
use super::{Engine, run_on};
use crate::backend::{Settings, threads};
use crate::base::call::call;
use crate::base::error::Result;
use crate::device::{AnyDevice, backend_of};
use crate::random::Rng;
use crate::tensor::Tensor;

/// What [`Engine::tune`] measured. Save it with serde, and give it to [`Engine::tuned`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Tuning {
    /// The input size from which the GPU was faster at a short chain of element-wise functions, or
    /// `None` if the CPU was faster even at the largest size.
    pub threshold: Option<usize>,
    /// The number of [`workers`](Engine::workers) that ran a test batch fastest.
    pub workers: usize,
    /// The [`batch_size`](Engine::batch_size) that ran the test batch fastest.
    pub batch_size: usize,
    /// The bytes by which the GPU's memory pool grew during tuning, which uses up to 2^24 elements.
    /// `None` without a GPU.
    pub pool_size: Option<u64>,
}

/// Returns the best time of three runs, because the first may compile kernels.
fn time(mut work: impl FnMut() -> Result<()>) -> Result<Duration> {
    (0..3).try_fold(Duration::MAX, |best, _| {
        let start = Instant::now();
        work().map(|()| best.min(start.elapsed()))
    })
}

/// Returns the fastest candidate. A later candidate must be 5% faster to replace an earlier one.
fn fastest(
    candidates: impl IntoIterator<Item = usize>,
    time: impl Fn(usize) -> Result<Duration>,
) -> Result<usize> {
    let faster = |best: (usize, Duration), candidate| {
        time(candidate).map(|time| if time + time / 20 < best.1 { (candidate, time) } else { best })
    };
    Ok(candidates.into_iter().try_fold((0, Duration::MAX), faster)?.0)
}

impl Engine {
    /// Measures the settings that suit this machine, which takes up to a few seconds. The GPU's
    /// memory pool is trimmed first.
    ///
    /// ```no_run
    /// # use strida::prelude::*;
    /// let tuning = Engine::new()?.tune()?; // save it, and measure only once
    /// let engine = Engine::new()?.tuned(&tuning)?;
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn tune(&self) -> Result<Tuning> {
        call("tune", &[]).run(|| {
            let data = Rng::new(0).uniform::<f32>([1 << 24], 0.0, 1.0)?.eval()?;
            let gpu = self.gpu.as_ref().map(backend_of);
            gpu.map_or(Ok(()), |gpu| gpu.trim())?;
            let before = gpu.map_or(0, |gpu| gpu.reserved_bytes());
            let threshold = self.gpu.as_ref().map_or(Ok(None), |gpu| find_threshold(gpu, &data))?;

            let vectors: Vec<_> = data.as_slice()?[..1 << 22].chunks(512).collect();
            let operations: Vec<_> =
                vectors.chunks(2).map(|pair| VectorOp::Add(pair[0], pair[1])).collect();
            let time_batch = |workers, batch_size| {
                let engine = Self::on(self.gpu.as_ref().unwrap_or(&AnyDevice::Cpu));
                let engine = engine
                    .workers(workers)
                    .batch_size(batch_size)
                    .threshold(threshold.unwrap_or(usize::MAX));
                time(|| {
                    engine.batch(&operations)?.into_iter().try_for_each(|result| result.map(drop))
                })
            };
            let counts = (0..=threads::available().ilog2()).map(|power| 1 << power);
            let workers =
                fastest(counts, |workers| time_batch(workers, super::DEFAULT_BATCH_SIZE))?;
            let batch_size = fastest([1 << 14, 1 << 16, 1 << 18, 1 << 20, 1 << 22], |size| {
                time_batch(workers, size)
            })?;
            let pool_size = gpu.map(|gpu| gpu.reserved_bytes().saturating_sub(before));
            Ok(Tuning { threshold, workers, batch_size, pool_size })
        })
    }

    /// Applies a tuning's batch size and worker count, and sets the GPU's [pool
    /// size](crate::Config::pool_size).
    ///
    /// The worker count is capped at the available threads. The tuning's threshold picks the first
    /// device for a new job, until the engine has its own timings.
    pub fn tuned(self, tuning: &Tuning) -> Result<Self> {
        call("tuned", &[]).run(|| {
            if let Some(gpu) = &self.gpu {
                let settings = Settings { pool_size: tuning.pool_size, ..Settings::default() };
                backend_of(gpu).configure(&settings)?;
            }
            Ok(Self {
                default_threshold: tuning.threshold,
                workers: Some(tuning.workers.min(threads::available())),
                batch_size: tuning.batch_size,
                ..self
            })
        })
    }
}

/// Halves the size for as long as the GPU is faster, and returns the last size at which it was.
fn find_threshold(gpu: &AnyDevice, data: &Tensor<f32>) -> Result<Option<usize>> {
    let mut threshold = None;
    for size in (8..=data.numel().ilog2()).rev().map(|power| 1 << power) {
        let x = data.narrowed(0, 0..size);
        let time_on = |device| {
            time(|| run_on(device, &x, |x| Ok((x.sin() * x.exp() + 1.0).log().tanh())).map(drop))
        };
        if time_on(gpu)? >= time_on(&AnyDevice::Cpu)? {
            break;
        }
        threshold = Some(size);
    }
    Ok(threshold)
}
