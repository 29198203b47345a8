//! Picks elements by index. For each block, the picked elements of every input are first copied
//! into dense scratch memory, and the program then runs on those copies.

use crate::backend::api::jobs::{Job, Take};
use crate::backend::cpu::interpreter::evaluator::{Evaluator, threads_for, walk_input};
use crate::backend::cpu::interpreter::simd::with_narrow_simd;
use crate::backend::threads;
use crate::backend::walk::{Patch, Walk, prefetch};
use crate::base::dtype::{DType, with_item};
use crate::base::layout::{Layout, Loops};
use crate::ir::{Address, Input, Opcode};

const BLOCK: usize = 2048;
const BLOCKS_PER_TASK: usize = 256;
/// How many rows ahead to prefetch. The hardware prefetcher cannot predict rows that are picked by
/// index.
const LOOKAHEAD: isize = 8;

/// One input, walked together with the indices.
struct Source<'a> {
    input: &'a Input,
    indices: &'a Input,
    loops: Loops,
    walk: Walk,
    axis_stride: isize,
    extent: usize,
}

pub(crate) fn run(job: &Job<Take>) {
    let Take { gather, target } = **job;
    let (program, (indices, inputs)) = (&gather.program, gather.inputs());
    let (extent, axis_strides) = gather.extent_and_strides();
    let sources = inputs.iter().zip(axis_strides).map(|(input, &axis_stride)| {
        let strides = [input.layout.strides(), indices.layout.strides()];
        let loops = Loops::new(&program.shape, 0..program.shape.len(), &strides);
        let walk = walk_input(input, input.layout.offset(), loops.clone());
        Source { input, indices, loops, walk, axis_stride: axis_stride as isize, extent }
    });
    let sources: Vec<Source> = sources.collect();
    let (len, dtype) = (indices.layout.numel(), program.result_type());
    let is_plain_load =
        matches!(program.instructions[..], [only] if only.opcode == Opcode::Load(0));
    let threads = threads::at_most(threads_for(program, 2 * len));
    let task_len = (len / (4 * threads)).clamp(BLOCK, BLOCKS_PER_TASK * BLOCK);
    // A plain copy needs no scratch, and a long block lets it prefetch across more rows.
    let block = len.min(if is_plain_load { task_len } else { BLOCK });

    threads::parallel_for(len.div_ceil(task_len), threads, &|tasks| {
        let mut fetched =
            Vec::<[u64; 2]>::with_capacity(if is_plain_load { 0 } else { block * inputs.len() });
        let (mut staged, fetched) = (program.clone(), fetched.as_mut_ptr());
        staged.inputs.pop();
        for (number, input) in staged.inputs.iter_mut().enumerate() {
            input.memory = Some(Address(fetched.wrapping_add(number * block).cast()));
        }
        let dense = Loops::row_major(&Layout::row_major(&[block]));
        let walks: Vec<Walk> =
            staged.inputs.iter().map(|input| walk_input(input, 0, dense.clone())).collect();
        let mut evaluator = (!is_plain_load).then(|| Evaluator::new(&staged, &walks, block));
        for task in tasks {
            let end = len.min((task + 1) * task_len);
            for start in (task * task_len..end).step_by(block) {
                let count = block.min(end - start);
                // SAFETY: only one task writes each block of the target, and `fetched` has space
                // for a block of each input.
                unsafe {
                    let result = { target }.0.add(start * dtype.size());
                    let Some(evaluator) = &mut evaluator else {
                        sources[0].fetch(start, count, result);
                        continue;
                    };
                    for (number, source) in sources.iter().enumerate() {
                        source.fetch(start, count, fetched.add(number * block).cast());
                    }
                    evaluator.evaluate_into(0, count, dtype, result);
                }
            }
        }
    });
}

impl Source<'_> {
    /// # Safety
    ///
    /// The source must come from a job, and `run` must have space for `len` elements.
    unsafe fn fetch(&self, start: usize, len: usize, run: *mut u8) {
        self.walk.for_each_patch(start, len, |patch| {
            // SAFETY: the patch is within the run, and picked indices are within the axis.
            unsafe {
                match self.input.memory {
                    Some(memory) => with_item!(self.input.dtype.size(), W => {
                        let elements = memory.0.cast::<W>();
                        let read = |at| *elements.offset(at);
                        self.fetch_patch(start, &patch, run.cast(), Some(elements), read)
                    }),
                    None => self.fetch_patch(start, &patch, run.cast(), None, |at| at as u64),
                }
            }
        });
    }

    /// `element` reads the element at a storage position. `memory` is the input's buffer, if it has
    /// one.
    ///
    /// # Safety
    ///
    /// As for `fetch`, and `W` must have the size of an element.
    unsafe fn fetch_patch<W: Copy>(
        &self,
        start: usize,
        &Patch { first, done, extents, strides }: &Patch,
        run: *mut W,
        memory: Option<*mut W>,
        element: impl Fn(isize) -> W,
    ) {
        debug_assert_eq!(self.indices.dtype, DType::I64);
        let [rows, columns] = extents.map(|extent| extent as isize);
        let (&across, others) = self.loops.strides[1].split_last().expect("there is always a loop");
        let down = others.last().copied().unwrap_or(0);
        let indices = self.indices.memory.expect("indices are stored").0.cast::<i64>();
        let offset =
            self.indices.layout.offset() as isize + self.loops.displacement(1, start + done);
        let Self { extent, axis_stride, .. } = *self;
        let clamped = |index: i64| {
            let index = if index < 0 { index + extent as i64 } else { index };
            (index as usize).min(extent - 1) as isize
        };
        let place = |row: isize, column: isize| {
            // SAFETY: the patch is within the indices.
            let index = unsafe { *indices.offset(offset + row * down + column * across) };
            first as isize + row * strides[0] + column * strides[1] + clamped(index) * axis_stride
        };
        let bytes = extents[1] * size_of::<W>();
        if let (Some(memory), 0, 1, 2..=32) = (memory, across, strides[1], bytes) {
            // SAFETY: each row is within the run, and `place` clamps each index to the axis.
            let ends = |row| unsafe {
                (memory.offset(place(row, 0)).cast(), run.add(done).offset(row * columns).cast())
            };
            // SAFETY: both ends have `bytes` bytes.
            return unsafe {
                match bytes {
                    ..4 => copy_short_rows::<2>(rows, bytes, ends),
                    4..8 => copy_short_rows::<4>(rows, bytes, ends),
                    8..16 => copy_short_rows::<8>(rows, bytes, ends),
                    _ => copy_short_rows::<16>(rows, bytes, ends),
                }
            };
        }
        for row in 0..rows {
            // SAFETY: `to` is within the run, and `place` clamps each index to the axis.
            unsafe {
                let to = run.add(done).offset(row * columns);
                if let (Some(memory), 0, 1) = (memory, across, strides[1]) {
                    let ahead = memory.offset(place((row + LOOKAHEAD).min(rows - 1), 0));
                    prefetch(ahead.cast(), bytes.min(1024));
                    to.copy_from_nonoverlapping(memory.offset(place(row, 0)), extents[1]);
                } else if let (Some(memory), 1, 0) = (memory, across, strides[1]) {
                    // One dense run of indices picks from one line, which is the usual case.
                    let line = memory.offset(first as isize + row * strides[0]);
                    let picks =
                        std::slice::from_raw_parts(indices.offset(offset + row * down), extents[1]);
                    for (picks, done) in picks.chunks(BLOCK).zip((0..).step_by(BLOCK)) {
                        let slots = (done..).map(|column| to.add(column)).zip(picks);
                        if axis_stride == 1 && are_below(picks, extent) {
                            slots.for_each(|(to, &index)| to.write(*line.offset(index as isize)));
                        } else {
                            slots.for_each(|(to, &index)| {
                                to.write(*line.offset(clamped(index) * axis_stride))
                            });
                        }
                    }
                } else {
                    (0..columns)
                        .for_each(|column| to.offset(column).write(element(place(row, column))));
                }
            }
        }
    }
}

/// Whether all indices are in `0..extent`. One vector loop over them is quicker than clamping each.
fn are_below(indices: &[i64], extent: usize) -> bool {
    let last = extent as i64 - 1;
    with_narrow_simd(
        #[inline(always)]
        || indices.iter().fold(0, |signs, &index| signs | index | last.wrapping_sub(index)) >= 0,
    )
}

/// Copies rows of `N` to `2 * N` bytes, such as pixels or points, as two moves that may overlap. A call
/// of `memcpy` would take several times as long.
///
/// # Safety
///
/// `ends` must return the source and the target of each row, with `bytes` bytes at each.
#[inline(always)]
unsafe fn copy_short_rows<const N: usize>(
    rows: isize,
    bytes: usize,
    ends: impl Fn(isize) -> (*mut u8, *mut u8),
) {
    for (from, to) in (0..rows).map(ends) {
        for start in [0, bytes - N] {
            // SAFETY: these bytes are within the row.
            unsafe { to.add(start).copy_from_nonoverlapping(from.add(start), N) };
        }
    }
}
