//! Learns which device is faster for one job at each input size.
//!
//! Sizes are grouped into bands, four per doubling. In a new band, each device is timed for a few
//! calls, and the faster one then gets the band's calls. The slower device is retried occasionally,
//! in case conditions have changed. A band with too few timings borrows the verdict of the nearest
//! measured band, if that verdict is clear enough.

use std::collections::BTreeMap;
use std::time::Duration;

/// Each device is timed for this many calls in a row, because its first call may compile kernels or
/// find the caches cold.
const TRIAL_CALLS: usize = 3;
/// The slower device is retried once the faster one has run for this many times the duration of one
/// call on the slower device.
const RETRY_RATIO: f64 = 100.0;
/// If the GPU was at least this many times faster at one size, it is used for larger sizes without
/// trials. The same holds for the CPU and smaller sizes.
const CLEAR_SPEEDUP: f64 = 2.0;
/// The CPU needs little warm-up, so one CPU timing is enough if it is this many times slower than
/// the GPU.
const DECISIVE_SPEEDUP: f64 = 8.0;

/// Timing a call costs about 0.1 µs. So after a call shorter than this, the next `UNTIMED_CALLS`
/// calls are not timed.
const SHORT_CALL_SECONDS: f64 = 5e-6;
const UNTIMED_CALLS: usize = 32;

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

/// The latest timings of one device, in seconds per element.
#[derive(Debug, Default)]
struct Samples {
    latest: [f64; TRIAL_CALLS],
    count: usize,
}

impl Samples {
    /// Returns the minimum, which is the best estimate because noise only makes a call slower.
    fn best(&self) -> f64 {
        self.latest[..self.count.min(TRIAL_CALLS)].iter().copied().fold(f64::INFINITY, f64::min)
    }
}

/// The timings for one band of sizes. There are four bands per doubling of the size.
#[derive(Debug, Default)]
struct Band {
    samples: [Samples; 2],
    smallest: usize,
    /// The device of the last call, and the number of consecutive calls that it has run.
    streak: (Side, usize),
    /// The number of further calls that go to that device without being timed.
    untimed_calls: usize,
}

#[derive(Clone, Copy)]
struct Verdict {
    winner: Side,
    /// The slower device's time divided by the faster device's time.
    speedup: f64,
}

impl Band {
    fn verdict(&self) -> Option<Verdict> {
        let [cpu, gpu] = &self.samples;
        let gain = cpu.best() / gpu.best();
        let is_decided = gpu.count >= TRIAL_CALLS
            && (cpu.count >= TRIAL_CALLS || (cpu.count > 0 && gain >= DECISIVE_SPEEDUP));
        let winner = if gain > 1.0 { Side::Gpu } else { Side::Cpu };
        is_decided.then_some(Verdict { winner, speedup: gain.max(gain.recip()) })
    }
}

fn band_of(size: usize) -> u32 {
    // Keep the exponent and the top two bits of the mantissa.
    (size as f32).to_bits() >> 21
}

#[derive(Debug, Default)]
pub(super) struct Job(BTreeMap<u32, Band>);

impl Job {
    /// If this size has untimed calls left, uses one up and returns the device of the previous
    /// call.
    pub fn repeat(&mut self, size: usize) -> Option<Side> {
        let band = self.0.get_mut(&band_of(size))?;
        band.untimed_calls = band.untimed_calls.checked_sub(1)?;
        band.streak.1 += 1;
        Some(band.streak.0)
    }

    pub fn choose(&self, size: usize, guess: Side) -> Side {
        let (number, unknown) = (band_of(size), Band::default());
        let band = self.0.get(&number).unwrap_or(&unknown);
        let Some(Verdict { winner, speedup }) = band.verdict().or_else(|| self.inferred(number))
        else {
            return if band.samples[guess as usize].count < TRIAL_CALLS {
                guess
            } else {
                guess.other()
            };
        };
        let (last, streak) = band.streak;
        let tries_loser = if last == winner {
            streak as f64 >= RETRY_RATIO * speedup
        } else {
            (1..TRIAL_CALLS).contains(&streak) && (last == Side::Gpu || speedup < DECISIVE_SPEEDUP)
        };
        if tries_loser { winner.other() } else { winner }
    }

    /// Borrows a verdict from the nearest measured bands: a clear GPU win at a smaller size, or a
    /// clear CPU win at a larger size. Returns `None` if there are both or neither.
    fn inferred(&self, number: u32) -> Option<Verdict> {
        let below = self.0.range(..number).rev().find_map(|(_, band)| band.verdict());
        let above = self.0.range(number..).find_map(|(_, band)| band.verdict());
        let is_clear = |side| {
            move |verdict: &Verdict| verdict.winner == side && verdict.speedup >= CLEAR_SPEEDUP
        };
        below.filter(is_clear(Side::Gpu)).xor(above.filter(is_clear(Side::Cpu)))
    }

    pub fn record(&mut self, size: usize, side: Side, time: Duration) {
        let band = self
            .0
            .entry(band_of(size))
            .or_insert_with(|| Band { smallest: size, ..Band::default() });
        let samples = &mut band.samples[side as usize];
        samples.latest[samples.count % TRIAL_CALLS] =
            time.as_secs_f64().max(1e-9) / size.max(1) as f64;
        samples.count += 1;
        band.smallest = band.smallest.min(size);
        band.streak = (side, if band.streak.0 == side { band.streak.1 + 1 } else { 1 });
        let is_short = time.as_secs_f64() < SHORT_CALL_SECONDS && band.streak.1 > TRIAL_CALLS;
        band.untimed_calls = if is_short { UNTIMED_CALLS } else { 0 };
    }

    pub fn crossover(&self) -> Option<usize> {
        let decided =
            self.0.values().rev().filter_map(|band| Some((band.verdict()?, band.smallest)));
        decided.take_while(|(verdict, _)| verdict.winner == Side::Gpu).last().map(|(_, size)| size)
    }
}

#[cfg(test)]
mod tests {
    use super::{Duration, Job, Side};

    /// Simulates calls with the given costs in microseconds. Returns their total time divided by
    /// the time of always using the faster device.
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
        // The two costs are equal at 10,000 elements.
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
