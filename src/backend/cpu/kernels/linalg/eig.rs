//! The eigenvalues and eigenvectors of one general matrix.
//!
//! The matrix is *balanced* first, as in LAPACK: each row and its column are scaled by opposite powers
//! of two until their lengths are alike. That changes no eigenvalue, and keeps a few large elements from
//! drowning the others in rounding error.

use faer::diag::DiagMut;
use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::linalg::evd::{self, ComputeEigenvectors, EvdParams, SchurParams, hessenberg};
use faer::linalg::householder;
use faer::{Accum, Auto, ColMut, Conj, MatMut, MatRef, Par, Spec, c64};

use super::field::{Field, zeros};
use crate::base::alloc::try_zeros;
use crate::base::error::Result;

/// Balancing stops within a few sweeps, unless the matrix is nearly triangular.
const MAX_SWEEPS: usize = 100;
/// A vector is scaled down before its elements pass this.
const MAX_ELEMENT: f64 = 1e100;

/// Without its `std` feature, faer looks for converged eigenvalues in a window of only two rows if a matrix has 150
/// to 589, and then takes up to four times as long. This gives it a row for each shift, or more, as LAPACK does.
fn params<T: Field>() -> Spec<EvdParams, T> {
    extern "C" fn window(side: usize, active: usize) -> usize {
        let shifts = (<SchurParams as Auto<f64>>::auto().recommended_shift_count)(side, active);
        if side <= 500 { shifts } else { shifts * 3 / 2 }
    }
    let mut params = Spec::<EvdParams, T>::default();
    params.schur.recommended_deflation_window = window;
    params
}

pub(super) fn scratch<T: Field>(side: usize, with_vectors: bool, par: Par) -> StackReq {
    let right = if with_vectors { ComputeEigenvectors::Yes } else { ComputeEigenvectors::No };
    evd::evd_scratch::<T>(side, ComputeEigenvectors::No, right, par, params())
}

/// Returns 0, or 1 if the iteration did not converge. The vectors get any lengths.
pub(super) fn run<T: Field>(
    mut a: MatMut<T>,
    values: &mut [c64],
    mut vectors: Option<MatMut<c64>>,
    par: Par,
    stack: &mut MemStack,
) -> Result<i32> {
    let scales = balance(a.as_mut())?;
    let has_converged =
        T::EIG(a.as_mut(), values, vectors.as_mut().map(MatMut::as_mut), par, stack)?;
    if let Some(mut vectors) = vectors {
        redo_wrong_vectors(a.as_ref(), values, vectors.as_mut(), par)?;
        for column in vectors.col_iter_mut() {
            column.iter_mut().zip(&scales).for_each(|(element, scale)| *element *= scale);
        }
    }
    Ok((!has_converged).into())
}

/// faer's substitution overflows, or gives a wrong vector, where eigenvalues coincide. So each vector is checked,
/// and if need be found again by inverse iteration on the Hessenberg form, which is zero below its subdiagonal.
fn redo_wrong_vectors<T: Field>(
    a: MatRef<T>,
    values: &[c64],
    vectors: MatMut<c64>,
    par: Par,
) -> Result<()> {
    let (n, block) = (a.nrows(), 1);
    let (mut h, mut work) = (zeros(n, n)?, zeros(n, n)?);
    faer::zip!(h.as_mut(), a)
        .for_each(|faer::unzip!(slot, x)| *slot = c64::new(x.re(), T::imag_part_impl(x)));
    faer::linalg::matmul::matmul(
        work.as_mut(),
        Accum::Replace,
        h.as_ref(),
        vectors.as_ref(),
        1.0.into(),
        par,
    );
    let allowed = 16.0 * (n as f64).sqrt() * f64::EPSILON * a.norm_l2();
    let mut wrong = Vec::new();
    for (at, (vector, mut gap)) in vectors.col_iter_mut().zip(work.col_iter_mut()).enumerate() {
        gap.as_mut()
            .iter_mut()
            .zip(vector.as_ref().iter())
            .for_each(|(gap, x)| *gap -= values[at] * x);
        let length = vector.norm_l2();
        let is_right =
            (1.0 / MAX_ELEMENT..MAX_ELEMENT).contains(&length) && gap.norm_l2() <= allowed * length;
        wrong.extend((!is_right).then_some((at, vector)));
    }
    if wrong.is_empty() {
        return Ok(());
    }
    let mut factors = zeros(block, n - 1)?;
    let scratch =
        hessenberg::hessenberg_in_place_scratch::<c64>(n, block, Par::Seq, Default::default()).or(
            householder::apply_block_householder_sequence_on_the_left_in_place_scratch::<c64>(
                n, block, 1,
            ),
        );
    let memory = &mut MemBuffer::new(scratch);
    hessenberg::hessenberg_in_place(
        h.as_mut(),
        factors.as_mut(),
        Par::Seq,
        MemStack::new(memory),
        Default::default(),
    );
    for (at, mut vector) in wrong {
        // Different starts give a repeated eigenvalue independent vectors, if it has them.
        let start = |row: usize| 1.5 + ((at + 1) as f64 * (row + 1) as f64).sin();
        vector.as_mut().iter_mut().enumerate().for_each(|(row, x)| *x = start(row).into());
        work.copy_from(h.transpose());
        inverse_iteration(
            work.as_mut().transpose_mut(),
            values[at],
            f64::EPSILON * a.norm_max(),
            vector.as_mut(),
        );
        householder::apply_block_householder_sequence_on_the_left_in_place_with_conj(
            h.submatrix(1, 0, n - 1, n - 1),
            factors.as_ref(),
            Conj::No,
            vector.subrows_mut(1, n - 1).as_mat_mut(),
            Par::Seq,
            MemStack::new(memory),
        );
    }
    Ok(())
}

/// Makes `h - value` triangular, with no pivot below `tiny`, and solves for `x`. The matrix is
/// nearly singular, so that one step gives its null vector.
fn inverse_iteration(mut h: MatMut<c64>, value: c64, tiny: f64, mut x: ColMut<c64>) {
    let n = h.nrows();
    (0..n).for_each(|at| h[(at, at)] -= value);
    for at in 0..n {
        if at + 1 < n && h[(at + 1, at)].norm() > h[(at, at)].norm() {
            faer::perm::swap_rows_idx(h.as_mut().subcols_mut(at, n - at), at, at + 1);
        }
        if h[(at, at)].norm() < tiny {
            h[(at, at)] = tiny.into();
        }
        if at + 1 < n {
            let factor = h[(at + 1, at)] / h[(at, at)];
            (at + 1..n).for_each(|column| {
                h[(at + 1, column)] = h[(at + 1, column)] - factor * h[(at, column)]
            });
        }
    }
    for at in (0..n).rev() {
        let known: c64 = (at + 1..n).map(|column| h[(at, column)] * x[column]).sum();
        x[at] = (x[at] - known) / h[(at, at)];
        if x[at].norm() > MAX_ELEMENT {
            x.as_mut().iter_mut().for_each(|element| *element /= MAX_ELEMENT);
        }
    }
}

/// Replaces `a` with `D⁻¹ a D`, and returns the diagonal of `D`.
fn balance<T: Field>(mut a: MatMut<T>) -> Result<Vec<f64>> {
    let mut scales = try_zeros(a.nrows())?;
    scales.fill(1.0);
    for _ in 0..MAX_SWEEPS {
        let mut has_changed = false;
        for (at, scale) in scales.iter_mut().enumerate() {
            let (column, row) = (a.as_ref().col(at).norm_l2(), a.as_ref().row(at).norm_l2());
            let factor = ((row.log2() - column.log2()) / 2.0).round().exp2();
            let is_in_range = (1e-200..1e200).contains(&(*scale * factor));
            if is_in_range && column * factor + row / factor < 0.95 * (column + row) {
                a.as_mut().col_mut(at).iter_mut().for_each(|x| *x *= T::of_real(factor));
                a.as_mut().row_mut(at).iter_mut().for_each(|x| *x *= T::of_real(1.0 / factor));
                (*scale, has_changed) = (*scale * factor, true);
            }
        }
        if !has_changed {
            break;
        }
    }
    Ok(scales)
}

/// Real arithmetic gives real eigenvalues no imaginary part, and the others in exactly conjugate pairs.
pub(super) fn of_real(
    a: MatMut<f64>,
    values: &mut [c64],
    vectors: Option<MatMut<c64>>,
    par: Par,
    stack: &mut MemStack,
) -> Result<bool> {
    let side = a.nrows();
    let (mut re, mut im) = (try_zeros(side)?, try_zeros(side)?);
    let mut packed = vectors.is_some().then(|| zeros(side, side)).transpose()?;
    let [re_slots, im_slots] = [&mut re, &mut im].map(|part| DiagMut::from_slice_mut(part));
    let right = packed.as_mut().map(faer::Mat::as_mut);
    let outcome = evd::evd_real(a.as_ref(), re_slots, im_slots, None, right, par, stack, params());
    let (mut vectors, mut at) = (vectors.zip(packed), 0);
    while at < side {
        // A pair's first column holds the real parts of its vectors, and the second the imaginary ones.
        let is_pair = im[at] != 0.0 && at + 1 < side;
        values[at] = c64::new(re[at], im[at]);
        if is_pair {
            values[at + 1] = values[at].conj();
        }
        if let Some((vectors, packed)) = &mut vectors {
            for row in 0..side {
                let element =
                    c64::new(packed[(row, at)], if is_pair { packed[(row, at + 1)] } else { 0.0 });
                vectors[(row, at + usize::from(is_pair))] = element.conj();
                vectors[(row, at)] = element;
            }
        }
        at += 1 + usize::from(is_pair);
    }
    Ok(outcome.is_ok())
}

pub(super) fn of_complex(
    a: MatMut<c64>,
    values: &mut [c64],
    vectors: Option<MatMut<c64>>,
    par: Par,
    stack: &mut MemStack,
) -> Result<bool> {
    let values = DiagMut::from_slice_mut(values);
    Ok(evd::evd_cplx(a.as_ref(), values, None, vectors, par, stack, params()).is_ok())
}
