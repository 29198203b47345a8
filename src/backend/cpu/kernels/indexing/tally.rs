//! Adds weights into bins. Each thread has bins of its own, and all sums are of integers, so the
//! result does not depend on the threads. `kernels/fused/tally.c` is the GPU version.

use std::slice;
use std::sync::{Mutex, PoisonError};

use super::edges::Edges;
use crate::backend::api::indexing::Tally;
use crate::backend::api::jobs::Job;
use crate::backend::cpu::interpreter::evaluator::{Evaluator, walk_inputs};
use crate::backend::cpu::interpreter::simd::with_simd;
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
    // SAFETY: it is given the blocks of the job's program of keys.
    let (find_bins, all) = (unsafe { bin_finder(job) }, Mutex::new(Vec::new()));
    threads::try_parallel_for(len.div_ceil(TASK_LEN), len / (4 * job.bins), &|tasks| {
        let mut own = try_zeros((job.bins + 1) * words)?;
        let (mut evaluator, mut bins) = (Evaluator::new(job.keys, &walks, BLOCK), [0; BLOCK]);
        for start in
            tasks.flat_map(|task| (task * TASK_LEN..len.min((task + 1) * TASK_LEN)).step_by(BLOCK))
        {
            let bins = &mut bins[..BLOCK.min(len - start)];
            // SAFETY: the block lies within the program's shape.
            find_bins(unsafe { evaluator.evaluate(start, bins.len(), None) }, bins);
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

/// Takes the address of a block of the job's keys, and writes the bin of each.
type FindBins<'a> = dyn Fn(*const u8, &mut [u32]) + Sync + 'a;

/// # Safety
///
/// The result must be given an element of the job's key type for each bin that it is to write.
unsafe fn bin_finder<'a>(job: &'a Job<Tally>) -> Box<FindBins<'a>> {
    let Some(edges) = &job.edges else {
        let count = job.bins as u64;
        return Box::new(move |keys, bins| {
            // SAFETY: without edges, the keys are `i64`.
            let keys = unsafe { slice::from_raw_parts(keys.cast::<u64>(), bins.len()) };
            with_simd(
                #[inline(always)]
                move || {
                    bins.iter_mut().zip(keys).for_each(|(bin, &key)| *bin = key.min(count) as u32)
                },
            )
        });
    };
    // SAFETY: the keys have the type of the edges, of which the job has one row.
    with_types!(edges.dtype, T => unsafe {
        let edges = Edges::new(edges.row::<T>(0));
        Box::new(move |keys, bins| edges.find(slice::from_raw_parts(keys.cast(), bins.len()), bins))
    }; F32 f32, F64 f64, I64 i64, U64 u64)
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

    /// The float as a fixed-point number, in a bin whose largest exponent is `largest`. It comes as a low and a
    /// high word, and without branches, so that a loop over this vectorises.
    #[inline(always)]
    fn term(&self, bits: u64, largest: u64) -> [u64; 2] {
        let (exponent, implied) =
            (bits >> self.fraction_bits & self.not_finite, 1 << self.fraction_bits);
        let (fraction, sign) = (bits & (implied - 1), bits >> self.sign_bit);
        let digits = if exponent > 0 { fraction | implied } else { fraction };
        let (top, below) =
            (u64::from(Tally::KEPT_BITS - self.fraction_bits - 1), largest - self.exponent(bits));
        let (up, down) = (top.saturating_sub(below), below.saturating_sub(top).min(63));
        let (low, high) = (digits << up >> down, digits >> 1 >> (63 - up));
        let signed = if sign == 0 {
            [low, high]
        } else {
            [low.wrapping_neg(), (!high).wrapping_add(u64::from(low == 0))]
        };
        // Beside an infinity, the two words only count the terms that go up and down without end. NaN does both.
        let goes = |way: u64| u64::from((exponent == largest) & ((sign == way) | (fraction != 0)));
        if largest == self.not_finite { [goes(0), goes(1)] } else { signed }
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
        let mut exponents = [0; BLOCK];
        with_simd(
            #[inline(always)]
            || {
                for (exponent, &weight) in exponents.iter_mut().zip(&weights[start..]) {
                    *exponent = format().exponent(weight.into());
                }
            },
        );
        for (&bin, exponent) in bins.iter().zip(exponents) {
            // A bin's largest exponent soon stops growing, so this branch is well predicted.
            if exponent > largest[bin as usize] {
                largest[bin as usize] = exponent;
            }
        }
    })?;
    let sums = fold(job, 2, &|own, other| add_wide(own, wide(other)), &|sums, start, bins| {
        let (mut lows, mut highs) = ([0; BLOCK], [0; BLOCK]);
        lows.iter_mut().zip(bins).for_each(|(low, &bin)| *low = largest[bin as usize]);
        with_simd(
            #[inline(always)]
            || {
                for ((low, high), &weight) in
                    lows.iter_mut().zip(&mut highs).zip(&weights[start..][..bins.len()])
                {
                    [*low, *high] = format().term(weight.into(), *low);
                }
            },
        );
        let sums = sums.as_chunks_mut::<2>().0;
        for ((&bin, low), high) in bins.iter().zip(&lows).zip(&highs) {
            add_wide(&mut sums[bin as usize], wide(&[*low, *high]));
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
