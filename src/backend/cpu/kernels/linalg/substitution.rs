//! Triangular systems.
//!
//! With few right-hand sides, copying the triangle would take several times as long as solving. So it
//! is read as it is stored, in either order. Single precision is widened a tile at a time, in the cache.

use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_unit_lower_triangular_in_place,
};
use faer::{Accum, MatMut, MatRef, Par, c32, c64};

use super::field::Field;
use super::panels;
use crate::backend::cpu::interpreter::simd::with_simd;
use crate::base::dtype::Inexact;

/// With fewer right-hand sides, a thread would mostly be reading the triangle.
pub(super) const MIN_COLUMNS: usize = 24;
/// Triangles are halved down to this size.
const LEAF: usize = 64;
/// The rows and columns that are widened at once.
const TILE: [usize; 2] = [128, 256];
/// The multiplications that repay a thread, in one product.
const WORK_PER_THREAD: usize = 1 << 18;

/// A type in which the triangle can be stored.
pub(super) trait Stored: Copy + Send + Sync {
    type Wide: Field;

    fn widen(self) -> Self::Wide;

    /// The same matrix, if it needs no widening.
    fn as_wide(_matrix: MatRef<'_, Self>) -> Option<MatRef<'_, Self::Wide>> {
        None
    }
}

impl<T: Field> Stored for T {
    type Wide = T;

    fn widen(self) -> T {
        self
    }

    fn as_wide(matrix: MatRef<'_, T>) -> Option<MatRef<'_, T>> {
        Some(matrix)
    }
}

impl Stored for f32 {
    type Wide = f64;

    fn widen(self) -> f64 {
        self.into()
    }
}

impl Stored for c32 {
    type Wide = c64;

    fn widen(self) -> c64 {
        c64::new(self.re.into(), self.im.into())
    }
}

/// Which elements of the matrix are the triangle.
#[derive(Clone, Copy)]
pub(super) struct Form {
    pub is_lower: bool,
    pub has_unit_diagonal: bool,
}

/// Overwrites the dense columns of `b` with their solutions. The rows or the columns of `a` must be dense.
///
/// If `b` has enough columns, each thread takes some from start to end, and so never waits for another.
pub(super) fn run<S: Stored>(a: MatRef<S>, form: Form, b: MatMut<S::Wide>, threads: usize) {
    let count = threads.min(b.ncols() / MIN_COLUMNS);
    if count <= threads / 2 || count <= 1 {
        return solve(a, form, b, threads, &mut Vec::new());
    }
    let width = b.ncols().div_ceil(count);
    panels::for_each(b, width, count, &|_, panel| solve(a, form, panel, 1, &mut Vec::new()));
}

fn solve<S: Stored>(
    a: MatRef<S>,
    form: Form,
    mut b: MatMut<S::Wide>,
    threads: usize,
    scratch: &mut Vec<S::Wide>,
) {
    if a.nrows() <= LEAF {
        let mut a = widened(a, scratch);
        if !form.is_lower {
            (a, b) = (a.reverse_rows_and_cols(), b.reverse_rows_mut());
        }
        return match form.has_unit_diagonal {
            true => solve_unit_lower_triangular_in_place(a, b, Par::Seq),
            false => solve_lower_triangular_in_place(a, b, Par::Seq),
        };
    }
    let half = (a.nrows() / 2).next_multiple_of(LEAF / 4);
    let ((top_left, top_right, bottom_left, bottom_right), (top, bottom)) =
        (a.split_at(half, half), b.split_at_row_mut(half));
    let ([first, between, second], [mut known, mut rest]) = match form.is_lower {
        true => ([top_left, bottom_left, bottom_right], [top, bottom]),
        false => ([bottom_right, top_right, top_left], [bottom, top]),
    };
    solve(first, form, known.as_mut(), threads, scratch);
    let (known, rows) = (known.as_ref(), rest.nrows());
    let count = threads.min(rows * known.nrows() * known.ncols() / WORK_PER_THREAD);
    if count <= 1 {
        subtract_product(between, known, rest.as_mut(), scratch);
    } else {
        let height = rows.div_ceil(count).next_multiple_of(LEAF / 4);
        panels::for_each(rest.as_mut().transpose_mut(), height, count, &|top, own| {
            let left = between.subrows(top, own.ncols());
            subtract_product(left, known, own.transpose_mut(), &mut Vec::new());
        });
    }
    solve(second, form, rest, threads, scratch);
}

/// Subtracts `a * x` from `b`.
fn subtract_product<S: Stored>(
    a: MatRef<S>,
    x: MatRef<S::Wide>,
    mut b: MatMut<S::Wide>,
    scratch: &mut Vec<S::Wide>,
) {
    let minus = <S::Wide>::of_real(-1.0);
    if b.ncols() == 1 {
        let b = b.col_mut(0).try_as_col_major_mut().expect("it is dense").as_slice_mut();
        return subtract_from_vector(a, column(x, 0), b);
    } else if let Some(a) = S::as_wide(a) {
        return matmul(b, Accum::Add, a, x, minus, Par::Seq);
    }
    for left in (0..a.ncols()).step_by(TILE[1]) {
        let columns = left..a.ncols().min(left + TILE[1]);
        for top in (0..a.nrows()).step_by(TILE[0]) {
            let rows = top..a.nrows().min(top + TILE[0]);
            let tile = widened(a.get(rows.clone(), columns.clone()), scratch);
            let (b, x) = (b.as_mut().get_mut(rows, ..), x.get(columns.clone(), ..));
            matmul(b, Accum::Add, tile, x, minus, Par::Seq);
        }
    }
}

/// Each element is used once, so it is widened on its way from memory.
fn subtract_from_vector<S: Stored>(a: MatRef<S>, x: &[S::Wide], b: &mut [S::Wide]) {
    const SUMS: usize = 16;
    with_simd(
        #[inline(always)]
        || {
            if a.row_stride() == 1 {
                for (number, &factor) in x.iter().enumerate() {
                    b.iter_mut().zip(column(a, number)).for_each(|(b, a)| *b -= a.widen() * factor);
                }
                return;
            }
            let (x_steps, x_rest) = x.as_chunks::<SUMS>();
            for (number, b) in b.iter_mut().enumerate() {
                let (steps, rest) = column(a.transpose(), number).as_chunks::<SUMS>();
                let mut sums = [<S::Wide>::default(); SUMS];
                for (a, x) in steps.iter().zip(x_steps) {
                    (0..SUMS).for_each(|at| sums[at] += a[at].widen() * x[at]);
                }
                let rest = rest.iter().zip(x_rest).map(|(a, &x)| a.widen() * x);
                sums.into_iter().chain(rest).for_each(|term| *b -= term);
            }
        },
    );
}

#[inline(always)]
fn column<T>(a: MatRef<'_, T>, number: usize) -> &[T] {
    a.col(number).try_as_col_major().expect("it is dense").as_slice()
}

/// A matrix in the working type, which keeps the order of `a`.
fn widened<'a, S: Stored>(a: MatRef<'a, S>, scratch: &'a mut Vec<S::Wide>) -> MatRef<'a, S::Wide> {
    if let Some(a) = S::as_wide(a) {
        return a;
    } else if a.row_stride() != 1 {
        return widened(a.transpose(), scratch).transpose();
    }
    scratch.clear();
    with_simd(
        #[inline(always)]
        || (0..a.ncols()).for_each(|at| scratch.extend(column(a, at).iter().map(|x| x.widen()))),
    );
    MatRef::from_column_major_slice(scratch, a.nrows(), a.ncols())
}
