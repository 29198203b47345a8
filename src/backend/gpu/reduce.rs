//! The launches of `kernels/reduce.c`.

use smallvec::SmallVec;

use super::driver::{Words, writes};
use super::operands::{Operands, divisor, pack_of};
use super::spec::{Family, Spec};
use super::{Launch, THREADS};
use crate::dtype::DType;
use crate::expr::{Address, Program, Reducer, Reduction};
use crate::layout::Loops;

const MOST_LANES: usize = 8;
/// A team grows until its threads have about this many steps each.
const FEWEST_STEPS: usize = 4;
/// A lane takes in at most this many elements one after another, which keeps sums accurate.
const MOST_STEPS: usize = 32;
/// Enough blocks that the last ones to finish leave little of the card idle.
const BLOCKS_A_MULTIPROCESSOR: usize = 16;

pub(super) struct Plan<'a> {
    reduction: &'a Reduction,
    family: Family,
    operands: Operands,
    state_bytes: usize,
    outputs: usize,
    count: usize,
    steps: usize,
    team: usize,
    groups: usize,
    steps_a_split: usize,
}

fn team_for(steps: usize, most: usize) -> usize {
    steps.div_ceil(FEWEST_STEPS).next_power_of_two().min(most)
}

impl<'a> Plan<'a> {
    /// Everything that decides the order of combining comes from the type and the three extents.
    pub fn new(program: &Program, reduction: &'a Reduction, multiprocessors: usize) -> Self {
        let (reducer, input) = (reduction.reducer, program.result_type());
        let [outer, count, inner] = reduction.extents(&program.shape);
        let (outputs, along_columns) = (outer * inner, inner == 1);
        let lanes = pack_of(input).min(MOST_LANES);

        // How many teams the outputs need, and the steps that each of them shares out.
        let (teams, steps) = if along_columns {
            (outputs, count.div_ceil(lanes))
        } else {
            (outputs.div_ceil(lanes), count)
        };
        // Across rows, up to a warp of neighbouring threads stays on neighbouring columns.
        let side_by_side = if along_columns { 1 } else { teams.next_power_of_two().min(32) };
        let team = team_for(steps, THREADS / side_by_side);
        let groups = teams.div_ceil(THREADS / team);
        let steps_a_thread = if steps <= team * MOST_STEPS {
            MOST_STEPS
        } else {
            let filling = groups * (steps / team) / (multiprocessors * BLOCKS_A_MULTIPROCESSOR);
            filling.next_power_of_two().clamp(FEWEST_STEPS, MOST_STEPS)
        };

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
                output: reducer.result_type(input),
            },
            operands: Operands::in_lanes(program, rows, columns, lanes),
            state_bytes: match reducer {
                Reducer::Moments | Reducer::NanMoments => 4 * working.size(),
                Reducer::ArgMin | Reducer::ArgMax => 16,
                _ => working.size(),
            },
            outputs,
            count,
            steps,
            team,
            groups,
            steps_a_split: team * steps_a_thread,
        }
    }

    fn splits(&self) -> usize {
        self.steps.div_ceil(self.steps_a_split)
    }

    /// The room that the partial states need.
    pub fn partial_bytes(&self) -> usize {
        if self.splits() > 1 { self.splits() * self.outputs * self.state_bytes } else { 0 }
    }

    /// The kernels' `Plan`, for teams of this size.
    fn words(&self, team: usize) -> Words {
        let sizes = [self.outputs, self.count, self.steps, self.splits(), self.steps_a_split];
        let mut words: Words = sizes.into_iter().map(|size| size as u64).collect();
        words.extend(divisor(self.groups));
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
            let team = team_for(splits, THREADS);
            Launch::new(
                1,
                self.outputs.div_ceil(THREADS / team),
                &buffers.map(writes),
                self.words(team),
            )
        });
        let plan = self.words(self.team);
        let (expression, arguments) = self.operands.into_parts(&buffers, plan);
        let reduce = Launch { entry: 0, blocks: self.groups * splits, arguments };
        (Spec::Fused(self.family, expression), [reduce].into_iter().chain(finish).collect())
    }
}
