use strida::prelude::{Metric, einsum};

use super::prelude::*;
use super::shapes::diagonal;

/// The reference takes no more terms than this.
const MAX_TERMS: usize = 300_000;

fn labels(range: std::ops::Range<usize>, more: &[usize]) -> Vec<usize> {
    range.chain(more.iter().copied()).collect()
}

fn cross(x: &Variable, y: &Plain) -> Plain {
    let last = x.rank() - 1;
    let working =
        if matches!(x.dtype(), DType::F16 | DType::BF16) { DType::F32 } else { x.dtype() };
    let product = |a: [usize; 3], b: [usize; 3]| {
        zip([&x.picked(last, a), &y.picked(last, b)], |[a, b]| (a * b).cast(working))
    };
    zip([&product([1, 2, 0], [2, 0, 1]), &product([2, 0, 1], [1, 2, 0])], |[plus, minus]| {
        (plus - minus).cast(working)
    })
}

/// A function of each row of `x` and each row of `y`.
fn row_pairs(x: &Plain, y: &Plain, function: impl Fn(&[Value], &[Value]) -> Value) -> Plain {
    let width = x.shape[1];
    Plain::from_fn(&[x.shape[0], y.shape[0]], |at| {
        function(&x.values[at[0] * width..][..width], &y.values[at[1] * width..][..width])
    })
}

fn distances(x: &Plain, y: &Plain, p: f64) -> Plain {
    let is_tame = is_tame(&x.values) && is_tame(&y.values);
    row_pairs(x, y, |x, y| {
        if is_tame { norm(&Vec::from_iter(x.iter().zip(y).map(|(&x, &y)| x - y)), p) } else { OPEN }
    })
}

fn correlation(x: &[Value], y: &[Value]) -> Value {
    let ratio = covariance(x, y, 0).float() / deviation(x, 0).float() / deviation(y, 0).float();
    if_tame(&[x, y].concat(), near(ratio, 4.0 + x.len() as f64 / 256.0))
}

/// The shape of `x` as a matrix of a few rows.
macro_rules! few_rows {
    ($x:ident) => {{
        only_if!($x.shape[0] < 64 && $x.len() * $x.shape[0] < MAX_TERMS / 10);
        [$x.shape[0], $x.shape[1..].iter().product()]
    }};
}

pub const ALL: &[Operation] = operations! { |p|
    matmul(x, y): Real, 2 {
        let (batch, columns) = (x.rank() - 2, p.extent((MAX_TERMS / x.len().max(100)).min(64)));
        let first = p.structure.pick(&[0, batch]);
        let y = p.leaf(x.dtype(), &[&x.shape[first..batch], &[x.shape[batch + 1], columns]].concat())?;
    } x.matmul(&y)? => contraction(&[(&x, &labels(0..batch, &[10, 11])), (&y, &labels(first..batch, &[11, 12]))], &labels(0..batch, &[10, 12]));
    matmul(x, y): Real, 1 { let last = x.rank() - 1; let y = p.leaf(x.dtype(), &x.shape[last..])?; }
        x.matmul(&y)? => contraction(&[(&x, &labels(0..last, &[last])), (&y, &[last])], &labels(0..last, &[]));
    dot(x, y): Real, 0 { let y = p.leaf(x.dtype(), &[x.len()])?; }
        x.flatten()?.dot(&y)? => contraction(&[(&x.shaped(&y.shape), &[0]), (&y, &[0])], &[]);
    tensordot(x, y): Real, 1 {
        let (axis, columns) = (p.axis(&x), p.extent((MAX_TERMS / x.len().max(100)).min(64)));
        let (y, own) = (p.leaf(x.dtype(), &[columns, x.shape[axis]])?, labels(0..x.rank(), &[]));
    } x.tensordot(&y, axis, 1)? => contraction(&[(&x, &own), (&y, &[10, axis])], &[spliced(&own, axis, &[]), vec![10]].concat());
    einsum(x, y): Real, 2 {
        let (batch, columns) = (x.rank() - 2, p.extent((MAX_TERMS / x.len().max(100)).min(12)));
        let y = p.leaf(x.dtype(), &[x.shape[batch + 1], columns, x.shape[batch]])?;
    } einsum("...ij,jki->k...i", [x, y])?
        => contraction(&[(&x, &labels(0..batch, &[10, 11])), (&y, &[11, 12, 10])], &[vec![12], labels(0..batch, &[10])].concat());
    outer(x, y): Real, 0 { let len = p.extent((MAX_TERMS / x.len().max(100)).min(48)); let y = p.leaf(x.dtype(), &[len])?; }
        x.outer(&y)? => zip([&x.shaped(&[x.len(), 1]), &y], |[x, y]| x * y);
    kron(x, y): Real, 1 { let y = p.leaf(x.dtype(), &[3])?; let last = x.rank() - 1; }
        x.kron(&y)? => x.along(last, 3 * x.shape[last], |lane| lane.iter().flat_map(|&x| y.values.iter().map(move |&y| x * y)).collect());
    cross(a, y): Real, 0 { let shape = [&a.shape[..], &[3]].concat(); let (a, y) = (p.leaf(a.dtype(), &shape)?, p.leaf(a.dtype(), &shape)?); }
        a.cross(&y)? => cross(&a, &y);
    trace(x): Real, 2 { let last = x.rank() - 2; } x.trace()? => diagonal(&x, 0, [last, last + 1]).reduced(&[last], sum).squeezed(&[last]);
    cov(x): Float, 1 { let shape = few_rows!(x); }
        x.reshape(shape)?.cov(1)? => row_pairs(&x.shaped(&shape), &x.shaped(&shape), |x, y| covariance(x, y, 1));
    corrcoef(x): Float, 1 { let shape = few_rows!(x); } x.reshape(shape)?.corrcoef()? => row_pairs(&x.shaped(&shape), &x.shaped(&shape), correlation);
    cdist(x, y): Float, 1 { let shape = few_rows!(x); let y = p.leaf(x.dtype(), &[5, shape[1]])?; }
        x.reshape(shape)?.cdist(&y)? => distances(&x.shaped(&shape), &y, 2.0);
    cdist_with(x, y): Float, 1 { let shape = few_rows!(x); let y = p.leaf(x.dtype(), &[5, shape[1]])?; }
        x.reshape(shape)?.cdist_with(&y, Metric::Manhattan)? => distances(&x.shaped(&shape), &y, 1.0);
};
