//! Runs each job on the CPU or a GPU, whichever is faster, for programs that keep their data on the
//! host.

mod batch;
mod learning;
mod tuning;

use std::sync::{Mutex, MutexGuard};
use std::time::Instant;

use rustc_hash::FxHashMap;

pub use self::batch::VectorOp;
use self::learning::{Job, Side};
pub use self::tuning::Tuning;
use crate::backend::cpu;
use crate::base::error::Result;
use crate::base::lock::lock;
use crate::device::{AnyDevice, Cpu, Device, backend_of};
use crate::tensor::{Tensors, for_each_core, map_cores};

const DEFAULT_BATCH_SIZE: usize = 1 << 18;

/// Runs closures on the CPU or on a GPU, whichever is faster for the input size, including
/// transfers.
///
/// The engine learns which device is faster by timing the calls of each named job. The first few
/// calls at each size try both devices. After that, retrying the slower device takes at most about
/// 3% of the time. Sums and math functions can differ in their last bits between devices, so two
/// identical calls can too.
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
    /// A job with no timings yet starts on the GPU if its inputs have at least this many elements.
    default_threshold: Option<usize>,
    workers: Option<usize>,
    batch_size: usize,
    jobs: Mutex<FxHashMap<String, Job>>,
}

impl Engine {
    /// Creates an engine that chooses between the CPU and [`AnyDevice::best`]. Without a GPU,
    /// everything runs on the CPU.
    ///
    /// # Errors
    ///
    /// The errors of [`AnyDevice::best`].
    pub fn new() -> Result<Self> {
        AnyDevice::best().map(|device| Self::on(&device))
    }

    /// Creates an engine that chooses between the CPU and `device`.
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

    /// Turns learning off. A job then runs on the GPU if and only if its inputs have at least this
    /// many elements in total.
    #[must_use]
    pub fn threshold(self, elements: usize) -> Self {
        Self { fixed_threshold: Some(elements), ..self }
    }

    /// Sets the number of host threads that work on a [`batch`](Self::batch), each with its own
    /// stream. The default is 4, or fewer if fewer threads are available.
    #[must_use]
    pub fn workers(self, workers: usize) -> Self {
        Self { workers: Some(workers), ..self }
    }

    /// Sets how many operand elements a [`batch`](Self::batch) packs into one transfer. The default
    /// is 2^18.
    #[must_use]
    pub fn batch_size(self, elements: usize) -> Self {
        Self { batch_size: elements, ..self }
    }

    fn jobs(&self) -> MutexGuard<'_, FxHashMap<String, Job>> {
        lock(&self.jobs)
    }

    /// Moves `inputs` to the faster device, calls `work`, and brings its results to the host.
    ///
    /// Calls with the same `name` should cost about the same for the same number of input elements.
    /// If the GPU attempt fails for any reason, such as a lack of memory, `work` is called again on
    /// the CPU, and the result of that call is returned.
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
            // After a retry, the time of both attempts is recorded as the GPU's time.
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

    /// Returns the device for a call, and whether to time the call.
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

    /// Returns the smallest size from which the GPU has been faster for this job, considering only
    /// sizes timed on both devices. Returns `None` if there is no such size yet.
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
