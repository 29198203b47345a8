//! Starting planned kernels, within the device's limits on their blocks and arguments.

use std::mem::take;

use super::Gpu;
use super::codegen::parameters::Parameter;
use super::codegen::spec::Spec;
use super::driver::{Arguments, Chunks, Driver, KernelCall, Use, reads};
use crate::backend::api::buffer::Buffer;
use crate::backend::api::jobs::{Job, Transfer, View};
use crate::base::dtype::DType;
use crate::base::error::{Error, Result};
use crate::base::layout::Layout;
use crate::ir::Address;

use smallvec::SmallVec;

/// One launch of one of a module's kernels.
pub(super) struct Launch {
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
pub(super) struct Launches {
    pub spec: Spec,
    pub list: SmallVec<[Launch; 1]>,
}

impl Launches {
    pub fn new(spec: Spec, list: impl IntoIterator<Item = Launch>) -> Self {
        Self { spec, list: list.into_iter().collect() }
    }
}

/// The error when a kernel cannot run in blocks of the planned size. It holds the kernel's limit.
pub(super) struct TooManyThreads(pub usize);

impl<D: Driver> Gpu<D> {
    pub(super) fn run(&'static self, job: Job<Launches>) -> Result<()> {
        let (threads, name) = (job.spec.threads(), job.spec.entries()[0]);
        self.try_run(job)?.map_err(|TooManyThreads(limit)| {
            let reason = format!(
                "the kernel `{name}` needs work-groups of {threads} items, and its \
                 CL_KERNEL_WORK_GROUP_SIZE is {limit}; use another device for this operation"
            );
            Error::unavailable(self.driver.name(), reason)
        })
    }

    /// Launches nothing if a kernel cannot run in blocks of the planned size.
    pub(super) fn try_run(&'static self, job: Job<Launches>) -> Result<Result<(), TooManyThreads>> {
        let Launches { spec, list: launches } = &mut job.into_inner();
        let _operands = match (&mut *spec, launches.first_mut()) {
            (Spec::Fused(_, expression), Some(Launch { arguments, .. }))
                if arguments.bytes() > self.driver.limits().parameter_bytes =>
            {
                expression.has_operands_in_memory = true;
                Some(self.move_operands_to_memory(arguments)?)
            }
            _ => None,
        };
        let kernels = self.kernels.get(spec, &self.driver, &self.counters)?;
        let limit = kernels.iter().map(|kernel| self.driver.max_threads(kernel)).min();
        if let Some(limit) = limit.filter(|&limit| limit < spec.threads()) {
            return Ok(Err(TooManyThreads(limit)));
        }
        for Launch { entry, blocks, arguments } in launches {
            let (kernel, threads) = (&kernels[*entry], spec.threads());
            let call = KernelCall { kernel, blocks: *blocks, threads, arguments: take(arguments) };
            // SAFETY: the job promises that these arguments suit the kernels of its spec, and
            // `_operands` is alive until the launch has been submitted.
            self.driver.launch(unsafe { Job::new(call) })?;
            self.counters.launches.add(1);
        }
        Ok(Ok(()))
    }

    /// Uploads a fused kernel's `Operands` to a buffer, and passes that buffer instead of the
    /// struct. The struct grows with the rank, so it can exceed the device's limit on arguments.
    fn move_operands_to_memory(&'static self, arguments: &mut Arguments) -> Result<Buffer> {
        let words = arguments.structs.remove(0);
        let buffer = Buffer::allocate(self, DType::U64, words.len())?;
        let (memory, layout) =
            (Address(words.as_ptr().cast_mut().cast()), Layout::row_major(&[words.len()]));
        let host = View { memory, dtype: DType::U64, layout };
        // SAFETY: the buffer is new and as long as `words`, which outlives the transfer.
        let upload = unsafe {
            Job::new(Transfer { host, device: buffer.memory(), start: 0, is_download: false })
        };
        self.driver.transfer(&Chunks::new(&upload))?;
        arguments.buffers.push(reads(buffer.memory()));
        Ok(buffer)
    }
}
