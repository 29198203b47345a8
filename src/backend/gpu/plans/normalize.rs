//! Plans the launch of `kernels/fused/normalize.c`.

use super::operands::{FusedInputs, pack_of};
use crate::backend::api::jobs::{Job, Normalize, View};
use crate::backend::gpu::THREADS;
use crate::backend::gpu::codegen::parameters::NormalizePlan;
use crate::backend::gpu::codegen::spec::{Family, RowKind, Spec};
use crate::backend::gpu::launch::{Launch, Launcher, Launches};
use crate::base::dtype::{DType, Scalar};
use crate::base::error::Result;
use crate::base::layout::Loops;
use crate::ir::{Normalization, Program};

const MIN_ITEMS: usize = 4;
/// Rows up to this length get fewer values per thread, since the usual number would be mostly
/// padding.
const SHORT_ROW: usize = 4;
/// How much of a row one thread keeps in registers.
const MAX_BYTES_PER_THREAD: usize = 256;

pub(crate) fn max_row_len(dtype: DType, is_dense: bool) -> usize {
    let threads = if is_dense { THREADS } else { 1 };
    threads * MAX_BYTES_PER_THREAD / dtype.computed_as().size()
}

pub(crate) fn plan(program: &Program, kind: Normalization, target: &View) -> Launches {
    let output = program.result_type();
    let program = &program.clone().cast_to(output.computed_as());
    let (mut strides, last) = (program.input_strides(), program.shape.len() - 1);
    strides.push(target.layout.strides());
    let rows = Loops::new(&program.shape, 0..last, &strides);
    let columns = Loops::new(&program.shape, [last], &strides);

    let (len, is_dense) = (columns.len(), columns.strides[program.inputs.len()][0] == 1);
    let (lanes, items) = match len {
        _ if !is_dense => (1, len.next_power_of_two().max(MIN_ITEMS)),
        ..=SHORT_ROW => {
            (len.next_power_of_two().clamp(2, pack_of(output)), len.div_ceil(pack_of(output)))
        }
        _ if pack_of(output) >= 8 && len > 64 && !len.is_multiple_of(pack_of(output)) => {
            (1, len.div_ceil(THREADS).next_power_of_two().max(16))
        }
        _ => (
            pack_of(output),
            len.div_ceil(pack_of(output) * THREADS).next_power_of_two().max(MIN_ITEMS),
        ),
    };
    let team = len.div_ceil(lanes * items).next_power_of_two();
    let (kind, eps) = match kind {
        Normalization::Softmax => (RowKind::Softmax, 0.0),
        Normalization::LogSoftmax => (RowKind::LogSoftmax, 0.0),
        Normalization::LayerNorm { eps } => (RowKind::LayerNorm, eps),
    };
    let eps = Scalar::float(output.computed_as(), eps).bits;
    let plan = &NormalizePlan { rows: rows.len(), team_bits: team.ilog2(), eps };
    let inputs = FusedInputs::new(program, Some(&rows), &columns, lanes, 0);
    let family = Family::Normalize { kind, items, output_set: inputs.output_set, output };
    let (expression, arguments) = inputs.into_parts(&[Some(target.memory)], plan);
    let launch = Launch { entry: 0, blocks: rows.len().div_ceil(THREADS / team), arguments };
    Launches::new(Spec::Fused(family, expression), [launch])
}

impl dyn Launcher {
    pub(crate) fn run_normalize(&'static self, job: &Job<Normalize>) -> Result<()> {
        // SAFETY: the plan names only the job's buffers, and the job's rows fit a block.
        self.run(unsafe { Job::new(plan(job.program, job.kind, job.target)) })
    }
}
