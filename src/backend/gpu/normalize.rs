//! The launch of `kernels/normalize.c`.

use smallvec::smallvec;

use super::operands::{Operands, pack_of};
use super::spec::{Family, RowKind, Spec};
use super::{Launch, THREADS};
use crate::dtype::{DType, Scalar};
use crate::expr::{Address, Normalization, Program};
use crate::layout::Loops;

const FEWEST_ITEMS: usize = 4;
/// How much of a row one thread keeps in registers.
const MOST_BYTES_A_THREAD: usize = 256;

pub(super) fn longest_row(dtype: DType) -> usize {
    THREADS * MOST_BYTES_A_THREAD / dtype.computed_as().size()
}

pub(super) fn plan(program: &Program, kind: Normalization, target: Address) -> (Spec, Launch) {
    let output = program.result_type();
    let program = &program.clone().cast_to(output.computed_as());
    let (strides, last) = (program.input_strides(), program.shape.len() - 1);
    let rows = Loops::new(&program.shape, 0..last, &strides);
    let columns = Loops::new(&program.shape, [last], &strides);

    let lanes = pack_of(output);
    let steps = columns.len().div_ceil(lanes);
    let items = steps.div_ceil(THREADS).next_power_of_two().max(FEWEST_ITEMS);
    let team = steps.div_ceil(items).next_power_of_two();
    let (kind, eps) = match kind {
        Normalization::Softmax => (RowKind::Softmax, 0.0),
        Normalization::LogSoftmax => (RowKind::LogSoftmax, 0.0),
        Normalization::LayerNorm { eps } => (RowKind::LayerNorm, eps),
    };
    let plan = smallvec![
        rows.len() as u64,
        team.ilog2().into(),
        Scalar::float(output.computed_as(), eps).bits
    ];
    let (expression, arguments) =
        Operands::new(program, Some(&rows), &columns, lanes, 0).into_parts(&[Some(target)], plan);
    let launch = Launch { entry: 0, blocks: rows.len().div_ceil(THREADS / team), arguments };
    (Spec::Fused(Family::Normalize { kind, items, output }, expression), launch)
}
