//! Plans the launch of `kernels/fused/map.c`, for element-wise programs and gathers.
//!
//! The loops follow the output's memory order, so that writes are coalesced. An input that is dense
//! along another axis is *staged*: it is transposed through tiles in shared memory.

use super::operands::{FusedInputs, pack_of};
use crate::backend::api::buffer::Buffer;
use crate::backend::api::jobs::{Job, Map, Take, View};
use crate::backend::gpu::THREADS;
use crate::backend::gpu::codegen::parameters::{Divisor, MapPlan, TiledMapPlan};
use crate::backend::gpu::codegen::spec::{Expression, Family, Pattern, Spec};
use crate::backend::gpu::launch::{Launch, Launcher, Launches, TooManyThreads};
use crate::base::dtype::Scalar;
use crate::base::error::Result;
use crate::base::layout::{Dims, Layout, Loops, Strides};
use crate::ir::{Address, Gather, Program};

/// The shortest axis worth tiling. Below this, most of a tile's threads would be idle, and the
/// cache copes with the strided reads.
const MIN_TILED_EXTENT: usize = 16;
/// The largest combined element size of the staged inputs. It keeps their 32 by 32 tiles within 32
/// KiB of shared memory.
const MAX_STAGED_BYTES: usize = 24;

/// The constraints on the thread blocks of a plan.
#[derive(Clone, Copy)]
pub(crate) struct Block {
    /// The block size. A tiled kernel ignores this and uses [`THREADS`].
    threads: usize,
    allows_tiles: bool,
}

impl Block {
    pub fn of(threads: usize) -> Self {
        Self { threads, allows_tiles: true }
    }

    /// Tightens the constraints for a kernel that can have at most `limit` threads.
    pub fn within(self, limit: usize) -> Self {
        let threads = self.threads.min(1 << limit.ilog2());
        Self { threads, allows_tiles: self.allows_tiles && limit >= THREADS }
    }
}

impl dyn Launcher {
    pub(crate) fn run_map(&'static self, job: &Job<Map>) -> Result<()> {
        // SAFETY: the plan covers the program's shape, and names only the job's buffers.
        self.run_elementwise(|block| unsafe { Job::new(plan(job.program, job.target, block)) })
    }

    pub(crate) fn run_gather(&'static self, job: &Job<Take>) -> Result<()> {
        // SAFETY: the plan names only the job's buffers, and the kernel clamps the indices.
        self.run_elementwise(|block| unsafe {
            Job::new(plan_gather(job.gather, job.target, block))
        })
    }

    /// Sets the first `len` elements of a buffer to `value`.
    ///
    /// # Safety
    ///
    /// The buffer must have that many elements of the value's size, and nothing else may use them.
    pub(super) unsafe fn fill(
        &'static self,
        memory: Address,
        value: Scalar,
        len: usize,
    ) -> Result<()> {
        let mut program = Program::new(&[len]);
        program.scalar(value);
        let target = &View { memory, dtype: value.dtype, layout: Layout::row_major(&[len]) };
        // SAFETY: the caller guarantees the target, and the program reads nothing.
        self.run_map(&unsafe { Job::new(Map { program: &program, target }) })
    }

    /// Allocates scratch in which every element is `value`.
    pub(super) fn filled(&'static self, value: Scalar, len: usize) -> Result<Buffer> {
        let buffer = Buffer::allocate(self, value.dtype, len)?;
        // SAFETY: the buffer is new, and has these elements.
        unsafe { self.fill(buffer.memory(), value, len) }.map(|()| buffer)
    }

    /// Plans and runs an element-wise kernel. Its result does not depend on the block size, so if
    /// the driver refuses one size, the kernel is planned again with a smaller one.
    fn run_elementwise(&'static self, plan: impl Fn(Block) -> Job<Launches>) -> Result<()> {
        let mut block = Block::of(self.map_threads());
        while let Err(TooManyThreads(limit)) = self.try_run(plan(block))? {
            block = block.within(limit);
        }
        Ok(())
    }
}

pub(super) fn plan(program: &Program, target: &View, block: Block) -> Launches {
    plan_either(program, target, block, false)
}

pub(crate) fn plan_gather(Gather { program }: &Gather, memory: Address, block: Block) -> Launches {
    let layout = Layout::row_major(&program.shape);
    plan_either(program, &View { memory, dtype: program.result_type(), layout }, block, true)
}

fn plan_either(
    program: &Program,
    target: &View,
    Block { threads, allows_tiles }: Block,
    is_gather: bool,
) -> Launches {
    let mut strides = program.input_strides();
    strides.push(target.layout.strides());
    let mut loops = Loops::new(&program.shape, target.layout.axes_slowest_first(), &strides);
    let folds = !program.depths.is_empty();
    let folds_pairs = folds && allows_tiles && has_pairs(program, &loops);
    let (staged, staged_bytes) = if is_gather || folds || !allows_tiles {
        Default::default()
    } else {
        arrange_tiles(program, &mut loops)
    };

    let (pack, items, aligns_rows) = match folds {
        true => (4, 1, false),
        false => work_per_thread(program, target, &loops, is_gather, staged.is_empty()),
    };
    let mut inputs = FusedInputs::new(program, None, &loops, pack, target.layout.offset());
    let last = loops.rank() - 1;
    inputs.expression.row_rank = last;
    for &input in &staged {
        inputs.expression.loads[input].pattern = Pattern::Staged;
    }

    if is_gather {
        use_gather_patterns(&mut inputs.expression);
    }

    let columns = loops.extents[last];
    let tile = (folds_pairs || !staged.is_empty()).then(|| {
        let is_large =
            folds_pairs || staged_bytes <= 4 && columns.min(loops.extents[last - 1]) > 32;
        if is_large { 64 } else { 32 }
    });
    let (threads, items) = if tile.is_some() { (THREADS, 1) } else { (threads, items) };
    let family = Family::Map { output_set: inputs.output_set, tile, threads, items, aligns_rows };
    let written = [Some(target.memory)];
    let (blocks, (expression, arguments)) = match tile {
        Some(tile) => {
            let rows = loops.extents[last - 1];
            let (down, across) = (rows.div_ceil(tile), columns.div_ceil(tile));
            (
                loops.len() / (rows * columns) * down * across,
                inputs.into_parts(
                    &written,
                    &TiledMapPlan {
                        tiles_down: Divisor::new(down),
                        tiles_across: Divisor::new(across),
                    },
                ),
            )
        }
        None => {
            let packs_per_row = columns.div_ceil(pack) + usize::from(aligns_rows);
            let packs = loops.len() / columns * packs_per_row;
            (
                packs.div_ceil(threads * items),
                inputs.into_parts(
                    &written,
                    &MapPlan { packs, packs_per_row: Divisor::new(packs_per_row) },
                ),
            )
        }
    };
    Launches {
        spec: Spec::Fused(family, expression),
        list: [Launch { entry: 0, blocks, arguments }].into(),
    }
}

/// Returns the number of elements in a pack, the number of packs per thread, and whether rows start
/// with a short pack.
///
/// Packs are used when every row is a whole number of aligned packs. Otherwise packs would scatter
/// the reads or writes, so adjacent threads take adjacent single elements. A dense tensor with a single row is
/// always packed, so that a new length or offset needs no new kernel.
fn work_per_thread(
    program: &Program,
    target: &View,
    loops: &Loops,
    is_gather: bool,
    is_untiled: bool,
) -> (usize, usize, bool) {
    let data = &program.inputs[..program.inputs.len() - usize::from(is_gather)];
    let last = loops.rank() - 1;
    // An input that is broadcast along the rows is loaded once for a whole pack.
    let is_packed = |strides: &Strides| is_gather || last == 0 || strides[last] != 0;
    let packed = data
        .iter()
        .zip(&loops.strides)
        .filter(|(input, strides)| input.memory.is_some() && is_packed(strides));
    let pack =
        packed.map(|(input, _)| pack_of(input.dtype)).fold(pack_of(target.dtype), usize::min);
    // Shifted packs are rarely aligned, but narrow lanes still have to share their index arithmetic.
    if pack > 4 && !program.shifts.is_empty() {
        return (8, 1, false);
    }
    let breaks_packs = |pack: usize| {
        let is_misaligned = |strides: &Strides| {
            strides[last] == 1 && strides[..last].iter().any(|stride| stride % pack as isize != 0)
        };
        last > 0
            && (!loops.extents[last].is_multiple_of(pack)
                || !target.layout.offset().is_multiple_of(pack)
                || loops.strides.iter().any(is_misaligned))
    };
    // When a pack is only a few strided bytes, index arithmetic is most of the work. A longer pack
    // spreads that cost over more elements.
    let lanes = data
        .iter()
        .zip(&loops.strides)
        .filter(|(input, strides)| input.memory.is_some() && strides[last] != 0);
    let is_thin = lanes
        .map(|(input, strides)| strides[last] != 1 && pack * input.dtype.size() <= 4)
        .reduce(|all, this| all && this);
    let is_thin = is_thin == Some(true);
    // Strided inputs need no alignment, so long rows can be cut where it suits the output.
    let may_align_rows = is_untiled
        && !is_gather
        && data.iter().all(|input| input.memory.is_some())
        && loops.strides[data.len()][last] == 1
        && loops.extents[last] >= 32 * pack;
    let picks_each_lane = is_gather && loops.strides[data.len()][last] != 0;
    let writes_with_gaps = loops.strides[program.inputs.len()][last].abs() > 1;
    if writes_with_gaps {
        (1, 4, false)
    } else if is_thin && !picks_each_lane && (may_align_rows || !breaks_packs(2 * pack)) {
        (2 * pack, 1, breaks_packs(2 * pack))
    } else if picks_each_lane || breaks_packs(pack) {
        (1, if pack > 4 { 8 } else { 4 }, false)
    } else {
        (pack, 1, false)
    }
}

/// Whether some folded input is the same for all results in a row or a column, so that a thread gains
/// from taking a square of them.
fn has_pairs(program: &Program, loops: &Loops) -> bool {
    let &[.., rows, columns] = &loops.extents[..] else { return false };
    let is_shared = |input: usize| loops.strides[input][loops.rank() - 2..].contains(&0);
    rows.min(columns) >= MIN_TILED_EXTENT
        && program.depths.iter().any(|depth| is_shared(depth.input))
}

/// Switches the loads to their gathering patterns. If all lanes share one index, an input in memory
/// keeps its pattern, and only its starting address moves.
fn use_gather_patterns(expression: &mut Expression) {
    expression.is_gather = true;
    let (indices, loads) = expression.loads.split_last_mut().expect("the indices are an input");
    for load in loads {
        load.pattern = match (indices.pattern == Pattern::Repeated, load.pattern.reads_memory()) {
            (true, true) => load.pattern,
            (true, false) => Pattern::Positions,
            (false, true) => Pattern::Picked,
            (false, false) => Pattern::PickedPositions,
        };
    }
}

/// Chooses the inputs to stage, and moves the loop in which they are dense next to the innermost
/// loop. Returns the numbers of those inputs and their combined element size.
fn arrange_tiles(program: &Program, loops: &mut Loops) -> (Dims, usize) {
    let (mut staged, mut bytes, mut tiled_loop) = (Dims::new(), 0, None);
    for (number, input) in
        program.inputs.iter().enumerate().filter(|input| input.1.memory.is_some())
    {
        if let Some(dense_loop) = loops.transposed_loop(number, MIN_TILED_EXTENT)
            && *tiled_loop.get_or_insert(dense_loop) == dense_loop
            && bytes + input.dtype.size() <= MAX_STAGED_BYTES
        {
            staged.push(number);
            bytes += input.dtype.size();
        }
    }
    if let Some(axis) = tiled_loop {
        loops.move_next_to_innermost(axis);
    }
    (staged, bytes)
}
