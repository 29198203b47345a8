//! Plans the launch of `kernels/linalg/banded.c`.

use crate::backend::api::jobs::Job;
use crate::backend::api::product::BandedProduct;
use crate::backend::gpu::THREADS;
use crate::backend::gpu::codegen::parameters::BandedPlan;
use crate::backend::gpu::codegen::spec::{BANDED_ITEMS, Spec};
use crate::backend::gpu::driver::{reads, writes};
use crate::backend::gpu::launch::{Launch, Launcher, Launches};
use crate::base::error::Result;

impl dyn Launcher {
    pub(crate) fn run_banded(&'static self, job: &Job<BandedProduct>) -> Result<()> {
        let BandedProduct { source, starts, weights, dtype, width, target, .. } = **job;
        let [batch, rows, columns, depth] = job.extents;
        let plan = BandedPlan { offset: source.offset, batch, rows, columns, depth, width };
        let buffers = [writes(target), reads(source.memory), reads(starts), reads(weights)];
        let blocks = (batch.div_ceil(BANDED_ITEMS) * rows * columns).div_ceil(THREADS);
        let launch = Launch::new(0, blocks, &buffers, &plan);
        // SAFETY: the launch names only the job's buffers, and the plan has the job's extents.
        self.run(unsafe {
            Job::new(Launches::new(Spec::Banded { input: source.dtype, dtype }, [launch]))
        })
    }
}
