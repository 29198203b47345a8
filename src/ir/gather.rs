//! A program whose inputs are read at indices along one axis.

use super::program::{Input, Program};
use crate::base::dtype::{DType, Scalar};
use crate::base::layout::Layout;

/// Each input is read further along by an index times its own jump, so pending work is computed
/// only for the elements that are picked.
///
/// The indices are the program's last input, which no instruction loads. The jumps, and then the
/// length of the axis, are its last scalars. An index may count from the end.
#[derive(Clone, Debug)]
pub(crate) struct Gather {
    pub program: Program,
}

impl Gather {
    /// Picks along `axis` of `source`. `spread` gives an input's layout the shape of `indices`,
    /// with no movement along that axis.
    pub fn new(
        source: &Program,
        axis: usize,
        indices: Input,
        spread: impl Fn(&Layout) -> Layout,
    ) -> Self {
        debug_assert_eq!(indices.dtype, DType::I64);
        let mut program = source.clone();
        for input in &mut program.inputs {
            program.scalars.push(Scalar::new(input.layout.strides()[axis] as i64).bits);
            input.layout = spread(&input.layout);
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

    /// The length of the axis, and each input's jump.
    pub fn extent_and_jumps(&self) -> (usize, &[u64]) {
        let (extent, scalars) = self.program.scalars.split_last().expect("it is a scalar");
        (*extent as usize, &scalars[scalars.len() - self.inputs().1.len()..])
    }
}
