//! The launches of `kernels/fused/reduce.c`.

use smallvec::SmallVec;

use super::operands::{Operands, divisor};
use super::teams::{MIN_STEPS, Teams, team_for};
use crate::backend::gpu::THREADS;
use crate::backend::gpu::codegen::spec::{Family, Spec};
use crate::backend::gpu::driver::{Words, writes};
use crate::backend::gpu::launch::Launch;
use crate::base::dtype::DType;
use crate::base::layout::Loops;
use crate::ir::{Address, Program, Reducer, Reduction};

pub(crate) struct Plan<'a> {
    reduction: &'a Reduction,
    family: Family,
    operands: Operands,
    /// Of one partial state, and of its rescaled twin if it can have one.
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
            operands: Operands::in_lanes(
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

    /// The room that the partial states need.
    pub fn partial_bytes(&self) -> usize {
        if self.splits() > 1 { self.splits() * self.outputs * self.state_bytes } else { 0 }
    }

    /// The kernels' `Plan`, for teams of this size.
    fn words(&self, team: usize) -> Words {
        let sizes =
            [self.outputs, self.count, self.teams.steps, self.splits(), self.teams.steps_per_split];
        let mut words: Words = sizes.into_iter().map(|size| size as u64).collect();
        words.extend(divisor(self.teams.groups));
        words.extend([
            team.ilog2().into(),
            self.reduction.ddof as u64,
            self.reduction.takes_root.into(),
        ]);
        words
    }

    pub fn launches(
        self,
        outputs: [Option<Address>; 2],
        partials: Address,
    ) -> (Spec, SmallVec<[Launch; 2]>) {
        let splits = self.splits();
        let buffers = [outputs[0], outputs[1], (splits > 1).then_some(partials)];
        let finish = (splits > 1).then(|| {
            let team = team_for(splits, MIN_STEPS, THREADS);
            Launch::new(
                1,
                self.outputs.div_ceil(THREADS / team),
                &buffers.map(writes),
                self.words(team),
            )
        });
        let plan = self.words(self.teams.size);
        let (expression, arguments) = self.operands.into_parts(&buffers, plan);
        let reduce = Launch { entry: 0, blocks: self.teams.groups * splits, arguments };
        (Spec::Fused(self.family, expression), [reduce].into_iter().chain(finish).collect())
    }
}
