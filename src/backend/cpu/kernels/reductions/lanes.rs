//! The inner loops of a reduction. An array of accumulators, called lanes, takes in several rows of
//! a narrow panel at once, or one row of a wide one.

use super::folds::Fold;
use crate::backend::cpu::interpreter::simd::{with_narrow_simd, with_simd};
use crate::backend::walk::prefetch_ahead;
use crate::base::dtype::{DType, Element};
use crate::ir::Reducer;

/// The lanes of a narrow panel: enough to hide the latency of an addition.
pub(super) const LANES: usize = 64;
const FEW_LANES: usize = 8;
/// How many elements a lane takes in one after another.
pub(super) const SERIAL_STEPS: usize = 32;

/// The type that the lanes take in.
#[inline]
pub(crate) fn working_type(reducer: Reducer, input: DType) -> DType {
    match (reducer, reducer.working_type(input)) {
        // Each lane holds a 64-bit position beside its value, so narrow integers would gain nothing.
        (Reducer::ArgMin | Reducer::ArgMax, own) if !own.is_float() && own != DType::U64 => {
            DType::I64
        }
        // These are rare, and each type adds to the build time.
        (_, DType::I8) => DType::I16,
        (_, DType::U32) => DType::I64,
        (_, own) => own,
    }
}

/// How many rows the lanes take in at once.
#[inline]
pub(super) fn ways_for(rows: usize, columns: usize) -> usize {
    let ways = (if is_short(rows, columns) { FEW_LANES } else { LANES } / columns).min(rows / 4);
    if ways * columns >= FEW_LANES { 1 << ways.ilog2() } else { 1 }
}

/// Whether a panel is a single column that [`fold_short`] takes.
#[inline]
pub(super) fn is_short(rows: usize, columns: usize) -> bool {
    columns == 1 && rows < 256
}

/// Reduces each `len` elements to one of `states`. The order is that of [`push_rows`] and
/// [`merge_ways`], but their setup would take longer than so few elements do.
pub(super) fn fold_short<F: Fold>(states: &mut [F::State], elements: &[F::Input], len: usize) {
    for (state, run) in states.iter_mut().zip(elements.chunks_exact(len)) {
        if let Some(found) = F::push_run(F::empty(), run, 0) {
            *state = found;
        } else if const { !matches!(F::Input::DTYPE, DType::F32 | DType::F64) }
            || ways_for(len, 1) == 1
        {
            // Integers give the same result in any order.
            *state = run.iter().fold(F::empty(), |state, &x| F::push(state, x, 0));
        } else {
            let (mut lanes, (steps, rest)) =
                ([F::empty(); FEW_LANES], run.as_chunks::<FEW_LANES>());
            for step in steps {
                for at in 0..FEW_LANES {
                    lanes[at] = F::push(lanes[at], step[at], 0);
                }
            }
            for (at, lane) in lanes.iter_mut().enumerate() {
                if let Some(&x) = rest.get(at) {
                    *lane = F::push(*lane, x, 0);
                }
            }
            for half in [4, 2, 1] {
                for at in 0..half {
                    lanes[at] = F::merge(lanes[at], lanes[at + half]);
                }
            }
            *state = lanes[0];
        }
    }
}

/// Adds rows to the lanes. Each lane is given the number of the first row of its step as the
/// position, and [`merge_ways`] later adds the lane's offset within the step.
#[inline(never)]
pub(super) fn push_rows<F: Fold>(
    lanes: &mut [F::State],
    mut elements: &[F::Input],
    first_row: usize,
    ways: usize,
) {
    // With a lane for each way, the rows are single elements, and lane 0 has no offset to add.
    if lanes.len() == ways
        && !elements.is_empty()
        && let Some(state) = F::push_run(lanes[0], elements, first_row)
    {
        lanes[0] = state;
        return;
    }
    // A single lane of integers is too short and rare to need a loop of its own.
    if const { matches!(F::Output::DTYPE, DType::F32 | DType::F64) }
        && let [lane] = lanes
    {
        *lane =
            elements.iter().zip(first_row..).fold(*lane, |state, (&x, row)| F::push(state, x, row));
        return;
    }
    if let (LANES, (steps @ [_, _, ..], rest)) = (lanes.len(), elements.as_chunks::<LANES>())
        && F::push_steps(lanes, steps)
    {
        elements = rest;
    }
    // A full set of plain lanes fits the registers, where a step need not wait for a store. Only the
    // most common types get this second loop, to save build time.
    if const { matches!(F::Input::DTYPE, DType::F32 | DType::F64 | DType::U64) }
        && const { size_of::<F::State>() == size_of::<F::Input>() }
        && let Ok(all) = <&mut [F::State; LANES]>::try_from(&mut *lanes)
        && elements.len() >= 2 * LANES
    {
        return with_simd(
            #[inline(always)]
            || *all = push_held::<F, false>(*all, [elements; 2], false),
        );
    }
    macro_rules! push_steps {
        ($with_simd:ident) => {
            $with_simd(
                #[inline(always)]
                || {
                    for (step, run) in elements.chunks(lanes.len()).enumerate() {
                        for at in 0..run.len().min(lanes.len()) {
                            lanes[at] = F::push(lanes[at], run[at], first_row + step * ways);
                        }
                    }
                },
            )
        };
    }
    // Only the larger states of floats take enough arithmetic to gain from AVX-512.
    if const {
        matches!(F::Output::DTYPE, DType::F32 | DType::F64)
            && size_of::<F::State>() > size_of::<F::Input>()
    } {
        push_steps!(with_simd);
    } else {
        push_steps!(with_narrow_simd);
    }
}

/// Like [`push_rows`], for the products of two runs.
#[inline(never)]
pub(super) fn push_products<F: Fold>(lanes: &mut [F::State], x: &[F::Input], y: &[F::Input]) {
    if let Ok(all) = <&mut [F::State; LANES]>::try_from(&mut *lanes) {
        return with_simd(
            #[inline(always)]
            || *all = push_held::<F, true>(*all, [x, y], false),
        );
    }
    with_narrow_simd(
        #[inline(always)]
        || {
            for (x, y) in x.chunks(lanes.len()).zip(y.chunks(lanes.len())) {
                for (lane, (&x, &y)) in lanes.iter_mut().zip(x.iter().zip(y)) {
                    *lane = F::push_product(*lane, x, y);
                }
            }
        },
    );
}

/// Gives `x` to a full set of lanes, which stay in the registers. With `MULTIPLIES`, it gives them the
/// products with `y`.
#[inline(always)]
pub(super) fn push_held<F: Fold, const MULTIPLIES: bool>(
    mut held: [F::State; LANES],
    [x, y]: [&[F::Input]; 2],
    prefetches: bool,
) -> [F::State; LANES] {
    let read_ahead =
        |step: &[F::Input; LANES]| prefetch_ahead(step.as_ptr().cast(), size_of_val(step));
    let push =
        |state, x, y| if MULTIPLIES { F::push_product(state, x, y) } else { F::push(state, x, 0) };
    let ((x_steps, x_rest), (y_steps, y_rest)) = (x.as_chunks::<LANES>(), y.as_chunks::<LANES>());
    for (x, y) in x_steps.iter().zip(y_steps) {
        if prefetches {
            read_ahead(x);
            MULTIPLIES.then(|| read_ahead(y));
        }
        for at in 0..LANES {
            held[at] = push(held[at], x[at], y[at]);
        }
    }
    if x_rest.is_empty() {
        return held;
    }
    // A loop of unknown length works in memory, so it gets a copy of the lanes.
    let mut lanes = held;
    for (lane, (&x, &y)) in lanes.iter_mut().zip(x_rest.iter().zip(y_rest)) {
        *lane = push(*lane, x, y);
    }
    lanes
}

/// Merges a full set of lanes into one state. With known lengths, the halves need no loops or calls.
#[inline(always)]
pub(super) fn halve_lanes<F: Fold>(mut lanes: [F::State; LANES]) -> F::State {
    macro_rules! halve {
        ($($half:literal)+) => {
            $((0..$half).for_each(|at| lanes[at] = F::merge(lanes[at], lanes[at + $half]));)+
        };
    }
    halve!(32 16 8 4 2 1);
    lanes[0]
}

#[inline(never)]
pub(super) fn merge_lanes<F: Fold>(lanes: &mut [F::State], others: &[F::State]) {
    for at in 0..lanes.len().min(others.len()) {
        lanes[at] = F::merge(lanes[at], others[at]);
    }
}

/// Halves the lanes until the first `width` of them hold one column each.
#[inline(never)]
pub(super) fn merge_ways<F: Fold>(mut lanes: &mut [F::State], width: usize) {
    // A row that is computed a block at a time ends here.
    if const {
        matches!(F::Output::DTYPE, DType::F32 | DType::F64)
            && size_of::<F::State>() <= 2 * size_of::<F::Input>()
    } && let (Ok(all), 1) = (<&mut [F::State; LANES]>::try_from(&mut *lanes), width)
    {
        return with_simd(
            #[inline(always)]
            || all[0] = halve_lanes::<F>(*all),
        );
    }
    while lanes.len() > width {
        let half = lanes.len() / 2;
        let (first, second) = lanes.split_at_mut(half);
        for lane in &mut *second {
            *lane = F::shifted(*lane, half / width);
        }
        merge_lanes::<F>(first, second);
        lanes = first;
    }
}
