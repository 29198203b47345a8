//! Separates a program into the `Expression` that its kernel is compiled for, and the `Operands`
//! that are passed at launch.

use smallvec::SmallVec;

use crate::backend::gpu::codegen::parameters::{Divisor, Operands, Parameter, Words};
use crate::backend::gpu::codegen::spec::{Deep, Expression, Load, Pattern, Shifted};
use crate::backend::gpu::driver::{Arguments, reads, writes};
use crate::base::dtype::DType;
use crate::base::layout::{Dims, Loops, Strides};
use crate::ir::{Address, Border, Program, Shift};

/// The widest load or store that a thread can make.
pub(super) const PACK_BYTES: usize = 16;

/// Kernels use 32-bit indices if all counts and distances are below this. The margin lets idle
/// threads count past the end without overflow.
const NARROW_LIMIT: usize = (1 << 31) - (1 << 20);

pub(super) fn pack_of(dtype: DType) -> usize {
    PACK_BYTES / dtype.size()
}

/// Whether the arguments of a program's kernel fit in `limit` bytes, with space left for a few more
/// inputs and for any plan struct.
pub(crate) fn arguments_fit(program: &Program, limit: usize) -> bool {
    const SPARE_BYTES: usize = 192;
    const SPARE_SETS: usize = 2;
    let rank = program.shape.iter().filter(|&&extent| extent > 1).count() + 1;
    let distinct = program.shifts.iter().enumerate().filter(|own| own.0 == own.1.first);
    let hidden_words = 4 * distinct.count() + program.depths.len();
    let fits_with = |sets: usize| {
        let words = 2 * program.inputs.len() + program.scalars.len() + hidden_words
            - program.shifts.len()
            + (sets + SPARE_SETS + 2) * rank;
        8 * words + SPARE_BYTES <= limit
    };
    fits_with(program.inputs.len()) || {
        let sets = program.input_strides();
        fits_with((0..sets.len()).filter(|&set| !sets[..set].contains(&sets[set])).count())
    }
}

#[derive(Clone)]
pub(crate) struct FusedInputs {
    pub expression: Box<Expression>,
    /// The stride set of the output, or 0 if the loops have no strides for it.
    pub output_set: u8,
    buffers: SmallVec<[Address; 8]>,
    operands: Operands,
}

impl FusedInputs {
    /// `rows` and `columns` have the strides of the inputs and then, optionally, of the output.
    pub fn new(
        program: &Program,
        rows: Option<&Loops>,
        columns: &Loops,
        pack: usize,
        output_offset: usize,
    ) -> Self {
        let mut all_extents = Dims::new();
        rows.inspect(|rows| all_extents.extend_from_slice(&rows.extents));
        all_extents.extend_from_slice(&columns.extents);
        let (extents, rank) = (|| all_extents.iter().copied(), all_extents.len());

        let mut sets: SmallVec<[Strides; 4]> = SmallVec::new();
        let mut numbers: SmallVec<[usize; 8]> = SmallVec::new();
        for (operand, inner) in columns.strides.iter().enumerate() {
            let mut strides = Strides::from_slice(rows.map_or(&[], |rows| &rows.strides[operand]));
            inner.iter().for_each(|&stride| strides.push(stride));
            let known = sets.iter().position(|set| set.iter().eq(&strides));
            numbers.push(known.unwrap_or(sets.len()));
            if known.is_none() {
                sets.push(strides);
            }
        }
        if sets.is_empty() {
            sets.push(Strides::from_elem(0, rank));
        }

        // Pushing to small vectors takes half the time that collecting them does.
        let (mut loads, mut buffers, mut offsets) = (SmallVec::new(), SmallVec::new(), Dims::new());
        let (mut are_aligned, mut known_strides) = (true, [0; 2]);
        for (input, &set) in program.inputs.iter().zip(&numbers) {
            let (lane_stride, outer) = sets[set].split_last().expect("there is always a loop");
            let is_aligned = |distance: usize| distance.is_multiple_of(pack) && pack != 3;
            let starts_packs = || {
                let mut rows = outer.iter().zip(extents()).filter(|row| row.1 > 1);
                is_aligned(input.layout.offset())
                    && rows.all(|row| is_aligned(row.0.unsigned_abs()))
            };
            let pattern = match (input.memory, lane_stride) {
                (None, 1) if starts_packs() => Pattern::AlignedPositions,
                (None, _) => Pattern::Positions,
                (_, 1) => Pattern::Dense,
                (_, 0) => Pattern::Repeated,
                _ => Pattern::Strided,
            };
            are_aligned &= pattern != Pattern::Dense || starts_packs();
            loads.push(Load { dtype: input.dtype, pattern, stride_set: set as u8, depth: None });
            input.memory.inspect(|&memory| buffers.push(memory));
            offsets.push(input.layout.offset());
            // A fold's loads only leave the loop around them if the compiler sees that they stay put.
            let axes = if program.depths.is_empty() { rank - 1..rank } else { 0..rank };
            for axis in axes.filter(|axis| set * rank + axis < 64) {
                known_strides[0] |= u64::from(sets[set][axis] == 0) << (set * rank + axis);
                known_strides[1] |= u64::from(sets[set][axis] == 1) << (set * rank + axis);
            }
        }
        let reach = |set: &Strides| -> usize {
            set.iter()
                .zip(extents())
                .map(|(stride, extent)| stride.unsigned_abs() * (extent - 1))
                .sum()
        };
        let farthest = sets.iter().map(reach).fold(extents().product(), usize::max);

        offsets.push(output_offset);
        let (mut divisors, mut scalars) = (SmallVec::new(), SmallVec::from_slice(&program.scalars));
        extents().for_each(|extent| divisors.push(Divisor::new(extent)));
        scalars.push(0);
        let mut expression = Box::new(Expression {
            instructions: SmallVec::from_slice(&program.instructions),
            loads,
            shifts: Vec::new(),
            known_strides,
            scalars: program.scalars.len(),
            stride_sets: sets.len(),
            rank,
            row_rank: rank - columns.rank(),
            pack,
            is_wide: farthest >= NARROW_LIMIT,
            is_gather: false,
            has_operands_in_memory: false,
        });
        let mut operands = Operands {
            extents: divisors,
            strides: sets,
            offsets,
            scalars,
            is_aligned: are_aligned,
        };
        if !program.reads_in_order() {
            add_hidden_axes(program, &mut expression, &mut operands, farthest);
        }
        let output_set = numbers.get(program.inputs.len()).map_or(0, |&set| set as u8);
        Self { expression, output_set, buffers, operands }
    }

    /// Like [`Self::new`], for a kernel that uses `kernels/fused/lanes.h`. If a pack could straddle
    /// two axes, the lanes are fetched one by one.
    pub fn in_lanes(program: &Program, rows: &Loops, columns: &Loops, lanes: usize) -> Self {
        let may_straddle =
            columns.rank() > 1 && !columns.extents[columns.rank() - 1].is_multiple_of(lanes);
        Self::new(program, Some(rows), columns, if may_straddle { 1 } else { lanes }, 0)
    }

    /// Returns the expression and the kernel's arguments. In order, those are the `buffers` that it
    /// writes, the inputs, the operands and `plan`.
    #[inline(always)]
    pub fn into_parts(
        self,
        buffers: &[Option<Address>],
        plan: &impl Parameter,
    ) -> (Box<Expression>, Arguments) {
        let structs = [Words::new(), Words::new()].into();
        let mut arguments = Arguments { buffers: SmallVec::new(), structs };
        buffers.iter().for_each(|&memory| arguments.buffers.push(writes(memory)));
        self.buffers.iter().for_each(|&memory| arguments.buffers.push(reads(memory)));
        self.operands.push_to(&mut arguments.structs[0]);
        plan.push_to(&mut arguments.structs[1]);
        (self.expression, arguments)
    }
}

/// Describes the axes that the loops do not show: those that are shifted, and the depth of folds.
fn add_hidden_axes(
    program: &Program,
    expression: &mut Expression,
    operands: &mut Operands,
    mut farthest: usize,
) {
    let Operands { strides, scalars, .. } = operands;
    let strides_of = |load: &Load| &strides[usize::from(load.stride_set)];
    scalars.pop();
    for shift @ &Shift { input, coordinate, first, border, fill, before, extent, stride } in
        &program.shifts
    {
        let crosses_lanes = strides_of(&expression.loads[coordinate]).last() != Some(&0);
        let known = expression.shifts.get(first).map(|first| first.scalars);
        expression.shifts.push(Shifted {
            input,
            coordinate,
            border,
            crosses_lanes,
            scalars: known.unwrap_or(scalars.len()),
        });
        let period = Divisor::new(shift.period());
        let is_periodic = matches!(border, Border::Wrap | Border::Reflect);
        let start = if is_periodic { shift.phase() } else { before.wrapping_neg() };
        let last = if is_periodic { period.value } else { extent - 1 };
        if known.is_none() {
            scalars.extend([
                start as u64,
                last as u64,
                if is_periodic { period.magic } else { fill },
                stride as u64,
            ]);
        }
        let coordinates = program.inputs[coordinate].layout.span().end + before + 2 * extent;
        farthest =
            farthest.saturating_add(coordinates.saturating_mul(stride.unsigned_abs().max(1)));
    }
    for depth in &program.depths {
        let (input, extent, stride) = (depth.input, depth.extent, depth.stride);
        let load = &mut expression.loads[input];
        let (pack, (last, others)) =
            (pack_of(load.dtype).min(4), strides_of(load).split_last().expect("there is a loop"));
        let lanes = if *last == 1 { 0 } else { last.unsigned_abs() };
        let mut distances = others
            .iter()
            .map(|stride| stride.unsigned_abs())
            .chain([lanes, program.inputs[input].layout.offset()]);
        let is_aligned = stride == 1
            && (*last != 1 || expression.pack == 4)
            && distances.all(|distance| distance.is_multiple_of(pack));
        load.depth =
            Some(Deep { stride: (stride != 1).then_some(scalars.len() as u16), is_aligned });
        scalars.push(stride as u64);
        farthest = farthest.saturating_add(extent * stride.unsigned_abs());
    }
    (expression.scalars, expression.is_wide) = (scalars.len(), farthest >= NARROW_LIMIT);
    scalars.push(0);
}
