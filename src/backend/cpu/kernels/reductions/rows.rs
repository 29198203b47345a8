//! Runs a row program on strips of whole rows, which stay in the cache from the first stage to the last.
//!
//! The interpreter's registers are as long as a strip. A value that is the same all along a row takes
//! only one element for each row, until an instruction needs it repeated.

use std::ops::Range;

use smallvec::SmallVec;

use super::dense::{DenseRows, working_type};
use crate::backend::api::jobs::{Job, Output, Reduce, View};
use crate::backend::cpu::interpreter::by_rows::{RowLoop, row_loop};
use crate::backend::cpu::interpreter::evaluator::{Evaluator, threads_for, walk_along};
use crate::backend::cpu::interpreter::prefetch::is_cached;
use crate::backend::threads;
use crate::backend::walk::{Walk, prefetch, repeat_each};
use crate::base::dtype::DType;
use crate::base::layout::{Dims, Layout, Loops};
use crate::ir::{Address, Grouping, Instruction, LoopArgs, Opcode, Program, Reduction, Value};

/// `reduce` cuts longer rows into parts, and so adds their elements in another order.
pub(crate) const MAX_ROW_LEN: usize = super::reduce::PART_ELEMENTS;
/// Short rows are taken together, about this many elements at a time.
const STRIP: usize = 2048;
/// A row this long is worth a loop of its own.
const LONG_ROW: usize = 32;
const STRIPS_PER_TASK: usize = 32;

/// A job's program, with the conversions and repetitions that its reductions imply spelled out.
struct Plan {
    program: Program,
    is_per_row: Vec<bool>,
    /// The instructions whose second operand is not repeated have a loop here.
    row_loops: Vec<Option<RowLoop>>,
    /// The number of elements in a row.
    count: usize,
    outputs: SmallVec<[(Value, Walk); 2]>,
    /// Whether the last instruction may write straight into the first output.
    writes_directly: bool,
    prefetches: bool,
}

pub(crate) fn run(job: &Job<Reduce>) {
    let (Reduce { program, grouping, .. }, plan) = (**job, &Plan::new(job));
    let walks: SmallVec<[Walk; 4]> = (0..program.inputs.len())
        .map(|input| {
            walk_along(program, input, &axes(grouping, program.reads_per_row(input, grouping)))
        })
        .collect();
    let [rows, count, _] = grouping.extents();
    let strip = (STRIP / count).clamp(1, rows);
    let task_len = strip * STRIPS_PER_TASK.min((rows / strip).div_ceil(32));
    let kept: SmallVec<[Value; 2]> = plan.outputs.iter().map(|output| output.0).collect();

    threads::parallel_for(
        rows.div_ceil(task_len),
        threads_for(&plan.program, rows * count),
        &|tasks| {
            let mut evaluator = Evaluator::keeping(&plan.program, &walks, strip * count, &kept);
            let reducer = |(_, reduction, x): (Value, Reduction, Value)| {
                DenseRows::new(reduction, plan.program.dtype(x))
            };
            let mut reductions: Vec<_> = plan.program.reductions().map(reducer).collect();
            for task in tasks {
                let end = rows.min((task + 1) * task_len);
                for first in (task * task_len..end).step_by(strip) {
                    // SAFETY: these are rows of the job, and only this task writes them.
                    unsafe {
                        plan.run(&mut evaluator, &mut reductions, first..end.min(first + strip))
                    };
                }
            }
        },
    );
}

/// The axes to walk over: only those of the rows, for something that has one element for each.
fn axes(grouping: &Grouping, is_per_row: bool) -> Dims {
    if is_per_row { grouping.outer.clone() } else { grouping.axes() }
}

impl Plan {
    fn new(&Reduce { program: given, grouping, outputs }: &Reduce) -> Self {
        let mut plan = Self {
            program: Program { instructions: Vec::new(), ..given.clone() },
            is_per_row: Vec::new(),
            row_loops: Vec::new(),
            count: grouping.extents()[1],
            outputs: SmallVec::new(),
            writes_directly: false,
            prefetches: !is_cached(given),
        };
        let was_per_row = given.per_row_values(grouping);
        let (folds, mut values) = (given.fold_of_each(), Vec::<Value>::new());
        for (&Instruction { mut opcode, dtype }, &is_per_row) in
            given.instructions.iter().zip(&was_per_row)
        {
            if let Opcode::Spread { of: [first, ..], .. } = opcode {
                // It came with its reduction.
                let (reduction, x) = (given.reductions().find(|known| known.0 == first))
                    .map(|known| (known.1, known.2))
                    .expect("it is there");
                values.push(plan.reduce(reduction, values[x.index()], 1, dtype));
                continue;
            }
            let by_rows = match opcode {
                Opcode::Apply(op, [x, y])
                    if plan.count >= LONG_ROW && folds[x.index()].is_none() =>
                {
                    row_loop(op, dtype).filter(|_| !is_per_row && was_per_row[y.index()])
                }
                _ => None,
            };
            for (at, operand) in opcode.operands_mut().iter_mut().enumerate() {
                let stays = folds[operand.index()].is_some() || (by_rows.is_some() && at == 1);
                *operand = values[operand.index()];
                *operand =
                    if is_per_row || stays { *operand } else { plan.at_each_element(*operand) };
            }
            values.push(match opcode {
                Opcode::Reduce(_, x) => {
                    let own = given.reductions().find(|known| known.0.index() == values.len());
                    plan.reduce(own.expect("it is there").1, x, 0, dtype)
                }
                _ => plan.program.push(opcode, dtype),
            });
            plan.is_per_row.resize(plan.program.instructions.len(), is_per_row);
            if by_rows.is_some() {
                plan.row_loops.resize(plan.program.instructions.len() - 1, None);
                plan.row_loops.push(by_rows);
            }
        }
        for Output { value, target: View { memory, dtype, layout } } in outputs {
            let value = values[value.index()];
            let value =
                if grouping.is_per_row(layout) { value } else { plan.at_each_element(value) };
            let axes = axes(grouping, grouping.is_per_row(layout));
            let loops = Loops::new(layout.shape(), axes, &[layout.strides()]);
            let walk = Walk::new(*memory, dtype.size(), layout.offset(), loops);
            plan.outputs.push((value, walk));
        }
        plan.writes_directly = plan.outputs[0].0 == plan.program.result()
            && given.inputs.iter().all(|input| input.memory != Some(outputs[0].target.memory));
        plan
    }

    /// Repeats a value that has one element for each row. A scalar fills its register anyway.
    fn at_each_element(&mut self, value: Value) -> Value {
        let Instruction { opcode, dtype } = self.program.instructions[value.index()];
        if !self.is_per_row[value.index()]
            || matches!(opcode, Opcode::Scalar(_) | Opcode::Constant(_))
        {
            return value;
        }
        self.find_or_push(Opcode::Repeat(value), dtype)
    }

    /// Adds an instruction over all elements, unless the program has it already.
    fn find_or_push(&mut self, opcode: Opcode, dtype: DType) -> Value {
        let mut all = self.program.instructions.iter().zip(&self.is_per_row);
        let known = all.position(|own| own == (&Instruction { opcode, dtype }, &false));
        known.map(Value::new).unwrap_or_else(|| {
            self.is_per_row.push(false);
            self.program.push(opcode, dtype)
        })
    }

    /// Adds a reduction in its working type, and returns one of its outputs as `dtype`.
    fn reduce(&mut self, reduction: Reduction, x: Value, output: usize, dtype: DType) -> Value {
        let (mut x, input) = (self.at_each_element(x), self.program.dtype(x));
        if working_type(reduction.reducer, input) != input {
            x = self.find_or_push(Opcode::Cast(x), working_type(reduction.reducer, input));
        }
        let result = self.program.reduce(reduction, x)[output];
        let result = self.program.cast(result, dtype);
        self.is_per_row.resize(self.program.instructions.len(), true);
        result
    }

    /// # Safety
    ///
    /// The evaluator must be that of this plan's job, and no other thread may write these rows.
    unsafe fn run(
        &self,
        evaluator: &mut Evaluator,
        reductions: &mut [DenseRows],
        rows: Range<usize>,
    ) {
        let (instructions, count) = (&self.program.instructions, self.count);
        let span = |value: Value| match self.is_per_row[value.index()] {
            true => (rows.start, rows.len()),
            false => (rows.start * count, rows.len() * count),
        };
        let (first, walk) = &self.outputs[0];
        let place = walk.dense_run(span(*first).0, span(*first).1).filter(|_| self.writes_directly);
        let mut reductions = reductions.iter_mut();
        // The next strip is prefetched a little at a time, so that memory works during the arithmetic.
        let steps = self.is_per_row.iter().filter(|&&is_per_row| !is_per_row).count();
        let (whole, size) = (rows.len() * count, self.program.dtype(*first).size());
        let share = whole.div_ceil(steps.max(1));
        let mut parts = (0..whole).step_by(share).map(|from| from..whole.min(from + share));
        // SAFETY: each register holds a strip, and the walks cover the job's rows.
        unsafe {
            for (index, &Instruction { opcode, dtype }) in instructions.iter().enumerate() {
                let value = Value::new(index);
                let ((start, len), register) = (span(value), evaluator.register(value));
                match (opcode, self.row_loops.get(index).copied().flatten()) {
                    (Opcode::Apply(_, [x, y]), Some(run)) => {
                        let result = place.filter(|_| value == *first).unwrap_or(register);
                        let operands = [x, y, y].map(|operand| evaluator.element(operand, 0));
                        run(&LoopArgs { len, operands, result }, count);
                        evaluator.set_elements(value, result);
                    }
                    (Opcode::Repeat(x), _) => repeat_each(
                        dtype.size(),
                        evaluator.element(x, 0),
                        rows.len(),
                        count,
                        register,
                    ),
                    (Opcode::Reduce(_, x), _) => {
                        let reducer = reductions.next().expect("each reduction has one");
                        let spread = instructions
                            .get(index + 1)
                            .filter(|next| matches!(next.opcode, Opcode::Spread { .. }));
                        let second = spread.map(|_| evaluator.register(Value::new(index + 1)));
                        let layout = Layout::row_major(&[rows.len(), count]);
                        let memory = Address(evaluator.element(x, 0).cast_mut());
                        let elements = View { memory, dtype: self.program.dtype(x), layout };
                        let results = [Some(register), second].map(|place| place.map(Address));
                        reducer.reduce(&elements, results);
                    }
                    _ => evaluator.step(index, start, 0..len, place.filter(|_| value == *first)),
                }
                if let Some(part) =
                    (self.prefetches && len == whole).then(|| parts.next()).flatten()
                {
                    evaluator.prefetch_inputs(whole, part.clone());
                    if let Some(place) = place.filter(|_| !self.is_per_row[first.index()]) {
                        prefetch(place.wrapping_add(part.start * size), part.len() * size);
                    }
                }
            }
            for (number, (value, walk)) in self.outputs.iter().enumerate() {
                let ((start, len), elements) = (span(*value), evaluator.element(*value, 0));
                if number > 0 || place != Some(elements.cast_mut()) {
                    walk.scatter(start, len, elements);
                }
            }
        }
    }
}
