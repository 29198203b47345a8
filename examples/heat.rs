//! Lets heat spread over a plate whose edges are kept at zero, on the best device there is.
//!
//!     cargo run --release --example heat

use std::f32::consts::PI;

use strida::Result;
use strida::prelude::*;

const SIDE: usize = 257;
const STEPS: usize = 2000;
/// The time step over the square of the grid's spacing. Past 0.25 the scheme is unstable.
const RATE: f32 = 0.2;

/// One explicit step. The five slices and all the arithmetic are one pass.
fn step<D: Device>(u: &mut Tensor<f32, D>) -> Result<()> {
    let inside = u.slice(s![1..-1, 1..-1])?;
    let around = u.slice(s![..-2, 1..-1])?
        + u.slice(s![2.., 1..-1])?
        + u.slice(s![1..-1, ..-2])?
        + u.slice(s![1..-1, 2..])?;
    // Passing the views by value lets the write go in place, with no copy of the plate.
    u.assign(s![1..-1, 1..-1], inside * (1.0 - 4.0 * RATE) + around * RATE)
}

fn main() -> Result<()> {
    let device = AnyDevice::best()?;
    let axis = Tensor::linspace(0.0_f32, 1.0, SIDE)?.to(&device)?;
    let grid = meshgrid([&axis, &axis])?;
    let start = (&grid[0] * (2.0 * PI)).sin() * (&grid[1] * PI).sin();

    let mut u = start.copy()?;
    for _ in 0..STEPS {
        step(&mut u)?;
    }

    // This pattern keeps its shape and fades at a known rate.
    let time = STEPS as f32 * RATE / ((SIDE - 1) * (SIDE - 1)) as f32;
    let error = (&u - start * (-5.0 * PI * PI * time).exp()).abs().max(..)?.item()?;
    println!("{:.2}", u.slice(s![..;64, ..;32])?);
    println!("{STEPS} steps on {device}: at most {error:.1e} from the exact solution");
    assert!(error < 1e-3);
    Ok(())
}
