//! Writes or adds values at given storage positions. `kernels/ordering/scatter.c` is the GPU
//! version.
//!
//! Entries are processed in order on one thread, so entries with the same position need not be
//! adjacent.
//!
//! To add, each *run* of adjacent entries with the same position is summed within chunks of
//! [`Scatter::CHUNK`] entries. The last run of a chunk may continue in the next chunk, so its sum
//! is left *open*. The open sums are then added in the same way, until none is left. A GPU groups
//! its sums likewise, and so gets the same bits.

use std::slice;

use super::reductions::folds::{Fold, Sum};
use crate::backend::api::jobs::{Job, Scatter};
use crate::backend::cpu::interpreter::loops::with_word;
use crate::base::alloc::try_vec;
use crate::base::dtype::with_types;
use crate::base::error::Result;
use crate::ir::{Address, Word};

pub(crate) fn run(scatter: &Job<Scatter>) -> Result<()> {
    let (dtype, layout) = (scatter.values.dtype, &scatter.values.layout);
    let list = |memory: Address, axis: usize| -> &[i64] {
        // SAFETY: the job has an `i64` for each entry in `destinations` and `order`, and for each column
        // in `columns`.
        unsafe { slice::from_raw_parts(memory.0.cast(), layout.shape()[axis]) }
    };
    let entries = Entries {
        scatter,
        destinations: list(scatter.destinations, 0),
        order: scatter.order.map(|order| list(order, 0)),
        columns: scatter.columns.map_or(&[0], |columns| list(columns, 1)),
        strides: [layout.strides()[0], layout.strides()[1]],
    };
    match (scatter.adds, dtype.is_float()) {
        (false, _) => with_word!(dtype, W => entries.write::<W>()),
        (true, false) => with_word!(dtype, W => entries.add::<W>(W::wrapping_add))?,
        (true, true) => {
            with_types!(dtype, T => entries.add(Sum::<T, false>::merge); F32 f32, F64 f64)?
        }
    }
    Ok(())
}

/// The places of the runs that are not yet added to the target, and their sums.
type OpenRuns<T> = (Vec<i64>, Vec<T>);

/// A job's lists as slices.
struct Entries<'a> {
    scatter: &'a Job<Scatter>,
    destinations: &'a [i64],
    order: Option<&'a [i64]>,
    columns: &'a [i64],
    strides: [isize; 2],
}

impl Entries<'_> {
    #[inline(always)]
    fn position(&self, entry: usize, column: usize) -> isize {
        let row = self.order.map_or(entry as isize, |order| order[entry] as isize);
        self.scatter.values.layout.offset() as isize
            + row * self.strides[0]
            + column as isize * self.strides[1]
    }

    #[inline(always)]
    fn target<T>(&self, place: i64, distance: i64) -> *mut T {
        self.scatter.target.0.cast::<T>().wrapping_offset((place + distance) as isize)
    }

    fn write<W: Word>(&self) {
        assert_eq!(size_of::<W>(), self.scatter.values.dtype.size());
        let values = self.scatter.values.memory.map(|memory| memory.0.cast::<W>());
        for (entry, &place) in self.destinations.iter().enumerate() {
            for (column, &distance) in self.columns.iter().enumerate() {
                let position = self.position(entry, column);
                // SAFETY: the job guarantees that `position` is within the values, and that
                // `place + distance` is within the target.
                unsafe {
                    let value =
                        values.map_or(W::truncating(position as u64), |at| *at.offset(position));
                    self.target::<W>(place, distance).write(value);
                }
            }
        }
    }

    fn add<T: Copy>(&self, plus: impl Fn(T, T) -> T + Copy) -> Result<()> {
        assert_eq!(size_of::<T>(), self.scatter.values.dtype.size());
        // Everything is allocated first, so that running out of memory leaves the target as it was.
        let chunks = self.destinations.len().div_ceil(Scatter::CHUNK);
        let allocate = |runs: usize| -> Result<OpenRuns<T>> {
            Ok((try_vec(runs)?, try_vec(runs * self.columns.len())?))
        };
        let (mut open, mut next) = (allocate(chunks)?, allocate(chunks.div_ceil(Scatter::CHUNK))?);
        let values = self.scatter.values.memory.expect("sums read memory").0.cast::<T>();
        // SAFETY: the job's values have a row for each entry.
        let value = |entry, column| unsafe { *values.offset(self.position(entry, column)) };
        self.add_runs(self.destinations, value, plus, &mut open);
        while !open.0.is_empty() {
            let value = |entry, column| open.1[entry * self.columns.len() + column];
            self.add_runs(&open.0, value, plus, &mut next);
            std::mem::swap(&mut open, &mut next);
        }
        Ok(())
    }

    /// Adds the runs that end within a chunk to the target, and leaves the last run of each open.
    fn add_runs<T: Copy>(
        &self,
        destinations: &[i64],
        value: impl Fn(usize, usize) -> T,
        plus: impl Fn(T, T) -> T,
        (open_places, open_sums): &mut OpenRuns<T>,
    ) {
        open_places.clear();
        open_sums.clear();
        let mut sums: Vec<T> = (0..self.columns.len()).map(|column| value(0, column)).collect();
        for (entry, &place) in destinations.iter().enumerate() {
            let continues_run = entry % Scatter::CHUNK != 0 && destinations[entry - 1] == place;
            for (column, sum) in sums.iter_mut().enumerate() {
                *sum = if continues_run {
                    plus(*sum, value(entry, column))
                } else {
                    value(entry, column)
                };
            }
            let ends_chunk = (entry + 1) % Scatter::CHUNK == 0 || entry + 1 == destinations.len();
            if ends_chunk && destinations.len() > Scatter::CHUNK {
                open_places.push(place);
                open_sums.extend_from_slice(&sums);
            } else if ends_chunk || destinations[entry + 1] != place {
                for (&sum, &distance) in sums.iter().zip(self.columns) {
                    let target = self.target::<T>(place, distance);
                    // SAFETY: the job guarantees that this position is within the target, and only
                    // this thread writes to the target.
                    unsafe { *target = plus(*target, sum) };
                }
            }
        }
    }
}
