//! Solves a symmetric positive definite system by conjugate gradients, on the best device there is.
//!
//!     cargo run --release --example conjugate_gradient

use strida::Result;
use strida::prelude::*;

/// The `x` with `a * x = b` to a relative `tolerance`, and the steps that it took.
fn conjugate_gradient<T: Float, D: Device>(
    a: &Tensor<T, D>,
    b: &Tensor<T, D>,
    tolerance: f64,
) -> Result<(Tensor<T, D>, usize)> {
    let (mut x, mut residual, mut direction) = (b.zeros_like(), b.clone(), b.clone());
    // Scalars stay on the device as tensors of rank 0. Only the test for the end waits for it.
    let mut squared = residual.dot(&residual)?;
    let goal = squared.item()? * T::of(tolerance * tolerance);
    let mut steps = 0;
    while squared.item()? > goal && steps < 10 * b.numel() {
        let pushed = a.dot(&direction)?;
        let length = &squared / direction.dot(&pushed)?;
        x += &direction * &length;
        residual -= pushed * length;
        let next = residual.dot(&residual)?;
        direction = &residual + direction * (&next / squared);
        (squared, steps) = (next, steps + 1);
    }
    Ok((x, steps))
}

fn main() -> Result<()> {
    let (device, mut rng, n) = (AnyDevice::best()?, Rng::new(1), 1000);
    let root = rng.normal::<f32>([n, n], 0.0, 1.0)?.to(&device)?;
    let a = root.t().matmul(&root)? / n as f32 + Tensor::eye(n)?.to(&device)? * 0.1;
    let truth = rng.normal([n], 0.0, 1.0)?.to(&device)?;

    let (x, steps) = conjugate_gradient(&a, &a.dot(&truth)?, 1e-6)?;
    let error = ((x - &truth).norm(..)? / truth.norm(..)?).item()?;
    println!("{n} unknowns on {device}: {steps} steps, relative error {error:.1e}");
    assert!(error < 1e-4);
    Ok(())
}
