//! Starting planned kernels, within the device's limits on their blocks and arguments.

use std::mem::take;
use std::sync::atomic::Ordering::Relaxed;

use super::Gpu;
use super::codegen::parameters::Parameter;
use super::codegen::spec::Spec;
use super::driver::{Arguments, Chunks, Driver, KernelCall, Limits, Use, reads};
use crate::backend::api::backend::Backend;
use crate::backend::api::buffer::Buffer;
use crate::backend::api::jobs::{Job, Transfer, View};
use crate::base::dtype::DType;
use crate::base::error::{Error, Result};
use crate::base::layout::Layout;
use crate::ir::Address;

use smallvec::SmallVec;

/// One launch of one of a module's kernels.
pub(in crate::backend) struct Launch {
    /// An index into [`Spec::entries`].
    pub entry: usize,
    pub blocks: usize,
    pub arguments: Arguments,
}

impl Launch {
    /// Describes a launch of a kernel that takes some buffers and one struct.
    pub fn new(entry: usize, blocks: usize, buffers: &[Use], plan: &impl Parameter) -> Self {
        let arguments =
            Arguments { buffers: buffers.into(), structs: [plan.to_words()].into_iter().collect() };
        Self { entry, blocks, arguments }
    }
}

/// A sequence of launches from one module. Wrapping it in a [`Job`] also promises that the
/// arguments and block counts were planned for the kernels of `spec`.
pub(in crate::backend) struct Launches {
    pub spec: Spec,
    pub list: SmallVec<[Launch; 1]>,
}

impl Launches {
    pub fn new(spec: Spec, list: impl IntoIterator<Item = Launch>) -> Self {
        Self { spec, list: list.into_iter().collect() }
    }
}

/// The error when a kernel cannot run in blocks of the planned size. It holds the kernel's limit.
pub(in crate::backend) struct TooManyThreads(pub usize);

/// What the plans need from a GPU. They use it as a trait object, so that they are compiled once for
/// both drivers.
pub(in crate::backend) trait Launcher: Backend {
    fn limits(&self) -> &Limits;

    /// See [`Driver::max_parameter_bytes`].
    fn max_parameter_bytes(&self) -> usize;

    /// The block size of element-wise kernels.
    fn map_threads(&self) -> usize;

    /// Launches nothing if a kernel cannot run in blocks of the planned size.
    fn try_run(&'static self, job: Job<Launches>) -> Result<Result<(), TooManyThreads>>;
}

impl dyn Launcher {
    pub(super) fn run(&'static self, job: Job<Launches>) -> Result<()> {
        let (threads, name) = (job.spec.threads(), job.spec.entries()[0]);
        self.try_run(job)?.map_err(|TooManyThreads(limit)| {
            let reason = format!(
                "the kernel `{name}` needs work-groups of {threads} items, and its \
                 CL_KERNEL_WORK_GROUP_SIZE is {limit}; use another device for this operation"
            );
            Error::unavailable(self.name(), reason)
        })
    }
}

impl<D: Driver> Launcher for Gpu<D> {
    fn limits(&self) -> &Limits {
        self.driver.limits()
    }

    fn max_parameter_bytes(&self) -> usize {
        self.driver.max_parameter_bytes()
    }

    fn map_threads(&self) -> usize {
        self.map_threads.load(Relaxed)
    }

    fn try_run(&'static self, job: Job<Launches>) -> Result<Result<(), TooManyThreads>> {
        let Launches { spec, list: launches } = &mut job.into_inner();
        let mut operands = None;
        if let Spec::Fused(_, expression) = spec
            && launches[0].arguments.bytes() > self.limits().parameter_bytes
        {
            expression.has_operands_in_memory = true;
            let buffer = operands.insert(self.upload(&launches[0].arguments.structs[0])?);
            for Launch { arguments, .. } in &mut *launches {
                // A reduction's `finish` takes no operands.
                if arguments.structs.len() < 2 {
                    continue;
                }
                arguments.structs.remove(0);
                arguments.buffers.push(reads(buffer.memory()));
            }
        }
        let kernels = self.kernels.get(spec, &self.driver, &self.counters)?;
        let limit = kernels.iter().map(|kernel| self.driver.max_threads(kernel)).min();
        if let Some(limit) = limit.filter(|&limit| limit < spec.threads()) {
            return Ok(Err(TooManyThreads(limit)));
        }
        for Launch { entry, blocks, arguments } in launches {
            let (kernel, threads) = (&kernels[*entry], spec.threads());
            let call = KernelCall { kernel, blocks: *blocks, threads, arguments: take(arguments) };
            // SAFETY: the job promises that these arguments suit the kernels of its spec, and
            // `operands` is alive until the launch has been submitted.
            self.driver.launch(unsafe { Job::new(call) })?;
            self.counters.launches.add(1);
        }
        Ok(Ok(()))
    }
}

impl<D: Driver> Gpu<D> {
    pub(in crate::backend) fn launcher(&'static self) -> &'static dyn Launcher {
        self
    }

    /// Uploads a fused kernel's `Operands`, to be passed as a buffer instead of a struct. The struct
    /// grows with the rank, so it can exceed the device's limit on arguments.
    fn upload(&'static self, words: &[u64]) -> Result<Buffer> {
        let buffer = Buffer::allocate(self, DType::U64, words.len())?;
        let (memory, layout) =
            (Address(words.as_ptr().cast_mut().cast()), Layout::row_major(&[words.len()]));
        let host = View { memory, dtype: DType::U64, layout };
        // SAFETY: the buffer is new and as long as `words`, which outlives the transfer.
        let upload = unsafe {
            Job::new(Transfer { host, device: buffer.memory(), start: 0, is_download: false })
        };
        self.driver.transfer(&Chunks::new(&upload))?;
        Ok(buffer)
    }
}
