//! Times a graph against its launches, and the engine's choice against each device.
//!
//!     cargo bench --bench control

use std::time::{Duration, Instant};

use strida::Result;
use strida::cuda::Graph;
use strida::prelude::*;

type Job = fn(Tensor<f32, AnyDevice>) -> Result<Tensor<f32, AnyDevice>>;

const LIGHT: Job = |x| Ok(x * 2.0 + 1.0);
const HEAVY: Job = |x| Ok((0..8).fold(x, |x, _| (x.exp() + 1.0).log().tanh()));

/// Microseconds a call of each way: the median of 7 batches. The ways take turns, so that a busy moment hits all.
fn time<const N: usize>(
    mut ways: [&mut dyn FnMut() -> Result<()>; N],
    device: &impl Device,
) -> Result<[f64; N]> {
    let mut samples = [[0.0; 7]; N];
    for round in 0..7 {
        for (way, samples) in ways.iter_mut().zip(&mut samples) {
            let (start, mut calls) = (Instant::now(), 0);
            while start.elapsed() < Duration::from_millis(30) {
                way()?;
                calls += 1;
            }
            device.synchronize()?;
            samples[round] = start.elapsed().as_secs_f64() * 1e6 / f64::from(calls);
        }
    }
    Ok(samples.map(|mut samples| *samples.select_nth_unstable_by(3, f64::total_cmp).1))
}

/// Ten layers, each a reduction and a fused pass.
fn step(x: CudaTensor<f32>) -> Result<CudaTensor<f32>> {
    (0..10).try_fold(x, |x, _| (&x - x.mean(Keep(1))?).tanh().eval())
}

fn graph(gpu: &Cuda) -> Result<()> {
    let x = Rng::new(0).normal([32, 32], 0.0, 1.0)?.to(gpu)?.eval()?;
    let before = gpu.metrics().launches;
    let expected = step(x.clone())?;
    let launches = gpu.metrics().launches - before;
    let mut graph = Graph::capture(gpu, x.zeros_like(), step)?;
    assert_eq!(graph.replay(&x)?.cpu()?, expected.cpu()?);
    let [direct, replayed] =
        time([&mut || step(x.clone()).map(drop), &mut || graph.replay(&x).map(drop)], gpu)?;
    println!(
        "{launches} launches: {direct:.1} us; their replay: {replayed:.1} us; {:.2} times as fast\n",
        direct / replayed
    );
    Ok(())
}

fn engine(gpu: &Cuda) -> Result<()> {
    println!(
        "| work | elements | CPU, us | GPU, us | engine, us | engine ÷ better |\n|---|--:|--:|--:|--:|--:|"
    );
    let engine = Engine::on(gpu);
    for (name, job) in [("light", LIGHT), ("heavy", HEAVY)] {
        for power in 2..=8 {
            let x = Rng::new(0).normal([10_usize.pow(power)], 0.0, 1.0)?.eval()?;
            let by_hand = |device: AnyDevice| job(x.to(&device)?)?.cpu()?.eval();
            assert!(
                (by_hand(gpu.clone().into())? - by_hand(AnyDevice::Cpu)?).abs().max(..)?.item()?
                    < 1e-5
            );
            let mut chosen = || engine.run(name, &x, job).map(drop);
            // These are the calls that it learns from.
            (0..6).try_for_each(|_| chosen())?;
            let [cpu, on_gpu, chosen] = time(
                [
                    &mut || by_hand(AnyDevice::Cpu).map(drop),
                    &mut || by_hand(gpu.clone().into()).map(drop),
                    &mut chosen,
                ],
                gpu,
            )?;
            println!(
                "| {name} | 10^{power} | {cpu:.2} | {on_gpu:.2} | {chosen:.2} | {:.2} |",
                chosen / cpu.min(on_gpu)
            );
        }
    }
    let start = Instant::now();
    println!("\n{:?} in {:.1?}", engine.tune()?, start.elapsed());
    Ok(())
}

fn main() -> Result<()> {
    let gpu = Cuda::new(0)?;
    graph(&gpu)?;
    engine(&gpu)
}
