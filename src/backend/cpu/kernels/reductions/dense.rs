//! Reduces rows that are already in the cache, in the order in which `reduce` would.

pub(crate) use super::lanes::working_type;
use super::outputs::Outputs;
use super::reduce;
use super::stack::{Run, Stack, stack_for};
use crate::backend::api::jobs::{Job, Output, Reduce, View};
use crate::base::dtype::DType;
use crate::ir::{Address, Grouping, Reduction};

pub(crate) struct DenseRows {
    reduction: Reduction,
    /// The type of the elements before they were converted to the working type.
    input: DType,
    stack: Box<dyn Stack>,
}

impl DenseRows {
    pub fn new(reduction: Reduction, input: DType) -> Self {
        let stack = stack_for(reduction.reducer, working_type(reduction.reducer, input));
        Self { reduction, input, stack }
    }

    /// # Safety
    ///
    /// `elements` must be a dense matrix of the working type, and each of `results` must have space for
    /// a result of each row.
    pub unsafe fn reduce(&mut self, elements: &View, results: [Option<Address>; 2]) {
        let (&[rows, count], stack) = (elements.layout.shape(), &mut self.stack) else {
            unreachable!()
        };
        // SAFETY: the caller guarantees the matrix.
        let run = unsafe { Run::new(elements.memory.0, rows * count) };
        stack.push_whole(run, count);
        // SAFETY: the caller guarantees the results.
        let outputs =
            unsafe { Outputs::new(self.reduction, self.input, [rows, count, 1], results) };
        stack.finish(&outputs, 0);
        if outputs.need_scaling() {
            // SAFETY: the caller guarantees the elements and the results.
            unsafe { self.reduce_as_job(elements, results) };
        }
    }

    /// Leaves rows that overflowed or underflowed to `reduce`, which scales them.
    ///
    /// # Safety
    ///
    /// As for [`Self::reduce`].
    #[cold]
    unsafe fn reduce_as_job(&self, elements: &View, results: [Option<Address>; 2]) {
        let grouping = &Grouping::new(self.reduction.reducer, self.input, &elements.layout, &[1]);
        // The elements came from this type, so they convert back exactly.
        let mut program = elements.program().cast_to(self.input);
        let values = program.reduce(self.reduction, program.result());
        let output = |(value, memory): (_, Option<Address>)| {
            let layout = grouping.results_along_rows();
            Some(Output { value, target: View { memory: memory?, dtype: self.input, layout } })
        };
        let outputs: &Vec<_> = &values.into_iter().zip(results).filter_map(output).collect();
        // SAFETY: the job reads and writes what this function may.
        reduce::run(&unsafe { Job::new(Reduce { program: &program, grouping, outputs }) });
    }
}
