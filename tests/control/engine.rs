//! Where the engine runs a job, and what comes back. How well it chooses is a benchmark.

use std::cell::Cell;
use std::time::Duration;

use strida::prelude::*;
use strida::{OperationKind, VectorOp};

use crate::common::*;

on_every_device!(
    a_threshold_decides_where_a_job_runs,
    each_operation_of_a_batch_gets_its_result,
    threads_share_an_engine
);

mod drivers {
    use super::*;

    on_gpus!(
        each_job_learns_its_own_crossover,
        a_full_gpu_leaves_the_job_to_the_cpu,
        a_batch_goes_over_in_few_transfers
    );
}

mod tuning {
    use super::*;

    on_every_device!(a_tuning_is_measured_and_applied);
}

/// Triples `size` ones, after `delay` for the device that it finds itself on, which it returns.
fn place_of(engine: &Engine, job: &str, size: usize, delay: impl Fn(bool) -> u64) -> AnyDevice {
    let place = Cell::new(None);
    let tripled = engine.run(job, Tensor::from_vec(vec![1; size], [size]).unwrap(), |x| {
        std::thread::sleep(Duration::from_millis(delay(*x.device() != AnyDevice::Cpu)));
        place.set(Some(x.device().clone()));
        Ok(x * 3)
    });
    assert_eq!(tripled.unwrap().as_slice().unwrap(), vec![3; size]);
    place.take().unwrap()
}

fn a_threshold_decides_where_a_job_runs(device: &AnyDevice) -> Outcome {
    let engine = Engine::on(device).threshold(1000);
    for _ in 0..8 {
        assert_eq!(
            [999, 1000].map(|size| place_of(&engine, "job", size, |_| 0)),
            [AnyDevice::Cpu, device.clone()]
        );
    }
    assert_eq!(engine.crossover("job"), None);
    let (x, flags) =
        (Tensor::from_vec(vec![2; 600], [600])?, Tensor::from_vec(vec![true; 400], [400])?);
    let (same, [tripled]) = engine.run("two", (&x, &flags), |(x, flags)| {
        assert_eq!(x.device(), device, "the inputs count together");
        Ok((flags, [x * 3]))
    })?;
    assert_eq!((same, tripled), (flags, &x * 3));
    assert!(message(engine.run("bad", [&x, &x], |[x, _]| x.sum(3))).starts_with("sum: axis 3"));
    Ok(())
}

fn each_job_learns_its_own_crossover(device: &AnyDevice) -> Outcome {
    let engine = Engine::on(device);
    let places = |job, size, gpu_is_slow: bool| {
        let call =
            |_| place_of(&engine, job, size, |is_gpu| if is_gpu == gpu_is_slow { 100 } else { 0 });
        (0..10).map(call).skip(7).collect::<Vec<_>>()
    };
    assert_eq!(places("first", 100, true), vec![AnyDevice::Cpu; 3]);
    assert_eq!(places("first", 5000, false), vec![device.clone(); 3]);
    assert_eq!(places("second", 5000, true), vec![AnyDevice::Cpu; 3]);
    assert_eq!(
        ["first", "second", "third"].map(|job| engine.crossover(job)),
        [Some(5000), None, None]
    );
    Ok(())
}

fn a_full_gpu_leaves_the_job_to_the_cpu(device: &AnyDevice) -> Outcome {
    crate::on(device).memory_limit(device.metrics().memory_in_use + 1000).open()?;
    let engine = Engine::on(device).threshold(0);
    assert_eq!(
        [10, 1000].map(|size| place_of(&engine, "job", size, |_| 0)),
        [device.clone(), AnyDevice::Cpu]
    );
    Ok(())
}

fn threads_share_an_engine(device: &AnyDevice) -> Outcome {
    let engine = std::sync::Arc::new(Engine::on(device));
    let spawn = |thread: usize| {
        let engine = engine.clone();
        std::thread::spawn(move || {
            (0..20).for_each(|_| _ = place_of(&engine, "job", 1 << (4 * thread), |_| 0))
        })
    };
    [0, 1, 2, 3].map(spawn).into_iter().for_each(|thread| thread.join().unwrap());
    Ok(())
}

fn each_operation_of_a_batch_gets_its_result(device: &AnyDevice) -> Outcome {
    let (xs, ys) = (noise::<f64>(1000, 1), noise::<f64>(1000, 2));
    let (mut operations, mut expected) = (Vec::new(), Vec::new());
    for number in 0..240 {
        let len = if number < 8 { 0 } else { hash(number) as usize % 30 };
        let (a, b) = (&xs[number..][..len], &ys[number..][..len]);
        let pairs =
            |f: fn(f64, f64) -> f64| a.iter().zip(b).map(|(&x, &y)| f(x, y)).collect::<Vec<_>>();
        let total = |f| pairs(f).iter().sum::<f64>();
        let (operation, result) = match number % 8 {
            0 => (VectorOp::Add(a, b), pairs(|x, y| x + y)),
            1 => (VectorOp::Sub(a, b), pairs(|x, y| x - y)),
            2 => (VectorOp::Mul(a, b), pairs(|x, y| x * y)),
            3 => (VectorOp::Div(a, b), pairs(|x, y| x / y)),
            4 => (VectorOp::Scale(a, number as f64), a.iter().map(|x| x * number as f64).collect()),
            5 => (VectorOp::Dot(a, b), vec![total(|x, y| x * y)]),
            6 => (VectorOp::Sum(a), vec![total(|x, _| x)]),
            _ => (VectorOp::Norm(a), vec![total(|x, _| x * x).sqrt()]),
        };
        operations.push(operation);
        expected.push((result, usize::from(number % 8 < 5)));
    }
    operations.insert(100, VectorOp::Dot(&xs[..3], &ys[..4]));
    let engine = Engine::on(device).threshold(0).batch_size(600);
    let mut results = engine.batch(&operations)?;
    assert_eq!(
        message(results.remove(100)),
        "batch: shapes [3] and [4] do not fit: their lengths differ"
    );
    assert_eq!(results.len(), expected.len());
    for (result, (expected, rank)) in results.into_iter().zip(expected) {
        let result = result?;
        assert_eq!(result.rank(), rank);
        assert_close(&doubles(&result), &expected, 0.0, 1e-14, "a batch");
    }
    assert!(engine.batch::<f32>(&[])?.is_empty());
    assert!(message(engine.workers(0).batch(&operations)).contains("workers"));
    Ok(())
}

fn a_batch_goes_over_in_few_transfers(device: &AnyDevice) -> Outcome {
    let x = noise::<f32>(100, 1);
    let operations = vec![VectorOp::Add(&x, &x); 8000];
    for (workers, batch_size, packs) in [(1, 1 << 21, 1), (1, 100_000, 16), (2, 100_000, 16)] {
        let engine = Engine::on(device).threshold(0).workers(workers).batch_size(batch_size);
        let (results, profile) = device.profile(|| engine.batch(&operations));
        assert!(results?.into_iter().all(|sum| sum.unwrap()[99] == 2.0 * x[99]));
        let count =
            |kind| profile.operations.iter().filter(|operation| operation.kind == kind).count();
        assert_eq!(
            [OperationKind::Upload, OperationKind::Elementwise, OperationKind::Download].map(count),
            [packs; 3]
        );
        let streams: std::collections::HashSet<_> =
            profile.operations.iter().map(|operation| operation.stream).collect();
        assert!(streams.len() <= workers);
    }
    Ok(())
}

fn a_tuning_is_measured_and_applied(device: &AnyDevice) -> Outcome {
    let mut tuning = Engine::on(device).tune()?;
    assert!(
        (1..=rayon::current_num_threads()).contains(&tuning.workers)
            && tuning.batch_size >= 1 << 14
    );
    match device {
        AnyDevice::Cpu => assert_eq!((tuning.threshold, tuning.pool_size), (None, None)),
        _ => assert!(tuning.pool_size >= Some(64 << 20)),
    }
    #[cfg(feature = "serde")]
    {
        assert_eq!(
            serde_json::from_str::<strida::Tuning>(&serde_json::to_string(&tuning)?)?,
            tuning
        );
        let saved = r#"{"threshold":65536,"workers":2,"batch_size":262144,"pool_size":null}"#;
        let saved: strida::Tuning = serde_json::from_str(saved)?;
        assert_eq!(
            (saved.threshold, saved.workers, saved.batch_size, saved.pool_size),
            (Some(1 << 16), 2, 1 << 18, None)
        );
    }
    (tuning.threshold, tuning.pool_size) = (Some(500), Some(0));
    let engine = Engine::on(device).tuned(&tuning)?;
    assert_eq!(
        [10, 500].map(|size| place_of(&engine, "job", size, |_| 0)),
        [AnyDevice::Cpu, device.clone()]
    );
    device.synchronize()?;
    assert!(*device == AnyDevice::Cpu || device.metrics().memory_reserved < 64 << 20);
    Ok(())
}
