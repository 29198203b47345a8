//! Fits a cubic to noisy points, with standard errors, on the best device there is.
//!
//!     cargo run --release --example least_squares

use strida::prelude::*;
use strida::{Result, linalg};

const POINTS: usize = 10_000;

fn main() -> Result<()> {
    let device = AnyDevice::best()?;
    let truth = tensor![0.5_f32, -2.0, 0.0, 3.0].to(&device)?;
    let x = Tensor::linspace(-1.0, 1.0, POINTS)?.to(&device)?;
    let powers = stack([x.ones_like(), x.clone(), x.square(), x.square() * &x], 1)?;
    let y = powers.dot(&truth)? + Rng::new(1).normal([POINTS], 0.0, 0.1)?.to(&device)?;

    let fit = linalg::lstsq(&powers, &y)?;
    let noise = fit.residuals / (POINTS - truth.numel()) as f32;
    let errors = (linalg::inv(&powers.t().matmul(&powers)?)?.diag(0)? * noise).sqrt();
    println!("on {device}\ntrue   {truth:.4}\nfitted {:.4}\nerrors {errors:.4}", fit.solution);
    assert!((fit.solution - truth).abs().less(errors * 4.0)?.all(..)?.item()?);
    Ok(())
}
