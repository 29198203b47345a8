//! Loaders whose samples come from a function.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Barrier};

use strida::Result;
use strida::datasets::{Batches, Dataset, Loader};
use strida::prelude::*;

use crate::common::*;

on_every_device!(an_epoch_depends_only_on_the_seed_and_its_number);

fn numbered(index: usize, len: usize) -> Result<(Tensor<f32>, Tensor<i64>)> {
    Ok((Tensor::full([len], index as f32)?, Tensor::scalar(index as i64)))
}

fn joined<D: Device>(batches: Batches<f32, i64, D>) -> Result<(Vec<f32>, Vec<i64>)> {
    let (mut features, mut targets) = (Vec::new(), Vec::new());
    for batch in batches {
        let batch = batch?;
        features.extend(batch.features.to_vec()?);
        targets.extend(batch.targets.to_vec()?);
    }
    Ok((features, targets))
}

fn an_epoch_depends_only_on_the_seed_and_its_number(device: &AnyDevice) -> Outcome {
    let loader = |batch_size| {
        Loader::from_fn(103, batch_size, device, |index, rng: &mut Rng| {
            let noise = rng.uniform::<f32>([2, 300], 0.0, 0.5)?.t();
            Ok((noise + index as f32, Tensor::scalar(index as i64)))
        })
    };
    let (features, order) = joined(loader(10)?.shuffle(7).workers(1).epoch(2))?;
    assert!(features.iter().enumerate().all(|(at, &x)| x as i64 == order[at / 600]));
    for (workers, batch_size) in [(0, 10), (3, 1), (7, 64), (200, usize::MAX)] {
        let again = joined(loader(batch_size)?.shuffle(7).workers(workers).epoch(2))?;
        assert!(again.0 == features && again.1 == order, "{workers} workers");
    }
    // A data set is shuffled in the same way, by any number of workers.
    let data = Dataset::new(&Tensor::<f32>::zeros([103])?, &Tensor::arange(0_i64, 103, 1)?)?;
    assert_eq!(joined(Loader::new(&data, 10, device)?.shuffle(7).workers(3).epoch(2))?.1, order);

    let (first, in_order) = joined(loader(10)?.drop_last(true).epoch(0))?;
    assert_eq!(in_order, Vec::from_iter(0..100));
    assert!(first[..600] != joined(loader(10)?.epoch(1))?.0[..600]);
    assert!((first[600] - first[0] - 1.0).abs() > 1e-4, "each sample has its own numbers");
    assert_eq!(Loader::from_fn(0, 4, device, |index, _| numbered(index, 1))?.epoch(0).count(), 0);
    let empty = Loader::from_fn(3, 4, device, |index, _| numbered(index, 0))?.epoch(0).next();
    assert_eq!(empty.unwrap()?.features.shape(), [3, 0]);
    Ok(())
}

#[test]
fn a_bad_sample_ends_the_epoch_with_its_index() -> Outcome {
    type Sample = fn(usize) -> Result<(Tensor<f32>, Tensor<i64>)>;
    let cases: [(Sample, &str); 4] = [
        (|_| Err(Error::invalid("mine", "no luck")), "mine: no luck"),
        (|index| panic!("oh, {index}"), "the function panicked: oh, 12"),
        (|index| numbered(index, 4), "its shape [4] differs from [3], which sample 0 has"),
        (|_| Ok((Tensor::zeros([3])?, tensor![1])), "its shape [1] differs from []"),
    ];
    for (bad, reason) in cases {
        let sample =
            move |index, _: &mut Rng| if index >= 12 { bad(index) } else { numbered(index, 3) };
        let mut batches = Loader::from_fn(20, 4, &Cpu, sample)?.workers(5).epoch(0);
        assert!(batches.by_ref().take(3).all(|batch| batch.is_ok()));
        let error = batches.next().unwrap().unwrap_err();
        assert!(
            matches!(error, Error::Sample { index: 12, .. }) && error.to_string().contains(reason),
            "{error}"
        );
        assert!(batches.len() == 0 && batches.next().is_none());
    }
    let ragged = Loader::from_fn(4, 1, &Cpu, |index, _| numbered(index, index))?;
    assert_eq!(joined(ragged.epoch(0))?.0, [1.0, 2.0, 2.0, 3.0, 3.0, 3.0]);
    assert!(
        message(Loader::from_fn(4, 0, &Cpu, |index, _| numbered(index, 1)))
            .contains("at least one")
    );
    Ok(())
}

#[test]
fn workers_run_together_stay_near_and_stop() -> Outcome {
    let (made, together) = (Arc::new(AtomicUsize::new(0)), Barrier::new(4));
    let counter = made.clone();
    let loader = Loader::from_fn(usize::MAX, 8, &Cpu, move |index, _| {
        (index < 4).then(|| together.wait());
        counter.fetch_add(1, SeqCst);
        numbered(index, 2)
    })?;
    let mut batches = loader.workers(4).epoch(0);
    assert_eq!(batches.nth(2).unwrap()?.targets[0], 16);
    std::thread::sleep(std::time::Duration::from_millis(50));
    drop(batches);
    assert!(made.load(SeqCst) <= (3 + 2) * 8 + 4);
    assert_eq!(Arc::strong_count(&made), 1, "no thread holds the function");
    Ok(())
}

#[test]
#[cfg(target_os = "linux")]
fn a_thread_that_cannot_start_is_an_error() -> Outcome {
    if role().is_none() {
        // No thread can have such a stack.
        run_child("starved", &[("RUST_MIN_STACK", "1000000000000000"), ("RUST_TEST_THREADS", "1")]);
        return Ok(());
    }
    let x = Tensor::<f32>::ones([1 << 22])?.eval()?;
    assert_eq!(x.sum(..)?.item()?, 4_194_304.0);
    let mut batches = Loader::new(&Dataset::new(&x, &x)?, 8, &Cpu)?.epoch(0);
    assert!(
        message(batches.next().unwrap())
            .starts_with("epoch: a thread for the loader is unavailable")
    );
    assert!(batches.next().is_none());
    Ok(())
}
