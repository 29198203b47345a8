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
    /// The size from which the GPU was faster at a short chain of functions, if it ever was.
    pub threshold: Option<usize>,
    /// The [`workers`](Engine::workers) with which a batch was fastest.
    pub workers: usize,
    /// The [`batch_size`](Engine::batch_size) with which it was fastest.
    pub batch_size: usize,
    /// The bytes that the GPU's pool grew to for that work, of up to 2^24 elements. `None` without a GPU.
    pub pool_size: Option<u64>,
}

/// The best of three, of which the first may compile.
fn time(mut work: impl FnMut() -> Result<()>) -> Result<Duration> {
    (0..3).try_fold(Duration::MAX, |best, _| {
        let start = Instant::now();
        work().map(|()| best.min(start.elapsed()))
    })
}

/// The first candidate that no later one beats by a twentieth.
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
    /// Measures the defaults that suit this machine, in a second or a few. It trims the GPU's pool first.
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

    /// Takes a tuning's batch size and as many of its workers as there are threads, and sets
    /// the GPU's [pool size](crate::Config::pool_size).
    /// Its threshold says where a job starts, until the engine has learnt better.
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

/// Goes down from the largest size for as long as the GPU wins.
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
