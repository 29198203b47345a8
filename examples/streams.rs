//! Sends batches through a GPU on one stream and on three, and shows the copies overlap the products.
//!
//!     cargo run --release --example streams

use std::time::Duration;

use strida::cuda::Stream;
use strida::prelude::*;
use strida::{OperationKind, Profile, Result};

const SIDE: usize = 4096;
const BATCHES: usize = 8;

/// Nothing here waits, and nothing says what must wait for what: the tensors know.
fn process(
    inputs: &[Tensor<f32>],
    outputs: &mut [Tensor<f32>],
    weights: &CudaTensor<f32>,
    [up, compute, down]: [&Stream; 3],
) -> Result<()> {
    for (input, output) in inputs.iter().zip(outputs) {
        let x = up.run(|| input.to(weights.device()))?;
        let y = compute.run(|| x.matmul(weights)?.relu().eval())?;
        down.run(|| output.copy_from_tensor(&y))?;
    }
    Ok(())
}

/// A line for each kind of work, with a mark wherever the GPU was doing it.
fn draw(profile: &Profile, tick: Duration) {
    for kind in [OperationKind::Upload, OperationKind::Product, OperationKind::Download] {
        let is_busy = |time: Duration| {
            let mut of_kind = profile.operations.iter().filter(|operation| operation.kind == kind);
            of_kind.any(|operation| {
                (operation.start..operation.start + operation.duration).contains(&time)
            })
        };
        let line: String =
            (0..80).map(|column| if is_busy(tick * column) { '#' } else { ' ' }).collect();
        println!("  {kind:10}{}", line.trim_end());
    }
}

fn main() -> Result<()> {
    let (gpu, mut rng) = (Cuda::new(0)?, Rng::new(0));
    let mut random = || rng.normal::<f32>([SIDE, SIDE], 0.0, 1.0)?.to(&gpu)?.eval();
    let weights = random()?;
    let inputs = (0..BATCHES).map(|_| random()?.pinned(&gpu)).collect::<Result<Vec<_>>>()?;
    let expected = inputs[BATCHES - 1].to(&gpu)?.matmul(&weights)?.relu().cpu()?;
    let streams = [Stream::new(&gpu)?, Stream::new(&gpu)?, Stream::new(&gpu)?];

    let mut tick = None;
    for (name, streams) in [("one stream", [&streams[0]; 3]), ("three streams", streams.each_ref())]
    {
        let mut outputs =
            inputs.iter().map(|input| input.pinned(&gpu)).collect::<Result<Vec<_>>>()?;
        // The first round makes cuBLAS's handle and fills the pool.
        process(&inputs, &mut outputs, &weights, streams)?;
        gpu.synchronize()?;
        let (outcome, profile) = gpu.profile(|| process(&inputs, &mut outputs, &weights, streams));
        outcome?;
        assert!(outputs[BATCHES - 1] == expected);
        let ends = profile.operations.iter().map(|operation| operation.start + operation.duration);
        let total = ends.max().unwrap_or_default();
        println!("{name}: {total:.1?}");
        draw(&profile, *tick.get_or_insert(total / 80));
    }
    Ok(())
}
