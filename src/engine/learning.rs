//! Which device is faster for one job, size by size.

use std::collections::BTreeMap;
use std::time::Duration;

/// A device is timed this many times in a row, since its first call compiles or finds caches cold.
const RUN: usize = 3;
/// The winner runs this many times as long as one call of the loser takes, before that is tried again.
const PATIENCE: f64 = 100.0;
/// A lead this large is taken to hold for other sizes too: larger for the GPU, smaller for the CPU.
const CLEAR_LEAD: f64 = 2.0;
/// The CPU needs little warming up, so one call settles it if it is this far behind.
const HOPELESS_LEAD: f64 = 8.0;

/// Timing costs a tenth of a microsecond, so a winner quicker than this is timed only every so many calls.
const BRIEF_SECONDS: f64 = 5e-6;
const BRIEF_CALLS: usize = 32;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Side {
    #[default]
    Cpu,
    Gpu,
}

impl Side {
    fn other(self) -> Self {
        if self == Self::Cpu { Self::Gpu } else { Self::Cpu }
    }
}

/// The seconds an element of a device's last calls.
#[derive(Debug, Default)]
struct Samples {
    latest: [f64; RUN],
    count: usize,
}

impl Samples {
    /// Whatever disturbs a call makes it slower, so the least is the truest.
    fn best(&self) -> f64 {
        self.latest[..self.count.min(RUN)].iter().copied().fold(f64::INFINITY, f64::min)
    }
}

/// Sizes within a quarter of an octave.
#[derive(Debug, Default)]
struct Band {
    samples: [Samples; 2],
    smallest: usize,
    /// The side of the last call, and how many in a row it has had.
    streak: (Side, usize),
    /// How many more of that side's calls need no choosing and no timing.
    free_calls: usize,
}

#[derive(Clone, Copy)]
struct Verdict {
    winner: Side,
    /// The loser's time over the winner's.
    lead: f64,
}

impl Band {
    fn verdict(&self) -> Option<Verdict> {
        let [cpu, gpu] = &self.samples;
        let gain = cpu.best() / gpu.best();
        let is_settled =
            gpu.count >= RUN && (cpu.count >= RUN || (cpu.count > 0 && gain >= HOPELESS_LEAD));
        let winner = if gain > 1.0 { Side::Gpu } else { Side::Cpu };
        is_settled.then_some(Verdict { winner, lead: gain.max(gain.recip()) })
    }
}

fn band_of(size: usize) -> u32 {
    // A float's exponent and the two bits below it.
    (size as f32).to_bits() >> 21
}

#[derive(Debug, Default)]
pub(super) struct Job(BTreeMap<u32, Band>);

impl Job {
    /// Counts a call that can go to the last one's side untimed, if this is one.
    pub fn repeat(&mut self, size: usize) -> Option<Side> {
        let band = self.0.get_mut(&band_of(size))?;
        band.free_calls = band.free_calls.checked_sub(1)?;
        band.streak.1 += 1;
        Some(band.streak.0)
    }

    pub fn choose(&self, size: usize, guess: Side) -> Side {
        let (number, unknown) = (band_of(size), Band::default());
        let band = self.0.get(&number).unwrap_or(&unknown);
        let Some(Verdict { winner, lead }) = band.verdict().or_else(|| self.inferred(number))
        else {
            return if band.samples[guess as usize].count < RUN { guess } else { guess.other() };
        };
        let (last, streak) = band.streak;
        let tries_loser = if last == winner {
            streak as f64 >= PATIENCE * lead
        } else {
            (1..RUN).contains(&streak) && (last == Side::Gpu || lead < HOPELESS_LEAD)
        };
        if tries_loser { winner.other() } else { winner }
    }

    /// The clear verdict of the nearest settled size, if it points this way.
    fn inferred(&self, number: u32) -> Option<Verdict> {
        let below = self.0.range(..number).rev().find_map(|(_, band)| band.verdict());
        let above = self.0.range(number..).find_map(|(_, band)| band.verdict());
        let is_clear =
            |side| move |verdict: &Verdict| verdict.winner == side && verdict.lead >= CLEAR_LEAD;
        below.filter(is_clear(Side::Gpu)).xor(above.filter(is_clear(Side::Cpu)))
    }

    pub fn record(&mut self, size: usize, side: Side, time: Duration) {
        let band = self
            .0
            .entry(band_of(size))
            .or_insert_with(|| Band { smallest: size, ..Band::default() });
        let samples = &mut band.samples[side as usize];
        samples.latest[samples.count % RUN] = time.as_secs_f64().max(1e-9) / size.max(1) as f64;
        samples.count += 1;
        band.smallest = band.smallest.min(size);
        band.streak = (side, if band.streak.0 == side { band.streak.1 + 1 } else { 1 });
        let is_brief = time.as_secs_f64() < BRIEF_SECONDS && band.streak.1 > RUN;
        band.free_calls = if is_brief { BRIEF_CALLS } else { 0 };
    }

    pub fn crossover(&self) -> Option<usize> {
        let settled =
            self.0.values().rev().filter_map(|band| Some((band.verdict()?, band.smallest)));
        settled.take_while(|(verdict, _)| verdict.winner == Side::Gpu).last().map(|(_, size)| size)
    }
}

#[cfg(test)]
mod tests {
    use super::{Duration, Job, Side};

    /// The time of some calls, given each side's cost in microseconds, over that of the better side alone.
    fn regret(job: &mut Job, size: usize, calls: usize, costs: [u64; 2]) -> f64 {
        let call = |_| {
            let side = job.repeat(size).unwrap_or_else(|| {
                let side = job.choose(size, Side::Cpu);
                job.record(size, side, Duration::from_micros(costs[side as usize]));
                side
            });
            costs[side as usize]
        };
        (0..calls).map(call).sum::<u64>() as f64 / (calls as u64 * costs[0].min(costs[1])) as f64
    }

    #[test]
    fn the_crossover_of_two_linear_costs_is_found_and_kept_to() {
        // They meet at 10,000 elements.
        let costs = |size: usize| [size as u64 / 100, 90 + size as u64 / 1000];
        let mut job = Job::default();
        for size in [100, 1000, 9000, 12_000, 100_000, 10_000_000] {
            regret(&mut job, size, 6, costs(size));
            assert!(regret(&mut job, size, 5000, costs(size)) <= 1.03, "{size}");
        }
        assert_eq!(job.crossover(), Some(12_000));
        assert_eq!(regret(&mut job, 1 << 30, 6, costs(1 << 30)), 1.0, "a clear lead carries over");
    }

    #[test]
    fn a_slow_first_call_is_forgiven_and_a_change_is_noticed() {
        let mut job = Job::default();
        job.record(1000, Side::Gpu, Duration::from_secs(1));
        regret(&mut job, 1000, 6, [100, 50]);
        assert_eq!(regret(&mut job, 1000, 50, [100, 50]), 1.0);
        // The winner slows down, and later the loser recovers.
        regret(&mut job, 1000, 4, [100, 300]);
        assert_eq!((job.choose(1000, Side::Gpu), job.crossover()), (Side::Cpu, None));
        regret(&mut job, 1000, 310, [100, 50]);
        assert_eq!(job.crossover(), Some(1000));
    }
}
