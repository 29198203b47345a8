//! Each step of a pipeline is refused memory: first any, then just enough to get one allocation further.

use strida::prelude::*;
use strida::preprocess::*;
use strida::{Result, linalg};

use crate::common::*;
use crate::foreign::{Source, lent};

on_every_device!(a_failed_allocation_leaks_nothing_and_loses_nothing);

type Table = Tensor<f32, AnyDevice>;

const ROWS: usize = 2500;

const STEPS: &[fn(&mut Table) -> Result<()>] = &[
    |x| set(x.greater(0.95)?.select(f32::NAN, &*x)?.eval(), x),
    |x| set(SimpleImputer::new().strategy(ImputeStrategy::Median).fit_transform(x), x),
    |x| set(Pipeline::new().step(StandardScaler::new()).step(Pca::new(6)).fit_transform(x), x),
    |x| x.assign(s![1..], x.slice(s![..-1])? * 0.5),
    |x| x.clone().assign(s![0], 9.0).and_then(|()| x.set([3, 3], 2.0)),
    |x| set(x.take(&Rng::new(1).permutation(ROWS)?.to(x.device())?, 0), x),
    |x| x.scatter_add(&(x.argsort(0)? / 100), x.tanh(), 0),
    |x| x.put(&tensor![5_i64, 7, 5].to(x.device())?, x.slice(s![..3])?, 0),
    |x| x.assign_where(x.less(-1.0)?, x.flip(0)?),
    |x| set(concat([x.softmax(1)?, x.layer_norm(0, 1e-5)?.cumsum(1)?], 1), x),
    |x| {
        let square = x.t().matmul(x)? + Tensor::eye(12)?.to(x.device())?;
        set(linalg::solve(&square, &x.t()).map(|solution| solution.t()), x)
    },
    |x| gemm(0.5, &x.exp(), &Tensor::ones([12, 12])?.to(x.device())?, 2.0, x),
    |x| x.copy_from_tensor(&(x.cpu()? * 3.0).flip(1)?),
    |x| set(x.filter(&x.slice(s![.., 0])?.greater(x.median(..)?)?)?.sort(0), x),
    |x| set(x.pad_with([(2, 2)], PadMode::Reflect)?.top_k(5, 1).map(|top| top.values), x),
    // Mutable views, beside views of the target that a write has to detach.
    |x| {
        let (row, pending) = (x.slice(s![7])?, x.slice(s![..600])?.exp());
        x.slice_mut(s![1..;2])?.assign(.., &row + pending.max(0)?)
    },
    |x| {
        let (kept, flipped) = (x.clone(), x.slice(s![..5])?.flip(1)?.sin());
        x.diagonal_mut(0, 0, 1)?.assign(.., flipped.sum(0)? + kept.min(0)?)
    },
    // Fused reductions: a row program, siblings, pairs and windows.
    |x| set((&*x * (x.square().mean(Keep(1))? + 1.0).rsqrt()).eval(), x),
    |x| set(((&*x - x.min(0)?) / (x.max(0)? - x.mean(0)?)).eval(), x),
    |x| set((x.unsqueeze(1)? - x.slice(s![..40])?).square().sum(2)?.tanh().eval(), x),
    |x| set(x.rolling(100, 0)?.std(1)?.roll(1, 0)?.windows(3, 1)?.sum(2)?.eval(), x),
    // Complex numbers.
    |x| {
        let z = Tensor::complex(x, &x.flip(0)?)?.exp().eval()?;
        set(z.matmul(&z.t().conj().matmul(&z)?)?.cumsum(1)?.arg().eval(), x)
    },
    // Foreign memory, which a write must copy.
    |x| {
        let mut foreign = lent(x, Source::DlPack)?;
        set(foreign.assign(s![3], 1.0).map(|()| foreign), x)
    },
    |x| set(lent(x, Source::MappedFile)?.log_softmax(0)?.eval(), x),
];

fn set(result: Result<Table>, x: &mut Table) -> Result<()> {
    result.map(|result| *x = result)
}

/// The input of a step. It is made afresh each time, since reading a pending one may store it.
fn after(steps: usize, device: &AnyDevice) -> Result<Table> {
    let mut x = noisy(device, &[ROWS, 8], 1);
    STEPS[..steps].iter().try_for_each(|step| step(&mut x)).map(|()| x)
}

fn limit(device: &AnyDevice, bytes: u64) -> Result<AnyDevice> {
    Config::new().device(device).memory_limit(bytes).open()
}

/// Runs a step with `room` bytes to spare on `short`. If it fails, says how many more it wanted.
fn attempt(step: usize, device: &AnyDevice, short: &AnyDevice, room: u64) -> Result<Option<u64>> {
    let [input, output] = [step, step + 1].map(|steps| after(steps, device)?.to_vec());
    let mut x = after(step, device)?;
    limit(short, short.metrics().memory_in_use + room)?;
    let outcome = STEPS[step](&mut x);
    limit(short, u64::MAX)?;
    let shortfall = match outcome {
        Err(Error::OutOfMemory { bytes, free: Some(free), .. }) => {
            assert_same(
                &x.to_vec()?,
                &input?,
                &format!("after step {step} failed with {room} bytes"),
            );
            STEPS[step](&mut x)?;
            Some(bytes as u64 - free)
        }
        other => other.map(|()| None)?,
    };
    assert_same(&x.to_vec()?, &output?, &format!("after step {step} with {room} bytes"));
    Ok(shortfall)
}

fn a_failed_allocation_leaks_nothing_and_loses_nothing(device: &AnyDevice) -> Outcome {
    let in_use = || [device.metrics().memory_in_use, Cpu.metrics().memory_in_use];
    let (before, mut failures) = (in_use(), 0);
    let mut devices = vec![device, &AnyDevice::Cpu];
    devices.dedup();
    for step in 0..STEPS.len() {
        let earlier_failures = failures;
        for &short in &devices {
            let mut room = 0;
            while let Some(shortfall) = attempt(step, device, short, room)? {
                (room, failures) = (room + shortfall, failures + 1);
                assert_eq!(in_use(), before, "step {step} leaked");
            }
        }
        assert!(failures > earlier_failures, "step {step} never failed");
    }
    assert_eq!(in_use(), before);
    println!("{device}: {failures} failed allocations in {} steps", STEPS.len());
    Ok(())
}
