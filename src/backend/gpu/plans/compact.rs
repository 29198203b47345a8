//! Plans the launches of `kernels/indexing/compact.c`.

use crate::backend::api::indexing::{Compact, CountTrue};
use crate::backend::api::jobs::{Job, Rows};
use crate::backend::gpu::codegen::parameters::CompactPlan;
use crate::backend::gpu::codegen::spec::Spec;
use crate::backend::gpu::driver::{Use, reads, writes};
use crate::backend::gpu::launch::{Launch, Launcher, Launches};
use crate::base::dtype::DType;
use crate::base::error::Result;

fn plan(entry: usize, mask: Rows, source: Option<Rows>, buffers: &[Use]) -> Launches {
    let (word, source_offset) =
        source.map_or((DType::U64, 0), |row| (row.dtype.bits(), row.offset));
    let plan = CompactPlan { length: mask.length, mask_offset: mask.offset, source_offset };
    let launch = Launch::new(entry, mask.length.div_ceil(CountTrue::TILE), buffers, &plan);
    Launches::new(Spec::Compact { word }, [launch])
}

impl dyn Launcher {
    pub(crate) fn run_count_true(&'static self, job: &Job<CountTrue>) -> Result<()> {
        let buffers = [writes(job.target), reads(job.mask.memory)];
        // SAFETY: the launch names only the job's buffers, and has a block for each tile.
        self.run(unsafe { Job::new(plan(0, job.mask, None, &buffers)) })
    }

    pub(crate) fn run_compact(&'static self, job: &Job<Compact>) -> Result<()> {
        let Compact { mask, ends, source, target } = **job;
        let buffers =
            [writes(target), reads(mask.memory), reads(ends), reads(source.map(|row| row.memory))];
        // SAFETY: as above, and the job's running counts keep each tile within the target.
        self.run(unsafe { Job::new(plan(1, mask, source, &buffers)) })
    }
}
