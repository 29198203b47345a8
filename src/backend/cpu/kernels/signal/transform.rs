//! Fourier transforms along one axis after another.
//!
//! RustFFT transforms only dense lines, on one thread. So threads divide the lines among themselves,
//! and lines that run down the columns are copied out a strip at a time.

use std::ops::Range;
use std::slice;

use num_complex::Complex;

use super::plans::{self, Sample};
use super::{long, real};
use crate::backend::api::jobs::Job;
use crate::backend::api::signal::{Transform, TransformKind};
use crate::backend::cpu::interpreter::simd::with_narrow_simd;
use crate::backend::threads;
use crate::backend::walk::prefetch;
use crate::base::alloc::try_zeros;
use crate::base::dtype::with_types;
use crate::base::error::Result;
use crate::ir::Address;

/// A thread takes about this many elements at a time.
const TASK_LEN: usize = 1 << 13;
const ELEMENTS_PER_THREAD: usize = 1 << 14;
/// A strip of columns is at least two cache lines wide.
const MIN_STRIP_BYTES: usize = 128;

/// The direction of the transforms along one axis, and what their results are multiplied by.
#[derive(Clone, Copy)]
pub(super) struct Pass<T> {
    pub is_inverse: bool,
    pub factor: T,
}

impl<T: Sample> Pass<T> {
    /// For a step that another one follows.
    pub fn unscaled(self) -> Self {
        Self { factor: T::one(), ..self }
    }
}

/// Multiplies results while they are still in the cache.
pub(super) fn scale<T: Sample>(results: &mut [Complex<T>], factor: T) {
    if !factor.is_one() {
        with_narrow_simd(
            #[inline(always)]
            || results.iter_mut().for_each(|z| *z = z.scale(factor)),
        );
    }
}

pub(crate) fn run(job: &Job<Transform>) -> Result<()> {
    with_types!(job.shape.part, T => run_as::<T>(job); F32 f32, F64 f64)
}

fn run_as<T: Sample>(job: &Job<Transform>) -> Result<()> {
    let Transform { ref shape, source, offset, target, factor } = **job;
    let (&len, earlier) = shape.lengths.split_last().expect("there is an axis");
    let (mut outer, mut inner) = (shape.outer * earlier.iter().product::<usize>(), shape.inner);
    let size = size_of::<T>() * if shape.kind == TransformKind::FromReal { 1 } else { 2 };
    let source = Address(source.0.wrapping_add(offset * size));
    let is_inverse = matches!(shape.kind, TransformKind::Inverse | TransformKind::ToReal);
    let pass =
        |is_last: bool| Pass { is_inverse, factor: T::of(if is_last { factor } else { 1.0 }) };
    let first = pass(earlier.is_empty());
    // SAFETY: the job guarantees both sides. The first pass writes the whole target, and the others work
    // within it.
    unsafe {
        match (long::Cut::of(shape.kind, outer, len).filter(|_| inner == 1), shape.kind) {
            (Some(cut), _) => cut.run(outer, first, source, target)?,
            (_, TransformKind::FromReal | TransformKind::ToReal) => {
                real::run([outer, len], first, source, target)?
            }
            _ if shape.transposes => {
                for_strips([1, len, inner], first, source, &|_, column, lines| {
                    for (column, line) in (column..).zip(lines.chunks(pitch::<T>(len))) {
                        let to = { target }.0.cast::<Complex<T>>().add(column * len);
                        to.copy_from_nonoverlapping(line.as_ptr(), len);
                    }
                })?
            }
            _ => along([outer, len, inner], first, source, target)?,
        }
        inner *= shape.bins();
        for (axis, &len) in earlier.iter().enumerate().rev() {
            outer /= len;
            along([outer, len, inner], pass(axis == 0), target, target)?;
            inner *= len;
        }
    }
    Ok(())
}

type RowWork<'a, T> = &'a (dyn Fn(Range<usize>, &mut [Complex<T>], &mut [Complex<T>]) + Sync);

/// Divides `rows` rows of `len` elements among threads. Each thread gets two scratch areas of these lengths.
pub(super) fn for_rows<T: Sample>(
    [rows, len]: [usize; 2],
    scratch: [usize; 2],
    work: RowWork<T>,
) -> Result<()> {
    let per_task = TASK_LEN.div_ceil(len);
    threads::try_parallel_for(rows.div_ceil(per_task), rows * len / ELEMENTS_PER_THREAD, &|tasks| {
        let (mut first, mut second) = (try_zeros(scratch[0])?, try_zeros(scratch[1])?);
        for start in tasks.map(|task| task * per_task) {
            work(start..rows.min(start + per_task), &mut first, &mut second);
        }
        Ok(())
    })
}

/// # Safety
///
/// The memory must have these elements, and nothing may write them while the slice is in use.
pub(super) unsafe fn read<'a, E>(memory: Address, start: usize, len: usize) -> &'a [E] {
    // SAFETY: the caller guarantees the elements.
    unsafe { slice::from_raw_parts(memory.0.cast::<E>().add(start), len) }
}

/// Zeroes elements that may be uninitialised, so that they can be lent as a slice.
///
/// # Safety
///
/// The memory must have space for these numbers, and nothing else may use them.
pub(super) unsafe fn cleared<'a, E>(memory: Address, start: usize, len: usize) -> &'a mut [E] {
    // SAFETY: the caller guarantees the space, and zero bits are a valid number.
    unsafe {
        memory.0.cast::<E>().add(start).write_bytes(0, len);
        slice::from_raw_parts_mut(memory.0.cast::<E>().add(start), len)
    }
}

/// Transforms the middle axis of complex numbers.
///
/// # Safety
///
/// `source` must have that shape, and `target` space for it. They are the same, or do not overlap.
pub(super) unsafe fn along<T: Sample>(
    extents @ [outer, len, inner]: [usize; 3],
    pass: Pass<T>,
    source: Address,
    target: Address,
) -> Result<()> {
    if inner > 1 {
        let store = |first: usize, _, lines: &[Complex<T>]| {
            let (target, pitch) =
                ({ target }.0.cast::<Complex<T>>().wrapping_add(first), pitch::<T>(len));
            let width = lines.len() / pitch;
            for row in 0..len {
                // Reading so many rows has pushed the first ones out of the cache again.
                if len >= 256 {
                    prefetch_row(target.wrapping_add(row * inner), [width, inner]);
                }
                for column in 0..width {
                    // SAFETY: these are the strip's own places, which no other thread uses.
                    unsafe {
                        target
                            .add(row * inner + column)
                            .write(*lines.get_unchecked(column * pitch + row))
                    };
                }
            }
        };
        // SAFETY: the caller guarantees the source, and each strip is read before it is written.
        return unsafe { for_strips(extents, pass, source, &store) };
    }
    let plan = plans::complex::<T>(len, pass.is_inverse);
    for_rows([outer, len], [0, plan.get_inplace_scratch_len()], &|rows, _, scratch| {
        let [from, to] =
            [source, target].map(|side| side.0.cast::<Complex<T>>().wrapping_add(rows.start * len));
        // SAFETY: the caller guarantees these rows on both sides, and only this task uses them.
        let lines = unsafe {
            to.copy_from(from, rows.len() * len);
            slice::from_raw_parts_mut(to, rows.len() * len)
        };
        plan.process_with_scratch(lines, scratch);
        scale(lines, pass.factor);
    })
}

/// The distance between the lines of a strip. At a large power of two, the elements of one row would all
/// compete for one set of the cache.
pub(super) fn pitch<T>(len: usize) -> usize {
    let size = size_of::<Complex<T>>();
    if (len * size).is_multiple_of(1024) { len + 64 / size } else { len }
}

/// The rows of a strip are too far apart for the hardware prefetcher, so this asks for a later one.
fn prefetch_row<E>(row: *const E, [width, inner]: [usize; 2]) {
    prefetch(row.wrapping_add(8 * inner).cast(), width * size_of::<E>() + 63);
}

/// Gets the position of a strip's first element, the number of its first column, and its columns, which are
/// a [`pitch`] apart.
pub(super) type Store<'a, T> = &'a (dyn Fn(usize, usize, &[Complex<T>]) + Sync);

/// Transforms the columns of `outer` matrices, and hands each strip of them to `store`.
///
/// # Safety
///
/// `source` must have that shape, and no strip of it may be written before `store` gets that strip.
pub(super) unsafe fn for_strips<T: Sample>(
    [outer, len, inner]: [usize; 3],
    Pass { is_inverse, factor }: Pass<T>,
    source: Address,
    store: Store<T>,
) -> Result<()> {
    let plan = plans::complex::<T>(len, is_inverse);
    let width = (TASK_LEN / 4 / len).max(MIN_STRIP_BYTES / size_of::<Complex<T>>()).min(inner);
    let (across, pitch) = (inner.div_ceil(width), pitch::<T>(len));
    let scratch = [width * pitch, plan.get_inplace_scratch_len()];
    for_rows::<T>([outer * across, width * len], scratch, &|strips, lines, scratch| {
        for strip in strips {
            let left = strip % across * width;
            let (first, width) = (strip / across * len * inner + left, width.min(inner - left));
            let lines = &mut lines[..width * pitch];
            for row in 0..len {
                // SAFETY: the strip's part of this row is within the source.
                let run = unsafe { read::<Complex<T>>(source, first + row * inner, width) };
                prefetch_row(run.as_ptr(), [width, inner]);
                lines[row..].iter_mut().step_by(pitch).zip(run).for_each(|(slot, &z)| *slot = z);
            }
            if pitch == len {
                plan.process_with_scratch(lines, scratch);
            } else {
                lines
                    .chunks_mut(pitch)
                    .for_each(|line| plan.process_with_scratch(&mut line[..len], scratch));
            }
            scale(lines, factor);
            store(first, left, lines);
        }
    })
}
