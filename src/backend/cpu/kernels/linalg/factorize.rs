//! Factorisations of `f64` and `Complex<f64>` matrices.

use std::slice;

use faer::diag::DiagMut;
use faer::dyn_stack::{MemStack, StackReq};
use faer::linalg::evd;
use faer::{MatMut, MatRef, Par, c32, c64};

use super::field::{Field, scratch_memory, zeros};
use super::substitution::{self, Form, MIN_COLUMNS, Stored};
use super::{cholesky, eig, lu, qr, svd};
use crate::backend::api::factorization::{Factorization, Method};
use crate::backend::api::jobs::Job;
use crate::backend::threads;
use crate::base::alloc::try_zeros;
use crate::base::dtype::with_types;
use crate::base::error::Result;
use crate::base::layout::Order;
use crate::ir::Address;

/// The multiplications that repay a thread. Within one matrix, threads wait for each other often.
const WORK_PER_THREAD: usize = 1 << 23;
const BATCH_WORK_PER_THREAD: usize = 1 << 17;

type Factorize = unsafe fn(&Job<Factorization>, usize, Par, &mut MemStack) -> Result<i32>;

pub(crate) fn run(job: &Job<Factorization>) -> Result<()> {
    type Matrices = (fn(&Factorization, Par) -> StackReq, Factorize);
    let (scratch, factorize): Matrices =
        with_types!(job.dtype, T => (scratch::<T>, factorize::<T>); F64 f64, ComplexF64 c64);
    let (m, n) = (job.rows, job.columns);
    let is_substitution = job.method.has_triangles();
    let depth = if is_substitution { m } else { m.min(n) };
    let work = (m * n).saturating_mul(depth);
    // Most of these methods' steps are products with a vector, which are hard to share.
    let is_sequential = matches!(
        job.method,
        Method::Svd { .. } | Method::Eigh { with_vectors: false } | Method::Eig { .. }
    );
    // Threads that each take their own columns from start to end rarely wait for each other.
    let is_wide = match job.method {
        Method::Substitute { .. } => n >= 4 * MIN_COLUMNS,
        Method::Qr => n >= qr::MIN_COLUMNS,
        Method::Lu | Method::Cholesky => true,
        _ => false,
    };
    let uses_faer_threads = !is_wide && !is_substitution;
    let wanted = match () {
        _ if uses_faer_threads => work / WORK_PER_THREAD,
        _ if is_wide => (work >> 20).min(n / MIN_COLUMNS),
        _ => work >> 20,
    };
    let matrix_threads = threads::at_most(wanted);
    let is_large = !is_sequential || work >= 16 * WORK_PER_THREAD;
    let (par, batch_threads) = if is_large && job.batch < matrix_threads {
        (Par::rayon(matrix_threads), 1)
    } else {
        (Par::Seq, (work + 1024).saturating_mul(job.batch) / BATCH_WORK_PER_THREAD)
    };
    let scratch = scratch(job, par);
    threads::try_parallel_for(job.batch, batch_threads, &|tasks| {
        let mut memory = scratch_memory(scratch)?;
        for index in tasks {
            // SAFETY: `index` is within the job's batch, and only this task uses that matrix and
            // its status.
            let mut run = || unsafe {
                let status = factorize(job, index, par, MemStack::new(&mut memory))?;
                job.status.0.cast::<i32>().add(index).write(status);
                Ok(())
            };
            // From outside the pool, each of faer's many parallel steps would put this thread to sleep.
            if par.degree() > 1 && uses_faer_threads { rayon::scope(|_| run()) } else { run() }?;
        }
        Ok(())
    })
}

fn scratch<T: Field>(job: &Factorization, par: Par) -> StackReq {
    let (m, n) = (job.rows, job.columns);
    match job.method {
        Method::Svd { with_vectors } => {
            svd::scratch::<T>(if is_tall(m, n) { n } else { m }, n, with_vectors, par)
        }
        Method::Eigh { with_vectors } => {
            use evd::ComputeEigenvectors::{No, Yes};
            let vectors = if with_vectors { Yes } else { No };
            let solver = evd::self_adjoint_evd_scratch::<T>(n, vectors, par, Default::default());
            faer::linalg::temp_mat_scratch::<T>(n, n).and(solver)
        }
        Method::Eig { with_vectors } => eig::scratch::<T>(n, with_vectors, par),
        Method::Lu | Method::Cholesky | Method::Qr | Method::Substitute { .. } => StackReq::EMPTY,
    }
}

/// Item number `index` of a dense batch, in which each item has `len` elements.
///
/// # Safety
///
/// The item must be initialised, and nothing else may use it while the slice exists.
unsafe fn batch_item<'a, T>(memory: Address, index: usize, len: usize) -> &'a mut [T] {
    // SAFETY: the items of a batch are stored one after another, and the caller guarantees that
    // this one is valid.
    unsafe { slice::from_raw_parts_mut(memory.0.cast::<T>().add(index * len), len) }
}

/// Factorises one matrix, and returns its status.
///
/// # Safety
///
/// `index` must be within the job's batch, and no other thread may use that matrix or its outputs.
unsafe fn factorize<T: Field>(
    job: &Job<Factorization>,
    index: usize,
    par: Par,
    stack: &mut MemStack,
) -> Result<i32> {
    let (m, n, k) = (job.rows, job.columns, job.rows.min(job.columns));
    // SAFETY: only this thread uses the matrix and its outputs, which are made of 64-bit words. Each
    // output is zeroed before it becomes a slice.
    let (mut a, words) = unsafe {
        let words = |number: usize, len: usize| {
            job.outputs[number].0.cast::<u64>().add(index * len).write_bytes(0, len);
            batch_item::<f64>(job.outputs[number], index, len)
        };
        (
            MatMut::from_column_major_slice_mut(batch_item::<T>(job.matrices, index, m * n), m, n),
            words,
        )
    };
    let matrix = |number, rows| {
        let elements = bytemuck::cast_slice_mut(words(number, rows * k * size_of::<T>() / 8));
        MatMut::<T>::from_column_major_slice_mut(elements, rows, k)
    };
    // faer gives real values the type of the matrix.
    let with_values = |find: &mut dyn FnMut(&mut [T]) -> i32| {
        let mut values = try_zeros(k)?;
        let status = find(&mut values);
        words(0, k).iter_mut().zip(values).for_each(|(slot, value)| *slot = value.re());
        Result::Ok(status)
    };
    Ok(match job.method {
        Method::Lu => {
            let integers = |number, len| bytemuck::cast_slice_mut::<f64, i64>(words(number, len));
            let (order, count) = (integers(0, m), integers(1, 1));
            order.iter_mut().zip(0..).for_each(|(slot, row)| *slot = row);
            for (step, row) in lu::run(a, par.degree()).into_iter().enumerate() {
                order.swap(step, row);
                count[0] += i64::from(step != row);
            }
            0
        }
        Method::Cholesky => cholesky::run(a, par.degree()).err().map_or(0, |at| at as i32 + 1),
        Method::Qr => {
            let (reflections, mut q) = (qr::run(a.as_mut(), par)?, matrix(0, m));
            q.as_mut().diagonal_mut().fill(T::of_real(1.0));
            reflections.apply(a.as_ref(), q, true)?;
            0
        }
        Method::Svd { with_vectors } => {
            let (mut u, v) = with_vectors.then(|| (matrix(1, m), matrix(2, n))).unzip();
            if !is_tall(m, n) {
                let mut vectors = u.zip(v);
                return with_values(&mut |values| {
                    svd::run(a.as_ref(), values, vectors.take(), par, stack)
                });
            }
            let (reflections, mut r) = (qr::run(a.as_mut(), par)?, zeros(n, n)?);
            r.copy_from_triangular_upper(a.as_ref().subrows(0, n));
            let top = u.as_mut().map(|u| u.as_mut().subrows_mut(0, n));
            let mut vectors = top.zip(v);
            let status = with_values(&mut |values| {
                svd::run(r.as_ref(), values, vectors.take(), par, stack)
            })?;
            u.map_or(Ok(()), |u| reflections.apply(a.as_ref(), u, false))?;
            status
        }
        Method::Eigh { .. } if n == 2 => {
            words(0, k).copy_from_slice(&eigh_2x2(a));
            0
        }
        Method::Eigh { with_vectors } => {
            let (mut copy, stack) = faer::linalg::temp_mat_zeroed::<T, _, _>(n, n, stack);
            let mut copy = faer::mat::AsMatMut::as_mat_mut(&mut copy);
            copy.copy_from(&a);
            with_values(&mut |values| {
                let (values, vectors) =
                    (DiagMut::from_slice_mut(values), with_vectors.then_some(a.as_mut()));
                evd::self_adjoint_evd(
                    copy.as_ref(),
                    values,
                    vectors,
                    par,
                    stack,
                    Default::default(),
                )
                .is_err()
                .into()
            })?
        }
        Method::Eig { with_vectors } => {
            let output = |number, len: usize| bytemuck::cast_slice_mut(words(number, 2 * len));
            let vectors =
                with_vectors.then(|| MatMut::from_column_major_slice_mut(output(1, n * n), n, n));
            eig::run(a, output(0, n), vectors, par, stack)?
        }
        Method::Substitute { is_lower, has_unit_diagonal } => {
            let form = Form { is_lower, has_unit_diagonal };
            // SAFETY: the caller guarantees the matrix, and `a` is not used again.
            with_types!(job.triangle_type, S => unsafe { substitute::<S>(job, index, form, par.degree()) };
                F32 f32, F64 f64, ComplexF32 c32, ComplexF64 c64);
            0
        }
    })
}

/// Solves one system of a batch, whose triangles have elements of `S`.
///
/// # Safety
///
/// As for [`factorize`].
unsafe fn substitute<S: Stored>(
    job: &Job<Factorization>,
    index: usize,
    form: Form,
    threads: usize,
) {
    assert_eq!(
        [size_of::<S>(), size_of::<S::Wide>()],
        [job.triangle_type.size(), job.dtype.size()]
    );
    let (m, n) = (job.rows, job.columns);
    let triangles = job.triangles.expect("a substitution has them").0.cast::<S>();
    // SAFETY: the job has an `m` by `m` triangle for each matrix, and only this thread uses the matrix.
    let (a, b) = unsafe {
        (
            slice::from_raw_parts(triangles.add(index * m * m), m * m),
            batch_item(job.matrices, index, m * n),
        )
    };
    let a = match job.triangle_order {
        Order::RowMajor => MatRef::from_row_major_slice(a, m, m),
        Order::ColMajor => MatRef::from_column_major_slice(a, m, m),
    };
    substitution::run(a, form, MatMut::from_column_major_slice_mut(b, m, n), threads);
}

/// Returns the eigenvalues of a Hermitian 2 by 2 matrix in ascending order, and overwrites the
/// matrix with the eigenvectors. This uses a Jacobi rotation, because faer's closed form would lose
/// a small eigenvalue next to a large one.
fn eigh_2x2<T: Field>(mut a: MatMut<T>) -> [f64; 2] {
    let (first, off_diagonal, last) = (a[(0, 0)].re(), a[(1, 0)].modulus(), a[(1, 1)].re());
    // Turning the second coordinate by this factor makes the matrix real.
    let phase = if off_diagonal < f64::MIN_POSITIVE {
        T::of_real(1.0)
    } else {
        a[(1, 0)] * T::of_real(1.0 / off_diagonal)
    };
    let gap = (last - first) / 2.0;
    let tangent = if off_diagonal == 0.0 {
        0.0
    } else {
        off_diagonal / (gap + gap.hypot(off_diagonal).copysign(gap))
    };
    let cosine = tangent.hypot(1.0).recip();
    let mut pairs = [
        (first - tangent * off_diagonal, [cosine, -tangent * cosine]),
        (last + tangent * off_diagonal, [tangent * cosine, cosine]),
    ];
    if pairs[0].0.total_cmp(&pairs[1].0).is_gt() {
        pairs.swap(0, 1);
    }
    for (column, (_, vector)) in pairs.iter().enumerate() {
        [a[(0, column)], a[(1, column)]] = [T::of_real(vector[0]), phase * T::of_real(vector[1])];
    }
    pairs.map(|(value, _)| value)
}

/// Whether an SVD starts with our QR factorisation, and then decomposes only `R`. The threshold is
/// below the aspect ratio of 11/6, from which faer would use its own QR factorisation.
fn is_tall(m: usize, n: usize) -> bool {
    2 * m > 3 * n
}
