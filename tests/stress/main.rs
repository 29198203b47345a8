//! Long runs that look for what the other tests did not think of. By default each is a seeded slice:
//! `STRIDA_STRESS=full` asks for all of it, and `STRIDA_STRESS=3/8` for a third process's share of eight.

#[macro_use]
#[path = "../common/mod.rs"]
mod common;
#[macro_use]
#[path = "../common/functions.rs"]
mod functions;

mod cache;
mod dice;
mod endurance;
mod foreign;
mod fuzz;
mod hard;
mod heap;
mod programs;
#[cfg(feature = "linalg")]
mod scarcity;
mod threads;

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use strida::AnyDevice;

/// The tests take turns, since some watch or limit the memory of the whole process.
fn turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

fn run(test: fn(&AnyDevice) -> common::Outcome, device: &str) -> common::Outcome {
    let _turn = turn();
    test(&device.parse()?)
}

fn setting() -> Option<String> {
    std::env::var("STRIDA_STRESS").ok()
}

fn is_full() -> bool {
    setting().is_some()
}

fn is_share() -> bool {
    setting().is_some_and(|setting| setting != "full")
}

fn rounds(slice: usize, full: usize) -> usize {
    if is_full() { full } else { slice }
}

fn share_of(cases: Range<usize>) -> impl Iterator<Item = usize> {
    let share = setting().filter(|_| is_share()).unwrap_or("1/1".into());
    let (number, count) = share.split_once('/').expect("STRIDA_STRESS is `full` or such as `3/8`");
    cases.skip(number.parse::<usize>().unwrap() - 1).step_by(count.parse().unwrap())
}
