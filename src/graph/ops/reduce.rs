//! Reductions, which run at once and inline their pending input.

use crate::backend::Buffer;
use crate::base::dtype::{DType, Scalar};
use crate::base::error::{Error, Result};
use crate::base::layout::{Dims, Layout, Order};
use crate::graph::Core;
use crate::ir::{Program, Reducer, Reduction};

/// The shape with each of `axes` shrunk to 1.
pub(crate) fn collapsed(shape: &[usize], axes: &[usize]) -> Dims {
    shape
        .iter()
        .enumerate()
        .map(|(axis, &extent)| if axes.contains(&axis) { 1 } else { extent })
        .collect()
}

impl Core {
    /// The result keeps the reduced axes, with length 1.
    pub fn reduce(&self, reducer: Reducer, axes: &[usize]) -> Result<Self> {
        let [result, _] =
            self.reduce_to(&Reduction::new(reducer, &self.layout, axes), [true, false])?;
        let result = result.expect("it was asked for");
        Ok(match reducer {
            Reducer::ArgMin | Reducer::ArgMax => {
                result.known_below(axes.iter().map(|&axis| self.shape()[axis]).product())
            }
            _ => result,
        })
    }

    /// Those of a reduction's two outputs that are `wanted`.
    pub fn reduce_to(&self, reduction: &Reduction, wanted: [bool; 2]) -> Result<[Option<Self>; 2]> {
        if self.numel() == 0 {
            let result = self.reduce_nothing(reduction)?;
            return Ok(wanted.map(|is_wanted| is_wanted.then(|| result.clone())));
        }
        let lowered = self.lower()?;
        // SAFETY: `lowered` keeps the inputs alive.
        unsafe { self.reduce_program(&lowered.program, reduction, wanted) }
    }

    fn reduce_nothing(&self, reduction: &Reduction) -> Result<Self> {
        let (dtype, axes) = (reduction.reducer.result_type(self.dtype()), &reduction.reduced);
        let empty_axis = axes.iter().find(|&&axis| self.shape()[axis] == 0);
        let value = match (reduction.reducer, empty_axis) {
            (Reducer::Sum | Reducer::Norm, _) | (_, None) => Scalar::zero(dtype),
            (Reducer::Prod, _) => Scalar::one(dtype),
            (Reducer::Mean | Reducer::Moments | Reducer::NanMoments, _) => {
                Scalar::float(dtype, f64::NAN)
            }
            // These are `any` and `all`.
            (Reducer::Max, _) if dtype == DType::Bool => Scalar::new(false),
            (Reducer::Min, _) if dtype == DType::Bool => Scalar::new(true),
            (_, Some(axis)) => {
                return Err(Error::invalid(
                    "reduce",
                    format!("axis {axis} of shape {:?} is empty", self.shape()),
                ));
            }
        };
        Ok(self.filled_along(axes, value))
    }

    /// A result of reducing `axes`, with one value throughout.
    pub(super) fn filled_along(&self, axes: &[usize], value: Scalar) -> Self {
        Self::filled(self.backend(), Layout::row_major(&collapsed(self.shape(), axes)), value)
    }

    /// Reduces a program on this tensor's device. Results are row-major unless this is column-major.
    ///
    /// # Safety
    ///
    /// The program's inputs must be alive.
    pub(super) unsafe fn reduce_program(
        &self,
        program: &Program,
        reduction: &Reduction,
        wanted: [bool; 2],
    ) -> Result<[Option<Self>; 2]> {
        let dtype = reduction.reducer.result_type(program.result_type());
        let shape = collapsed(&program.shape, &reduction.reduced);
        let written = Layout::dense_along(&shape, reduction.kept());
        let allocate = |is_wanted: bool| {
            is_wanted.then(|| Buffer::allocate(self.backend(), dtype, written.numel())).transpose()
        };
        let buffers = [allocate(wanted[0])?, allocate(wanted[1])?];
        let outputs = buffers.each_ref().map(|buffer| buffer.as_ref().map(Buffer::memory));
        // SAFETY: the caller's promise, and the buffers are new.
        unsafe { self.backend().reduce(program, reduction, outputs)? };

        let order = self.layout.preferred_order().unwrap_or(Order::RowMajor);
        let dense = Layout::dense(&shape, order);
        let [first, second] = buffers.map(|buffer| {
            let result =
                buffer.map(|buffer| Self::from_buffer(buffer, written.clone()).in_order(order));
            Ok(result.transpose()?.map(|result| result.view(dense.clone())))
        });
        Ok([first?, second?])
    }

    /// One output of a reduction of a program with this tensor's shape, in this tensor's order.
    ///
    /// # Safety
    ///
    /// The program's inputs must be alive.
    pub(super) unsafe fn reduce_pass(
        &self,
        program: &Program,
        reducer: Reducer,
        axes: &[usize],
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        let [result, _] = unsafe {
            self.reduce_program(
                program,
                &Reduction::new(reducer, &self.layout, axes),
                [true, false],
            )?
        };
        Ok(result.expect("it was asked for"))
    }
}
