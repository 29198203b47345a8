//! Plans the launches of `kernels/fused/reduce.c`.
//!
//! `reduce` writes the results directly if one block covers each output. Otherwise it writes a
//! partial state for each split, and `finish` merges them.

use super::operands::FusedInputs;
use super::teams::{MIN_STEPS, Teams, team_for};
use crate::backend::api::buffer::Buffer;
use crate::backend::api::jobs::{Job, Reduce};
use crate::backend::gpu::THREADS;
use crate::backend::gpu::codegen::parameters::{Divisor, ReducePlan};
use crate::backend::gpu::codegen::spec::{Family, Spec};
use crate::backend::gpu::driver::writes;
use crate::backend::gpu::launch::{Launch, Launcher, Launches};
use crate::base::dtype::DType;
use crate::base::error::Result;
use crate::base::layout::Loops;
use crate::ir::{Address, Program, Reducer, Reduction};

pub(crate) struct Plan<'a> {
    reduction: &'a Reduction,
    family: Family,
    inputs: FusedInputs,
    /// The size of one partial state. It is doubled if the reducer may also store a rescaled state.
    state_bytes: usize,
    outputs: usize,
    count: usize,
    teams: Teams,
}

impl<'a> Plan<'a> {
    pub fn new(program: &Program, reduction: &'a Reduction, multiprocessors: usize) -> Self {
        let (reducer, input) = (reduction.reducer, program.result_type());
        let extents @ [outer, count, inner] = reduction.extents(&program.shape);
        let teams @ Teams { along_columns, lanes, lane_gap, .. } =
            Teams::new(input, reduction, extents, multiprocessors);

        // Signed overflow is undefined in C, and unsigned sums have the same bits.
        let working = reducer.working_type(input);
        let wraps = matches!(reducer, Reducer::Sum | Reducer::Prod) && !input.is_float();
        let program = &program.clone().cast_to(if wraps { DType::U64 } else { working });
        let strides = program.input_strides();
        let kept = Loops::new(&program.shape, reduction.kept(), &strides);
        let reduced = Loops::new(&program.shape, reduction.reduced.iter().copied(), &strides);
        let (rows, columns) = if along_columns { (&kept, &reduced) } else { (&reduced, &kept) };

        Self {
            reduction,
            family: Family::Reduce {
                reducer,
                along_columns,
                lanes,
                lane_gap,
                output: reducer.result_type(input),
            },
            inputs: FusedInputs::in_lanes(
                program,
                rows,
                columns,
                if lane_gap == 1 { lanes } else { 1 },
            ),
            state_bytes: match reducer {
                Reducer::Moments | Reducer::NanMoments => 4 * working.size(),
                Reducer::ArgMin | Reducer::ArgMax => 16,
                Reducer::Prod if input.is_float() => 2 * working.size(),
                _ => working.size(),
            } * if reducer.rescales(input) { 2 } else { 1 },
            outputs: outer * inner,
            count,
            teams,
        }
    }

    fn splits(&self) -> usize {
        self.teams.steps.div_ceil(self.teams.steps_per_split)
    }

    /// The bytes that the partial states need.
    pub fn partial_bytes(&self) -> usize {
        if self.splits() > 1 { self.splits() * self.outputs * self.state_bytes } else { 0 }
    }

    /// Builds the struct that both kernels take, for teams of `team` threads.
    fn parameter(&self, team: usize) -> ReducePlan {
        ReducePlan {
            outputs: self.outputs,
            count: self.count,
            steps: self.teams.steps,
            splits: self.splits(),
            steps_per_split: self.teams.steps_per_split,
            groups: Divisor::new(self.teams.groups),
            team_bits: team.ilog2(),
            ddof: self.reduction.ddof as u64,
            takes_root: self.reduction.takes_root,
        }
    }

    pub fn launches(self, outputs: [Option<Address>; 2], partials: Address) -> Launches {
        let splits = self.splits();
        let buffers = [outputs[0], outputs[1], (splits > 1).then_some(partials)];
        let finish = (splits > 1).then(|| {
            let team = team_for(splits, MIN_STEPS, THREADS);
            Launch::new(
                1,
                self.outputs.div_ceil(THREADS / team),
                &buffers.map(writes),
                &self.parameter(team),
            )
        });
        let plan = &self.parameter(self.teams.size);
        let (expression, arguments) = self.inputs.into_parts(&buffers, plan);
        let reduce = Launch { entry: 0, blocks: self.teams.groups * splits, arguments };
        Launches::new(Spec::Fused(self.family, expression), [reduce].into_iter().chain(finish))
    }
}

impl dyn Launcher {
    pub(crate) fn run_reduce(&'static self, job: &Job<Reduce>) -> Result<()> {
        let plan = Plan::new(job.program, job.reduction, self.limits().multiprocessors);
        let partials = Buffer::allocate(self, DType::U8, plan.partial_bytes())?;
        // SAFETY: the plan names only the job's buffers and `partials`, which has the size that the
        // plan asked for.
        self.run(unsafe { Job::new(plan.launches(job.outputs, partials.memory())) })
    }
}
