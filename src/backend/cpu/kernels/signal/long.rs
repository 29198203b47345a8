//! One long transform on all threads, by the four-step method (Bailey, 1990).
//!
//! A line of `rows * columns` elements is seen as a matrix. Each column is transformed, multiplied by
//! *twiddle factors*, which are roots of unity, and stored as a row. Transforming the columns of that
//! matrix then gives the result in order. Both passes are many short transforms, which also fit the cache.
//!
//! A real line is transformed as a complex one of half its length, as `real` describes.

use num_complex::Complex;

use super::plans::{Sample, root_of_unity, rounded};
use super::real;
use super::transform::{Pass, along, cleared, for_strips, pitch};
use crate::backend::api::buffer::Buffer;
use crate::backend::api::signal::TransformKind;
use crate::backend::{cpu, threads};
use crate::base::dtype::Element;
use crate::base::error::Result;
use crate::ir::Address;

/// Shorter lines fit a thread's cache whole.
const MIN_LEN: usize = 1 << 17;
/// This many lines occupy the threads without being cut. The choice decides the result's bits, so it must
/// not depend on the number of threads.
const MANY_LINES: usize = 16;
const MIN_ROWS: usize = 16;
const TASK_LEN: usize = 1 << 14;

/// How the complex line of a transform is cut into a matrix.
pub(super) struct Cut {
    kind: TransformKind,
    rows: usize,
    columns: usize,
}

/// The powers of one root of unity. Each is the product of two entries, so both tables are short.
struct Twiddles {
    shift: u32,
    coarse: Vec<Complex<f64>>,
    fine: Vec<Complex<f64>>,
}

impl Twiddles {
    fn new(len: usize, is_inverse: bool) -> Self {
        let shift = len.ilog2().div_ceil(2);
        let root = |power: usize| root_of_unity(power, len, is_inverse);
        let coarse = (0..=len >> shift).map(|step| root(step << shift)).collect();
        Self { shift, coarse, fine: (0..1 << shift).map(root).collect() }
    }

    #[inline]
    fn at<T: Sample>(&self, power: usize) -> Complex<T> {
        rounded(self.coarse[power >> self.shift] * self.fine[power & (self.fine.len() - 1)])
    }
}

impl Cut {
    /// Returns `None` if the lines are better transformed whole, or their length has no suitable factor.
    pub fn of(kind: TransformKind, lines: usize, len: usize) -> Option<Self> {
        let is_real = matches!(kind, TransformKind::FromReal | TransformKind::ToReal);
        if len < MIN_LEN || lines >= MANY_LINES || is_real && len % 2 == 1 {
            return None;
        }
        let len = if is_real { len / 2 } else { len };
        let rows = (MIN_ROWS..=len.isqrt()).rev().find(|rows| len.is_multiple_of(*rows))?;
        Some(Self { kind, rows, columns: len / rows })
    }

    /// # Safety
    ///
    /// `source` must have this many lines, and `target` space for their results elsewhere.
    pub unsafe fn run<T: Sample>(
        &self,
        lines: usize,
        pass: Pass<T>,
        source: Address,
        target: Address,
    ) -> Result<()> {
        let len = self.rows * self.columns;
        let [from_len, to_len] = [TransformKind::ToReal, TransformKind::FromReal]
            .map(|kind| len + usize::from(self.kind == kind));
        let spare_len = if from_len == to_len { 0 } else { len };
        let spare = Buffer::allocate(cpu::backend(), Complex::<T>::DTYPE, spare_len)?;
        let spare = spare.memory();
        (0..lines).try_for_each(|line| {
            let [from, to] = [(source, from_len), (target, to_len)].map(|(side, len)| {
                Address(side.0.wrapping_add(line * len * size_of::<Complex<T>>()))
            });
            // SAFETY: the caller guarantees both lines, and the spare one is written before it is read.
            unsafe {
                match self.kind {
                    TransformKind::FromReal => self
                        .transform(pass.unscaled(), from, spare)
                        .map(|()| self.untangle(pass, spare, to)),
                    TransformKind::ToReal => {
                        self.untangle(pass.unscaled(), from, spare);
                        self.transform(pass, spare, to)
                    }
                    _ => self.transform(pass, from, to),
                }
            }
        })
    }

    /// # Safety
    ///
    /// `source` must have one complex line, and `target` space for one elsewhere.
    unsafe fn transform<T: Sample>(
        &self,
        pass: Pass<T>,
        source: Address,
        target: Address,
    ) -> Result<()> {
        let Self { rows, columns, .. } = *self;
        let twiddles = Twiddles::new(rows * columns, pass.is_inverse);
        let store = |_, left: usize, lines: &[Complex<T>]| {
            for (column, line) in (left..).zip(lines.chunks(pitch::<T>(rows))) {
                // SAFETY: each column becomes its own row of the target.
                let slots = unsafe { cleared(target, column * rows, rows) };
                for (row, (slot, &z)) in slots.iter_mut().zip(line).enumerate() {
                    *slot = z * twiddles.at(row * column);
                }
            }
        };
        // SAFETY: the caller guarantees both sides, and the first pass writes the whole target.
        unsafe {
            for_strips([1, rows, columns], pass.unscaled(), source, &store)?;
            along([1, columns, rows], pass, target, target)
        }
    }

    /// Converts between the frequencies of a real line and those of the complex line of half its length.
    ///
    /// # Safety
    ///
    /// `source` must have the frequencies of one, and `target` space for those of the other elsewhere.
    unsafe fn untangle<T: Sample>(&self, pass: Pass<T>, source: Address, target: Address) {
        let half = self.rows * self.columns;
        let twiddles = Twiddles::new(2 * half, pass.is_inverse);
        threads::for_ranges(real::lower_bins(half).len(), TASK_LEN, usize::MAX, &|bins| {
            let own = Vec::from_iter(bins.clone().map(|bin| twiddles.at::<T>(bin)));
            // SAFETY: the caller guarantees both lines, and only this task has these bins.
            unsafe { real::untangle(source, target, half, pass, bins.start, &own) };
        });
    }
}
