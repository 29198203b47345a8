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

pub(crate) fn run(job: &Job<Transform>) -> Result<()> {
    with_types!(job.shape.part, T => run_as::<T>(job); F32 f32, F64 f64)
}

fn run_as<T: Sample>(job: &Job<Transform>) -> Result<()> {
    let Transform { ref shape, source, offset, target } = **job;
    let (&len, earlier) = shape.lengths.split_last().expect("there is an axis");
    let (mut outer, mut inner) = (shape.outer * earlier.iter().product::<usize>(), shape.inner);
    let size = size_of::<T>() * if shape.kind == TransformKind::FromReal { 1 } else { 2 };
    let source = Address(source.0.wrapping_add(offset * size));
    let is_inverse = shape.kind == TransformKind::Inverse;
    // SAFETY: the job guarantees both sides. The first pass writes the whole target, and the others work
    // within it.
    unsafe {
        match (long::Cut::of(shape.kind, outer, len).filter(|_| inner == 1), shape.kind) {
            (Some(cut), _) => cut.run::<T>(outer, source, target)?,
            (_, TransformKind::FromReal) => real::run::<T>([outer, len], false, source, target)?,
            (_, TransformKind::ToReal) => real::run::<T>([outer, len], true, source, target)?,
            _ if shape.transposes => {
                for_strips::<T>([1, len, inner], is_inverse, source, &|_, column, lines| {
                    let to = { target }.0.cast::<Complex<T>>().add(column * len);
                    to.copy_from_nonoverlapping(lines.as_ptr(), lines.len());
                })?
            }
            _ => along::<T>([outer, len, inner], is_inverse, source, target)?,
        }
        inner *= shape.bins();
        for &len in earlier.iter().rev() {
            outer /= len;
            along::<T>([outer, len, inner], is_inverse, target, target)?;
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
    is_inverse: bool,
    source: Address,
    target: Address,
) -> Result<()> {
    if inner > 1 {
        let store = |first: usize, _, lines: &mut [Complex<T>]| {
            let (target, width) =
                ({ target }.0.cast::<Complex<T>>().wrapping_add(first), lines.len() / len);
            for row in 0..len {
                for column in 0..width {
                    // SAFETY: these are the strip's own places, which no other thread uses.
                    unsafe {
                        target
                            .add(row * inner + column)
                            .write(*lines.get_unchecked(column * len + row))
                    };
                }
            }
        };
        // SAFETY: the caller guarantees the source, and each strip is read before it is written.
        return unsafe { for_strips(extents, is_inverse, source, &store) };
    }
    let plan = plans::complex::<T>(len, is_inverse);
    for_rows([outer, len], [0, plan.get_inplace_scratch_len()], &|rows, _, scratch| {
        let [from, to] =
            [source, target].map(|side| side.0.cast::<Complex<T>>().wrapping_add(rows.start * len));
        // SAFETY: the caller guarantees these rows on both sides, and only this task uses them.
        let lines = unsafe {
            to.copy_from(from, rows.len() * len);
            slice::from_raw_parts_mut(to, rows.len() * len)
        };
        plan.process_with_scratch(lines, scratch);
    })
}

/// Gets the position of a strip's first element, the number of its first column, and its columns one after
/// another.
pub(super) type Store<'a, T> = &'a (dyn Fn(usize, usize, &mut [Complex<T>]) + Sync);

/// Transforms the columns of `outer` matrices, and hands each strip of them to `store`.
///
/// # Safety
///
/// `source` must have that shape, and no strip of it may be written before `store` gets that strip.
pub(super) unsafe fn for_strips<T: Sample>(
    [outer, len, inner]: [usize; 3],
    is_inverse: bool,
    source: Address,
    store: Store<T>,
) -> Result<()> {
    let plan = plans::complex::<T>(len, is_inverse);
    let width = (TASK_LEN / 4 / len).max(MIN_STRIP_BYTES / size_of::<Complex<T>>()).min(inner);
    let across = inner.div_ceil(width);
    let scratch = [width * len, plan.get_inplace_scratch_len()];
    for_rows::<T>([outer * across, width * len], scratch, &|strips, lines, scratch| {
        for strip in strips {
            let left = strip % across * width;
            let (first, width) = (strip / across * len * inner + left, width.min(inner - left));
            let lines = &mut lines[..width * len];
            for row in 0..len {
                // SAFETY: the strip's part of this row is within the source.
                let run = unsafe { read::<Complex<T>>(source, first + row * inner, width) };
                prefetch(run.as_ptr().wrapping_add(8 * inner).cast(), size_of_val(run) + 63);
                lines[row..].iter_mut().step_by(len).zip(run).for_each(|(slot, &z)| *slot = z);
            }
            plan.process_with_scratch(lines, scratch);
            store(first, left, lines);
        }
    })
}
