//! Keeps the elements at which a mask is true, one tile of the mask at a time.

use crate::backend::api::indexing::{Compact, CountTrue};
use crate::backend::api::jobs::{Job, Rows};
use crate::backend::cpu::kernels::write_row;
use crate::backend::threads;
use crate::base::dtype::with_item;

const TILE: usize = CountTrue::TILE;
const TILES_PER_TASK: usize = 16;

/// Calls `work` with the number and the elements of each tile, on several threads.
///
/// # Safety
///
/// The mask must be one readable row of `bool`.
unsafe fn for_each_tile(mask: &Rows, work: &(dyn Fn(usize, &[u8]) + Sync)) {
    // SAFETY: the caller guarantees the row.
    let flags = unsafe { mask.row::<u8>(0) };
    let count = flags.len().div_ceil(TILE * TILES_PER_TASK);
    threads::parallel_for(count, count / 2, &|tasks| {
        for first in tasks.map(|task| task * TILES_PER_TASK) {
            let tiles = flags[first * TILE..].chunks(TILE).take(TILES_PER_TASK);
            (first..).zip(tiles).for_each(|(number, tile)| work(number, tile));
        }
    });
}

pub(crate) fn count_true(job: &Job<CountTrue>) {
    // SAFETY: the job guarantees the mask, and a target with a count for each tile.
    unsafe {
        for_each_tile(&job.mask, &|number, tile| {
            let count: u16 = tile.iter().map(|&flag| u16::from(flag)).sum();
            write_row(job.target, number, [u32::from(count)].into_iter());
        });
    }
}

pub(crate) fn run(job: &Job<Compact>) {
    let place = |number: usize, tile: &[u8]| {
        // Every position is written, and only the true ones are kept. A branch would be mispredicted.
        let (mut kept, mut count) = ([0_u16; TILE], 0);
        for (position, &flag) in (0..).zip(tile) {
            kept[count % TILE] = position;
            count += usize::from(flag);
        }
        let positions = kept[..count].iter().map(|&position| number * TILE + usize::from(position));
        // SAFETY: the job's running counts give each tile its own part of the target, and the source
        // is as long as the mask.
        unsafe {
            let start = job.ends.0.cast::<i64>().add(number).read() as usize - count;
            let Some(source) = &job.source else {
                return write_row(job.target, start, positions.map(|position| position as u64));
            };
            with_item!(source.dtype.size(), W => {
                let row = source.row::<W>(0);
                write_row(job.target, start, positions.map(|position| row[position]));
            });
        }
    };
    // SAFETY: the job guarantees the mask.
    unsafe { for_each_tile(&job.mask, &place) }
}
