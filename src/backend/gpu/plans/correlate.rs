//! Plans the launch of `kernels/signal/correlate.c`.

use crate::backend::api::jobs::Job;
use crate::backend::api::signal::Correlation;
use crate::backend::gpu::THREADS;
use crate::backend::gpu::codegen::parameters::{CorrelationPlan, Divisor};
use crate::backend::gpu::codegen::spec::Spec;
use crate::backend::gpu::driver::{reads, writes};
use crate::backend::gpu::launch::{Launch, Launcher, Launches};
use crate::base::error::Result;

/// The adjacent results of one thread. It must equal `RUN` in the kernel.
const RUN: usize = 8;

impl dyn Launcher {
    pub(crate) fn run_correlation(&'static self, job: &Job<Correlation>) -> Result<()> {
        let Correlation { source, weights, batch, input, kernel, output, before, target } = **job;
        let tiles = |across: usize| {
            [output[0].div_ceil(THREADS / across), output[1].div_ceil(across * RUN)]
        };
        // The widest tile that wastes no more threads than another would.
        let widths =
            [THREADS, 16, 4].into_iter().filter(|&across| across < THREADS || kernel[0] == 1);
        let across = widths
            .min_by_key(|&across| tiles(across).iter().product::<usize>() * (8 + 16 / across))
            .unwrap_or(4);
        let [tiles_down, tiles_across] = tiles(across).map(Divisor::new);
        let blocks = batch * tiles_down.value * tiles_across.value;
        let plan = CorrelationPlan {
            source_offset: source.offset,
            weight_offset: weights.offset,
            input_rows: input[0],
            input_columns: input[1],
            kernel_rows: kernel[0],
            kernel_columns: kernel[1],
            output_rows: output[0],
            output_columns: output[1],
            rows_before: before[0],
            columns_before: before[1],
            tiles_down,
            tiles_across,
        };
        let launch = Launch::new(
            0,
            blocks,
            &[writes(target), reads(source.memory), reads(weights.memory)],
            &plan,
        );
        // SAFETY: the launch names only the job's buffers, and the plan has the job's extents.
        self.run(unsafe {
            Job::new(Launches::new(Spec::Correlate { dtype: source.dtype, across }, [launch]))
        })
    }
}
