//! Fits over shards, against the same fit on the whole table in one process.

use strida::io::{self, CsvOptions, Table};
use strida::prelude::*;
use strida::preprocess::*;
use strida_mpi::{Reduce, World};

use crate::{Outcome, message, on_ranks};

on_every_device!(partial_fits_merge, a_pipeline_equals_one_fitted_alone);

const HEADER: &str = "area,cost,city,code,sold,is_new,late,price,class,flag\n";

/// Later rows have cities, codes, times and classes that the earlier ones lack.
fn line(row: usize) -> String {
    let mixed = row * 7919 % 101;
    let area = if mixed.is_multiple_of(9) { String::new() } else { format!("{}.5", row + mixed) };
    let cost = format!("${mixed}");
    let city = ["Rome", "Oslo", "", "Lima", "Baku", "Kyiv"][mixed % (3 + row / 100)];
    let code = if row == 290 { "A1".into() } else { format!("{:03}", mixed % 12 + row / 150) };
    let sold = format!("{}-03-{:02}", 2024 - row / 100, 1 + mixed % 28);
    let late = if row < 160 { "" } else { ["true", "false"][row % 2] };
    let (price, class) =
        (1e9 + (row * mixed) as f64, ["low", "mid", "top"][mixed % (2 + row / 200)]);
    format!(
        "{area},{cost},{city},{code},{sold},{},{late},{price},{class},{}\n",
        mixed.is_multiple_of(2),
        mixed % 3 / 2
    )
}

fn table(rows: std::ops::Range<usize>, change: impl Fn(String) -> String) -> strida::Result<Table> {
    let text = change(HEADER.to_owned() + &String::from_iter(rows.map(line)));
    io::read_csv_from(text.as_bytes(), CsvOptions::new().header(true).text_columns(["code"]))
}

fn pipeline(target: &str, encoder: TargetEncoder) -> TablePipeline<f64> {
    let two = |first: SimpleImputer, second: MinMaxScaler| {
        Pipeline::<f64>::new().step(first).step(second)
    };
    let most_frequent = || SimpleImputer::new().strategy(ImputeStrategy::MostFrequent);
    TablePipeline::new()
        .columns(
            ["area", "cost"],
            two(SimpleImputer::new().add_indicator(true), MinMaxScaler::new()),
        )
        .columns(["area", "late", "is_new"], two(most_frequent(), MinMaxScaler::new()))
        .columns(["city", "code"], OneHotEncoder::new())
        .columns(["city"], Pipeline::new().step(most_frequent()).step(OrdinalEncoder::new()))
        .columns(["city", "code"], Pipeline::new().step(encoder).step(StandardScaler::new()))
        .columns(["sold"], DateParts::new([DatePart::Weekday]))
        .columns(["sold"], MaxAbsScaler::new())
        .columns(["late"], MissingIndicator::new())
        .columns(["cost"], KBinsDiscretizer::new().n_bins(3).strategy(BinStrategy::Uniform))
        .columns(["cost"], Pipeline::new().step(PolynomialFeatures::new()).step(Normalizer::new()))
        .target(target)
}

fn a_pipeline_equals_one_fitted_alone(world: &World, device: &AnyDevice) -> Outcome {
    let whole = table(0..300, |text| text)?;
    let pipelines = [
        pipeline("price", TargetEncoder::new()),
        pipeline("price", TargetEncoder::new().shuffle(None)),
        pipeline("class", TargetEncoder::new().shuffle(None)),
        pipeline("flag", TargetEncoder::new()).then(Pca::new(3)),
    ];
    // With two files, a third rank has none. In the last case the first rank's file is empty.
    for (pipeline, bounds) in pipelines.iter().zip([
        &[0, 50, 100, 151, 200, 300][..],
        &[0, 133, 300],
        &[0, 7, 150, 300],
        &[0, 0, 300],
    ]) {
        let own = || {
            Ok(world
                .shard(bounds.len() - 1)
                .map(|file| table(bounds[file]..bounds[file + 1], |text| text)))
        };
        let (fitted, alone) = (world.fit(pipeline, own, device)?, pipeline.fit(&whole, device)?);
        assert_eq!(fitted.output_names(), alone.output_names());
        let gap = (fitted.transform(&whole)? - alone.transform(&whole)?).abs().max(..)?.item()?;
        assert!(gap < 1e-7, "{gap} with {bounds:?}");
        let saved = fitted.transform(&whole)?;
        assert_eq!(world.broadcast(&saved, 0)?.cpu()?, saved.cpu()?);
    }
    Ok(())
}

fn partial_fits_merge(world: &World, device: &AnyDevice) -> Outcome {
    let all = (Rng::new(1).normal::<f64>([500, 4], 1e6, 1.0)? * tensor![1.0, 2.0, 3.0, 4.0])
        .to(device)?;
    for rows in [500, 2] {
        let (whole, own) = (all.slice(s![..rows])?, all.slice(s![world.shard(rows)])?);
        let (mut scaler, mut pca) = (StandardScaler::new().partial(), Pca::new(1).partial());
        scaler.update(&own).and(pca.update(&own))?;
        world.merge(&mut scaler).and(world.merge(&mut pca))?;
        let scaled = scaler.finish::<f64, _>(device)?.transform(&whole)?;
        assert!(scaled.all_close((&whole - whole.mean(0)?) / whole.std(0, 0)?)?);
        assert!(
            pca.finish::<f64, _>(device)?
                .transform(&whole)?
                .all_close(Pca::new(1).fit_transform(&whole)?)?
        );
        assert_eq!(world.all_reduce(&scaled, Reduce::Max)?.cpu()?, scaled.cpu()?);
    }
    Ok(())
}

#[test]
fn a_failure_in_one_ranks_fit_reaches_all() -> Outcome {
    on_ranks(&[2, 3], "cpu", |world, _| {
        let (is_odd, usual) = (world.rank() == 1, pipeline("price", TargetEncoder::new()));
        let fails = |pipeline: &TablePipeline<f64>, old: &str, new: &str, expected: &str| {
            let change = |text: String| if is_odd { text.replace(old, new) } else { text };
            let text = message(world.fit(pipeline, || Ok([table(world.shard(300), change)]), &Cpu));
            assert!(text.contains(expected), "{text}");
        };
        fails(&usual, &format!("\n{}", line(170).split(',').next().unwrap()), "\nabc", "\"abc\"");
        fails(&usual, "city", "town", "\"city\"");
        fails(&usual, ".5,", ".5%,", "had no unit");
        fails(&usual, "2023-03-05", "2023-13-05", "2023-13-05");
        fails(
            &pipeline("price", TargetEncoder::new().cv(if is_odd { 3 } else { 4 })),
            "?",
            "?",
            "pipelines differ",
        );
        fails(&usual.clone().then(RobustScaler::new()), "?", "?", "needs all rows");
        fails(&pipeline("is_new", TargetEncoder::new()), "?", "?", "also an input");
        let by_class =
            TablePipeline::new().columns(["city"], TargetEncoder::new()).target("is_new");
        fails(&by_class, "true", "maybe", "not of one kind");
        let nested = || world.barrier().map(|()| []);
        assert!(message(world.fit(&usual, nested, &Cpu)).contains("from within a fit"));
        assert!(message(world.fit(&usual, || Ok([]), &Cpu)).contains("no rows"));

        let mut partial = MinMaxScaler::new().partial();
        partial.update(&Tensor::<f32>::ones([2, 3 + usize::from(is_odd)])?)?;
        assert!(message(world.merge(&mut partial)).contains("have 4 columns"));
        let other = if is_odd {
            world.fit(&usual, || Ok([]), &Cpu).map(drop)
        } else {
            world.merge(&mut partial)
        };
        assert!(message(other).contains("disagree on the operation"));
        Ok(world.barrier()?)
    })
}
