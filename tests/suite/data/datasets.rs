//! Made-up data, splits and batches.

use std::sync::{Arc, Mutex};

use strida::datasets::*;
use strida::prelude::*;

use crate::common::*;
use crate::numpy::*;

on_every_device!(
    shares_make_up_an_epoch_in_equally_many_batches,
    every_device_makes_the_hosts_data,
    splits_part_the_samples,
    folds_are_scikit_learns,
    an_epoch_has_each_sample_once
);

fn every_device_makes_the_hosts_data(device: &AnyDevice) -> Outcome {
    let all = |device| -> strida::Result<Vec<f32>> {
        let classes = make_classification::<f32, _>(301, 7, 3, 2, 5, 1, device)?;
        let ((line, weights), (blobs, centers)) =
            (make_regression(301, 7, 5, 0.5, 1, device)?, make_blobs(301, 7, 4, 0.5, 1, device)?);
        let floats =
            [classes.features, line.features, line.targets, weights, blobs.features, centers];
        let labels = [classes.targets, blobs.targets]
            .map(|labels| labels.cpu().unwrap().cast().to_vec().unwrap());
        Ok([floats.map(|x| x.to_vec().unwrap()).concat(), labels.concat()].concat())
    };
    assert_same(&all(device)?, &all(&AnyDevice::Cpu)?, "data");
    Ok(())
}

/// How often the nearest class mean of some samples is right about the others.
fn accuracy(features: &Tensor<f64>, labels: &Tensor<i64>, classes: usize) -> strida::Result<f64> {
    let Split { train, test, .. } = train_test_split(features, labels, 0.5, 1)?;
    let members = train.targets.one_hot::<f64>(classes)?.t();
    let means = members.matmul(&train.features)? / members.sum(Keep(1))?;
    test.features.cdist(&means)?.argmin(1)?.equal(test.targets)?.cast::<f64>().mean(..)?.item()
}

#[test]
fn classes_can_be_learned_but_not_with_shuffled_labels() -> Outcome {
    for (seed, (classes, clusters, informative)) in
        [(2, 1, 1), (2, 2, 2), (3, 2, 3), (4, 4, 4), (10, 3, 12)].into_iter().enumerate()
    {
        let data =
            make_classification(6000, 12, classes, clusters, informative, seed as u64, &Cpu)?;
        let (mut shuffled, chance) = (data.targets.clone(), 1.0 / classes as f64);
        Rng::new(9).shuffle(&mut shuffled, 0)?;
        assert!(accuracy(&data.features, &data.targets, classes)? > 0.7, "{classes} by {clusters}");
        assert!((accuracy(&data.features, &shuffled, classes)? - chance).abs() < 0.04);
        if informative < 12 {
            assert!(
                (accuracy(&data.features.slice(s![.., informative..])?, &data.targets, classes)?
                    - chance)
                    .abs()
                    < 0.04
            );
        }
    }
    let (blobs, centers) = make_blobs(6000, 3, 5, 0.25, 1, &Cpu)?;
    assert!(accuracy(&blobs.features, &blobs.targets, 5)? > 0.99);
    assert!(
        ((blobs.features - centers.take(&blobs.targets, 0)?).std(.., 0)?.item()? - 0.25).abs()
            < 0.01
    );
    assert!(
        message(make_classification::<f32, _>(9, 5, 3, 2, 2, 0, &Cpu))
            .contains("which 2 informative features of 5 do not give")
    );
    Ok(())
}

#[test]
#[cfg(feature = "linalg")]
fn least_squares_recovers_the_weights() -> Outcome {
    let (data, weights) = make_regression::<f64, _>(5000, 9, 7, 2.0, 1, &Cpu)?;
    assert_eq!(
        (data.n_samples(), data.n_features(), weights.count_nonzero(0)?.item()?),
        (5000, 9, 7)
    );
    let fit = strida::linalg::lstsq(&data.features, &data.targets)?;
    assert_close(&fit.solution.to_vec()?, &weights.to_vec()?, 0.0, 0.12, "weights");
    assert!(((fit.residuals.item()? / 5000.0).sqrt() - 2.0).abs() < 0.1);
    Ok(())
}

fn splits_part_the_samples(device: &AnyDevice) -> Outcome {
    let labels: Vec<i64> = (0..103).map(|at| [7, 7, 7, 7, 7, 7, -1, -1, -1, 3][at % 10]).collect();
    let split = |device, options| {
        let split = train_test_split_with(
            &vector(device, &(0..103).collect::<Vec<i64>>()),
            &vector(device, &labels),
            0.3,
            5,
            options,
        )
        .unwrap();
        [split.train, split.test].map(|part| {
            let rows = part.features.to_vec().unwrap();
            assert!(
                rows.iter().map(|&row| labels[row as usize]).eq(part.targets.to_vec().unwrap())
            );
            rows
        })
    };
    for options in [SplitOptions::new(), SplitOptions::new().stratify(true)] {
        let [train, test] = split(device, options);
        assert_eq!([train.clone(), test.clone()], split(&AnyDevice::Cpu, options));
        let mut all = [&train[..], &test].concat();
        all.sort();
        assert!(
            test.len() == 31
                && all.into_iter().eq(0..103)
                && !train.is_sorted_by_key(|&row| labels[row as usize])
        );
    }
    // scikit-learn's counts for classes of 63, 30 and 10.
    let [_, test] = split(device, SplitOptions::new().stratify(true));
    assert_eq!(
        [7, -1, 3].map(|class| test.iter().filter(|&&row| labels[row as usize] == class).count()),
        [19, 9, 3]
    );
    assert!(split(device, SplitOptions::new().shuffle(false))[1].iter().copied().eq(72..103));

    let few = vector(device, &labels[..10]);
    assert!(
        message(train_test_split(&few, &few, 0.99, 0))
            .ends_with("leaves one part of 10 samples empty")
    );
    assert!(
        message(train_test_split(&few, &vector(device, &labels), 0.5, 0))
            .starts_with("train_test_split: shapes [10] and [103]")
    );
    assert!(
        message(train_test_split_with(&few, &few, 0.5, 0, SplitOptions::new().stratify(true)))
            .contains("the class 3 has one sample")
    );
    Ok(())
}

fn folds_are_scikit_learns(device: &AnyDevice) -> Outcome {
    let joined = KFold::new(4)
        .split(10, device)?
        .map(|fold| fold.and_then(|fold| concat([fold.train, fold.test], 0)));
    agrees("folds", stack(joined.collect::<Result<Vec<_>, _>>()?, 0));
    let mut tested: Vec<i64> = KFold::new(3)
        .shuffle(1)
        .split(20, device)?
        .flat_map(|fold| fold.unwrap().test.to_vec().unwrap())
        .collect();
    assert!(!tested.is_sorted());
    tested.sort();
    assert!(tested.into_iter().eq(0..20));
    assert!(KFold::new(1).split(9, device).is_err() && KFold::new(10).split(9, device).is_err());
    Ok(())
}

fn an_epoch_has_each_sample_once(device: &AnyDevice) -> Outcome {
    let rows = Tensor::arange(0_i64, 25, 1)?;
    let data = Dataset::new(&stack([&rows, &-&rows], 1)?, &rows)?;
    let reports = Arc::new(Mutex::new(Vec::new()));
    let log = reports.clone();
    let loader = Loader::new(&data, 10, device)?
        .on_progress(move |at| log.lock().unwrap().push((at.done, at.total)));
    let order = |batches: Batches<i64, i64, AnyDevice>| -> Vec<i64> {
        let targets = |batch: Dataset<i64, i64, AnyDevice>| {
            assert_eq!(
                (
                    batch.features.device(),
                    batch.features.slice(s![.., 0]).unwrap().to_vec().unwrap()
                ),
                (device, batch.targets.to_vec().unwrap())
            );
            batch.targets.to_vec().unwrap()
        };
        batches.map(Result::unwrap).flat_map(targets).collect()
    };
    assert!(order(loader.epoch(0)).into_iter().eq(0..25));
    assert_eq!(*reports.lock().unwrap(), [(1, 3), (2, 3), (3, 3)]);

    let loader = loader.shuffle(4);
    let mut third = order(loader.epoch(2));
    assert_ne!(third, order(loader.epoch(1)));
    assert_eq!(third, order(Loader::new(&data.to(device)?, 7, device)?.shuffle(4).epoch(2)));
    assert_eq!(third[..20], order(loader.drop_last(true).epoch(2)));
    third.sort();
    assert!(third.into_iter().eq(0..25));
    assert!(Loader::new(&data, 0, device).is_err());
    Ok(())
}

fn shares_make_up_an_epoch_in_equally_many_batches(device: &AnyDevice) -> Outcome {
    for (samples, size, batch) in
        [(25, 3, 4), (24, 3, 4), (26, 2, 5), (7, 3, 1), (2, 3, 8), (0, 2, 2)]
    {
        let numbers = Tensor::arange(0, samples as i64, 1)?;
        let stored = Loader::new(&Dataset::new(&numbers, &numbers)?, batch, device)?;
        let scalar = |index: usize| Tensor::scalar(index as i64);
        let made = Loader::from_fn(samples, batch, device, move |index, _| {
            Ok((scalar(index), scalar(index)))
        })?;
        for (loader, drops_last) in [(stored.clone(), false), (made, false), (stored, true)] {
            let (mut seen, mut counts) = (Vec::new(), Vec::new());
            for rank in 0..size {
                let own = loader.clone().shuffle(5).drop_last(drops_last).shard(rank, size)?;
                let batches = own.epoch(3).collect::<strida::Result<Vec<_>>>()?;
                let least = if drops_last { batch } else { 1 };
                assert!(batches.iter().all(|own| (least..=batch).contains(&own.n_samples())));
                counts.push(batches.len());
                seen.extend(batches.iter().flat_map(|own| own.targets.to_vec().unwrap()));
            }
            assert_eq!(counts, vec![counts[0]; size]);
            let (total, distinct) = (seen.len(), std::collections::BTreeSet::from_iter(seen).len());
            let whole = if drops_last { samples / (size * batch) * size * batch } else { samples };
            assert_eq!((distinct, total), (whole, whole.max(size * counts[0])));
            assert!(message(loader.shard(size, size)).contains("is not one of"));
        }
    }
    Ok(())
}
