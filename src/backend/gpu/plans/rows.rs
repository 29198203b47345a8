//! Plans the launch of `kernels/fused/rows.c`.

use smallvec::SmallVec;

use super::operands::FusedInputs;
use super::reduce::parameter;
use super::teams::{divide_row, is_short, max_row_len};
use crate::backend::api::jobs::{Job, Reduce};
use crate::backend::gpu::THREADS;
use crate::backend::gpu::codegen::spec::{Family, Rows, Spec};
use crate::backend::gpu::launch::{Launch, Launcher, Launches};
use crate::base::dtype::{DType, Scalar};
use crate::base::error::Result;
use crate::base::layout::Loops;
use crate::ir::{Grouping, Input, Instruction, Op, Opcode, Program, Reducer, Value};

/// A single row keeps the moments of one pass, so that one kernel serves it at any length.
fn centres_moments(grouping: &Grouping) -> bool {
    is_short(grouping) && grouping.kept().next().is_some()
}

/// Whether this kernel takes a plain job too, because that has moments of short rows.
pub(crate) fn takes_moments(job: &Reduce) -> bool {
    job.program.reductions().any(|own| own.1.reducer.has_second_output())
        && centres_moments(job.grouping)
}

/// Rewrites moments as two stages, which cost far less than merging the states of one pass would. The
/// first finds a centre, and the second the moments of the distances from it. Those are nearly 0 on
/// average, so plain sums are accurate. Returns the new number of each value too.
fn with_centred_moments(given: &Program) -> (Program, Vec<Value>) {
    let mut program = Program { instructions: Vec::new(), ..given.clone() };
    let (mut values, mut spread) = (Vec::<Value>::new(), None);
    for &Instruction { mut opcode, dtype } in &given.instructions {
        opcode.operands_mut().iter_mut().for_each(|operand| *operand = values[operand.index()]);
        values.push(match opcode {
            Opcode::Reduce(reducer @ (Reducer::Moments | Reducer::NanMoments), x) => {
                let own = given.reductions().find(|own| own.0.index() == values.len());
                let (reduction, x) =
                    (own.expect("it is there").1, program.cast(x, dtype.computed_as()));
                let rough = if reducer == Reducer::Moments { Reducer::Mean } else { reducer };
                let [rough, _] = program.reduce(rough.into(), x);
                let constant = |program: &mut Program, value| {
                    program.constant(Scalar::float(dtype.computed_as(), value))
                };
                let [zero, half, one] = [0.0, 0.5, 1.0].map(|value| constant(&mut program, value));
                let is_finite = program.unary(Op::IsFinite, rough);
                let centre = program.select(is_finite, rough, zero);
                // Distances from a huge centre could overflow, and half of them cannot.
                let size = program.unary(Op::Abs, centre);
                let is_huge = program.with_float(Op::Greater, size, 1e30);
                let factor = program.select(is_huge, half, one);
                let [x, origin] = [x, centre].map(|value| program.binary(Op::Mul, value, factor));
                let distances = program.binary(Op::Sub, x, origin);
                let [offset, mut second] = program.reduce(reduction, distances);
                for _ in 0..if reduction.takes_root { 1 } else { 2 } {
                    second = program.binary(Op::Div, second, factor);
                }
                spread = Some(program.cast(second, dtype));
                let offset = program.binary(Op::Div, offset, factor);
                let mean = program.binary(Op::Add, centre, offset);
                program.cast(mean, dtype)
            }
            Opcode::Spread { .. } => spread.take().unwrap_or_else(|| program.push(opcode, dtype)),
            _ => program.push(opcode, dtype),
        });
    }
    (program, values)
}

pub(super) fn plan(&Reduce { program, grouping, outputs }: &Reduce) -> Launches {
    let is_single = !centres_moments(grouping);
    let (mut program, values) = match is_single {
        true => (program.clone(), (0..program.instructions.len()).map(Value::new).collect()),
        false => with_centred_moments(program),
    };
    let varying = program.inputs.iter().filter(|input| !grouping.is_per_row(&input.layout));
    let are_narrow = varying.map(|input| input.dtype.size()).all(|bytes| bytes < 4);
    let ([_, count, inner], [lanes, team]) = (grouping.extents(), divide_row(grouping, are_narrow));

    for output in outputs {
        let layout = output.target.layout.clone();
        program.inputs.push(Input { memory: None, dtype: DType::U64, layout });
    }
    let strides = program.input_strides();
    let rows = Loops::new(&program.shape, grouping.kept(), &strides);
    let columns = Loops::new(&program.shape, grouping.reduced.iter().copied(), &strides);
    let buffers: SmallVec<[_; 4]> = outputs.iter().map(|own| Some(own.target.memory)).collect();
    let (expression, arguments) = FusedInputs::in_lanes(&program, &rows, &columns, lanes)
        .into_parts(&buffers, &parameter(&program, grouping, team));

    let kernel = Rows {
        along_columns: inner == 1,
        lanes,
        team,
        items: if is_single { max_row_len(grouping) } else { count }
            .div_ceil(lanes * team)
            .next_power_of_two(),
        is_single,
        is_per_row: program.per_row_values(grouping),
        outputs: outputs
            .iter()
            .map(|own| (values[own.value.index()], grouping.is_per_row(&own.target.layout)))
            .collect(),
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
