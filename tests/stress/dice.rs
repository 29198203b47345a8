//! Seeded choices, so that every run is the same and a failure can be replayed.

use std::ops::Range;

use rand_philox::splitmix64;

pub struct Dice(u64);

impl Dice {
    pub fn new(seeds: &[usize]) -> Self {
        Self(seeds.iter().fold(0, |state, &seed| splitmix64(state ^ seed as u64)))
    }

    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(1);
        splitmix64(self.0)
    }

    pub fn below(&mut self, count: usize) -> usize {
        (self.bits() % count as u64) as usize
    }

    pub fn within(&mut self, range: Range<isize>) -> isize {
        range.start + self.below(range.len()) as isize
    }

    /// From -1 to 1.
    pub fn fraction(&mut self) -> f64 {
        self.bits() as i64 as f64 / i64::MAX as f64
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    pub fn order(&mut self, len: usize) -> Vec<usize> {
        let mut order: Vec<usize> = (0..len).collect();
        order.sort_by_cached_key(|_| self.bits());
        order
    }
}
