//! One small matrix on the host, solved by plain loops in `f64`.
//!
//! The general path takes dozens of tensor operations to check a factorisation, which costs a small
//! matrix a hundred times what the arithmetic does. These functions handle only the ordinary case.
//! On anything else, such as a singular matrix, a NaN or a pivot near either end of the range, they
//! return `None`, and the general path finds the answer or the error.

use smallvec::SmallVec;

use super::extended::ordinary_range;
use crate::backend::{Buffer, OperationKind, cpu};
use crate::base::dtype::{Float, Scalar};
use crate::base::layout::Layout;
use crate::device::Device;
use crate::graph::Core;
use crate::tensor::Tensor;

/// Beyond this, faer's blocked methods repay the general path.
const MAX_SIDE: usize = 32;
/// More right-hand sides than this repay the general path's threads.
const MAX_RIGHT_SIDES: usize = 64;
/// A pivot below this share of the terms that cancelled in it may be zero but for rounding. The general
/// path then decides whether the matrix is singular, so that all calls agree on that.
const MIN_PIVOT_SHARE: f64 = 1e-10;

/// A row-major matrix.
#[derive(Clone, Debug)]
struct Matrix {
    columns: usize,
    elements: SmallVec<[f64; 16]>,
}

/// Counts `work` as one operation of the host.
fn measured<R>(work: impl FnOnce() -> Option<R>) -> Option<R> {
    let mut result = None;
    cpu::measure(OperationKind::Factorization, None, || result = work()).ok()?;
    result
}

impl Matrix {
    /// Copies a host matrix, or a vector as one column, if it has this many rows and few columns.
    fn read<T: Float, D: Device>(x: &Tensor<T, D>, rows: usize) -> Option<Self> {
        let columns = match *x.shape() {
            [own] if own == rows => 1,
            [own, columns @ 1..=MAX_RIGHT_SIDES] if own == rows => columns,
            _ => return None,
        };
        if T::DTYPE.is_half() || !x.core().backend().is_host() {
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

    fn square<T: Float, D: Device>(a: &Tensor<T, D>) -> Option<Self> {
        match *a.shape() {
            [rows, columns @ 1..=MAX_SIDE] if rows == columns => Self::read(a, rows),
            _ => None,
        }
    }

    /// The elements as a tensor beside `like`, if all are finite in its type.
    fn to_tensor<T: Float, D: Device>(
        &self,
        shape: &[usize],
        like: &Tensor<T, D>,
    ) -> Option<Tensor<T, D>> {
        tensor_of(&self.elements, shape, like)
    }

    /// Whether the diagonal is far from both ends of the range of `T`, which rules out zero and NaN.
    fn has_ordinary_diagonal<T: Float>(&self) -> bool {
        let range = ordinary_range::<T>(2);
        self.elements.iter().step_by(self.columns + 1).all(|pivot| range.contains(&pivot.abs()))
    }

    /// Overwrites these right-hand sides with the solution for a triangle. `triangle` gives its
    /// element in a row and a column.
    #[inline(always)]
    fn substitute(
        &mut self,
        is_lower: bool,
        has_unit_diagonal: bool,
        triangle: impl Fn(usize, usize) -> f64,
    ) {
        let (width, elements) = (self.columns, &mut self.elements[..]);
        let side = elements.len() / width;
        for step in 0..side {
            let row = if is_lower { step } else { side - 1 - step };
            let (above, rest) = elements.split_at_mut(row * width);
            let (own, below) = rest.split_at_mut(width);
            let (solved, first) = if is_lower { (&*above, 0) } else { (&*below, row + 1) };
            for other in 0..step {
                let factor = triangle(row, first + other);
                own.iter_mut().zip(&solved[other * width..]).for_each(|(x, y)| *x -= factor * y);
            }
            if !has_unit_diagonal {
                let pivot = triangle(row, row);
                own.iter_mut().for_each(|x| *x /= pivot);
            }
        }
    }

    fn at(&self, row: usize, column: usize) -> f64 {
        self.elements[row * self.columns + column]
    }
}

fn tensor_of<T: Float, D: Device>(
    elements: &[f64],
    shape: &[usize],
    like: &Tensor<T, D>,
) -> Option<Tensor<T, D>> {
    let rounded: Vec<T> = elements.iter().map(|&x| T::of(x)).collect();
    rounded.iter().all(|x| x.is_finite()).then(|| {
        let core = Core::from_buffer(Buffer::from_vec(rounded), Layout::row_major(shape));
        Tensor::from_core(core, like.device().clone())
    })
}

/// An LU factorisation with partial pivoting.
#[derive(Clone, Debug)]
pub(super) struct SmallLu {
    /// `L` below the diagonal, and `U` on and above it.
    packed: Matrix,
    /// The row that each row was exchanged with, in turn.
    swaps: [u8; MAX_SIDE],
}

impl SmallLu {
    pub fn of<T: Float, D: Device>(a: &Tensor<T, D>) -> Option<Self> {
        let (mut packed, mut swaps) = (Matrix::square(a)?, [0; MAX_SIDE]);
        let (side, elements) = (packed.columns, &mut packed.elements[..]);
        measured(|| {
            for step in 0..side {
                let size = |row: usize| elements[row * side + step].abs();
                let best = (step + 1..side)
                    .fold(step, |best, row| if size(row) > size(best) { row } else { best });
                swaps[step] = best as u8;
                (0..side)
                    .for_each(|column| elements.swap(step * side + column, best * side + column));
                let (above, below) = elements.split_at_mut((step + 1) * side);
                let pivot_row = &above[step * side + step..];
                for row in 0..side - step - 1 {
                    let row = &mut below[row * side + step..][..pivot_row.len()];
                    let factor = row[0] / pivot_row[0];
                    row[0] = factor;
                    row[1..].iter_mut().zip(&pivot_row[1..]).for_each(|(x, y)| *x -= factor * y);
                }
            }
            elements.iter().all(|x| x.is_finite()).then_some(())
        })?;
        let is_clear = |step: usize| {
            let terms = (0..step).map(|at| (packed.at(step, at) * packed.at(at, step)).abs());
            packed.at(step, step).abs() > MIN_PIVOT_SHARE * terms.sum::<f64>()
        };
        (packed.has_ordinary_diagonal::<T>() && (1..side).all(is_clear))
            .then_some(Self { packed, swaps })
    }

    fn solved(&self, mut x: Matrix) -> Matrix {
        let width = x.columns;
        for (row, &other) in self.swaps[..self.packed.columns].iter().enumerate() {
            (0..width).for_each(|column| {
                x.elements.swap(row * width + column, usize::from(other) * width + column)
            });
        }
        x.substitute(true, true, |row, column| self.packed.at(row, column));
        x.substitute(false, false, |row, column| self.packed.at(row, column));
        x
    }

    pub fn solve<T: Float, D: Device>(&self, b: &Tensor<T, D>) -> Option<Tensor<T, D>> {
        let columns = Matrix::read(b, self.packed.columns)?;
        measured(|| self.solved(columns).to_tensor(b.shape(), b))
    }

    pub fn inverse<T: Float, D: Device>(&self, a: &Tensor<T, D>) -> Option<Tensor<T, D>> {
        let columns = self.packed.columns;
        let mut elements = SmallVec::from_elem(0.0, columns * columns);
        elements.iter_mut().step_by(columns + 1).for_each(|x| *x = 1.0);
        self.solved(Matrix { columns, elements }).to_tensor(a.shape(), a)
    }

    /// The determinant, unless a partial product overflows or underflows.
    fn determinant(&self) -> Option<f64> {
        (0..self.packed.columns).try_fold(1.0, |product: f64, row| {
            let sign = if usize::from(self.swaps[row]) == row { 1.0 } else { -1.0 };
            Some(product * sign * self.packed.at(row, row)).filter(|product| product.is_normal())
        })
    }

    pub fn det<T: Float, D: Device>(&self, a: &Tensor<T, D>) -> Option<Tensor<T, D>> {
        tensor_of(&[self.determinant()?], &[], a)
    }

    pub fn sign_and_log<T: Float, D: Device>(&self, a: &Tensor<T, D>) -> Option<[Tensor<T, D>; 2]> {
        let det = self.determinant()?;
        Some([tensor_of(&[det.signum()], &[], a)?, tensor_of(&[det.abs().ln()], &[], a)?])
    }
}

pub(super) fn solve_triangular<T: Float, D: Device>(
    a: &Tensor<T, D>,
    b: &Tensor<T, D>,
    is_lower: bool,
    has_unit_diagonal: bool,
) -> Option<Tensor<T, D>> {
    let a = Matrix::square(a).filter(|a| has_unit_diagonal || a.has_ordinary_diagonal::<T>())?;
    let mut x = Matrix::read(b, a.columns)?;
    measured(|| {
        x.substitute(is_lower, has_unit_diagonal, |row, column| a.at(row, column));
        x.to_tensor(b.shape(), b)
    })
}

pub(super) fn cholesky_solve<T: Float, D: Device>(
    l: &Tensor<T, D>,
    b: &Tensor<T, D>,
) -> Option<Tensor<T, D>> {
    let l = Matrix::square(l).filter(Matrix::has_ordinary_diagonal::<T>)?;
    let mut x = Matrix::read(b, l.columns)?;
    measured(|| {
        x.substitute(true, false, |row, column| l.at(row, column));
        x.substitute(false, false, |row, column| l.at(column, row));
        x.to_tensor(b.shape(), b)
    })
}

pub(super) fn cholesky<T: Float, D: Device>(a: &Tensor<T, D>) -> Option<Tensor<T, D>> {
    let mut l = Matrix::square(a)?;
    let side = l.columns;
    measured(|| {
        for row in 0..side {
            for column in 0..=row {
                let terms = (0..column).map(|at| l.at(row, at) * l.at(column, at));
                let rest = terms.fold(l.at(row, column), |rest, term| rest - term);
                if row == column && rest <= MIN_PIVOT_SHARE * l.at(row, row) {
                    return None;
                }
                l.elements[row * side + column] =
                    if row == column { rest.sqrt() } else { rest / l.at(column, column) };
            }
            l.elements[row * side..][row + 1..side].fill(0.0);
        }
        l.has_ordinary_diagonal::<T>().then(|| l.to_tensor(a.shape(), a))?
    })
}
