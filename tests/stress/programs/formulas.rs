//! Sums and statistics by their definitions, each with the size that its rounding is relative to.

use super::plain::{Plain, for_each_index};
use super::value::{Float, Int, Near, OPEN, Value};

pub fn floats(lane: &[Value]) -> Vec<f64> {
    lane.iter().map(|x| x.float()).collect()
}

pub fn without_nan(lane: &[Value]) -> Vec<Value> {
    lane.iter().copied().filter(|x| !x.is_nan()).collect()
}

/// The sum after each element, with what each addition rounds away carried along.
pub fn running_sums(lane: &[Value]) -> Vec<Value> {
    let (mut whole, mut sum, mut lost, mut scale, mut unbounded) = (0_i128, 0.0, 0.0, 0.0, 0.0);
    let add = |&x: &Value| match x {
        Int(x) => {
            whole = whole.wrapping_add(x);
            Int(whole)
        }
        _ => {
            let x = x.float();
            if x.is_finite() {
                let next: f64 = sum + x;
                lost += if x.abs() > f64::abs(sum) { x - next + sum } else { sum - next + x };
                (sum, scale) = (next, scale + x.abs());
            } else {
                unbounded += x;
            }
            Near(sum + lost + unbounded, scale)
        }
    };
    lane.iter().map(add).collect()
}

pub fn sum(lane: &[Value]) -> Value {
    running_sums(lane).pop().unwrap_or(Int(0))
}

fn total(terms: impl IntoIterator<Item = f64>) -> f64 {
    sum(&Vec::from_iter(terms.into_iter().map(Float))).float()
}

/// The product after each element. It is open once some order of the factors could leave `f32`'s range.
pub fn running_products(lane: &[Value]) -> Vec<Value> {
    let (mut product, mut doublings) = (None, [0.0; 2]);
    let multiply = |(count, &x): (usize, &Value)| {
        let so_far = *product.insert(product.map_or(x, |product| product * x));
        let exponent = x.float().abs().log2();
        if exponent.is_finite() {
            doublings[usize::from(exponent > 0.0)] += exponent.abs();
        }
        match so_far {
            Float(_) if doublings[0].max(doublings[1]) > 120.0 => OPEN,
            Float(value) => relative(value, 1.0 + count as f64 / 16.0),
            _ => so_far,
        }
    };
    lane.iter().enumerate().map(multiply).collect()
}

pub fn product(lane: &[Value]) -> Value {
    running_products(lane).pop().unwrap_or(Int(1))
}

pub fn near(value: f64, scale: f64) -> Value {
    Near(value, if value.is_finite() { scale } else { 0.0 })
}

pub fn relative(value: f64, times: f64) -> Value {
    near(value, value.abs() * times)
}

/// Whether squares and products of these stay well within `f32`'s range.
pub fn is_tame(lane: &[Value]) -> bool {
    floats(lane).iter().all(|x| !x.is_finite() || *x == 0.0 || (1e-15..1e15).contains(&x.abs()))
}

pub fn if_tame(lane: &[Value], result: Value) -> Value {
    if is_tame(lane) { result } else { OPEN }
}

pub fn mean(lane: &[Value]) -> Value {
    let (count, xs) = (lane.len() as f64, floats(lane));
    if_tame(lane, near(sum(lane).float() / count, total(xs.iter().map(|x| x.abs())) / count))
}

/// The second mean is what rounding left of the first.
pub fn centred(lane: &[Value]) -> Vec<f64> {
    (0..2).fold(floats(lane), |xs, _| {
        let mean = total(xs.iter().copied()) / xs.len() as f64;
        xs.iter().map(|x| x - mean).collect()
    })
}

pub fn covariance(x: &[Value], y: &[Value], ddof: usize) -> Value {
    let terms: Vec<f64> = centred(x).iter().zip(centred(y)).map(|(x, y)| x * y).collect();
    let (count, scale) =
        (x.len().saturating_sub(ddof) as f64, total(terms.iter().map(|x| x.abs())));
    let spread = |lane| total(centred(lane).iter().map(|x| x * x)).sqrt();
    let scale = scale.max(spread(x) * spread(y)) * (2.0 + x.len() as f64 / 256.0);
    if_tame(&[x, y].concat(), near(total(terms) / count, scale / count))
}

pub fn variance(lane: &[Value], ddof: usize) -> Value {
    let squares = total(centred(lane).iter().map(|x| x * x));
    if_tame(lane, relative(squares / lane.len().saturating_sub(ddof) as f64, 2.0))
}

pub fn deviation(lane: &[Value], ddof: usize) -> Value {
    if_tame(lane, relative(variance(lane, ddof).float().sqrt(), 1.0))
}

/// The mean power of the standard scores, less `offset`.
pub fn moment(lane: &[Value], power: i32, offset: f64) -> Value {
    let (spread, count) = (deviation(lane, 0).float(), lane.len() as f64);
    let terms: Vec<f64> = centred(lane).iter().map(|x| (x / spread).powi(power) / count).collect();
    let scale = 4.0 * total(terms.iter().map(|x| x.abs())) + offset;
    if_tame(lane, near(if lane.is_empty() { f64::NAN } else { total(terms) - offset }, scale))
}

/// The largest element, and the logarithm of the sum of the exponentials less that.
pub fn shifted_log_sum(lane: &[Value]) -> (f64, f64) {
    let top = lane.iter().copied().fold(Float(f64::NEG_INFINITY), Value::max).float();
    (top, total(lane.iter().map(|x| (x.float() - top).exp())).ln())
}

pub fn norm(lane: &[Value], p: f64) -> Value {
    let sizes = floats(lane).into_iter().map(f64::abs);
    let norm = match p {
        0.0 => sizes.filter(|&x| x != 0.0).count() as f64,
        f64::INFINITY => sizes.map(Float).fold(Float(0.0), Value::max).float(),
        _ => total(sizes.map(|x| x.powf(p))).powf(1.0 / p),
    };
    if_tame(lane, relative(norm, 1.0))
}

pub fn quantile(lane: &[Value], q: f64) -> Value {
    if lane.is_empty() || lane.iter().any(|x| x.is_nan()) {
        return Float(f64::NAN);
    }
    let mut sorted = floats(lane);
    sorted.sort_by(f64::total_cmp);
    let spot = q * (sorted.len() - 1) as f64;
    let (low, high, weight) = (sorted[spot as usize], sorted[spot.ceil() as usize], spot.fract());
    near(
        if low == high { low } else { low * (1.0 - weight) + high * weight },
        low.abs().max(high.abs()),
    )
}

/// Einstein's sum, term by term. A label is a number, and an axis of length 1 broadcasts.
pub fn contraction(operands: &[(&Plain, &[usize])], result: &[usize]) -> Plain {
    let axes = || operands.iter().flat_map(|(operand, labels)| labels.iter().zip(&operand.shape));
    let extent = |label: &usize| {
        axes().find(|axis| axis.0 == label && *axis.1 != 1).map_or(1, |axis| *axis.1)
    };
    let mut summed: Vec<usize> =
        axes().map(|axis| *axis.0).filter(|label| !result.contains(label)).collect();
    summed.sort();
    summed.dedup();
    let [outer, inner] = [result, &summed].map(|labels| Vec::from_iter(labels.iter().map(extent)));
    let is_open = operands
        .iter()
        .any(|operand| !is_tame(&operand.0.values) && matches!(operand.0.values[0], Float(_)));
    let (mut positions, mut index, mut terms) = ([0; 256], Vec::new(), Vec::new());
    Plain::from_fn(&outer, |outer| {
        result.iter().zip(outer).for_each(|(&label, &at)| positions[label] = at);
        terms.clear();
        let mut is_tame_here = true;
        for_each_index(&inner, |inner| {
            summed.iter().zip(inner).for_each(|(&label, &at)| positions[label] = at);
            let factors = operands.iter().map(|(operand, labels)| {
                index.clear();
                index.extend(labels.iter().map(|&label| positions[label]));
                is_tame_here &= !is_open || is_tame(&[operand.at(&index)]);
                operand.at(&index)
            });
            terms.extend(factors.reduce(|x, y| x * y));
        });
        match sum(&terms) {
            _ if !is_tame_here => OPEN,
            // A product adds its terms one after another.
            Near(value, scale) => Near(value, scale * (1.0 + terms.len() as f64 / 64.0)),
            exact => exact,
        }
    })
}
