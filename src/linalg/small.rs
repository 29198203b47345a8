//! One small matrix on the host, solved without a job.
//!
//! Even the one job of `batch` costs a 3 by 3 matrix several times what the arithmetic does. These
//! functions call the host's loops directly. Like those, they return `None` for anything but the
//! ordinary case, and the general path then finds the answer or the error.

use smallvec::SmallVec;

use crate::backend::cpu::direct::{self, MAX_RIGHT_SIDES, MAX_SIDE, Swaps};
use crate::backend::{Buffer, OperationKind, cpu};
use crate::base::dtype::{Inexact, Scalar};
use crate::base::layout::Layout;
use crate::device::Device;
use crate::graph::Core;
use crate::tensor::Tensor;

/// A row-major matrix.
#[derive(Clone, Debug)]
struct Matrix {
    columns: usize,
    elements: SmallVec<[f64; 16]>,
}

/// Counts `work` as one operation of the host.
fn measured<R>(work: impl FnOnce() -> Option<R>) -> Option<R> {
    let (mut work, mut result) = (Some(work), None);
    cpu::measure(OperationKind::Factorization, None, || {
        result = work.take().and_then(|work| work())
    })
    .ok()?;
    result
}

impl Matrix {
    /// Copies a host matrix, or a vector as one column, if it has this many rows and few columns.
    fn read<T: Inexact, D: Device>(x: &Tensor<T, D>, rows: usize) -> Option<Self> {
        let columns = match *x.shape() {
            [own] if own == rows => 1,
            [own, columns @ 1..=MAX_RIGHT_SIDES] if own == rows => columns,
            _ => return None,
        };
        if T::DTYPE.is_half() || T::DTYPE.is_complex() || !x.core().backend().is_host() {
            return None;
        }
        let stored;
        let core = match x.core().buffer() {
            Some(_) => x.core(),
            None => {
                stored = x.core().in_memory().ok()?;
                &stored
            }
        };
        let (storage, strides) = (core.host_storage::<T>().ok()?, core.layout.strides());
        let (down, across) = (strides[0], strides[strides.len() - 1]);
        let mut elements = SmallVec::from_elem(0.0, rows * columns);
        for (row, slots) in (0..).zip(elements.chunks_exact_mut(columns)) {
            for (column, slot) in (0..).zip(slots) {
                let position =
                    core.layout.offset().wrapping_add_signed(row * down + column * across);
                *slot = Scalar::new(storage[position]).to_f64();
            }
        }
        Some(Self { columns, elements })
    }

    fn square<T: Inexact, D: Device>(a: &Tensor<T, D>) -> Option<Self> {
        match *a.shape() {
            [rows, columns @ 1..=MAX_SIDE] if rows == columns => Self::read(a, rows),
            _ => None,
        }
    }

    /// The elements as a tensor beside `like`, if all are finite in its type.
    fn to_tensor<T: Inexact, D: Device>(
        &self,
        shape: &[usize],
        like: &Tensor<T, D>,
    ) -> Option<Tensor<T, D>> {
        tensor_of(&self.elements, shape, like)
    }

    fn has_ordinary_diagonal(&self) -> bool {
        direct::has_ordinary_diagonal(&self.elements, self.columns)
    }

    fn at(&self, row: usize, column: usize) -> f64 {
        self.elements[row * self.columns + column]
    }
}

fn tensor_of<T: Inexact, D: Device>(
    elements: &[f64],
    shape: &[usize],
    like: &Tensor<T, D>,
) -> Option<Tensor<T, D>> {
    let rounded: Vec<T> = elements.iter().map(|&x| T::of_real(x)).collect();
    rounded.iter().all(|&x| Scalar::new(x).to_f64().is_finite()).then(|| {
        let core = Core::from_buffer(Buffer::from_vec(rounded), Layout::row_major(shape));
        Tensor::from_core(core, like.device().clone())
    })
}

/// The LU factors of a small matrix.
#[derive(Clone, Debug)]
pub(super) struct SmallLu {
    packed: Matrix,
    swaps: Swaps,
}

impl SmallLu {
    pub fn of<T: Inexact, D: Device>(a: &Tensor<T, D>) -> Option<Self> {
        let mut packed = Matrix::square(a)?;
        let swaps = measured(|| direct::eliminate(&mut packed.elements, packed.columns))?;
        Some(Self { packed, swaps })
    }

    fn solved(&self, mut x: Matrix) -> Matrix {
        direct::solve(&self.packed.elements, &self.swaps[..self.packed.columns], &mut x.elements);
        x
    }

    pub fn solve<T: Inexact, D: Device>(&self, b: &Tensor<T, D>) -> Option<Tensor<T, D>> {
        let columns = Matrix::read(b, self.packed.columns)?;
        measured(|| self.solved(columns).to_tensor(b.shape(), b))
    }

    pub fn inverse<T: Inexact, D: Device>(&self, a: &Tensor<T, D>) -> Option<Tensor<T, D>> {
        let mut identity = self.packed.clone();
        direct::set_identity(&mut identity.elements, identity.columns);
        self.solved(identity).to_tensor(a.shape(), a)
    }
}

fn determinant<T: Inexact, D: Device>(a: &Tensor<T, D>) -> Option<f64> {
    let mut a = Matrix::square(a)?;
    measured(|| direct::determinant(&mut a.elements, a.columns))
}

pub(super) fn det<T: Inexact, D: Device>(a: &Tensor<T, D>) -> Option<Tensor<T, D>> {
    tensor_of(&[determinant(a)?], &[], a)
}

pub(super) fn sign_and_log<T: Inexact, D: Device>(a: &Tensor<T, D>) -> Option<[Tensor<T, D>; 2]> {
    let [sign, log] = direct::sign_and_log(determinant(a)?);
    Some([tensor_of(&[sign], &[], a)?, tensor_of(&[log], &[], a)?])
}

pub(super) fn solve_triangular<T: Inexact, D: Device>(
    a: &Tensor<T, D>,
    b: &Tensor<T, D>,
    is_lower: bool,
    has_unit_diagonal: bool,
) -> Option<Tensor<T, D>> {
    let a = Matrix::square(a).filter(|a| has_unit_diagonal || a.has_ordinary_diagonal())?;
    let mut x = Matrix::read(b, a.columns)?;
    measured(|| {
        direct::substitute(
            &mut x.elements,
            a.columns,
            is_lower,
            has_unit_diagonal,
            |row, column| a.at(row, column),
        );
        x.to_tensor(b.shape(), b)
    })
}

pub(super) fn cholesky_solve<T: Inexact, D: Device>(
    l: &Tensor<T, D>,
    b: &Tensor<T, D>,
) -> Option<Tensor<T, D>> {
    let l = Matrix::square(l).filter(Matrix::has_ordinary_diagonal)?;
    let mut x = Matrix::read(b, l.columns)?;
    measured(|| {
        direct::substitute(&mut x.elements, l.columns, true, false, |row, column| {
            l.at(row, column)
        });
        direct::substitute(&mut x.elements, l.columns, false, false, |row, column| {
            l.at(column, row)
        });
        x.to_tensor(b.shape(), b)
    })
}

pub(super) fn cholesky<T: Inexact, D: Device>(a: &Tensor<T, D>) -> Option<Tensor<T, D>> {
    let mut l = Matrix::square(a)?;
    measured(|| direct::cholesky(&mut l.elements, l.columns))?;
    l.to_tensor(a.shape(), a)
}
