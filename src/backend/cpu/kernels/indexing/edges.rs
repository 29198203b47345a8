//! Finds the bins of keys, between ascending edges.
//!
//! Edges are usually evenly spaced, and arithmetic then nearly gives a key's bin. Trying that arithmetic
//! on the edges themselves shows how far off it can be, and a binary search covers only that distance.
//! So even edges need one comparison for each key, and any others at most a whole search.

use std::hint::select_unpredictable;

use crate::backend::cpu::interpreter::simd::with_simd;
use crate::base::dtype::Real;

#[derive(Clone, Copy)]
pub(super) struct Edges<'a, T> {
    edges: &'a [T],
    first: f64,
    /// The bins per unit of a key.
    scale: f64,
    /// More than any edge's estimate differs from its number.
    slack: f64,
    /// How many neighbouring bins a search chooses from.
    options: u32,
}

#[inline(always)]
fn to_f64<T: Real>(x: T) -> f64 {
    x.to_f64().unwrap_or(f64::NAN)
}

impl<'a, T: Real> Edges<'a, T> {
    /// There must be at least two edges, and fewer than 2^31.
    pub fn new(edges: &'a [T]) -> Self {
        assert!((2..=i32::MAX as usize).contains(&edges.len()));
        let (count, first) = (edges.len() as u32 - 1, to_f64(edges[0]));
        let scale = f64::from(count) / (to_f64(edges[count as usize]) - first);
        let all = Self { edges, first, scale, slack: 0.0, options: count };
        let errors =
            edges.iter().zip(0_u32..).map(|(&x, at)| (all.estimate(x) - f64::from(at)).abs());
        // An infinite edge gives NaN, which counts as the largest error. The margin covers later rounding.
        let slack = errors.max_by(f64::total_cmp).unwrap_or(0.0) + 0.01;
        Self { slack, options: (1.0 + 2.0 * slack).ceil().min(count.into()) as u32, ..all }
    }

    /// Despite rounding, this never falls as `x` grows. So a key's estimate lies between those of its edges.
    #[inline(always)]
    fn estimate(self, x: T) -> f64 {
        (to_f64(x) - self.first) * self.scale
    }

    /// A key that is in no bin gets the number after the last.
    pub fn find(self, keys: &[T], bins: &mut [u32]) {
        let (edges, count) = (self.edges, self.edges.len() as u32 - 1);
        let highest = f64::from(count - self.options);
        with_simd(
            #[inline(always)]
            || {
                let own = self;
                for (bin, &x) in bins.iter_mut().zip(keys) {
                    let lowest = (own.estimate(x) - own.slack).max(0.0).min(highest);
                    // SAFETY: it is from 0 to `highest`, even for NaN.
                    *bin = unsafe { lowest.to_int_unchecked::<i32>() } as u32;
                }
            },
        );
        // The searches advance together and without branches, so that their loads overlap.
        let mut options = self.options;
        while options > 1 {
            let half = options / 2;
            for (bin, &x) in bins.iter_mut().zip(keys) {
                *bin = select_unpredictable(edges[(*bin + half) as usize] <= x, *bin + half, *bin);
            }
            options -= half;
        }
        let (first, last) = (edges[0], edges[count as usize]);
        with_simd(
            #[inline(always)]
            move || {
                for (bin, &x) in bins.iter_mut().zip(keys) {
                    *bin = select_unpredictable((first <= x) & (x <= last), *bin, count);
                }
            },
        );
    }
}
