//! For programs whose data lives on the host: runs each job wherever it is faster.

mod batch;
mod learning;
mod tuning;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use rustc_hash::FxHashMap;

pub use self::batch::VectorOp;
use self::learning::{Job, Side};
pub use self::tuning::Tuning;
use crate::backend::cpu;
use crate::base::error::Result;
use crate::device::{AnyDevice, Cpu, Device, backend_of};
use crate::tensor::{Tensors, for_each_core, map_cores};

const DEFAULT_BATCH_SIZE: usize = 1 << 18;

/// Runs closures on the CPU or on a GPU, whichever is faster for their size with the transfers counted.
///
/// It learns that for each named job from the job's own calls. The first few of each size run on
/// either device, and later the slower one is tried again for at most about 3% of the time. The
/// devices' sums and functions can differ in the last bits, so two calls can too.
///
/// ```
/// use strida::prelude::*;
///
/// let engine = Engine::new()?;
/// let (a, b) = (tensor![[1.0_f32, 2.0]], tensor![[3.0_f32], [4.0]]);
/// let c = engine.run("layer", (&a, &b), |(a, b)| Ok(a.matmul(&b)?.relu()))?;
/// assert_eq!(c, tensor![[11.0]]);
/// # Ok::<(), strida::Error>(())
/// ```
#[derive(Debug)]
pub struct Engine {
    gpu: Option<AnyDevice>,
    fixed_threshold: Option<usize>,
    /// From this size on, a job that is not known yet starts on the GPU.
    default_threshold: Option<usize>,
    workers: Option<usize>,
    batch_size: usize,
    jobs: Mutex<FxHashMap<String, Job>>,
}

impl Engine {
    /// One that uses [`AnyDevice::best`] beside the CPU. Without a GPU, everything runs on the CPU.
    pub fn new() -> Result<Self> {
        AnyDevice::best().map(|device| Self::on(&device))
    }

    /// One that uses this device beside the CPU.
    pub fn on(device: &impl Device) -> Self {
        Self {
            gpu: Some(device.erased()).filter(|device| *device != AnyDevice::Cpu),
            fixed_threshold: None,
            default_threshold: Some(1 << 20),
            workers: None,
            batch_size: DEFAULT_BATCH_SIZE,
            jobs: Mutex::default(),
        }
    }

    /// Learns nothing, and uses the GPU exactly for inputs of at least this many elements in all.
    #[must_use]
    pub fn threshold(self, elements: usize) -> Self {
        Self { fixed_threshold: Some(elements), ..self }
    }

    /// How many of the host's threads work on a [`batch`](Self::batch), each with its own stream.
    /// The default is up to 4.
    #[must_use]
    pub fn workers(self, workers: usize) -> Self {
        Self { workers: Some(workers), ..self }
    }

    /// How many elements of a [`batch`](Self::batch)'s operands go over together. The default is 2^18.
    #[must_use]
    pub fn batch_size(self, elements: usize) -> Self {
        Self { batch_size: elements, ..self }
    }

    fn jobs(&self) -> MutexGuard<'_, FxHashMap<String, Job>> {
        self.jobs.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Moves `inputs` to the faster device, calls `work`, and brings its results to the host.
    ///
    /// Calls with one `name` should cost about the same for the same number of input elements. If
    /// `work` fails on the GPU, because that is full or lost, it is called again on the CPU.
    pub fn run<I: Tensors, O: Tensors>(
        &self,
        name: &str,
        inputs: I,
        work: impl Fn(I::On<AnyDevice>) -> Result<O>,
    ) -> Result<O::On<Cpu>> {
        let run = |device: &AnyDevice| run_on(device, &inputs, &work);
        let Some(gpu) = &self.gpu else { return run(&AnyDevice::Cpu) };
        let mut size = 0_usize;
        for_each_core(&inputs, |input| size = size.saturating_add(input.numel()));

        let (side, is_timed) = self.choose(name, size);
        let start = is_timed.then(Instant::now);
        let outputs = match side {
            Side::Cpu => run(&AnyDevice::Cpu)?,
            // The time of both attempts then counts against the GPU.
            Side::Gpu => run(gpu).or_else(|error| {
                tracing::warn!(job = name, size, %error, "running the job again on the CPU");
                run(&AnyDevice::Cpu)
            })?,
        };
        if let Some(start) = start {
            let (time, mut jobs) = (start.elapsed(), self.jobs());
            tracing::trace!(job = name, size, ?side, ?time, "ran a job");
            match jobs.get_mut(name) {
                Some(job) => job.record(size, side, time),
                None => jobs.entry(name.into()).or_default().record(size, side, time),
            }
        }
        Ok(outputs)
    }

    /// The side for a call, and whether to time it.
    fn choose(&self, name: &str, size: usize) -> (Side, bool) {
        let is_large = self
            .fixed_threshold
            .or(self.default_threshold)
            .is_some_and(|threshold| size >= threshold);
        let guess = if is_large { Side::Gpu } else { Side::Cpu };
        if self.fixed_threshold.is_some() {
            return (guess, false);
        }
        let mut jobs = self.jobs();
        let Some(job) = jobs.get_mut(name) else { return (guess, true) };
        job.repeat(size).map_or_else(|| (job.choose(size, guess), true), |side| (side, false))
    }

    /// The smallest size from which the GPU has been faster for this job, at every size that both
    /// devices were timed on. `None` if there is no such size yet.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let engine = Engine::on(&Cpu);
    /// engine.run("double", tensor![1, 2], |x| Ok(x * 2))?;
    /// assert_eq!(engine.crossover("double"), None);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn crossover(&self, name: &str) -> Option<usize> {
        self.jobs().get(name)?.crossover()
    }
}

fn run_on<I: Tensors, O: Tensors>(
    device: &AnyDevice,
    inputs: &I,
    work: impl Fn(I::On<AnyDevice>) -> Result<O>,
) -> Result<O::On<Cpu>> {
    let outputs = work(map_cores(inputs, device, |input| input.to(backend_of(device)))?)?;
    map_cores(&outputs, &Cpu, |output| output.to(cpu::backend())?.in_memory())
}
