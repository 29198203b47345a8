//! Factorisations of `f64` matrices through faer.

use std::slice;

use faer::diag::DiagMut;
use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::linalg::cholesky::llt::factor as llt;
use faer::linalg::lu::partial_pivoting::factor as lu;
use faer::linalg::qr::no_pivoting::factor as qr;
use faer::linalg::{evd, householder, svd, triangular_solve};
use faer::{Conj, Mat, MatMut, Par};

use crate::backend::{Factorization, Method, threads};

use crate::error::{Error, Result};
use crate::expr::Address;

/// A matrix with fewer multiplications than this is one thread's.
const WORK_A_THREAD: usize = 1 << 21;

/// # Safety
///
/// As for `Backend::factorize`.
pub(super) unsafe fn run(job: &Factorization) -> Result<()> {
    let (m, n) = (job.rows, job.columns);
    let depth = if matches!(job.method, Method::Substitute { .. }) { m } else { m.min(n) };
    let work = (m * n).saturating_mul(depth);
    let (par, batch_threads) = if work >= WORK_A_THREAD && job.batch < rayon::current_num_threads()
    {
        (Par::rayon(0), 1)
    } else {
        (Par::Seq, (work + 1024).saturating_mul(job.batch) / (WORK_A_THREAD / 16))
    };
    let (scratch, failure) = (scratch(job, par), std::sync::OnceLock::new());
    threads::share(job.batch, batch_threads, &|tasks| {
        let Ok(mut memory) = MemBuffer::try_new(scratch) else {
            _ = failure.set(Error::out_of_memory("cpu", scratch.size_bytes() as u128));
            return;
        };
        for index in tasks {
            // SAFETY: the caller's promise, and each matrix is one task's.
            unsafe {
                let status = factorize(job, index, par, MemStack::new(&mut memory));
                job.status.0.cast::<i32>().add(index).write(status);
            }
        }
    });
    failure.into_inner().map_or(Ok(()), Err)
}

fn scratch(job: &Factorization, par: Par) -> StackReq {
    let (m, n) = (job.rows, job.columns);
    match job.method {
        Method::Lu => lu::lu_in_place_scratch::<usize, f64>(m, n, par, Default::default()),
        Method::Cholesky => llt::cholesky_in_place_scratch::<f64>(n, par, Default::default()),
        Method::Qr => {
            let block = qr::recommended_block_size::<f64>(m, n);
            qr::qr_in_place_scratch::<f64>(m, n, block, par, Default::default()).or(
                householder::apply_block_householder_sequence_on_the_left_in_place_scratch::<f64>(
                    m,
                    block,
                    m.min(n),
                ),
            )
        }
        Method::Svd { with_vectors } => {
            use svd::ComputeSvdVectors::{No, Thin};
            let vectors = if with_vectors { Thin } else { No };
            svd::svd_scratch::<f64>(m, n, vectors, vectors, par, Default::default())
        }
        Method::Eigh { with_vectors } => {
            use evd::ComputeEigenvectors::{No, Yes};
            let vectors = if with_vectors { Yes } else { No };
            let solver = evd::self_adjoint_evd_scratch::<f64>(n, vectors, par, Default::default());
            faer::linalg::temp_mat_scratch::<f64>(n, n).and(solver)
        }
        Method::Substitute { .. } => StackReq::EMPTY,
    }
}

/// Number `index` of a batch of runs of `len` elements.
unsafe fn part<'a, T>(memory: Address, index: usize, len: usize) -> &'a mut [T] {
    // SAFETY: the caller's promise.
    unsafe { slice::from_raw_parts_mut(memory.0.cast::<T>().add(index * len), len) }
}

/// Factorises one matrix, and returns its status.
unsafe fn factorize(job: &Factorization, index: usize, par: Par, stack: &mut MemStack) -> i32 {
    let (m, n, k) = (job.rows, job.columns, job.rows.min(job.columns));
    // SAFETY: the caller's promise. Outputs are zeroed before they become slices.
    let (mut a, output) = unsafe {
        let output = |number: usize, len: usize| {
            job.outputs[number].0.cast::<u64>().add(index * len).write_bytes(0, len);
            part::<f64>(job.outputs[number], index, len)
        };
        (MatMut::from_column_major_slice_mut(part::<f64>(job.matrices, index, m * n), m, n), output)
    };
    let matrix =
        |number, rows| MatMut::from_column_major_slice_mut(output(number, rows * k), rows, k);
    match job.method {
        Method::Lu => {
            let (mut order, mut inverse) = (vec![0_usize; m], vec![0; m]);
            let (info, _) =
                lu::lu_in_place(a, &mut order, &mut inverse, par, stack, Default::default());
            let integers = |number, len| bytemuck::cast_slice_mut::<f64, i64>(output(number, len));
            integers(0, m).iter_mut().zip(order).for_each(|(slot, row)| *slot = row as i64);
            integers(1, 1)[0] = info.transposition_count as i64;
            0
        }
        Method::Cholesky => {
            match llt::cholesky_in_place(a, Default::default(), par, stack, Default::default()) {
                Ok(_) => 0,
                Err(llt::LltError::NonPositivePivot { index }) => index as i32 + 1,
            }
        }
        Method::Qr => {
            let mut factors = Mat::zeros(qr::recommended_block_size::<f64>(m, n), k);
            qr::qr_in_place(a.as_mut(), factors.as_mut(), par, stack, Default::default());
            let mut q = matrix(0, m);
            q.as_mut().diagonal_mut().fill(1.0);
            householder::apply_block_householder_sequence_on_the_left_in_place_with_conj(
                a.as_ref().subcols(0, k),
                factors.as_ref(),
                Conj::No,
                q,
                par,
                stack,
            );
            0
        }
        Method::Svd { with_vectors } => {
            let values = DiagMut::from_slice_mut(output(0, k));
            let (u, v) = with_vectors.then(|| (matrix(1, m), matrix(2, n))).unzip();
            svd::svd(a.as_ref(), values, u, v, par, stack, Default::default()).is_err().into()
        }
        Method::Eigh { with_vectors } => {
            let (mut copy, stack) = faer::linalg::temp_mat_zeroed::<f64, _, _>(n, n, stack);
            let mut copy = faer::mat::AsMatMut::as_mat_mut(&mut copy);
            copy.copy_from(&a);
            let (values, vectors) =
                (DiagMut::from_slice_mut(output(0, k)), with_vectors.then_some(a));
            evd::self_adjoint_evd(copy.as_ref(), values, vectors, par, stack, Default::default())
                .is_err()
                .into()
        }
        Method::Substitute { is_lower, has_unit_diagonal } => {
            let triangles = job.triangles.expect("a substitution has them").0.cast::<f64>();
            // SAFETY: the caller's promise.
            let triangle = unsafe { slice::from_raw_parts(triangles.add(index * m * m), m * m) };
            let mut triangle = faer::MatRef::from_column_major_slice(triangle, m, m);
            if !is_lower {
                (triangle, a) = (triangle.reverse_rows_and_cols(), a.reverse_rows_mut());
            }
            if has_unit_diagonal {
                triangular_solve::solve_unit_lower_triangular_in_place(triangle, a, par);
            } else {
                triangular_solve::solve_lower_triangular_in_place(triangle, a, par);
            }
            0
        }
    }
}
