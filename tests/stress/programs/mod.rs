//! Random programs, run step by step on a device and on a plain reference.
//!
//! A structure fixes the operations, types, layouts and kinds of extent, and so most of the kernels.
//! Each draw of it has its own extents, data, scalars and indices.

#[macro_use]
mod variable;

mod cut;
mod formulas;
mod inputs;
mod operations;
mod plain;
mod value;

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;

use strida::prelude::*;

pub use self::formulas::contraction;
use self::operations::{GROUPS, Operation};
pub use self::plain::Plain;
pub use self::value::Value;
use self::variable::ALL_TYPES;
pub use self::variable::{Untyped, Variable};
use crate::common::Outcome;
use crate::dice::Dice;
use crate::{is_full, is_share, share_of};

on_every_device!(random_programs_agree_with_the_reference);

#[derive(Default)]
struct Tally {
    steps: usize,
    compared: usize,
    open: usize,
    covered: BTreeSet<(&'static str, String)>,
}

pub struct Program<'a> {
    device: &'a AnyDevice,
    structure: Dice,
    draw: Dice,
    /// Results that are still held. All are compared at the end, so a write must not have changed them.
    live: Vec<Variable>,
    trace: Vec<String>,
    tally: &'a mut Tally,
}

impl Program<'_> {
    fn run(&mut self, structure: usize, draw: usize) -> Outcome {
        for step in 0..3 + structure % 6 {
            // A draw that takes another turn in one step does not disturb the next.
            (self.structure, self.draw) =
                (Dice::new(&[structure, step]), Dice::new(&[structure, step, draw]));
            let groups: Vec<_> =
                GROUPS.iter().flat_map(|&(weight, group)| vec![group; weight]).collect();
            let group = self.structure.pick(&groups);
            let row = self.structure.below(group.len());
            self.step(&group[row])?;
        }
        self.trace.push("the end".into());
        std::mem::take(&mut self.live).iter_mut().try_for_each(|result| self.compare(result))
    }

    fn step(&mut self, operation: &Operation) -> Outcome {
        let x = self.operand(operation)?;
        let dtype = x.dtype();
        self.trace.push(format!("{} of {dtype} {:?}", operation.name, x.shape));
        let Some(mut result) = (operation.run)(self, x)? else { return Ok(()) };
        self.tally.steps += 1;
        self.tally.covered.insert((operation.name, dtype.to_string()));
        let result_type = result.dtype();
        result.plain = result.map(|value| value.cast(result_type));
        let is_unwieldy = result.rank() > 6 || result.len() > 1 << 20;
        if is_unwieldy || result.values.iter().any(|value| matches!(value, Value::Near(..))) {
            self.compare(&mut result)?;
        }
        self.live.extend((!is_unwieldy).then_some(result));
        Ok(())
    }

    /// Mostly the last result, and mostly moved, so that it fuses and its storage can be reused.
    fn operand(&mut self, operation: &Operation) -> strida::Result<Variable> {
        let dtype = self.structure.pick(operation.types);
        let back = self.structure.pick(&[1, 1, 1, 1, 2]);
        let (keeps, casts) = (self.structure.one_in(4), self.structure.one_in(6));
        let earlier = self
            .live
            .len()
            .checked_sub(back)
            .filter(|&at| self.live[at].rank() >= operation.least_rank);
        let Some(at) = earlier else {
            let rank = self
                .structure
                .pick(&[0, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 5])
                .max(operation.least_rank);
            let room = match self.structure.below(400) {
                0 => 600_000,
                1..8 => 100_000,
                _ => 5000,
            };
            let shape = self.shape(rank, room);
            return self.leaf(dtype, &shape);
        };
        let x = if keeps { self.live[at].clone() } else { self.live.remove(at) };
        Ok(if casts || !operation.types.contains(&x.dtype()) { x.cast(dtype) } else { x })
    }

    /// From here on the reference has the device's bits, which fusing the same work again must not change.
    fn compare(&mut self, result: &mut Variable) -> Outcome {
        let (actual, dtype) = (result.tensor.read()?, result.dtype());
        if actual.shape != result.shape {
            return Err(format!("the shape is {:?}, not {:?}", actual.shape, result.shape).into());
        }
        for (at, (&expected, &actual)) in result.values.iter().zip(&actual.values).enumerate() {
            match expected.admits(actual, dtype) {
                Some(true) => self.tally.compared += 1,
                None => self.tally.open += 1,
                Some(false) => {
                    let shape = &result.shape;
                    return Err(format!(
                        "element {at} of {dtype} {shape:?} is {actual:?}, not {expected:?}"
                    )
                    .into());
                }
            }
        }
        result.plain = actual;
        Ok(())
    }
}

/// The first draw that disagrees, described.
fn disagreement(
    device: &AnyDevice,
    structure: usize,
    draws: usize,
    tally: &mut Tally,
) -> Option<String> {
    (0..draws).find_map(|draw| {
        let (live, trace, tally) = (Vec::new(), Vec::new(), &mut *tally);
        let mut program =
            Program { device, structure: Dice::new(&[]), draw: Dice::new(&[]), live, trace, tally };
        let outcome = catch_unwind(AssertUnwindSafe(|| program.run(structure, draw)));
        let fault = outcome.unwrap_or_else(|_| Err("it panicked".into())).err()?;
        let trace = program.trace.join("; ");
        Some(format!("structure {structure}, draw {draw}: {fault}\n    {trace}"))
    })
}

/// The threads are not rayon's, so that the host can still share an operation among those.
fn run_programs(
    device: &AnyDevice,
    structures: impl Iterator<Item = usize> + Send,
    draws: usize,
) -> Tally {
    let structures = Mutex::new(structures);
    let work = || {
        let (mut tally, next) = (Tally::default(), || structures.lock().unwrap().next());
        let failures = std::iter::from_fn(next)
            .filter_map(|structure| disagreement(device, structure, draws, &mut tally));
        (Vec::from_iter(failures), tally)
    };
    let (mut failures, mut total) = (Vec::new(), Tally::default());
    std::thread::scope(|scope| {
        for thread in Vec::from_iter((0..rayon::current_num_threads()).map(|_| scope.spawn(work))) {
            let (found, tally) = thread.join().unwrap();
            failures.extend(found);
            total.steps += tally.steps;
            total.compared += tally.compared;
            total.open += tally.open;
            total.covered.extend(tally.covered);
        }
    });
    let (count, first) = (failures.len(), &failures[..failures.len().min(30)]);
    assert!(count == 0, "{count} structures disagree:\n{}", first.join("\n"));
    total
}

/// Each row of the table, with each type that it takes.
fn all_cases() -> impl Iterator<Item = (&'static str, String)> {
    let operations = GROUPS.iter().flat_map(|group| group.1);
    operations.flat_map(|row| row.types.iter().map(|dtype| (row.name, dtype.to_string())))
}

fn random_programs_agree_with_the_reference(device: &AnyDevice) -> Outcome {
    let (structures, draws) = match (device, is_full()) {
        (AnyDevice::Cpu, true) => (100_000, 1),
        (AnyDevice::Cpu, false) => (10_000, 1),
        (_, true) => (1000, 100),
        (AnyDevice::OpenCl(_), false) => (12, 10),
        (_, false) => (25, 10),
    };
    let Tally { steps, compared, open, covered } =
        run_programs(device, share_of(0..structures), draws);
    let names: BTreeSet<_> = covered.iter().map(|case| case.0).collect();
    let (compiles, cases) = (device.metrics().compiles, BTreeSet::from_iter(all_cases()));
    println!(
        "{device}: {steps} steps, {compared} elements agree, {open} are open, {compiles} compiles"
    );
    let unused =
        BTreeSet::from_iter(cases.iter().map(|case| case.0).filter(|name| !names.contains(name)));
    println!(
        "{} of {} pairs of operation and type; unused: {unused:?}",
        covered.len(),
        cases.len()
    );
    assert!(is_share() || open < compared / 20, "too many results could have been anything");
    if *device == AnyDevice::Cpu && !is_share() {
        let missed = cases.iter().filter(|case| {
            if is_full() { !covered.contains(case) } else { !names.contains(case.0) }
        });
        assert_eq!(Vec::from_iter(missed), Vec::<&(&str, String)>::new(), "these never ran");
    }
    Ok(())
}

#[test]
fn the_table_has_every_operation_of_the_api() {
    const COMPUTE_NOTHING: &str = "as_array as_array_mut as_slice device dtype into_array is_col_major \
        is_col_major_contiguous is_contiguous is_empty is_matrix is_pinned is_row_major is_row_major_contiguous \
        is_square_matrix is_vector iter layout numel rank shape strides";
    const NEED_ONE_KIND_OF_DEVICE: &str =
        "cuda from_device_ptr into_dlpack_on map pinned with_device_ptr with_device_ptr_mut";
    const IN_EVERY_PROGRAM: &str = "from_dlpack from_vec into_dlpack to_vec";
    let excused = [COMPUTE_NOTHING, NEED_ONE_KIND_OF_DEVICE, IN_EVERY_PROGRAM].join(" ");
    let known: BTreeSet<_> = all_cases().map(|case| case.0).chain(excused.split(' ')).collect();
    let public = Vec::from_iter(include_str!("public_operations.txt").lines());
    assert!(public.len() > 200, "the listing was not understood");
    assert_eq!(Vec::from_iter(public.into_iter().filter(|name| !known.contains(name))), [""; 0]);
    assert_eq!(BTreeSet::from_iter(all_cases().map(|case| case.1)).len(), ALL_TYPES.len());
}
