use std::cmp::Ordering;

use strida::prelude::{HistogramOptions, Side, SortOptions};

use super::prelude::*;

type Order = fn(&Value, &Value) -> Ordering;

const RISING: Order = Value::order;
const FALLING_NAN_LAST: Order = |x, y| x.is_nan().cmp(&y.is_nan()).then(y.order(x));
const FALLING: Order = |x, y| y.order(x);

fn positions(lane: &[Value], order: Order) -> Vec<usize> {
    let mut positions = Vec::from_iter(0..lane.len());
    positions.sort_by(|&a, &b| order(&lane[a], &lane[b]));
    positions
}

fn sorted(lane: &[Value], order: Order) -> Vec<Value> {
    positions(lane, order).into_iter().map(|at| lane[at]).collect()
}

fn first_positions(x: &Plain, axis: usize, count: usize, order: Order) -> Plain {
    x.along(axis, count, |lane| {
        positions(lane, order)[..count].iter().map(|&at| at.into()).collect()
    })
}

/// The distinct values in rising order, and how often each occurs.
fn runs(lane: &[Value]) -> Vec<(Value, usize)> {
    sorted(lane, RISING)
        .chunk_by(|x, y| x.order(y).is_eq())
        .map(|run| (run[0].any_zero(), run.len()))
        .collect()
}

fn mode(lane: &[Value]) -> (Value, usize) {
    runs(lane).into_iter().rev().max_by_key(|run| run.1).unwrap()
}

/// For each of `x`, how many of `others` are before it, or also equal to it.
fn ranks(x: &Plain, others: &[Value], counts: fn(Ordering) -> bool) -> Plain {
    let others = sorted(others, RISING);
    x.map(|x| others.partition_point(|other| counts(other.order(&x))).into())
}

/// The weights of the elements in each bin.
fn binned(x: &Plain, weights: &Plain, edges: &[f64]) -> Vec<Vec<Value>> {
    let last = edges[edges.len() - 1];
    let holds = |bin: &[f64], x: f64| bin[0] <= x && (x < bin[1] || (x == last && bin[1] == last));
    let pairs = x.values.iter().zip(&weights.values);
    let members =
        |bin| pairs.clone().filter(|pair| holds(bin, pair.0.float())).map(|pair| *pair.1).collect();
    edges.windows(2).map(members).collect()
}

fn histogram(x: &Plain, edges: &[f64]) -> Plain {
    Plain::vector(binned(x, x, edges).iter().map(|bin| bin.len().into()))
}

fn weighted(x: &Plain, weights: &Plain, edges: &[f64]) -> Plain {
    Plain::vector(binned(x, weights, edges).iter().map(|bin| sum(bin)))
}

/// The lines through (-1, 3), (0, 1) and (2, 2).
fn interpolated(x: Value) -> Value {
    let x = x.float().clamp(-1.0, 2.0);
    Near(if x < 0.0 { 1.0 - 2.0 * x } else { 1.0 + x / 2.0 }, 3.0)
}

pub const ALL: &[Operation] = operations! { |p|
    sort(x): Real, 1 { let axis = p.axis(&x); } x.sort(axis)? => x.along(axis, x.shape[axis], |lane| sorted(lane, RISING));
    sort_with(x): Real, 1 { let axis = p.axis(&x); }
        x.sort_with(axis, SortOptions::new().descending(true))? => x.along(axis, x.shape[axis], |lane| sorted(lane, FALLING_NAN_LAST));
    argsort(x): Real, 1 { let axis = p.axis(&x); } x.argsort(axis)? => first_positions(&x, axis, x.shape[axis], RISING);
    argsort_with(x): Real, 1 { let axis = p.axis(&x); }
        x.argsort_with(axis, SortOptions::new().descending(true))? => first_positions(&x, axis, x.shape[axis], FALLING_NAN_LAST);
    top_k(x): Real, 1 { let axis = p.axis(&x); let k = x.shape[axis].min(3); } x.top_k(k, axis)?.indices => first_positions(&x, axis, k, FALLING);
    bottom_k(x): Real, 1 { let axis = p.axis(&x); let k = x.shape[axis] / 2; }
        x.bottom_k(k, axis)?.values => x.along(axis, k, |lane| sorted(lane, RISING)[..k].to_vec());
    searchsorted(x, y): Real, 0 { let len = p.extent(500); let y = p.leaf(x.dtype(), &[len])?; }
        y.sort(0)?.searchsorted(&x)? => ranks(&x, &y.values, Ordering::is_lt);
    searchsorted_with(x, y): Real, 0 { let len = p.extent(500); let y = p.leaf(x.dtype(), &[len])?; }
        y.sort(0)?.searchsorted_with(&x, Side::Right)? => ranks(&x, &y.values, Ordering::is_le);
    isin(x, y): Real, 0 { let len = p.extent(64); let y = p.leaf(x.dtype(), &[len])?; } x.isin(&y)? => x.map(|x| y.values.contains(&x).into());
    unique(x): Real, 0 {} x.unique()? => Plain::vector(runs(&x.values).into_iter().map(|run| run.0));
    unique_counts(x): Real, 0 {} x.unique_counts()?.1 => Plain::vector(runs(&x.values).into_iter().map(|run| run.1.into()));
    unique_inverse(x): Real, 0 { let mut distinct = sorted(&x.values, RISING); distinct.dedup_by(|x, y| x.order(y).is_eq()); }
        x.unique_inverse()?.1 => ranks(&x, &distinct, Ordering::is_lt);
    mode(x): Real, 1 { let axis = p.axis(&x); only_if!(x.len() > 0); } x.mode(axis)?.values => x.reduced(&[axis], |lane| mode(lane).0).squeezed(&[axis]);
    histogram_between(x): Real, 0 { let edges = [0.0, 1.0, 4.0, 100.0]; }
        x.histogram_between(&Tensor::from_slice(&edges, [4])?.cast::<T>().to(p.device)?)? => histogram(&x, &edges);
    histogram_with(x): Float, 0 {} x.histogram_with(4, HistogramOptions::new().range(-2.0, 2.0))?.counts => histogram(&x, &[-2.0, -1.0, 0.0, 1.0, 2.0]);
    histogram_between_weighted(x, weights): Real, 0 { let (edges, weights) = ([0.0, 1.0, 4.0, 100.0], p.leaf(x.dtype(), &x.shape)?); }
        x.histogram_between_weighted(&weights, &Tensor::from_slice(&edges, [4])?.cast::<T>().to(p.device)?)? => weighted(&x, &weights, &edges);
    histogram_weighted_with(x, weights): Float, 0 { let weights = p.leaf(x.dtype(), &x.shape)?; }
        x.histogram_weighted_with(&weights, 2, HistogramOptions::new().range(-2.0, 2.0))?.counts => weighted(&x, &weights, &[-2.0, 0.0, 2.0]);
    histogram_weighted(x): Real, 0 { only_if!(x.len() > 1); let last = (x.len() - 1) as f64; }
        Tensor::arange(0, x.numel() as i64, 1)?.cast::<f32>().to(p.device)?.reshape(x.shape())?.histogram_weighted(&x, 2)?.counts
        => weighted(&x.places(), &x, &[0.0, last / 2.0, last]);
    interp(x): Float, 0 { let known = strida::tensor![[-1, 0, 2], [3, 1, 2]].to(p.device)?; }
        x.interp(&known.slice(strida::s![0])?.cast(), &known.slice(strida::s![1])?.cast())? => x.map(interpolated);
    histogram(x, ends): Float, 0 {
        let ends = Variable::stored(Plain::vector([Float(-1.0), Float(3.0)]), x.dtype(), p.device)?;
        let within = x.values.iter().map(|&x| if x.is_nan() { Float(0.0) } else { x.max(Float(-1.0)).min(Float(3.0)) });
        let all = Plain::vector(within.chain(ends.values.clone()));
    } strida::concat([x.nan_to_num().clip(ends.min(..)?, ends.max(..)?)?.flatten()?, ends], 0)?.histogram(2)?.counts => histogram(&all, &[-1.0, 1.0, 3.0]);
};
