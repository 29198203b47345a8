//! Finds clusters by Lloyd's algorithm from a k-means++ start, on the best device there is.
//!
//!     cargo run --release --example kmeans

use strida::Result;
use strida::prelude::*;

const MOST_ROUNDS: usize = 100;

/// Picks each new centre with a chance that grows with its squared distance from the others.
fn spread_out<D: Device>(
    points: &Tensor<f32, D>,
    k: usize,
    rng: &mut Rng,
) -> Result<Tensor<f32, D>> {
    let mut centres = rng.choice(points, 1)?;
    while centres.shape()[0] < k {
        let nearest = points.cdist_with(&centres, Metric::SquaredEuclidean)?.min(1)?;
        let next = rng.choice_with(points, 1, ChoiceOptions::new().weights(&nearest))?;
        centres = concat([centres, next], 0)?;
    }
    Ok(centres)
}

/// The centres, and how many points each has.
fn kmeans<D: Device>(
    points: &Tensor<f32, D>,
    k: usize,
    rng: &mut Rng,
) -> Result<(Tensor<f32, D>, Tensor<i64, D>)> {
    let mut centres = spread_out(points, k, rng)?;
    let mut rounds = 0;
    loop {
        rounds += 1;
        let labels = points.cdist_with(&centres, Metric::SquaredEuclidean)?.argmin(1)?;
        let (mut sums, sizes) = (centres.zeros_like(), labels.bincount(k)?);
        sums.scatter_add(&labels, points, 0)?;
        // A centre that has lost all its points stays where it is.
        let divisors = sizes.cast::<f32>().unsqueeze(1)?;
        let moved = divisors.greater(0.0)?.select(sums / &divisors, &centres)?;
        if moved.all_close(&centres)? || rounds == MOST_ROUNDS {
            return Ok((moved, sizes));
        }
        centres = moved;
    }
}

fn main() -> Result<()> {
    let (device, mut rng) = (AnyDevice::best()?, Rng::new(1));
    let truth = tensor![[0.0, 0.0], [20.0, 0.0], [0.0, 20.0], [25.0, 25.0]].to(&device)?;
    let points =
        (rng.choice(&truth, 100_000)? + rng.normal([100_000, 2], 0.0, 1.0)?.to(&device)?).eval()?;

    let (centres, sizes) = kmeans(&points, 4, &mut rng)?;
    let error = truth.cdist(&centres)?.min(1)?.max(..)?.item()?;
    println!(
        "{centres:.2}\nsizes {sizes} on {device}: each true centre is within {error:.3} of one"
    );
    assert!(error < 0.05);
    Ok(())
}
