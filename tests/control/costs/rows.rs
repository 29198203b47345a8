//! What reductions and the work around them launch, store and keep alive.

use rayon::prelude::*;
use strida::{PadMode, Result};

use super::*;

on_every_device!(
    a_row_program_is_one_launch,
    a_held_reduction_comes_out_of_the_same_launch,
    siblings_share_a_pass_along_any_axis,
    shifts_fuse_into_their_readers,
    a_kept_loss_keeps_no_batch_alive,
    subtracting_a_mean_writes_in_place,
    a_waiting_reduction_runs_by_the_next_synchronisation,
    argument_errors_come_at_the_call,
    costly_work_is_not_redone,
    pairs_are_never_stored,
    rayon_tasks_share_waiting_reductions,
);
mod kernels {
    use super::*;

    on_gpus!(a_new_scalar_or_batch_size_compiles_nothing);
}

fn table(device: &AnyDevice, seed: usize) -> On<f32> {
    noisy(device, &[N / 500, 500], seed)
}

fn rms_norm(x: &On<f32>, eps: f32) -> Result<On<f32>> {
    Ok(x * (x.square().mean(Keep(1))? + eps).rsqrt())
}

fn a_row_program_is_one_launch(device: &AnyDevice) -> Outcome {
    let (x, y, v) = (&table(device, 1), &table(device, 2), &noisy::<f32>(device, &[500], 3));
    let programs: [&dyn Fn() -> Result<On<f32>>; 6] = [
        &|| Ok(x / x.norm(Keep(1))?),
        &|| Ok(rms_norm(x, 1e-6)? * v),
        &|| Ok((x + y).layer_norm(1, 1e-5)? * v + v),
        &|| x.logsumexp(1),
        &|| (x.log_softmax(1)? * y).sum(1),
        &|| Ok((x * y).sum(1)? / (x.square().sum(1)? * y.square().sum(1)?).sqrt()),
    ];
    for (number, program) in programs.iter().enumerate() {
        let result = program()?;
        let (_, cost) = measure(device, || result.eval())?;
        assert_eq!((cost.launches, cost.allocations), (1, 1), "program {number}");
    }
    Ok(())
}

fn a_held_reduction_comes_out_of_the_same_launch(device: &AnyDevice) -> Outcome {
    let x = table(device, 1);
    let (_, cost) = measure(device, || {
        let (low, high) = (x.min(Keep(1))?, x.max(Keep(1))?);
        Ok([((&x - &low) / (&high - &low)).eval()?, low.eval()?, high.eval()?])
    })?;
    assert_eq!((cost.launches, cost.allocations), (1, 3));
    Ok(())
}

fn siblings_share_a_pass_along_any_axis(device: &AnyDevice) -> Outcome {
    let x = table(device, 1);
    for axes in [&[0][..], &[1], &[0, 1]] {
        let (_, alone) = measure(device, || x.min(axes)?.eval())?;
        let (_, together) = measure(device, || {
            let results = [x.min(axes)?, x.max(axes)?, x.square().sum(axes)?, x.std(axes, 0)?];
            results.iter().try_for_each(|result| result.eval().map(drop))
        })?;
        assert_eq!(together.launches, alone.launches, "{axes:?}");
    }
    Ok(())
}

fn shifts_fuse_into_their_readers(device: &AnyDevice) -> Outcome {
    let x = table(device, 1);
    let (_, cost) = measure(device, || {
        let corner = x.roll(1, 0)?.roll(1, 1)?;
        (corner + x.roll(-1, 0)? + x.roll(1, 1)? + x.roll(-1, 1)? - &x * 4.0).eval()
    })?;
    assert_eq!((cost.launches, cost.allocations), (1, 1));
    let (_, cost) = measure(device, || {
        let padded = x.pad_with([(1, 1)], PadMode::Reflect)?;
        let part = |at: usize| padded.slice(s![at / 3..at / 3 + 200, at % 3..at % 3 + 500]);
        (1..9).try_fold(part(0)?, |sum, at| sum.try_add(part(at)?))?.eval()
    })?;
    assert_eq!((cost.launches, cost.allocations), (1, 1));
    Ok(())
}

fn a_kept_loss_keeps_no_batch_alive(device: &AnyDevice) -> Outcome {
    for len in [2000, N] {
        let before = device.metrics().memory_in_use;
        let mut losses = Vec::new();
        for seed in 0..10 {
            let batch = noisy::<f32>(device, &[len / 10, 10], seed);
            losses.push(batch.mean(..)?);
            losses.push(batch.square().sum(1)?.mean(..)?.sqrt() * 2.0);
        }
        assert!(device.metrics().memory_in_use - before <= 20 * 4, "{len}");
    }
    Ok(())
}

fn subtracting_a_mean_writes_in_place(device: &AnyDevice) -> Outcome {
    for (axis, shape) in [(0, [200, 500]), (1, [200, 500]), (0, [2, 1000]), (1, [20, 6])] {
        let mut x = noisy::<f32>(device, &shape, 1);
        let (mean, cost) = measure(device, || {
            let mean = x.mean(Keep(axis))?;
            x -= &mean;
            Ok(mean)
        })?;
        assert!(cost.copied == 0 && cost.peak < 4 * x.numel() as u64, "{shape:?}: {cost:?}");
        let expected = noisy::<f32>(device, &shape, 1).mean(Keep(axis))?;
        assert_eq!(mean.to_vec()?, expected.to_vec()?);
    }
    let mut x = table(device, 1);
    let (_, cost) = measure(device, || {
        x -= x.mean(Keep(1))?;
        Ok(())
    })?;
    assert_eq!((cost.launches, cost.allocations), (1, 0));
    Ok(())
}

fn a_waiting_reduction_runs_by_the_next_synchronisation(device: &AnyDevice) -> Outcome {
    let x = table(device, 1);
    let results = [x.sum(1)?, x.softmax(1)?];
    device.synchronize()?;
    assert_eq!(measure(device, || Ok(results.map(|result| result.eval())))?.1.launches, 0);

    let (_, profile) = device.profile(|| [x.max(1), x.softmax(1)]);
    let calls = Vec::from_iter(profile.operations.iter().map(|operation| operation.call));
    assert!(calls.contains(&"softmax") && !calls.contains(&"profile"), "{profile}");

    let many = (0..100).map(|seed| (&x + seed as f32).sum(1)).collect::<Result<Vec<_>>>()?;
    assert_eq!(measure(device, || many[0].eval())?.1.launches, 0, "the list has a bound");
    Ok(())
}

fn argument_errors_come_at_the_call(device: &AnyDevice) -> Outcome {
    let (x, empty) = (table(device, 1), noisy::<f32>(device, &[3, 0], 1));
    assert!(message(x.sum(2)).starts_with("sum: "));
    assert!(message(empty.max(1)).contains("is empty"));
    assert!(message(x.layer_norm(1, -1.0)).contains("eps"));
    assert!(message(x.try_sub(x.mean(1)?)).contains("[200]"));
    Ok(())
}

fn costly_work_is_not_redone(device: &AnyDevice) -> Outcome {
    let x = table(device, 1).abs().eval()?;
    let powers_in = |work: &dyn Fn(On<f32>) -> Result<Vec<On<f32>>>| {
        let (_, profile) = device.profile(|| work(x.pow(-1.5)?));
        profile.operations.iter().filter(|operation| operation.fused.contains(&"pow")).count()
    };
    let results = |p: On<f32>| [&p + 1.0, &p * 2.0, &p - &x].iter().map(Tensor::eval).collect();
    assert_eq!(powers_in(&results), 1);
    assert_eq!(powers_in(&|p| Ok(vec![p.sum(0)?, (&p * &x).sum(0)?, (&p / &x).sum(0)?])), 1);
    // Each is evaluated before the next exists, so only the second shows that the work is shared.
    assert_eq!(powers_in(&|p| (0..5).map(|k| (&p + k as f32).eval()).collect()), 2);
    Ok(())
}

fn rayon_tasks_share_waiting_reductions(device: &AnyDevice) -> Outcome {
    let x = noisy::<f32>(device, &[1000, 1000], 1);
    let scores = |mean: &On<f32>, norm: &On<f32>| ((&x - mean) / norm).softmax(1)?.max(1)?.to_vec();
    let parts = || -> Result<_> {
        let mean = x.mean(Keep(1))?;
        Ok([(&x - &mean).norm(Keep(1))?, mean])
    };
    let [norm, mean] = parts()?;
    let expected = scores(&mean.eval()?, &norm.eval()?)?;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(8).build()?;
    for _ in 0..5 {
        let [norm, mean] = pool.install(parts)?;
        let task = |number: usize| -> Result<()> {
            let own = x.min(1)?;
            match number % 4 {
                0 => assert_eq!(scores(&mean, &norm)?, expected),
                which => drop([&own, &norm, &mean][which - 1].eval()?),
            }
            Ok(())
        };
        pool.install(|| (0..16).into_par_iter().try_for_each(task))?;
    }
    Ok(())
}

fn a_new_scalar_or_batch_size_compiles_nothing(device: &AnyDevice) -> Outcome {
    let centres = noisy::<f32>(device, &[10, 48], 2);
    let step = |batch: usize| -> Result<()> {
        let x = noisy::<f32>(device, &[batch, 48], 1);
        rms_norm(&x, 1.0 / batch as f32)?.layer_norm(1, 0.1 / batch as f64)?.eval()?;
        ((&x - x.mean(0)?) / x.std(0, batch % 2)?).eval()?;
        x.square().mean(..)?.sqrt().eval()?;
        x.roll(batch as i64 / 2, 0)?.eval()?;
        (x.unsqueeze(1)? - &centres).square().sum(2)?.argmin(1)?.eval().map(drop)
    };
    // A whole tensor that fits one block of threads has a kernel of its own.
    [100, 1000].into_iter().try_for_each(step)?;
    for batch in [7, 32, 301, 5000] {
        assert_eq!(measure(device, || step(batch))?.1.new_kernels, 0, "{batch}");
    }
    Ok(())
}

fn pairs_are_never_stored(device: &AnyDevice) -> Outcome {
    let (points, bodies) =
        (noisy::<f32>(device, &[1000, 16], 1), noisy::<f32>(device, &[700, 3], 2));
    let (_, cost) =
        measure(device, || (points.unsqueeze(1)? - &points).square().sum(2)?.argmin(1)?.eval())?;
    assert!(cost.launches <= 2 && cost.peak < 1_000_000, "{cost:?}");
    let (_, cost) = measure(device, || {
        let gaps = bodies.unsqueeze(0)? - bodies.unsqueeze(1)?;
        let inverse = (gaps.square().sum(Keep(2))? + 0.01).rsqrt();
        (&gaps * &inverse * &inverse * &inverse).sum(1)?.eval()
    })?;
    assert!(cost.launches <= 2 && cost.peak < 700 * 700 * 4 / 4, "{cost:?}");
    Ok(())
}
