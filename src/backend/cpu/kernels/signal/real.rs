//! Transforms of real lines.
//!
//! A line of even length is transformed as a complex one of half that length, whose real and imaginary
//! parts are the even and the odd elements. A further pass *untangles* the frequencies of the two.

use std::mem::MaybeUninit;
use std::ops::Range;

use num_complex::Complex;

use super::plans::{self, Sample};
use super::transform::{Pass, cleared, for_rows, read, scale};
use crate::backend::cpu::interpreter::simd::with_simd;
use crate::base::error::Result;
use crate::ir::Address;

/// Transforms `rows` real lines of `len` elements, or restores them in an inverse pass.
///
/// # Safety
///
/// `source` must have the lines or their frequencies, and `target` space for the other elsewhere.
pub(super) unsafe fn run<T: Sample>(
    [rows, len]: [usize; 2],
    pass @ Pass { is_inverse, factor }: Pass<T>,
    source: Address,
    target: Address,
) -> Result<()> {
    if len % 2 == 1 {
        // SAFETY: the caller guarantees both sides.
        return unsafe { run_odd([rows, len], pass, source, target) };
    }
    let (half, (plan, twiddles)) = (len / 2, plans::real::<T>(len, is_inverse));
    for_rows([rows, len], [half, plan.get_immutable_scratch_len()], &|rows, line, scratch| {
        for row in rows {
            let own = |line: &mut [Complex<T>]| Address(line.as_mut_ptr().cast());
            let bins = |side: Address| {
                Address(side.0.wrapping_add(row * (half + 1) * size_of::<Complex<T>>()))
            };
            // SAFETY: the caller guarantees both rows, and only this task writes this one. A pair of real
            // numbers has the layout of a complex one.
            unsafe {
                if is_inverse {
                    untangle(bins(source), own(line), half, pass.unscaled(), 0, &twiddles);
                    let results = cleared(target, row * half, half);
                    plan.process_immutable_with_scratch(line, results, scratch);
                    scale(results, factor);
                } else {
                    plan.process_immutable_with_scratch(
                        read(source, row * half, half),
                        line,
                        scratch,
                    );
                    untangle(own(line), bins(target), half, pass, 0, &twiddles);
                }
            }
        }
    })
}

/// An odd line has no halves, so it is transformed as complex numbers.
///
/// # Safety
///
/// As for [`run`].
unsafe fn run_odd<T: Sample>(
    [rows, len]: [usize; 2],
    Pass { is_inverse, factor }: Pass<T>,
    source: Address,
    target: Address,
) -> Result<()> {
    let (bins, plan) = (len / 2 + 1, plans::complex::<T>(len, is_inverse));
    for_rows([rows, len], [len, plan.get_inplace_scratch_len()], &|rows, line, scratch| {
        for row in rows {
            // SAFETY: the caller guarantees both rows, and only this task writes this one.
            unsafe {
                if is_inverse {
                    let known = read::<Complex<T>>(source, row * bins, bins);
                    line[..bins].copy_from_slice(known);
                    line[0].im = T::zero();
                    line[bins..].iter_mut().rev().zip(&known[1..]).for_each(|(z, x)| *z = x.conj());
                    plan.process_with_scratch(line, scratch);
                    scale(line, factor);
                    cleared(target, row * len, len)
                        .iter_mut()
                        .zip(&*line)
                        .for_each(|(x, z)| *x = z.re);
                } else {
                    line.iter_mut()
                        .zip(read::<T>(source, row * len, len))
                        .for_each(|(z, x)| *z = x.into());
                    plan.process_with_scratch(line, scratch);
                    scale(line, factor);
                    line[0].im = T::zero();
                    cleared(target, row * bins, bins).copy_from_slice(&line[..bins]);
                }
            }
        }
    })
}

/// The bins that [`untangle`] starts from. It finds each together with its mirror image.
pub(super) fn lower_bins(half: usize) -> Range<usize> {
    0..half / 2 + 1
}

/// Turns the `half` frequencies of a complex line into the `half + 1` of the real line, or in an inverse
/// pass the other way round. It does the lower bins from `first` on for which there are `twiddles`.
///
/// # Safety
///
/// `source` must have the frequencies of one line, and `target` space for those of the other elsewhere.
/// No other thread may write these bins or their mirror images.
pub(super) unsafe fn untangle<T: Sample>(
    source: Address,
    target: Address,
    half: usize,
    Pass { is_inverse, factor }: Pass<T>,
    first: usize,
    twiddles: &[Complex<T>],
) {
    let (end, target) = (first + twiddles.len(), target.0.cast::<Complex<T>>());
    let (share, turn) = if is_inverse { (T::one(), T::one()) } else { (T::of(0.5), -T::one()) };
    // Bin 0 and a middle bin are their own mirror images.
    let pairs = first.max(1)..end.min(half.div_ceil(2));
    // SAFETY: every bin is within its line, and the caller has it alone.
    unsafe {
        let known = read::<Complex<T>>(source, 0, half + usize::from(is_inverse));
        let write = |bin: usize, z: Complex<T>| target.add(bin).write(z * factor);
        if first == 0 && is_inverse {
            write(0, Complex::new(known[0].re + known[half].re, known[0].re - known[half].re));
        } else if first == 0 {
            write(0, (known[0].re + known[0].im).into());
            write(half, (known[0].re - known[0].im).into());
        }
        if half.is_multiple_of(2) && end > half / 2 {
            write(half / 2, known[half / 2].conj() * (share + share));
        }
        let (count, mirrors) = (pairs.len(), half + 1 - pairs.end.max(pairs.start));
        let slots = |start| std::slice::from_raw_parts_mut(target.add(start).cast(), count);
        untangle_pairs(
            [&known[pairs.start..], &known[mirrors..], &twiddles[pairs.start - first..]],
            slots(pairs.start),
            slots(mirrors),
            [share, turn, factor],
        );
    }
}

/// The mirror images are in reverse order.
fn untangle_pairs<T: Sample>(
    inputs: [&[Complex<T>]; 3],
    results: &mut [MaybeUninit<Complex<T>>],
    mirrored: &mut [MaybeUninit<Complex<T>>],
    [share, turn, factor]: [T; 3],
) {
    with_simd(
        #[inline(always)]
        move || {
            let count = results.len();
            let ([own, mirrors, twiddles], mirrored) =
                (inputs.map(|input| &input[..count]), &mut mirrored[..count]);
            for at in 0..count {
                let (own, mirror) = (own[at] * share, mirrors[count - 1 - at].conj() * share);
                let (sum, odd) = (own + mirror, twiddles[at] * (own - mirror));
                let odd = Complex::new(-odd.im * turn, odd.re * turn);
                results[at].write((sum + odd) * factor);
                mirrored[count - 1 - at].write((sum - odd).conj() * factor);
            }
        },
    );
}
