//! Plans the launches of `kernels/fused/tally.c`: one for integers, and three for floats.

use super::operands::FusedInputs;
use crate::backend::api::buffer::Buffer;
use crate::backend::api::indexing::Tally;
use crate::backend::api::jobs::Job;
use crate::backend::gpu::THREADS;
use crate::backend::gpu::codegen::parameters::TallyPlan;
use crate::backend::gpu::codegen::spec::{Family, Spec};
use crate::backend::gpu::launch::{Launch, Launcher, Launches};
use crate::base::dtype::{DType, Scalar};
use crate::base::error::Result;
use crate::base::layout::Loops;
use crate::ir::Address;

/// The elements that a block takes in one round. It must match `IN_FLIGHT` in the kernel.
const ROUND: usize = 8 * THREADS;
/// Each block adds all its bins to the totals, so there are only enough blocks to fill the GPU.
const BLOCKS_PER_MULTIPROCESSOR: usize = 4;

/// `scratch` is the totals and the exponents of float weights, both zero.
pub(super) fn plan(
    tally: &Tally,
    scratch: Option<[Address; 2]>,
    multiprocessors: usize,
) -> Launches {
    let Tally { keys, edges, weights, bins, target } = *tally;
    let loops = Loops::new(&keys.shape, 0..keys.shape.len(), &keys.input_strides());
    let [edge_offset, weight_offset] = [edges, weights].map(|row| row.map_or(0, |row| row.offset));
    let plan = &TallyPlan { length: loops.len(), bins, edge_offset, weight_offset };
    // A block counts in 32 bits.
    let most = (BLOCKS_PER_MULTIPROCESSOR * multiprocessors).max(plan.length >> 30);
    let blocks = plan.length.div_ceil(ROUND).min(most);

    let written = scratch.map_or([Some(target), None, None], |[a, b]| [a, b, target].map(Some));
    let read = [weights, edges].map(|row| row.map(|row| row.memory));
    let inputs = FusedInputs::new(keys, None, &loops, 1, 0);
    let launch = |(entry, blocks)| {
        let mut arguments = inputs.clone().into_parts(&[&written[..], &read].concat(), plan).1;
        arguments.buffers[written.len()..].iter_mut().for_each(|used| used.is_written = false);
        Launch { entry, blocks, arguments }
    };
    let steps = match scratch {
        Some(_) => &[(1, blocks), (0, blocks), (2, bins.div_ceil(THREADS))][..],
        None => &[(0, blocks)],
    };
    let weights = weights.map(|row| if row.dtype.is_float() { row.dtype } else { DType::U64 });
    let spec = Spec::Fused(
        Family::Tally { weights, has_edges: edges.is_some() },
        inputs.expression.clone(),
    );
    Launches::new(spec, steps.iter().copied().map(launch))
}

impl dyn Launcher {
    pub(crate) fn run_tally(&'static self, job: &Job<Tally>) -> Result<()> {
        let zeros = |words: usize| self.filled(Scalar::zero(DType::U32), words * job.bins);
        let scratch = if job.weights.is_some_and(|row| row.dtype.is_float()) {
            Some([zeros(4)?, zeros(1)?])
        } else {
            // SAFETY: the job's target has an integer of this size for each bin.
            unsafe { self.fill(job.target, Scalar::zero(DType::U64), job.bins)? };
            None
        };
        let scratch = scratch.as_ref().map(|both| both.each_ref().map(Buffer::memory));
        // SAFETY: the launches name the job's buffers and the scratch above. The kernel skips keys
        // outside the bins, and the job has no more float bins than fit in shared memory.
        self.run(unsafe { Job::new(plan(job, scratch, self.limits().multiprocessors)) })
    }
}
