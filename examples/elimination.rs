//! Gaussian elimination and Gram-Schmidt as a textbook writes them, on the best device there is.
//!
//!     cargo run --release --example elimination
//!
//! Each step first takes the rows or columns that it reads, and then updates a region in place. For
//! real work, `linalg::solve` and `linalg::qr` are faster.

use strida::Result;
use strida::prelude::*;

const SIDE: usize = 100;

/// Solves `a * x = b` by elimination with partial pivoting.
fn solve<D: Device>(mut a: Tensor<f32, D>, mut b: Tensor<f32, D>) -> Result<Tensor<f32, D>> {
    let n = b.numel();
    for k in 0..n - 1 {
        let pivot = k + a.slice(s![k.., k])?.abs().argmax(..)?.item()? as usize;
        swap_rows(&mut a, k, pivot)?;
        swap_rows(&mut b, k, pivot)?;

        let factors = a.slice(s![k + 1.., k])? / a.slice(s![k, k])?;
        let (row, value) = (a.slice(s![k, k..])?, b.slice(s![k])?);
        let mut below = a.slice_mut(s![k + 1.., k..])?;
        below -= factors.outer(&row)?; // a[k+1:, k:] -= outer(factors, a[k, k:])
        let mut below = b.slice_mut(s![k + 1..])?;
        below -= factors * value; // b[k+1:] -= factors * b[k]
    }
    for k in (0..n).rev() {
        let x = b.slice(s![k])? / a.slice(s![k, k])?;
        b.assign(s![k], &x)?;
        let mut above = b.slice_mut(s![..k])?;
        above -= a.slice(s![..k, k])? * x; // b[:k] -= a[:k, k] * x[k]
    }
    Ok(b)
}

fn swap_rows<D: Device>(x: &mut Tensor<f32, D>, i: usize, j: usize) -> Result<()> {
    // A view keeps its values, so the first write does not spoil `first`.
    let (first, second) = (x.slice(s![i])?, x.slice(s![j])?);
    x.assign(s![i], second)?;
    x.assign(s![j], first)
}

/// Makes the columns of `a` orthonormal, by the modified Gram-Schmidt process.
fn orthonormalize<D: Device>(mut a: Tensor<f32, D>) -> Result<Tensor<f32, D>> {
    for k in 0..a.shape()[1] {
        let mut column = a.slice_mut(s![.., k])?;
        column /= column.view()?.norm(..)?;
        let q = column.view()?;
        let mut rest = a.slice_mut(s![.., k + 1..])?;
        let overlaps = q.matmul(&rest.view()?)?;
        rest -= q.outer(&overlaps)?; // a[:, k+1:] -= outer(q, q @ a[:, k+1:])
    }
    Ok(a)
}

fn main() -> Result<()> {
    let (device, mut rng) = (AnyDevice::best()?, Rng::new(1));
    let a = rng.normal([SIDE, SIDE], 0.0, 1.0)?.to(&device)?;
    let b = rng.normal([SIDE], 0.0, 1.0)?.to(&device)?;

    let x = solve(a.clone(), b.clone())?;
    let residual = (a.matmul(&x)? - &b).norm(..)?.item()? / b.norm(..)?.item()?;
    println!("{SIDE} equations on {device}: the relative residual is {residual:.1e}");

    let q = orthonormalize(a)?;
    let mut products = q.t().matmul(&q)?;
    let mut diagonal = products.diagonal_mut(0, 0, 1)?;
    diagonal -= 1.0;
    let error = products.abs().max(..)?.item()?;
    println!("{SIDE} columns: their products are at most {error:.1e} from the identity");
    assert!(residual < 1e-3 && error < 1e-3);
    Ok(())
}
