//! Runs a program on one block of elements at a time.
//!
//! Each instruction is a vector loop over the block. It reads and writes *registers*, which are
//! block-sized scratch arrays that stay in the L1 cache. A chain of operations therefore reads and
//! writes main memory only once, and the cost of interpreting an instruction is spread over a whole
//! block.

use std::mem::MaybeUninit;
use std::ops::Range;

use smallvec::SmallVec;

use super::fold::{self, Fold};
use super::loops::{loop_for, with_word};
use super::power::loop_for_exponent;
use super::prefetch;
use super::prefetch::BLOCKS_AHEAD;
use super::registers::{assign_registers, is_alias};
use crate::backend::walk;
use crate::backend::walk::Walk;
use crate::base::dtype::{DType, with_types};
use crate::base::layout::Loops;
use crate::ir::{Address, Input, Loop, LoopArgs, Op, Opcode, Program, Value};

#[derive(Clone, Copy)]
#[repr(align(64))]
struct CacheLine(#[allow(dead_code, reason = "only ever reached through pointers")] [u8; 64]);

enum Action<'a> {
    /// The register holds a scalar or a constant, and was filled when the evaluator was made. Or the
    /// instruction works across elements, and the caller fills its register.
    Nothing,
    Load {
        walk: &'a Walk,
        period: usize,
        /// The start, within the period, and the length of the run that the register holds. A
        /// broadcast input that needs the same run again is not reloaded.
        cached: (usize, usize),
    },
    /// The elements are the bits of this load, whose register no other value takes.
    Alias(usize),
    Compute(Loop, [usize; 3]),
    Fold(Box<Fold<'a>>),
}

struct Slot<'a> {
    action: Action<'a>,
    element_size: usize,
    register: *mut u8,
    /// Where the instruction's elements are for this block: its register, or an input's memory.
    elements: *const u8,
}

/// One thread's state for running a program.
pub(crate) struct Evaluator<'a> {
    slots: SmallVec<[Slot<'a>; 8]>,
    capacity: usize,
    /// The first instruction of the *tail*. The tail computes a block in `tail_parts` parts, with a
    /// prefetch before each part. With 0, nothing is prefetched.
    tail: usize,
    tail_parts: usize,
    _registers: Vec<MaybeUninit<CacheLine>>,
}

/// The walk of an input whose first element is at `offset`.
pub(crate) fn walk_input(input: &Input, offset: usize, loops: Loops) -> Walk {
    let memory = input.memory.unwrap_or(Address(std::ptr::null_mut()));
    Walk::new(memory, input.dtype.size(), offset, loops)
}

/// The walk of a program's input. `place` gives the first position of any input and its strides, and
/// `merged` makes the loops for such strides.
pub(crate) fn walk_of<'a>(
    program: &Program,
    number: usize,
    place: &dyn Fn(usize) -> (usize, &'a [isize]),
    merged: &dyn Fn(&[&[isize]]) -> Loops,
) -> Walk {
    if program.depth_of(number).is_some() {
        return fold::walk_terms(program, number, place, merged);
    }
    let shifts = program.shifts_of(number);
    let operands = [number].into_iter().chain(shifts.clone().map(|shift| shift.coordinate));
    let strides: SmallVec<[_; 4]> = operands.map(|operand| place(operand).1).collect();
    walk_input(&program.inputs[number], place(number).0, merged(&strides))
        .with_shifts(shifts.map(|shift| (*shift, place(shift.coordinate).0)).collect())
}

/// The walk of a program's input over `axes`, which are listed from the slowest to the fastest.
pub(crate) fn walk_along(program: &Program, number: usize, axes: &[usize]) -> Walk {
    let place = |number: usize| {
        let layout = &program.inputs[number].layout;
        (layout.offset(), layout.strides())
    };
    walk_of(program, number, &place, &|strides| {
        Loops::new(&program.shape, axes.iter().copied(), strides)
    })
}

pub(crate) fn walk_inputs(program: &Program, axes: &[usize]) -> SmallVec<[Walk; 4]> {
    (0..program.inputs.len()).map(|number| walk_along(program, number, axes)).collect()
}

impl<'a> Evaluator<'a> {
    /// Prepares to evaluate blocks of up to `capacity` elements. `walks` has one walk for each
    /// input.
    pub fn new(program: &Program, walks: &'a [Walk], capacity: usize) -> Self {
        Self::with_tail(program, walks, capacity, prefetch::tail_start(program), &[], None)
    }

    /// Like [`Self::new`], for a caller that reads the values in `kept` and gives `evaluate` no
    /// destination.
    pub fn keeping(program: &Program, walks: &'a [Walk], capacity: usize, kept: &[Value]) -> Self {
        Self::with_tail(program, walks, capacity, program.instructions.len(), kept, None)
    }

    /// An evaluator of the terms of one fold, which are the value `kept`.
    pub(super) fn of_terms(
        program: &Program,
        walks: &'a [Walk],
        capacity: usize,
        kept: Value,
        fold: u16,
    ) -> Self {
        Self::with_tail(program, walks, capacity, program.instructions.len(), &[kept], Some(fold))
    }

    fn with_tail(
        program: &Program,
        walks: &'a [Walk],
        capacity: usize,
        tail: usize,
        kept: &[Value],
        own_fold: Option<u16>,
    ) -> Self {
        let folds =
            if program.depths.is_empty() { SmallVec::new() } else { program.fold_of_each() };
        let (assigned, count) = assign_registers(program, tail, kept);
        let widest = program.instructions.iter().map(|instruction| instruction.dtype.size()).max();
        // One extra cache line for each register keeps the registers from mapping to the same cache
        // sets.
        let lines = (capacity * widest.unwrap_or(1)).div_ceil(size_of::<CacheLine>()) + 1;
        let mut registers: Vec<MaybeUninit<CacheLine>> = Vec::with_capacity(count * lines);
        let first = registers.as_mut_ptr();
        // The next complex operation takes the parts themselves, and not their pair.
        let is_used = |value: Value| {
            let mut operands = program.instructions.iter().flat_map(|own| own.opcode.operands());
            value == program.result() || kept.contains(&value) || operands.any(|own| *own == value)
        };

        let slots = program.instructions.iter().zip(assigned).enumerate().map(
            |(index, (instruction, register))| {
                let register = first.wrapping_add(register * lines).cast::<u8>();
                let splat = |bits: u64| {
                    with_word!(instruction.dtype, T => for index in 0..capacity {
                        // SAFETY: a register holds `capacity` elements of the program's widest type.
                        unsafe { register.cast::<T>().add(index).write(bits as T) };
                    });
                    Action::Nothing
                };
                let action = match instruction.opcode {
                    _ if folds.get(index).is_some_and(|&fold| fold != own_fold) => Action::Nothing,
                    Opcode::Pair(_) if !is_used(Value::new(index)) => Action::Nothing,
                    Opcode::Fold { .. } => {
                        Action::Fold(Box::new(Fold::new(program, walks, index, capacity)))
                    }
                    Opcode::Scalar(number) => splat(program.scalars[usize::from(number)]),
                    Opcode::Constant(bits) => splat(bits),
                    Opcode::Load(number) => {
                        let walk = &walks[usize::from(number)];
                        Action::Load { walk, period: walk.period(), cached: (0, 0) }
                    }
                    Opcode::Reduce(..) | Opcode::Spread { .. } | Opcode::Repeat(_) => {
                        Action::Nothing
                    }
                    Opcode::Cast(x) | Opcode::Bitcast(x) if is_alias(program, index, tail) => {
                        Action::Alias(x.index())
                    }
                    opcode => {
                        let operands = opcode.operands();
                        let exponent = match opcode {
                            Opcode::Apply(Op::Pow, [_, exponent]) => program.uniform_bits(exponent),
                            _ => None,
                        };
                        let run = match exponent {
                            Some(bits) => loop_for_exponent(instruction.dtype, bits),
                            None => loop_for(opcode, program.dtype(operands[0]), instruction.dtype),
                        };
                        Action::Compute(
                            run,
                            std::array::from_fn(|at| operands[at % operands.len()].index()),
                        )
                    }
                };
                Slot {
                    action,
                    element_size: instruction.dtype.size(),
                    register,
                    elements: register,
                }
            },
        );
        Self {
            slots: slots.collect(),
            capacity,
            tail,
            tail_parts: prefetch::parts(program),
            _registers: registers,
        }
    }

    /// Computes the elements `start..start + len`, and returns their address, which is valid until
    /// the next call. The elements may be written to `destination`, and the address says whether
    /// they were.
    ///
    /// # Safety
    ///
    /// The walks must be readable for `start + len` elements. A `destination` must be aligned, be
    /// writable for `len` elements, and overlap no input.
    pub unsafe fn evaluate(
        &mut self,
        start: usize,
        len: usize,
        destination: Option<*mut u8>,
    ) -> *const u8 {
        assert!(len <= self.capacity);
        if let ([Slot { action: Action::Load { walk, period, .. }, .. }], Some(destination)) =
            (&self.slots[..], destination)
            && *period == walk.len()
        {
            // SAFETY: the caller guarantees the block and the destination.
            unsafe { walk.gather(start, len, destination) };
            return destination;
        }
        let last = self.slots.len() - 1;
        let destination = destination.filter(|_| self.tail <= last);
        let tail = if destination.is_some() { self.tail } else { last + 1 };
        // SAFETY: each step covers the block, or a part of it, and the caller guarantees that the
        // block is valid.
        unsafe {
            (0..tail).for_each(|index| self.step(index, start, 0..len, None));
            if let Some(destination) = destination {
                let part = len.div_ceil(self.tail_parts.max(1)).max(1);
                for part in (0..len).step_by(part).map(|from| from..len.min(from + part)) {
                    if self.tail_parts > 0 {
                        self.prefetch(len, part.clone(), destination);
                    }
                    for index in tail..=last {
                        self.step(
                            index,
                            start,
                            part.clone(),
                            (index == last).then_some(destination),
                        );
                    }
                }
            }
        }
        self.slots[last].elements
    }

    /// The address of a value's element at this position of the last block.
    pub fn element(&self, value: Value, position: usize) -> *const u8 {
        let slot = &self.slots[value.index()];
        slot.elements.wrapping_add(position * slot.element_size)
    }

    /// Leaves out a value that no other instruction needs.
    pub fn skip(&mut self, value: Value) {
        self.slots[value.index()].action = Action::Nothing;
    }

    /// Records where the caller has computed a value.
    pub fn set_elements(&mut self, value: Value, elements: *const u8) {
        self.slots[value.index()].elements = elements;
    }

    pub fn register(&self, value: Value) -> *mut u8 {
        self.slots[value.index()].register
    }

    /// Runs one instruction on a `part` of the block at `start`. Only a `Compute` action may be
    /// given less than the whole block.
    ///
    /// # Safety
    ///
    /// As for [`evaluate`](Self::evaluate).
    #[inline(always)]
    pub unsafe fn step(
        &mut self,
        index: usize,
        start: usize,
        part: Range<usize>,
        destination: Option<*mut u8>,
    ) {
        let ((earlier, [slot, ..]), len) = (self.slots.split_at_mut(index), part.len()) else {
            unreachable!()
        };
        // SAFETY: registers hold `capacity` elements, and a result's register is never that of
        // one of its operands. The walks and the destination are at least a block long.
        unsafe {
            match &mut slot.action {
                Action::Nothing => {}
                Action::Alias(load) => slot.elements = earlier[*load].elements,
                Action::Fold(fold) => fold.run(start, len, slot.register),
                Action::Load { walk, period, cached } => {
                    if let Some(run) = walk.dense_run(start, len) {
                        slot.elements = run;
                        return;
                    }
                    slot.elements = slot.register;
                    let phase = walk.first_alike(start, len) % *period;
                    if cached.0 != phase || cached.1 < len {
                        walk.gather(start, len, slot.register);
                        *cached = (phase, len);
                    }
                }
                Action::Compute(run, operands) => {
                    let result = destination.unwrap_or(slot.register);
                    let operand =
                        |at: usize| earlier[at].elements.add(part.start * earlier[at].element_size);
                    run(&LoopArgs {
                        len,
                        operands: operands.map(operand),
                        result: result.add(part.start * slot.element_size),
                    });
                    slot.elements = result;
                }
            }
        }
    }

    /// Prefetches a part of a later block, for the destination and for each input that is read
    /// directly from its buffer.
    fn prefetch(&self, len: usize, part: Range<usize>, destination: *mut u8) {
        let prefetch_part = |block: *const u8, size: usize| {
            walk::prefetch(
                block.wrapping_add((BLOCKS_AHEAD * len + part.start) * size),
                part.len() * size,
            );
        };
        let loads = self.slots.iter().filter(|slot| matches!(slot.action, Action::Load { .. }));
        for slot in loads.filter(|slot| slot.elements != slot.register) {
            prefetch_part(slot.elements, slot.element_size);
        }
        prefetch_part(destination, self.slots[self.slots.len() - 1].element_size);
    }

    /// Prefetches a `part` of a later block of each input that is read directly from its buffer. This
    /// is for callers that pass no destination to [`Self::evaluate`].
    pub fn prefetch_inputs(&self, len: usize, part: Range<usize>) {
        const AHEAD_BYTES: usize = 8 << 10;
        if self.tail_parts == 0 {
            return;
        }
        // An input with a short period is already in the cache.
        let is_long =
            |slot: &&Slot| matches!(slot.action, Action::Load { period, .. } if period > 64 * len);
        for slot in self.slots.iter().filter(is_long).filter(|slot| slot.elements != slot.register)
        {
            let ahead = AHEAD_BYTES.max(len * slot.element_size) + part.start * slot.element_size;
            walk::prefetch_to::<2>(
                slot.elements.wrapping_add(ahead),
                part.len() * slot.element_size,
            );
        }
    }

    /// Computes any number of elements into dense memory.
    ///
    /// # Safety
    ///
    /// As for [`Self::evaluate`].
    pub unsafe fn evaluate_into(
        &mut self,
        start: usize,
        len: usize,
        dtype: DType,
        destination: *mut u8,
    ) {
        for done in (0..len).step_by(self.capacity) {
            let count = self.capacity.min(len - done);
            // SAFETY: each block lies within the destination, and fits the registers.
            unsafe {
                let place = destination.add(done * dtype.size());
                let elements = self.evaluate(start + done, count, Some(place));
                if elements != place {
                    place.copy_from_nonoverlapping(elements, count * dtype.size());
                }
            }
        }
    }
}

/// How many threads are worth using to compute `elements` elements of a program.
pub(crate) fn threads_for(program: &Program, elements: usize) -> usize {
    const STEPS_PER_THREAD: usize = 1 << 17;
    elements.saturating_mul(program.instructions.len() * program.depth()) / STEPS_PER_THREAD
}
