//! Plans the launch of `kernels/fused/rows.c`.

use smallvec::SmallVec;

use super::operands::FusedInputs;
use super::reduce::parameter;
use super::teams::{MIN_STEPS, divide_row};
use crate::backend::api::jobs::{Job, Reduce};
use crate::backend::gpu::THREADS;
use crate::backend::gpu::codegen::spec::{Family, Rows, Spec};
use crate::backend::gpu::launch::{Launch, Launcher, Launches};
use crate::base::dtype::DType;
use crate::base::error::Result;
use crate::base::layout::Loops;
use crate::ir::Input;

pub(super) fn plan(job: &Reduce) -> Launches {
    let Reduce { grouping, outputs, .. } = *job;
    let varying = job.program.inputs.iter().filter(|input| !grouping.is_per_row(&input.layout));
    let are_narrow = varying.map(|input| input.dtype.size()).all(|bytes| bytes < 4);
    let ([_, count, inner], [lanes, team]) = (grouping.extents(), divide_row(grouping, are_narrow));

    let mut program = job.program.clone();
    for output in outputs {
        let layout = output.target.layout.clone();
        program.inputs.push(Input { memory: None, dtype: DType::U64, layout });
    }
    let strides = program.input_strides();
    let rows = Loops::new(&program.shape, grouping.kept(), &strides);
    let columns = Loops::new(&program.shape, grouping.reduced.iter().copied(), &strides);
    let buffers: SmallVec<[_; 4]> = outputs.iter().map(|own| Some(own.target.memory)).collect();
    let (expression, arguments) = FusedInputs::in_lanes(&program, &rows, &columns, lanes)
        .into_parts(&buffers, &parameter(job, team));

    let kernel = Rows {
        along_columns: inner == 1,
        lanes,
        items: count.div_ceil(lanes * team).next_power_of_two().max(MIN_STEPS),
        has_partial_run: count % lanes != 0,
        is_per_row: job.program.per_row_values(grouping),
        outputs: outputs.iter().map(|own| (own.value, grouping.is_per_row(&own.target.layout))).collect(),
    };
    let launch = Launch { entry: 0, blocks: rows.len().div_ceil(THREADS / team), arguments };
    Launches::new(Spec::Fused(Family::Rows(Box::new(kernel)), expression), [launch])
}

impl dyn Launcher {
    pub(crate) fn run_rows(&'static self, job: &Job<Reduce>) -> Result<()> {
        // SAFETY: the plan names only the job's buffers, and the job's rows fit a block.
        self.run(unsafe { Job::new(plan(job)) })
    }
}
