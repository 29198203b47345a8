//! A program whose inputs are read at indices along one axis.

use super::program::{Input, Program};
use crate::base::dtype::{DType, Scalar};
use crate::base::layout::Layout;

/// A program in which each input's position is advanced by an index times that input's stride along
/// the gathered axis. Pending work is therefore computed only for the elements that are picked.
///
/// The indices are the program's last input, which no instruction loads. Its last scalars are those
/// strides, followed by the length of the axis. A negative index counts from the end.
#[derive(Clone, Debug)]
pub(crate) struct Gather {
    pub program: Program,
}

impl Gather {
    /// Picks along `axis` of `source`. `to_index_shape` must turn an input's layout into one with
    /// the shape of `indices`, in which the position along `axis` stays at 0.
    pub fn new(
        source: &Program,
        axis: usize,
        indices: Input,
        to_index_shape: impl Fn(&Layout) -> Layout,
    ) -> Self {
        debug_assert_eq!(indices.dtype, DType::I64);
        let mut program = source.clone();
        for input in &mut program.inputs {
            program.scalars.push(Scalar::new(input.layout.strides()[axis] as i64).bits);
            input.layout = to_index_shape(&input.layout);
        }
        program.scalars.push(source.shape[axis] as u64);
        program.shape = indices.layout.shape().into();
        program.inputs.push(indices);
        Self { program }
    }

    /// The indices, and the inputs that are picked from.
    pub fn inputs(&self) -> (&Input, &[Input]) {
        self.program.inputs.split_last().expect("the indices are an input")
    }

    /// The length of the gathered axis, and each input's stride along it.
    pub fn extent_and_strides(&self) -> (usize, &[u64]) {
        let (extent, scalars) = self.program.scalars.split_last().expect("it is a scalar");
        (*extent as usize, &scalars[scalars.len() - self.inputs().1.len()..])
    }
}
