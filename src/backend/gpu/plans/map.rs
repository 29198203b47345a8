//! The launch of `kernels/fused/map.c`.

use super::operands::{Operands, divisor, pack_of};
use crate::backend::api::jobs::View;
use crate::backend::gpu::THREADS;
use crate::backend::gpu::codegen::spec::{Expression, Family, Pattern, Spec};
use crate::backend::gpu::driver::Words;
use crate::backend::gpu::launch::Launch;
use crate::base::layout::{Dims, Layout, Loops, Strides};
use crate::ir::{Address, Gather, Program};

/// Along a shorter axis most of a tile would be idle, and the cache serves the strided reads.
const MIN_TILED_EXTENT: usize = 16;
/// How many bytes of inputs an element of the small tile may stage, to stay within 32 KiB.
const MAX_STAGED_BYTES: usize = 24;

/// The blocks to plan for.
#[derive(Clone, Copy)]
pub(crate) struct Block {
    /// Their size, unless the kernel uses tiles, which take [`THREADS`].
    threads: usize,
    allows_tiles: bool,
}

impl Block {
    pub fn of(threads: usize) -> Self {
        Self { threads, allows_tiles: true }
    }

    /// The same for a kernel that can have at most this many threads.
    pub fn within(self, most: usize) -> Self {
        let threads = self.threads.min(1 << most.ilog2());
        Self { threads, allows_tiles: self.allows_tiles && most >= THREADS }
    }
}

pub(crate) fn plan(program: &Program, target: &View, block: Block) -> (Spec, Launch) {
    plan_either(program, target, block, false)
}

pub(crate) fn plan_gather(
    Gather { program }: &Gather,
    memory: Address,
    block: Block,
) -> (Spec, Launch) {
    let layout = Layout::row_major(&program.shape);
    plan_either(program, &View { memory, dtype: program.result_type(), layout }, block, true)
}

fn plan_either(
    program: &Program,
    target: &View,
    Block { threads, allows_tiles }: Block,
    is_gather: bool,
) -> (Spec, Launch) {
    let mut strides = program.input_strides();
    strides.push(target.layout.strides());
    let mut loops = Loops::new(&program.shape, target.layout.axes_slowest_first(), &strides);
    let (staged, staged_bytes) = if is_gather || !allows_tiles {
        Default::default()
    } else {
        arrange_tiles(program, &mut loops)
    };

    let (pack, items) = work_per_thread(program, target, &loops, is_gather);
    let mut operands = Operands::new(program, None, &loops, pack, target.layout.offset());
    let last = loops.rank() - 1;
    operands.expression.row_rank = last;
    for &input in &staged {
        operands.expression.loads[input].pattern = Pattern::Staged;
    }

    if is_gather {
        pick(&mut operands.expression);
    }

    let columns = loops.extents[last];
    let tile = (!staged.is_empty()).then(|| {
        let is_large = staged_bytes <= 4 && columns.min(loops.extents[last - 1]) > 32;
        if is_large { 64 } else { 32 }
    });
    let (blocks, plan): (usize, Words) = match tile {
        Some(tile) => {
            let rows = loops.extents[last - 1];
            let (down, across) = (rows.div_ceil(tile), columns.div_ceil(tile));
            (
                loops.len() / (rows * columns) * down * across,
                [down, across].into_iter().flat_map(divisor).collect(),
            )
        }
        None => {
            let packs_per_row = columns.div_ceil(pack);
            let packs = loops.len() / columns * packs_per_row;
            (
                packs.div_ceil(threads * items),
                [packs as u64].into_iter().chain(divisor(packs_per_row)).collect(),
            )
        }
    };
    let (threads, items) = if tile.is_some() { (THREADS, 1) } else { (threads, items) };
    let family = Family::Map { output_set: operands.output_set, tile, threads, items };
    let (expression, arguments) = operands.into_parts(&[Some(target.memory)], plan);
    (Spec::Fused(family, expression), Launch { entry: 0, blocks, arguments })
}

/// The elements of a pack, and how many packs a thread takes.
///
/// Packs suit rows that are whole numbers of them. Other rows would be read in scattered pieces, so
/// there neighbouring threads take neighbouring single elements. A single row is always packed, so
/// that its length and offset compile nothing.
fn work_per_thread(
    program: &Program,
    target: &View,
    loops: &Loops,
    is_gather: bool,
) -> (usize, usize) {
    let data = &program.inputs[..program.inputs.len() - usize::from(is_gather)];
    let in_memory = data.iter().filter(|input| input.memory.is_some());
    let pack = in_memory.map(|input| pack_of(input.dtype)).fold(pack_of(target.dtype), usize::min);
    let last = loops.rank() - 1;
    let splits = |pack: usize| {
        let strays = |strides: &Strides| {
            strides[last] == 1 && strides[..last].iter().any(|stride| stride % pack as isize != 0)
        };
        last > 0 && (!loops.extents[last].is_multiple_of(pack) || loops.strides.iter().any(strays))
    };
    let picks_each_lane = is_gather && loops.strides[data.len()][last] != 0;
    if picks_each_lane || splits(pack) {
        return (1, if pack > 4 { 8 } else { 4 });
    }
    // For a few scattered bytes, finding the place is most of the work, and a longer pack shares that.
    let lanes = data
        .iter()
        .zip(&loops.strides)
        .filter(|(input, strides)| input.memory.is_some() && strides[last] != 0);
    let is_thin = lanes
        .map(|(input, strides)| strides[last] != 1 && pack * input.dtype.size() <= 4)
        .reduce(|all, this| all && this);
    (if is_thin == Some(true) && !splits(2 * pack) { 2 * pack } else { pack }, 1)
}

/// Lanes that share an index are loaded as they would be without it.
fn pick(expression: &mut Expression) {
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

/// Finds the inputs to read through tiles, and moves the loop that they are dense in next to the
/// innermost. Also returns their combined element size.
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
