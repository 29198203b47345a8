//! Metrics, profiles and logs.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use strida::OperationKind::{self, *};
use strida::prelude::*;
use tracing::{Level, Metadata, span};

use crate::common::*;

on_every_device!(
    operations_are_counted_always_and_timed_when_asked,
    a_profile_lists_each_operation,
    a_profile_names_the_users_calls,
    stores_and_kernels_are_explained,
    logs_go_through_tracing
);

mod nvidia {
    use super::*;

    on_cuda!(occupancy_and_utilization_are_reported);
}

const N: usize = 1 << 18;

/// A transfer each way, two passes, and an allocation that fails.
fn some_work(device: &AnyDevice) -> Outcome {
    let x = vector(device, &vec![1_i32; N]);
    assert_eq!(((x * 3).eval()? * 3).eval()?.to_vec()?, vec![9; N]);
    assert!(Tensor::<u8>::ones([1 << 60])?.to(device)?.eval().is_err());
    Ok(())
}

fn kinds_of_some_work(device: &AnyDevice) -> Vec<OperationKind> {
    match device {
        AnyDevice::Cpu => vec![Elementwise, Elementwise, Elementwise, Allocation],
        _ => vec![Upload, Elementwise, Elementwise, Download, Allocation],
    }
}

fn operations_are_counted_always_and_timed_when_asked(device: &AnyDevice) -> Outcome {
    let kinds = kinds_of_some_work(device);
    for is_timed in [false, true, false] {
        device.synchronize()?;
        device.set_timing(is_timed);
        let (before, start) = (device.metrics(), Instant::now());
        some_work(device)?;
        device.synchronize()?;
        let (after, wall_time) = (device.metrics(), start.elapsed());
        assert_eq!(after.operations - before.operations, kinds.len() as u64);
        assert_eq!(after.failed_operations - before.failed_operations, 1);
        assert_eq!(after.successful_operations + after.failed_operations, after.operations);
        for kind in [Elementwise, Upload, Download, Product] {
            let (count, [old, new]) = (
                kinds.iter().filter(|&&other| other == kind).count() as u64,
                [before.of(kind), after.of(kind)],
            );
            assert_eq!(
                (new.operations - old.operations, new.timed - old.timed),
                (count, count * u64::from(is_timed))
            );
            assert_eq!(new.total_time > old.total_time, is_timed && count > 0, "{kind}");
            assert!(
                (new.mean_time * new.timed as u32).abs_diff(new.total_time).as_nanos()
                    <= new.timed.into()
            );
        }
        assert_eq!(
            after.transfer_time,
            after.of(Upload).total_time + after.of(Download).total_time
        );
        assert_eq!(after.compute_time > before.compute_time, is_timed);
        assert!(after.compute_time - before.compute_time <= wall_time);
        assert!(*device == AnyDevice::Cpu || after.memory_cache_hits > before.memory_cache_hits);
    }

    let metrics = device.metrics();
    let table = metrics.to_string();
    let row: Vec<&str> = table
        .lines()
        .find(|line| line.starts_with("elementwise"))
        .unwrap()
        .split_whitespace()
        .collect();
    assert_eq!((row[1].parse(), row.len()), (Ok(metrics.of(Elementwise).operations), 5));
    assert!(table.contains("memory peak") && table.contains("compute time"), "{table}");
    #[cfg(feature = "serde")]
    {
        let json: serde_json::Value = serde_json::from_str(&metrics.to_json())?;
        assert_eq!(json["kinds"]["elementwise"]["operations"], metrics.of(Elementwise).operations);
        assert!(
            (json["compute_seconds"].as_f64().unwrap() - metrics.compute_time.as_secs_f64()).abs()
                < 1e-9
        );
    }
    Ok(())
}

fn a_profile_lists_each_operation(device: &AnyDevice) -> Outcome {
    let start = Instant::now();
    let (outcome, profile) = device.profile(|| some_work(device));
    let (wall_time, operations) = (outcome.map(|()| start.elapsed())?, &profile.operations);
    assert_eq!(
        operations.iter().map(|operation| operation.kind).collect::<Vec<_>>(),
        kinds_of_some_work(device)
    );
    let (failed, done) = operations.split_last().unwrap();
    assert!(failed.outcome.as_ref().is_err_and(|text| text.contains("out of memory")));
    assert!(
        done.iter().all(|operation| operation.outcome.is_ok() && !operation.duration.is_zero())
    );
    // A GPU's clock ticks about once a microsecond.
    let follows = |pair: &[strida::Operation]| {
        pair[1].start + Duration::from_micros(2) >= pair[0].start + pair[0].duration
    };
    assert!(
        operations[0].start.is_zero()
            && operations.windows(2).all(follows)
            && failed.start <= wall_time,
        "{profile}"
    );
    assert!(failed.outcome.as_ref().is_err_and(|text| text.starts_with("eval: ")), "{profile}");
    assert_eq!(
        profile.to_string().lines().take_while(|line| !line.is_empty()).count(),
        1 + operations.len()
    );
    assert!(device.profile(|| ()).1.operations.is_empty());
    #[cfg(feature = "serde")]
    {
        let trace: serde_json::Value = serde_json::from_str(&profile.to_chrome_trace())?;
        let event = &trace["traceEvents"][1];
        assert!(
            event["name"] == "eval"
                && event["cat"] == "elementwise"
                && event["ph"] == "X"
                && event["args"]["outcome"] == "ok"
        );
        assert!(
            (event["dur"].as_f64().unwrap() - operations[1].duration.as_nanos() as f64 / 1e3).abs()
                < 1e-6
        );
    }
    Ok(())
}

fn occupancy_and_utilization_are_reported(gpu: &Cuda) -> Outcome {
    let info = gpu.info()?;
    let all_threads = info.multiprocessors.unwrap() * info.max_threads_per_multiprocessor.unwrap();
    let fill = |len| Tensor::<f32>::ones([len])?.to(gpu)?.eval();
    let (_, profile) = gpu.profile(|| [fill(1), fill(1 << 26)]);
    let occupancies: Vec<_> =
        profile.operations.iter().map(|operation| operation.occupancy).collect();
    assert_eq!(occupancies, [Some(256.0 / all_threads as f64), Some(1.0)]);
    assert!(gpu.metrics().occupancy.is_some_and(|share| 0.0 < share && share <= 1.0));
    let is_seen_busy = |_| {
        (0..1000).for_each(|_| drop(fill(1 << 26).unwrap()));
        gpu.metrics().utilization.is_some_and(|share| 0.0 < share && share <= 1.0)
    };
    assert!((0..100).any(is_seen_busy) && Cpu.metrics().utilization.is_none());
    Ok(())
}

fn a_profile_names_the_users_calls(device: &AnyDevice) -> Outcome {
    let (x, w) = (noisy::<f32>(device, &[64, 32], 1), noisy::<f32>(device, &[32, 48], 2));
    let layer = || x.matmul(&w)?.relu().softmax(1)?.median(0);
    let (outcome, profile) = device.profile(|| layer().and_then(|_| layer()));
    outcome?;
    // `median` is built from other public calls, whose names must not show.
    let mut calls = Vec::from_iter(profile.operations.iter().map(|row| row.call));
    calls.dedup();
    assert_eq!(calls, ["matmul", "softmax", "median"].repeat(2), "{profile}");
    assert!(
        profile.operations.iter().any(|row| row.call == "softmax" && row.fused.contains(&"relu"))
    );

    let totals = profile.totals();
    let product = totals.iter().find(|total| total.call == "matmul").unwrap();
    assert_eq!((totals.len(), product.operations), (3, 2));
    assert_eq!(product.shapes, [[64, 32], [32, 48]]);
    assert_eq!(
        totals.iter().map(|total| total.duration).sum::<Duration>(),
        profile.operations.iter().map(|row| row.duration).sum()
    );
    assert!(profile.to_string().contains("matmul [64, 32] [32, 48]"), "{profile}");
    Ok(())
}

fn stores_and_kernels_are_explained(device: &AnyDevice) -> Outcome {
    // A kernel's source is shown only the first time, and the variable is read once.
    if role().is_some() {
        let y = noisy::<f32>(device, &[40, 50], 1).abs().square();
        (0..3).try_for_each(|_| y.sum(..)?.eval().map(drop))?;
        return Ok(y.sqrt().eval().map(drop)?);
    }
    let printed = run_child("explained", &[("STRIDA_EXPLAIN", "1")]);
    let stores = Vec::from_iter(printed.lines().filter(|line| line.contains("storing f32 [40")));
    assert_eq!(stores.len(), 2, "{printed}");
    for part in ["f32 [40, 50] (abs, square)", "during `eval`", "computed more than twice"] {
        assert!(stores[0].contains(part), "{}", stores[0]);
    }
    assert!(stores[1].contains("(sqrt)") && stores[1].contains("during `eval`"), "{}", stores[1]);
    assert_eq!(printed.contains("sqrt(x)"), *device != AnyDevice::Cpu);
    assert!(!run_child("quiet", &[("STRIDA_EXPLAIN", "0")]).contains("strida:"));
    Ok(())
}

/// Keeps the text of events up to a level.
struct Collector(Level, Arc<Mutex<Vec<String>>>);

impl tracing::Subscriber for Collector {
    fn enabled(&self, metadata: &Metadata) -> bool {
        *metadata.level() <= self.0 && metadata.target().starts_with("strida")
    }

    fn event(&self, event: &tracing::Event) {
        let mut text = String::new();
        event.record(&mut |_: &tracing::field::Field, value: &dyn std::fmt::Debug| {
            text += &format!("{value:?}; ")
        });
        self.1.lock().unwrap().push(text);
    }

    fn new_span(&self, _: &span::Attributes) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record) {}

    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}

    fn enter(&self, _: &span::Id) {}

    fn exit(&self, _: &span::Id) {}
}

fn logs_go_through_tracing(device: &AnyDevice) -> Outcome {
    let logs = |level| {
        let lines = Arc::new(Mutex::new(Vec::new()));
        tracing::subscriber::with_default(Collector(level, Arc::clone(&lines)), || {
            some_work(device).unwrap()
        });
        std::mem::take(&mut *lines.lock().unwrap())
    };
    let started =
        logs(Level::TRACE).iter().filter(|line| line.starts_with("started an operation")).count();
    assert_eq!(started, kinds_of_some_work(device).len() - 1);
    assert!(logs(Level::DEBUG).iter().any(|line| line.starts_with("storing i32")));
    let warnings = logs(Level::WARN);
    assert!(warnings.len() == 1 && warnings[0].contains("out of memory"), "{warnings:?}");
    Ok(())
}
