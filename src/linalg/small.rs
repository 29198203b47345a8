//! One small matrix on the host, solved without a job.
//!
//! Even the one job of `batch` costs a 3 by 3 matrix several times what the arithmetic does. These
//! functions call the host's loops directly. Like those, they return `None` for anything but the
//! ordinary case, and the general path then finds the answer or the error.

use num_traits::{Float as _, ToPrimitive};
use smallvec::SmallVec;

use crate::backend::cpu::direct::{self, MAX_FACTOR_SIDE, MAX_RIGHT_SIDES, MAX_SIDE, Swaps};
use crate::backend::{Buffer, OperationKind, cpu};
use crate::base::dtype::{Float, Inexact};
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
        let (storage, strides) = (core.host_storage::<T::Part>().ok()?, core.layout.strides());
        let (down, across) = (strides[0], strides[strides.len() - 1]);
        let mut elements = SmallVec::from_elem(0.0, rows * columns);
        for (row, slots) in (0..).zip(elements.chunks_exact_mut(columns)) {
            for (column, slot) in (0..).zip(slots) {
                let position =
                    core.layout.offset().wrapping_add_signed(row * down + column * across);
                *slot = storage[position].to_f64()?;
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
        let are_finite =
            self.elements.iter().fold(true, |all, &x| all & T::Part::of(x).is_finite());
        are_finite.then(|| tensor_of(&self.elements, shape, like))
    }

    fn has_ordinary_diagonal(&self) -> bool {
        direct::has_ordinary_diagonal(&self.elements, self.columns)
    }
}

fn tensor_of<T: Inexact, D: Device>(
    elements: &[f64],
    shape: &[usize],
    like: &Tensor<T, D>,
) -> Tensor<T, D> {
    let rounded: Vec<T> = elements.iter().map(|&x| T::of_real(x)).collect();
    let core = Core::from_buffer(Buffer::from_vec(rounded), Layout::row_major(shape));
    Tensor::from_core(core, like.device().clone())
}

/// The LU factors of a small matrix.
#[derive(Clone, Debug)]
pub(super) struct SmallLu {
    packed: Matrix,
    swaps: Swaps,
}

impl SmallLu {
    pub fn of<T: Inexact, D: Device>(a: &Tensor<T, D>) -> Option<Self> {
        Self::new(Matrix::square(a)?)
    }

    fn new(mut packed: Matrix) -> Option<Self> {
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

/// Reads `b` first, so that no matrix is factorised for right-hand sides that are too many.
pub(super) fn solve<T: Inexact, D: Device>(
    a: &Tensor<T, D>,
    b: &Tensor<T, D>,
) -> Option<Tensor<T, D>> {
    let a = Matrix::square(a)?;
    let (columns, factors) = (Matrix::read(b, a.columns)?, SmallLu::new(a)?);
    measured(|| factors.solved(columns).to_tensor(b.shape(), b))
}

fn determinant<T: Inexact, D: Device>(a: &Tensor<T, D>) -> Option<f64> {
    let mut a = Matrix::square(a)?;
    measured(|| direct::determinant(&mut a.elements, a.columns))
}

pub(super) fn det<T: Inexact, D: Device>(a: &Tensor<T, D>) -> Option<Tensor<T, D>> {
    Some(tensor_of(&[determinant(a)?], &[], a))
}

pub(super) fn sign_and_log<T: Inexact, D: Device>(a: &Tensor<T, D>) -> Option<[Tensor<T, D>; 2]> {
    let [sign, log] = direct::sign_and_log(determinant(a)?);
    Some([sign, log].map(|part| tensor_of(&[part], &[], a)))
}

pub(super) fn solve_triangular<T: Inexact, D: Device>(
    a: &Tensor<T, D>,
    b: &Tensor<T, D>,
    is_lower: bool,
    has_unit_diagonal: bool,
) -> Option<Tensor<T, D>> {
    let a = Matrix::square(a).filter(|a| has_unit_diagonal || a.has_ordinary_diagonal())?;
    let (side, mut x) = (a.columns, Matrix::read(b, a.columns)?);
    measured(|| {
        direct::solve_triangular(
            &mut x.elements,
            side,
            is_lower,
            has_unit_diagonal,
            &a.elements,
            [side, 1],
        );
        x.to_tensor(b.shape(), b)
    })
}

pub(super) fn cholesky_solve<T: Inexact, D: Device>(
    l: &Tensor<T, D>,
    b: &Tensor<T, D>,
) -> Option<Tensor<T, D>> {
    let l = Matrix::square(l).filter(Matrix::has_ordinary_diagonal)?;
    let (side, mut x) = (l.columns, Matrix::read(b, l.columns)?);
    measured(|| {
        direct::solve_triangular(&mut x.elements, side, true, false, &l.elements, [side, 1]);
        direct::solve_triangular(&mut x.elements, side, false, false, &l.elements, [1, side]);
        x.to_tensor(b.shape(), b)
    })
}

pub(super) fn cholesky<T: Inexact, D: Device>(a: &Tensor<T, D>) -> Option<Tensor<T, D>> {
    if *a.shape().last()? > MAX_FACTOR_SIDE {
        return None;
    }
    let mut l = Matrix::square(a)?;
    measured(|| direct::cholesky(&mut l.elements, l.columns))?;
    l.to_tensor(a.shape(), a)
}
