//! Copies between strided host elements and dense runs of them.
//!
//! A [`Walk`] numbers the elements of one operand. A range of those numbers is split into
//! rectangular patches, and each patch is copied with two nested loops.

mod shifted;

use std::ptr;

use crate::base::dtype::with_item;
use crate::base::layout::Loops;
use crate::ir::{Address, Shift};

/// One operand's elements, numbered in the order in which a nest of loops visits them.
#[derive(Clone)]
pub(crate) struct Walk {
    /// If this is null, each element is its own storage position, as a `u64`.
    memory: Address,
    size: usize,
    offset: usize,
    /// The loops are merged for this operand alone, so a dense operand is a single run even if
    /// other operands are strided.
    loops: Loops,
    /// The shifted axes, each with its first coordinate. The coordinates are the loops' other operands.
    shifts: Vec<(Shift, usize)>,
    /// For an input of a fold, how many neighbouring elements of the program share one run of terms.
    pub repeats: usize,
}

/// A rectangle of elements: either several whole rows, or a part of one row.
pub(crate) struct Patch {
    /// The storage position of its first element.
    pub first: usize,
    /// How many elements of the run come before it.
    pub done: usize,
    pub extents: [usize; 2],
    pub strides: [isize; 2],
}

impl Walk {
    pub fn new(memory: Address, size: usize, offset: usize, loops: Loops) -> Self {
        Self { memory, size, offset, loops, shifts: Vec::new(), repeats: 1 }
    }

    /// Walks a view in row-major order.
    #[cfg(any(feature = "cuda", feature = "opencl"))]
    pub fn of(view: &super::View) -> Self {
        Self::new(
            view.memory,
            view.dtype.size(),
            view.layout.offset(),
            Loops::row_major(&view.layout),
        )
    }

    fn at(&self, position: usize) -> *mut u8 {
        self.memory.0.wrapping_add(position * self.size)
    }

    fn is_broadcast(&self, number: usize) -> bool {
        self.loops.strides.iter().all(|strides| strides[number] == 0)
    }

    pub fn element_size(&self) -> usize {
        self.size
    }

    pub fn len(&self) -> usize {
        self.loops.len()
    }

    /// The number of elements after which the walk repeats itself. This is less than the walk's
    /// length if its outermost loop is a broadcast.
    pub fn period(&self) -> usize {
        let repeats = if self.is_broadcast(0) { self.loops.extents[0] } else { 1 };
        self.loops.len() / repeats
    }

    /// The start of an earlier run with the same elements, if this run repeats one element of its
    /// row. Otherwise `start`.
    pub fn first_alike(&self, start: usize, len: usize) -> usize {
        let inner = self.loops.rank() - 1;
        let (columns, repeats) = (self.loops.extents[inner], self.is_broadcast(inner));
        if repeats && start % columns + len <= columns { start - start % columns } else { start }
    }

    /// The address of the elements `start..start + len`, if they are contiguous in memory.
    pub fn dense_run(&self, start: usize, len: usize) -> Option<*mut u8> {
        let inner = self.loops.rank() - 1;
        let columns = self.loops.extents[inner];
        let is_dense = !self.memory.0.is_null()
            && self.loops.strides[0][inner] == 1
            && (inner == 0 || start % columns + len <= columns);
        if is_dense && !self.shifts.is_empty() {
            return self.shifted_run(start, len);
        }
        is_dense
            .then(|| self.at(self.offset.wrapping_add_signed(self.loops.displacement(0, start))))
    }

    pub fn for_each_patch(&self, start: usize, len: usize, mut visit: impl FnMut(Patch)) {
        let (extents, strides) = (&self.loops.extents, &self.loops.strides[0]);
        let inner = extents.len() - 1;
        let columns = extents[inner];
        let (rows, row_stride) =
            if inner > 0 { (extents[inner - 1], strides[inner - 1]) } else { (1, 0) };
        let mut done = 0;
        while done < len {
            let (row, column) = ((start + done) / columns, (start + done) % columns);
            let left = len - done;
            let extents = if column == 0 && left >= columns {
                [(left / columns).min(rows - row % rows), columns]
            } else {
                [1, left.min(columns - column)]
            };
            let first = self.offset.wrapping_add_signed(self.loops.displacement(0, start + done));
            visit(Patch { first, done, extents, strides: [row_stride, strides[inner]] });
            done += extents[0] * extents[1];
        }
    }

    /// Copies the elements `start..start + len` into the dense `run`.
    ///
    /// # Safety
    ///
    /// The walk's memory must be readable, and `run` aligned and writable for `len` elements.
    pub unsafe fn gather(&self, start: usize, len: usize, run: *mut u8) {
        if self.memory.0.is_null() {
            // SAFETY: the caller guarantees the run.
            return unsafe { self.positions(start, len, run.cast()) };
        } else if !self.shifts.is_empty() {
            // SAFETY: the caller guarantees the memory and the run.
            return unsafe { self.gather_shifted(start, len, run) };
        }
        self.for_each_patch(start, len, |patch| {
            let to = (run.wrapping_add(patch.done * self.size), [patch.extents[1] as isize, 1]);
            // SAFETY: the patch lies within the walk's memory, and within the run.
            unsafe {
                copy_patch(self.size, patch.extents, (self.at(patch.first), patch.strides), to)
            };
        });
    }

    /// Copies the dense `run` over the elements `start..start + len`.
    ///
    /// # Safety
    ///
    /// The walk's memory must be writable, and `run` aligned and readable for `len` elements.
    pub unsafe fn scatter(&self, start: usize, len: usize, run: *const u8) {
        self.for_each_patch(start, len, |patch| {
            let from = (
                run.wrapping_add(patch.done * self.size).cast_mut(),
                [patch.extents[1] as isize, 1],
            );
            // SAFETY: the patch lies within the run, and within the walk's memory.
            unsafe {
                copy_patch(self.size, patch.extents, from, (self.at(patch.first), patch.strides))
            };
        });
    }

    /// Writes the storage positions of the elements, not their values.
    ///
    /// # Safety
    ///
    /// `run` must be aligned and writable for `len` elements.
    unsafe fn positions(&self, start: usize, len: usize, run: *mut u64) {
        self.for_each_patch(start, len, |Patch { first, done, extents, strides }| {
            for row in 0..extents[0] {
                let mut position = first.wrapping_add_signed(row as isize * strides[0]);
                for column in 0..extents[1] {
                    // SAFETY: the patches add up to `len` elements.
                    unsafe { run.add(done + row * extents[1] + column).write(position as u64) };
                    position = position.wrapping_add_signed(strides[1]);
                }
            }
        });
    }
}

const MAX_TILE_LEN: usize = 4096;

type Strided = (*mut u8, [isize; 2]);

/// # Safety
///
/// Both patches must lie within their memory, and not overlap.
unsafe fn copy_patch(size: usize, extents: [usize; 2], from: Strided, to: Strided) {
    // SAFETY: the caller guarantees that both patches are in bounds. `T` has the size of an
    // element, and at most its alignment.
    with_item!(size, T => unsafe { copy_words::<T>(extents, from, to) });
}

/// # Safety
///
/// As for [`copy_patch`], with elements of the size of `T`.
unsafe fn copy_words<T: Copy>(mut extents: [usize; 2], mut from: Strided, mut to: Strided) {
    // The inner loop should be long, and follow the storage that is read.
    let reads_down = from.1[0] != 0 && from.1[0].unsigned_abs() < from.1[1].unsigned_abs();
    if extents[0] >= 8 && (reads_down || extents[1] < 8) {
        extents.reverse();
        from.1.reverse();
        to.1.reverse();
    }
    let [rows, columns] = extents;
    // The rows of a tile are too far apart for the hardware prefetcher, so all of them are
    // prefetched here.
    for (memory, [down, across]) in
        [from, to].into_iter().filter(|_| rows * columns <= MAX_TILE_LEN)
    {
        if across == 1 && down.unsigned_abs() > 4 * columns {
            let starts =
                (0..rows as isize).map(|row| memory.cast::<T>().wrapping_offset(row * down));
            // A row need not start where a cache line does.
            starts.for_each(|start| prefetch(start.cast(), columns * size_of::<T>() + 63));
        }
    }
    // A transposed patch takes several rows at once, so that each store fills more of a cache line.
    const GROUP: usize = 4;
    let grouped = if to.1[0] == 1 && to.1[1] != 1 { rows - rows % GROUP } else { 0 };
    for row in (0..grouped as isize).step_by(GROUP) {
        for column in 0..columns as isize {
            // SAFETY: these rows are within the patch, and are adjacent in the target.
            unsafe {
                let source = from.0.cast::<T>().offset(row * from.1[0] + column * from.1[1]);
                let group = std::array::from_fn(|at| source.offset(at as isize * from.1[0]).read());
                to.0.cast::<T>().offset(row + column * to.1[1]).cast::<[T; GROUP]>().write(group);
            }
        }
    }
    for row in grouped as isize..rows as isize {
        // SAFETY: every element touched is within the patch.
        unsafe {
            let source = from.0.cast::<T>().offset(row * from.1[0]);
            let target = to.0.cast::<T>().offset(row * to.1[0]);
            match (from.1[1], to.1[1]) {
                (1, 1) => ptr::copy(source, target, columns),
                (-1, 1) => (0..columns).for_each(|at| target.add(at).write(source.sub(at).read())),
                (0, 1) => {
                    let value = source.read();
                    (0..columns).for_each(|column| target.add(column).write(value));
                }
                (read, write) => (0..columns as isize).for_each(|column| {
                    target.offset(column * write).write(source.offset(column * read).read())
                }),
            }
        }
    }
}

/// Writes each of `rows` dense elements of this size `count` times.
///
/// # Safety
///
/// `from` must have `rows` elements, and `to` space for all copies.
pub(crate) unsafe fn repeat_each(
    size: usize,
    from: *const u8,
    rows: usize,
    count: usize,
    to: *mut u8,
) {
    // SAFETY: the patches are those that the caller guarantees.
    unsafe { copy_patch(size, [rows, count], (from.cast_mut(), [1, 0]), (to, [count as isize, 1])) }
}

/// Asks the processor to start loading `bytes` bytes into its L1 cache.
#[inline]
pub(super) fn prefetch(start: *const u8, bytes: usize) {
    prefetch_to::<1>(start, bytes);
}

/// For a loop that is about to read `bytes` bytes at `start`, prefetches what it will read a little later.
#[inline]
pub(super) fn prefetch_ahead(start: *const u8, bytes: usize) {
    prefetch(start.wrapping_add(4 << 10), bytes);
}

/// Like [`prefetch`], into the L1 or the L2 cache. A long burst of requests stalls less if it stops at L2.
#[inline]
pub(super) fn prefetch_to<const LEVEL: u8>(start: *const u8, bytes: usize) {
    for _line in (0..bytes).step_by(64).map(|offset| start.wrapping_add(offset)) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a prefetch of any address is harmless.
        unsafe {
            use std::arch::x86_64::{_MM_HINT_T0, _MM_HINT_T1, _mm_prefetch};
            match LEVEL {
                1 => _mm_prefetch::<_MM_HINT_T0>(_line.cast()),
                _ => _mm_prefetch::<_MM_HINT_T1>(_line.cast()),
            }
        }
    }
}
