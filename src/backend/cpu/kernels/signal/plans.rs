//! A bounded cache of the plans for one-dimensional transforms.
//!
//! RustFFT's own planner keeps every plan for ever, so each plan here comes from a new one.

use std::any::Any;
use std::f64::consts::TAU;
use std::sync::{Arc, Mutex};

use num_complex::Complex;
use rustfft::{Fft, FftDirection, FftNum, FftPlanner};

use super::real::lower_bins;
use crate::backend::api::signal::TransformKind;
use crate::base::dtype::ComplexPart;
use crate::base::lock::lock;

const MAX_PLANS: usize = 32;
/// A plan's tables take a few complex numbers for each point. The latest plan is kept whatever its length.
const MAX_TOTAL_LEN: usize = 1 << 22;

pub(super) trait Sample: ComplexPart + FftNum {}

impl<T: ComplexPart + FftNum> Sample for T {}

struct Entry {
    kind: TransformKind,
    len: usize,
    plan: Box<dyn Any + Send>,
}

fn cached<P: Clone + Send + 'static>(
    kind: TransformKind,
    len: usize,
    make: impl FnOnce() -> P,
) -> P {
    /// The latest used comes last.
    static PLANS: Mutex<Vec<Entry>> = Mutex::new(Vec::new());
    let plans = || lock(&PLANS);
    let is_wanted = |entry: &Entry| (entry.kind, entry.len) == (kind, len) && entry.plan.is::<P>();
    let known = plans()
        .iter()
        .find(|entry| is_wanted(entry))
        .and_then(|entry| entry.plan.downcast_ref().cloned());
    let plan: P = known.unwrap_or_else(make);
    let mut plans = plans();
    plans.retain(|entry| !is_wanted(entry));
    while plans.len() >= MAX_PLANS
        || plans.iter().map(|entry| entry.len).sum::<usize>() > MAX_TOTAL_LEN
    {
        plans.remove(0);
    }
    plans.push(Entry { kind, len, plan: Box::new(plan.clone()) });
    plan
}

pub(super) fn complex<T: Sample>(len: usize, is_inverse: bool) -> Arc<dyn Fft<T>> {
    let (kind, direction) = match is_inverse {
        true => (TransformKind::Inverse, FftDirection::Inverse),
        false => (TransformKind::Forward, FftDirection::Forward),
    };
    cached(kind, len, || FftPlanner::new().plan_fft(len, direction))
}

/// A power of the root that a transform of `len` points is built on.
pub(super) fn root_of_unity(power: usize, len: usize, is_inverse: bool) -> Complex<f64> {
    Complex::cis(if is_inverse { TAU } else { -TAU } * (power as f64 / len as f64))
}

pub(super) fn rounded<T: Sample>(z: Complex<f64>) -> Complex<T> {
    Complex::new(T::of(z.re), T::of(z.im))
}

/// For a real line of even length: the plan for half that length, and the twiddle factors that untangle it.
/// They are one entry, so that neither evicts the other.
type RealPlan<T> = (Arc<dyn Fft<T>>, Arc<[Complex<T>]>);

pub(super) fn real<T: Sample>(len: usize, is_inverse: bool) -> RealPlan<T> {
    let (kind, direction) = match is_inverse {
        true => (TransformKind::ToReal, FftDirection::Inverse),
        false => (TransformKind::FromReal, FftDirection::Forward),
    };
    let root = |bin: usize| rounded(root_of_unity(bin, len, is_inverse));
    cached(kind, len, || {
        (FftPlanner::new().plan_fft(len / 2, direction), lower_bins(len / 2).map(root).collect())
    })
}
