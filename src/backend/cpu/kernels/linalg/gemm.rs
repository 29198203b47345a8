//! Matrix products: the `gemm` crate for floats and complex numbers, and a blocked loop for integers.

use std::ops::Range;

use num_traits::{WrappingAdd, WrappingMul};

use super::matrix::element;
use super::{distance, gemv, gevm, tiny};
use crate::backend::api::backend::BackendRef;
use crate::backend::api::buffer::Buffer;
use crate::backend::api::jobs::{Job, Map, View};
use crate::backend::api::product::{Product, Term};
use crate::backend::cpu::interpreter::loops::with_word;
use crate::backend::cpu::interpreter::simd::with_narrow_simd;
use crate::backend::cpu::kernels::map;
use crate::backend::threads;
use crate::base::dtype::{DType, Inexact, Integer, with_types};
use crate::base::error::Result;
use crate::base::layout::Layout;

/// Fewer multiplications than this are not worth a thread.
const WORK_PER_THREAD: usize = 1 << 20;
/// From this many matrices on, each thread takes whole ones.
const MIN_SHARED_BATCH: usize = 12;
/// A result is cut into tiles at multiples of this, which suits the `gemm` crate's registers.
const TILE_STEP: usize = 64;

pub(crate) fn run(product: &Job<Product>, host: BackendRef) -> Result<()> {
    let dtype = product.c.dtype;
    if product.outer > 1 {
        let work = product.extents().into_iter().fold(product.outer, usize::saturating_mul);
        return threads::try_parallel_for(product.outer, work / WORK_PER_THREAD, &|mut tasks| {
            tasks.try_for_each(|number| run(&product.part(number), host))
        });
    } else if product.term != Term::Product {
        with_types!(dtype, T => distance::run::<T>(product); F32 f32, F64 f64);
    } else if dtype.is_half() {
        return multiply_halves(product, host);
    } else if dtype.is_complex() {
        with_types!(dtype, T => multiply_floats::<T>(product); ComplexF32 gemm::c32, ComplexF64 gemm::c64);
    } else if dtype.is_float() {
        let is_gemv = gemv::takes(dtype, &product.a.layout, &product.b.layout);
        let [_, m, n, k] = product.extents();
        with_types!(dtype, T => if tiny::is_tiny(dtype, [m, n, k]) || tiny::is_thin([n, k]) {
            tiny::run::<T>(product)
        } else if is_gemv {
            gemv::run::<T>(product)
        } else if gevm::takes(dtype, &product.a.layout, &product.b.layout) {
            gevm::run::<T>(product)?
        } else {
            multiply_floats::<T>(product)
        }; F32 f32, F64 f64);
    } else {
        // Signed and unsigned integers wrap to the same bits.
        with_word!(dtype, T => multiply_integers::<T>(product));
    }
    Ok(())
}

fn multiply_floats<T: Inexact>(product: &Job<Product>) {
    assert_eq!(product.c.dtype, T::DTYPE);
    let [batch, m, n, k] = product.extents();
    let Product { a, b, c, .. } = &**product;
    let (alpha, beta) = (T::of_real(product.alpha.to_f64()), T::of_real(product.beta.to_f64()));
    let work = (m * n).saturating_mul(k);
    let is_shared = work >= 2 * WORK_PER_THREAD && batch < MIN_SHARED_BATCH;
    let threads = if is_shared { threads::available() } else { 1 };
    // Within the `gemm` crate, threads wait for each other after every panel. With tiles they never do.
    let tiles = tiles_for([m, n], threads.div_ceil(batch));
    let (parallelism, max_threads) = match tiles {
        Some(_) => (gemm::Parallelism::None, work.saturating_mul(batch) / WORK_PER_THREAD),
        None => (gemm::Parallelism::Rayon(threads), 1),
    };
    let [down, across] = tiles.unwrap_or([1, 1]);
    // Threads would wait for each other to take small matrices one at a time.
    let (count, per_task) = (batch * down * across, (WORK_PER_THREAD / 4).div_ceil(work));
    threads::parallel_for(count.div_ceil(per_task), max_threads, &|tasks| {
        for tile in tasks.flat_map(|task| task * per_task..count.min((task + 1) * per_task)) {
            let (index, rows, columns) = (
                tile / (down * across),
                tile_range(m, tile / across % down, down),
                tile_range(n, tile % across, across),
            );
            let (top, left) = (rows.start, columns.start);
            let [a, b, c] =
                [(a, top, 0), (b, 0, left), (c, top, left)].map(|(view, row, column)| {
                    let strides = view.layout.strides();
                    (element::<T>(view, [index, row, column]), strides[2], strides[1])
                });
            // SAFETY: the matrices are within their buffers, and each tile of `c` is written by one task.
            unsafe {
                // The `gemm` crate scales the destination by its first scalar and the product by
                // its second, so `beta` comes before `alpha`.
                gemm::gemm(
                    rows.len(),
                    columns.len(),
                    k,
                    c.0,
                    c.1,
                    c.2,
                    !beta.is_zero(),
                    a.0,
                    a.1,
                    a.2,
                    b.0,
                    b.1,
                    b.2,
                    beta,
                    alpha,
                    false,
                    false,
                    false,
                    parallelism,
                );
            }
        }
    });
}

/// How many tiles down and across give each thread work, if the result is large enough for that. A tile
/// keeps two steps on each side that is cut. The `gemm` crate then adds in one order whatever the cut.
fn tiles_for([m, n]: [usize; 2], threads: usize) -> Option<[usize; 2]> {
    let (mut down, mut across) = (1, 1);
    while down * across < if threads > 2 { 2 * threads } else { threads } {
        let (height, width) = (m / down, n / across);
        if height.max(width) < 4 * TILE_STEP || height.min(width) < 4 {
            return (down * across >= threads).then_some([down, across]);
        }
        *(if height >= width { &mut down } else { &mut across }) *= 2;
    }
    Some([down, across])
}

fn tile_range(extent: usize, number: usize, count: usize) -> Range<usize> {
    let start = |number: usize| extent.div_ceil(TILE_STEP) * number / count * TILE_STEP;
    start(number)..extent.min(start(number + 1))
}

/// Accumulates in `f32` and rounds once, as cuBLAS does.
fn multiply_halves(product: &Job<Product>, host: BackendRef) -> Result<()> {
    let widen = |view: &View, is_read: bool| -> Result<(Buffer, View)> {
        let (shape, strides) = (view.layout.shape(), view.layout.strides());
        let distinct = [if strides[0] == 0 { 1 } else { shape[0] }, shape[1], shape[2]];
        let buffer = Buffer::allocate(host, DType::F32, distinct.iter().product())?;
        let dense = Layout::row_major(&distinct);
        if is_read {
            let source =
                View { layout: Layout::new(&distinct, strides, view.layout.offset()), ..*view };
            let (program, target) =
                (&source.program().cast_to(DType::F32), &buffer.view(dense.clone()));
            // SAFETY: the source is an operand of the job, and the buffer is new.
            map::run(&unsafe { Job::new(Map { program, target }) });
        }
        let wide = buffer.view(dense.broadcast_to(shape)?);
        Ok((buffer, wide))
    };
    let (_a_buffer, a) = widen(&product.a, true)?;
    let (_b_buffer, b) = widen(&product.b, true)?;
    let (_c_buffer, c) = widen(&product.c, !product.beta.is_zero())?;
    let wide = Product { a, b, c, ..**product };
    // SAFETY: the three `f32` buffers live to the end of this function, and `a` and `b` have just
    // been filled. So has `c`, unless `beta` is zero. The final target is the original job's.
    unsafe {
        let program = &wide.c.program().cast_to(product.c.dtype);
        multiply_floats::<f32>(&Job::new(wide));
        map::run(&Job::new(Map { program, target: &product.c }));
    }
    Ok(())
}

/// Each task keeps a tile of `c` in the cache and adds multiples of the rows of `b` to it.
fn multiply_integers<T: Integer + WrappingAdd + WrappingMul>(product: &Job<Product>) {
    assert_eq!(size_of::<T>(), product.c.dtype.size());
    const ROWS: usize = 16;
    const COLUMNS: usize = 256;
    let [batch, m, n, k] = product.extents();
    let Product { a, b, c, .. } = &**product;
    let [alpha, beta] = [product.alpha, product.beta]
        .map(|scalar| num_traits::cast::<u64, T>(scalar.bits).expect("the bits of a `T`"));
    let (down, across) = (m.div_ceil(ROWS), n.div_ceil(COLUMNS));
    let b_step = b.layout.strides()[2];

    threads::parallel_for(
        batch * down * across,
        (batch * m * n).saturating_mul(k) / WORK_PER_THREAD,
        &|tasks| {
            let (mut tile, mut b_row) = (Vec::new(), Vec::new());
            for task in tasks {
                let (index, top, left) =
                    (task / across / down, task / across % down * ROWS, task % across * COLUMNS);
                let (height, width) = (ROWS.min(m - top), COLUMNS.min(n - left));
                tile.clear();
                tile.resize(height * width, T::zero());
                with_narrow_simd(
                    #[inline(always)]
                    || {
                        for depth in 0..k {
                            let first = element::<T>(b, [index, depth, left]);
                            b_row.clear();
                            b_row.extend((0..width as isize).map(|column| {
                                // SAFETY: the tile's columns are within `b`.
                                unsafe { *first.offset(column * b_step) }
                            }));
                            for (row, sums) in tile.chunks_exact_mut(width).enumerate() {
                                // SAFETY: the tile's rows are within `a`.
                                let factor = unsafe { *element::<T>(a, [index, top + row, depth]) };
                                for (sum, x) in sums.iter_mut().zip(&b_row) {
                                    *sum = sum.wrapping_add(&factor.wrapping_mul(x));
                                }
                            }
                        }
                    },
                );
                for (row, sums) in tile.chunks_exact(width).enumerate() {
                    for (column, sum) in sums.iter().enumerate() {
                        let place = element::<T>(c, [index, top + row, left + column]);
                        // SAFETY: only this task uses this tile of `c`, and reads it only if `beta`
                        // is not zero.
                        unsafe {
                            let kept =
                                if beta.is_zero() { beta } else { beta.wrapping_mul(&*place) };
                            place.write(alpha.wrapping_mul(sum).wrapping_add(&kept));
                        }
                    }
                }
            }
        },
    );
}
