//! Adds weights into bins. Each thread has bins of its own, and all sums are of integers, so the
//! result does not depend on the threads. `kernels/fused/tally.c` is the GPU version.

use std::slice;
use std::sync::{Mutex, PoisonError};

use crate::backend::api::indexing::Tally;
use crate::backend::api::jobs::Job;
use crate::backend::cpu::interpreter::evaluator::{Evaluator, walk_inputs};
use crate::backend::cpu::kernels::write_row;
use crate::backend::threads;
use crate::base::alloc::try_zeros;
use crate::base::dtype::{DType, with_types};
use crate::base::error::Result;
use crate::base::layout::Dims;
use crate::base::lock::lock;

const BLOCK: usize = 512;
const TASK_LEN: usize = 64 * BLOCK;

pub(crate) fn run(job: &Job<Tally>) -> Result<()> {
    let sums = match job.weights {
        None => fold(job, 1, &add_words, &|sums, _, bins| {
            bins.iter().for_each(|&bin| sums[bin as usize] += 1)
        })?,
        Some(weights) if weights.dtype.is_float() => {
            return with_types!(weights.dtype.bits(), W => {
                // SAFETY: the job has this row, with elements of this size.
                add_floats::<W>(job, unsafe { weights.row(0) })
            }; U32 u32, U64 u64);
        }
        Some(weights) => {
            // SAFETY: the job has this row of 64-bit integers.
            let weights = unsafe { weights.row::<u64>(0) };
            fold(job, 1, &add_words, &|sums, start, bins| {
                for (&bin, &weight) in bins.iter().zip(&weights[start..]) {
                    sums[bin as usize] = sums[bin as usize].wrapping_add(weight);
                }
            })?
        }
    };
    // SAFETY: the job's target has a 64-bit integer for each bin.
    unsafe { write_row(job.target, 0, sums[..job.bins].iter().copied()) };
    Ok(())
}

fn add_words(sum: &mut [u64], other: &[u64]) {
    sum[0] = sum[0].wrapping_add(other[0]);
}

/// Takes a thread's bins, the position of a block, and the bin of each key in the block.
type Push<'a> = dyn Fn(&mut [u64], usize, &[u32]) + Sync + 'a;

/// Runs `push` on every block of keys, and then merges the threads' bins, each of `words` words.
/// One further bin collects the keys that are in none.
fn fold(
    job: &Job<Tally>,
    words: usize,
    merge: &(dyn Fn(&mut [u64], &[u64]) + Sync),
    push: &Push,
) -> Result<Vec<u64>> {
    let walks = walk_inputs(job.keys, &(0..job.keys.shape.len()).collect::<Dims>());
    let len: usize = job.keys.shape.iter().product();
    let all = Mutex::new(Vec::new());
    threads::try_parallel_for(len.div_ceil(TASK_LEN), len / (4 * job.bins), &|tasks| {
        let mut own = try_zeros((job.bins + 1) * words)?;
        let (mut evaluator, mut bins) = (Evaluator::new(job.keys, &walks, BLOCK), [0; BLOCK]);
        for start in
            tasks.flat_map(|task| (task * TASK_LEN..len.min((task + 1) * TASK_LEN)).step_by(BLOCK))
        {
            let bins = &mut bins[..BLOCK.min(len - start)];
            // SAFETY: the block lies within the program's shape, and has a key for each of `bins`.
            unsafe { find_bins(job, evaluator.evaluate(start, bins.len(), None), bins) };
            evaluator.prefetch_inputs(bins.len(), 0..bins.len());
            push(&mut own, start, bins);
        }
        let all = &mut *lock(&all);
        own.chunks_mut(words).zip(all.chunks(words)).for_each(|(own, other)| merge(own, other));
        *all = own;
        Ok(())
    })?;
    Ok(all.into_inner().unwrap_or_else(PoisonError::into_inner))
}

/// # Safety
///
/// `keys` must have an element of the job's key type for each of `bins`.
#[allow(clippy::unnecessary_cast, reason = "one body serves all types")]
unsafe fn find_bins(job: &Job<Tally>, keys: *const u8, bins: &mut [u32]) {
    let Some(edges) = &job.edges else {
        // SAFETY: without edges, the keys are `i64`.
        let keys = unsafe { slice::from_raw_parts(keys.cast::<u64>(), bins.len()) };
        return bins
            .iter_mut()
            .zip(keys)
            .for_each(|(bin, &key)| *bin = key.min(job.bins as u64) as u32);
    };
    with_types!(edges.dtype, T => {
        // SAFETY: the keys have the type of the edges, of which the job has one row.
        let (keys, edges) = unsafe { (slice::from_raw_parts(keys.cast::<T>(), bins.len()), edges.row::<T>(0)) };
        let (first, last, count) = (edges[0], edges[job.bins], job.bins as u32);
        // Edges are usually evenly spaced, so the search starts with a guess that assumes it.
        let scale = f64::from(count) / (last as f64 - first as f64);
        for (bin, &x) in bins.iter_mut().zip(keys) {
            let guess = (((x as f64 - first as f64) * scale) as u32).min(count - 1);
            *bin = if edges[guess as usize] <= x && x < edges[guess as usize + 1] {
                guess
            } else if (first..=last).contains(&x) {
                edges[1..job.bins].partition_point(|&edge| edge <= x) as u32
            } else {
                count
            };
        }
    }; F32 f32, F64 f64, I64 i64, U64 u64);
}

/// The layout of a float's bits.
struct Format {
    sign_bit: u32,
    fraction_bits: u32,
    /// The biased exponent of the infinities and NaN.
    not_finite: u64,
}

impl Format {
    const fn of_size(bytes: usize) -> Self {
        let (sign_bit, fraction_bits) = if bytes == 4 { (31, 23) } else { (63, 52) };
        Self { sign_bit, fraction_bits, not_finite: (1 << (sign_bit - fraction_bits)) - 1 }
    }

    /// The biased exponent, which is 1 for a subnormal number too. It is 0 only for -0, which
    /// changes no sum.
    #[inline(always)]
    fn exponent(&self, bits: u64) -> u64 {
        (bits >> self.fraction_bits & self.not_finite).max(u64::from(bits != 1 << self.sign_bit))
    }

    /// The float as a fixed-point number, in a bin whose largest exponent is `largest`.
    #[inline(always)]
    fn term(&self, bits: u64, largest: u64) -> i128 {
        let (exponent, implied) =
            (bits >> self.fraction_bits & self.not_finite, 1 << self.fraction_bits);
        let (fraction, sign) = (bits & (implied - 1), bits >> self.sign_bit);
        if largest == self.not_finite {
            // The two halves only count the terms that go up and down without end. NaN does both.
            let goes = |way: u64| i128::from(exponent == largest && (sign == way || fraction != 0));
            return goes(0) | goes(1) << 64;
        }
        let digits = i128::from(if exponent > 0 { fraction | implied } else { fraction });
        let below = (largest - self.exponent(bits)).min(127);
        let size = digits << (Tally::KEPT_BITS - self.fraction_bits - 1) >> below;
        (size ^ -i128::from(sign)) + i128::from(sign)
    }
}

fn wide(words: &[u64]) -> i128 {
    i128::from(words[1]) << 64 | i128::from(words[0])
}

fn add_wide(words: &mut [u64], term: i128) {
    let sum = wide(words).wrapping_add(term);
    (words[0], words[1]) = (sum as u64, (sum >> 64) as u64);
}

/// `W` carries the bits of the weights.
fn add_floats<W: Copy + Into<u64> + Sync>(job: &Job<Tally>, weights: &[W]) -> Result<()> {
    let format = || const { Format::of_size(size_of::<W>()) };
    let raise = |own: &mut [u64], other: &[u64]| own[0] = own[0].max(other[0]);
    let largest = fold(job, 1, &raise, &|largest, start, bins| {
        for (&bin, &weight) in bins.iter().zip(&weights[start..]) {
            raise(&mut largest[bin as usize..], &[format().exponent(weight.into())]);
        }
    })?;
    let sums = fold(job, 2, &|own, other| add_wide(own, wide(other)), &|sums, start, bins| {
        for (&bin, &weight) in bins.iter().zip(&weights[start..]) {
            add_wide(
                &mut sums[2 * bin as usize..],
                format().term(weight.into(), largest[bin as usize]),
            );
        }
    })?;

    let dtype = if size_of::<W>() == 4 { DType::F32 } else { DType::F64 };
    let rounded = sums.chunks(2).zip(&largest[..job.bins]).map(|(words, &largest)| {
        if largest == format().not_finite {
            return [(words[0], f64::INFINITY), (words[1], f64::NEG_INFINITY)]
                .iter()
                .fold(0.0, |sum, &(count, end)| if count > 0 { sum + end } else { sum });
        }
        let sum =
            if dtype == DType::F32 { f64::from(wide(words) as f32) } else { wide(words) as f64 };
        let exponent =
            largest as i32 - (format().not_finite / 2) as i32 - (Tally::KEPT_BITS - 1) as i32;
        if largest == 0 { -0.0 } else { libm::ldexp(sum, exponent) }
    });
    // SAFETY: the job's target has a float of this type for each bin.
    unsafe {
        match dtype {
            DType::F32 => write_row(job.target, 0, rounded.map(|sum| sum as f32)),
            _ => write_row(job.target, 0, rounded),
        }
    }
    Ok(())
}
