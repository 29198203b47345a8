//! Starting planned kernels, within the device's limits on their blocks and arguments.

use std::mem::take;
use std::sync::atomic::Ordering::Relaxed;

use super::Gpu;
use super::codegen::spec::Spec;
use super::driver::{Arguments, Driver, Use, Words, reads};
use super::plans::map::Block;
use crate::backend::api::buffer::Buffer;
use crate::base::dtype::DType;
use crate::base::error::{Error, Result};

/// One run of one of a module's kernels.
pub(super) struct Launch {
    /// Which of `Spec::entries`.
    pub entry: usize,
    pub blocks: usize,
    pub arguments: Arguments,
}

impl Launch {
    /// Of a kernel that takes some buffers and one struct.
    pub fn new(entry: usize, blocks: usize, buffers: &[Use], plan: Words) -> Self {
        let arguments =
            Arguments { buffers: buffers.into(), structs: [plan].into_iter().collect() };
        Self { entry, blocks, arguments }
    }
}

/// A kernel's own limit on its blocks, which is below what the plan asked for.
struct TooManyThreads(usize);

impl<D: Driver> Gpu<D> {
    /// # Safety
    ///
    /// As for [`Gpu::run`].
    pub(super) unsafe fn run_one(&'static self, (spec, launch): (Spec, Launch)) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.run(spec, [launch]) }
    }

    /// # Safety
    ///
    /// The launches must have been planned for `spec`, on live buffers.
    pub(super) unsafe fn run(
        &'static self,
        mut spec: Spec,
        mut launches: impl AsMut<[Launch]>,
    ) -> Result<()> {
        let (threads, name) = (spec.threads(), spec.entries()[0]);
        // SAFETY: the caller's promise.
        unsafe { self.try_run(&mut spec, launches.as_mut())? }.map_err(|TooManyThreads(most)| {
            let reason = format!(
                "the kernel `{name}` needs work-groups of {threads} items, and its \
                 CL_KERNEL_WORK_GROUP_SIZE is {most}; use another device for this operation"
            );
            Error::unavailable(self.driver.name(), reason)
        })
    }

    /// Runs an element-wise kernel, which gives the same result in blocks of any size.
    ///
    /// # Safety
    ///
    /// As for [`Gpu::run`], for each plan.
    pub(super) unsafe fn run_map(
        &'static self,
        plan: impl Fn(Block) -> (Spec, Launch),
    ) -> Result<()> {
        let mut block = Block::of(self.map_threads.load(Relaxed));
        loop {
            let (spec, launch) = &mut plan(block);
            // SAFETY: the caller's promise.
            match unsafe { self.try_run(spec, std::slice::from_mut(launch))? } {
                Ok(()) => return Ok(()),
                Err(TooManyThreads(most)) => block = block.within(most),
            }
        }
    }

    /// Launches nothing if a kernel cannot run in blocks of the planned size.
    ///
    /// # Safety
    ///
    /// As for [`Gpu::run`].
    unsafe fn try_run(
        &'static self,
        spec: &mut Spec,
        launches: &mut [Launch],
    ) -> Result<Result<(), TooManyThreads>> {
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
        let most = kernels.iter().map(|kernel| self.driver.max_threads(kernel)).min();
        if let Some(most) = most.filter(|&most| most < spec.threads()) {
            return Ok(Err(TooManyThreads(most)));
        }
        for Launch { entry, blocks, arguments } in launches {
            // SAFETY: the caller's promise. The operands are freed after the launches.
            unsafe {
                self.driver.launch(&kernels[*entry], *blocks, spec.threads(), take(arguments))?
            };
            self.counters.launches.add(1);
        }
        Ok(Ok(()))
    }

    /// Makes a fused kernel's first struct, which grows with the rank, its last buffer.
    fn move_operands_to_memory(&'static self, arguments: &mut Arguments) -> Result<Buffer> {
        let words = arguments.structs.remove(0);
        let (buffer, bytes) = (
            Buffer::allocate(self, DType::U64, words.len())?,
            bytemuck::cast_slice::<u64, u8>(&words),
        );
        // SAFETY: the buffer is new and has so many bytes, and each chunk has room for its range.
        unsafe {
            self.driver.upload(buffer.memory(), 0, bytes.len(), &|range, chunk| {
                chunk.copy_from_nonoverlapping(bytes[range.start..].as_ptr(), range.len());
            })?
        };
        arguments.buffers.push(reads(buffer.memory()));
        Ok(buffer)
    }
}
