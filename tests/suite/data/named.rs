//! Pipelines over named columns. The expected values are scikit-learn's, from `generate_tables.py`.

use strida::Result;
use strida::datasets::*;
use strida::io::{self, CsvOptions, Table};
use strida::prelude::*;
use strida::preprocess::*;

use crate::common::*;
use crate::numpy::*;

on_every_device!(
    a_mixed_pipeline_fits_saves_and_serves,
    distributions_are_reshaped,
    categories_are_merged_and_dropped
);

const SHOPS: &str = include_str!("../../fixtures/shops.csv");
const NUMBERS: [&str; 3] = ["area", "staff", "profit"];
const CPU: AnyDevice = AnyDevice::Cpu;

fn read(text: &str) -> Table {
    io::read_csv_from(text.as_bytes(), CsvOptions::new()).unwrap()
}

/// The rows to fit, the others, and all.
fn shops() -> [Table; 3] {
    let all = read(SHOPS);
    [all.slice(0..60).unwrap(), all.slice(60..66).unwrap(), all]
}

fn one<T: Float>(columns: &[&str], step: impl Step<T>) -> TablePipeline<T> {
    TablePipeline::new().columns(columns, step)
}

/// Fits a pipeline, takes it through its saved form, and transforms all rows.
fn served<T: Float>(pipeline: TablePipeline<T>, device: &AnyDevice) -> Result<On<T>> {
    let [train, _, all] = shops();
    FittedTablePipeline::from_bytes(&pipeline.fit(&train, device)?.to_bytes()?, device)?
        .transform(&all)
}

fn mixed() -> TablePipeline<f64> {
    let commonest = SimpleImputer::new().strategy(ImputeStrategy::MostFrequent);
    TablePipeline::new()
        .columns(
            ["area", "staff"],
            Pipeline::new().step(SimpleImputer::new()).step(StandardScaler::new()),
        )
        .columns(["city"], Pipeline::new().step(commonest).step(OneHotEncoder::new()))
        .columns(["street"], TargetEncoder::new().shuffle(None))
        .columns(["when"], DateParts::new([DatePart::Hour, DatePart::Weekday]))
        .target("price")
}

fn a_mixed_pipeline_fits_saves_and_serves(device: &AnyDevice) -> Outcome {
    let ([train, new, _], pipeline) = (shops(), mixed().then(Pca::new(3)));
    let (fitted, x) = pipeline.fit_and_transform(&train, device)?;
    agrees("mixed_train", Ok(x));
    let new = new.without(["price"])?;
    agrees("mixed", fitted.transform(&new));
    agrees(
        "mixed",
        FittedTablePipeline::<f32, _>::from_bytes(&fitted.to_bytes()?, device)?.transform(&new),
    );
    // This file was saved in version 2 of the format, and must never be made again.
    let saved = include_bytes!("../../fixtures/tables-v2.safetensors");
    agrees(
        "mixed",
        FittedTablePipeline::<f64, _>::from_bytes(saved, &CPU)?.to(device)?.transform(&new),
    );

    let rows: String = SHOPS.split_inclusive('\n').take(61).collect();
    for size in [1, 7] {
        let chunks = || io::open_csv_from(rows.as_bytes(), CsvOptions::new())?.chunks(size);
        agrees(
            "mixed",
            pipeline.fit_chunks(chunks, if size == 1 { &CPU } else { device })?.transform(&new),
        );
    }
    assert_eq!(fitted.transform(&new.slice(0..0)?)?.shape(), [0, 3]);
    Ok(())
}

#[test]
fn outputs_and_steps_have_names() -> Outcome {
    let [train, ..] = shops();
    let squares = Pipeline::new()
        .step(SimpleImputer::new().add_indicator(true))
        .step(PolynomialFeatures::new());
    let fitted = mixed().columns(["area"], squares).fit(&train, &Cpu)?;
    assert_eq!(
        fitted.output_names().join(","),
        "area,staff,city_Bern,city_Oslo,city_Riga,city_Rome,street,when_hour,when_weekday,1,area.1,\
         missingindicator_area,area^2,area missingindicator_area,missingindicator_area^2"
    );
    assert_eq!(fitted.input_names(), ["area", "staff", "city", "street", "when"]);
    assert!(fitted.to_string().starts_with(
        "area (number), staff (number): SimpleImputer -> StandardScaler\ncity (4 categories): SimpleImputer -> OneHotEncoder\n"
    ));
    Ok(())
}

#[test]
fn a_new_file_is_matched_by_name_and_text() -> Outcome {
    let train =
        read("kind,code,mass,wet\noak,007,1,True\nelm,7,3,False\noak,7.50,1,True\nelm,12,3,True\n");
    let pipeline = TablePipeline::<f32>::new()
        .columns(["kind", "code", "wet"], OneHotEncoder::new())
        .columns(["mass"], StandardScaler::new());
    let fitted = pipeline.fit(&train, &Cpu)?;
    assert_eq!(fitted.labels("code").unwrap(), ["007", "7", "7.50", "12"]);
    let serve = |text: &str| fitted.transform(&read(text))?.to_vec();
    assert_eq!(
        serve("mass,note,wet,code,kind\n4,hi,true,007,oak\n")?,
        [0., 1., 1., 0., 0., 0., 0., 1., 2.]
    );
    assert_eq!(serve("kind,code,mass,wet\nelm,7,2,FALSE\n")?, [1., 0., 0., 1., 0., 0., 1., 0., 0.]);
    let built = Table::new()
        .with_text("kind", ["elm"])?
        .with_column("code", &tensor![7.5])?
        .with_text("mass", ["2"])?
        .with_booleans("wet", [true])?;
    assert_eq!(fitted.transform(&built)?.to_vec()?, [1., 0., 0., 0., 1., 0., 0., 1., 0.]);
    let mixed_codes = io::read_csv_from(
        "kind,code,mass,wet,x\nelm,7,2,True,1\nelm,A1,2,True,y\n".as_bytes(),
        fitted.csv_options(),
    )?;
    assert!(
        message(fitted.transform(&mixed_codes))
            .contains("row 1, line 3, column \"code\": \"A1\" is a label")
    );

    for (row, cause) in [
        ("ash,7,2,True", "row 0, line 2, column \"kind\": \"ash\" is a label that was not seen"),
        ("oak,07,2,True", "column \"code\": \"07\" is a label that was not seen"),
        ("oak,7.5,2,True", "column \"code\": \"7.5\" is a label that was not seen"),
        ("oak,,2,True", "column \"code\": the cell is missing"),
        ("oak,7,?,True", "row 0, line 2, column \"mass\": \"?\" is not a number"),
        ("oak,7,4500g,True", "column \"mass\": \"4500g\" is not a number"),
        ("oak,7,2024-01-02,True", "column \"mass\": \"2024-01-02\" is not a number"),
    ] {
        let error = message(serve(&format!("kind,code,mass,wet\n{row}\n")));
        assert!(error.contains(cause), "{error}");
    }
    assert!(message(serve("kind,code,wet\noak,7,True\n")).contains("there is no column \"mass\""));
    let lenient =
        one::<f32>(&["kind"], OneHotEncoder::new().ignore_unknown(true)).fit(&train, &Cpu)?;
    assert_eq!(lenient.transform(&read("kind,x\nash,1\n"))?, tensor![[0.0, 0.0]]);
    assert!(message(pipeline.target("mass").fit(&train, &Cpu)).contains("is also an input"));
    assert!(message(train.encoded::<f32>()).contains("TablePipeline"));
    Ok(())
}

#[test]
fn labels_and_times_never_pass_through_the_element_type() -> Outcome {
    let labels = Table::new().with_text("id", (0..700).map(|at| format!("{at:03}")))?;
    assert_eq!(
        one::<bf16>(&["id"], OneHotEncoder::new()).fit_transform(&labels, &Cpu)?,
        Tensor::eye(700)?
    );
    assert!(
        message(one::<bf16>(&["id"], OrdinalEncoder::new()).fit(&labels, &Cpu))
            .contains("cannot number 700")
    );

    let times = read("at\n2024-01-02T03:05:00+01:00\n2024-01-02T02:00:00Z\n2024-01-02 02:00:07Z\n");
    assert_eq!(
        one::<f32>(&["at"], Pipeline::new()).fit_transform(&times, &Cpu)?,
        tensor![[300.0], [0.0], [7.0]]
    );
    assert_eq!(times.column::<f64>("at")? - 1_704_160_800.0, tensor![300.0, 0.0, 7.0]);
    assert!(message(times.column::<f32>("at")).contains("f32 cannot hold the time"));

    use DatePart::*;
    let all = [Year, Quarter, Month, Week, Day, DayOfYear, Weekday, Hour, Minute, Second];
    agrees("date_parts", served::<f32>(one(&["when"], DateParts::new(all)), &CPU));
    agrees(
        "date_parts",
        DateParts::new(all).fit_transform(&shops()[2].select::<f64>(["when"])?.to(&CPU)?),
    );
    assert!(
        message(DateParts::new(all).fit(&tensor![[0.0_f32]])).contains("f32 cannot hold a time")
    );

    let (text, month) = ("day\n12/31/2023\n01/02/2024\n", DateParts::new([Month]));
    assert!(
        message(one::<f32>(&["day"], month.clone()).fit(&read(text), &Cpu))
            .contains("day and month are never guessed")
    );
    let stated =
        io::read_csv_from(text.as_bytes(), CsvOptions::new().date_format("day", "%m/%d/%Y"))?;
    assert_eq!(
        one::<f32>(&["day"], month.clone()).fit_transform(&stated, &Cpu)?,
        tensor![[12.0], [1.0]]
    );
    assert_eq!(
        one::<f32>(&["day"], month.format("%m/%d/%Y")).fit_transform(&read(text), &Cpu)?,
        tensor![[12.0], [1.0]]
    );
    Ok(())
}

fn distributions_are_reshaped(device: &AnyDevice) -> Outcome {
    let x = shops()[0].select::<f64>(NUMBERS)?.to(device)?;
    for (name, shape) in [
        ("quantile_uniform", OutputDistribution::Uniform),
        ("quantile_normal", OutputDistribution::Normal),
    ] {
        let step = QuantileTransformer::new().n_quantiles(25).output_distribution(shape);
        agrees(name, served::<f64>(one(&NUMBERS, step), device));
        agrees(&format!("{name}_back"), step.fit(&x)?.inverse_transform(&input(device, "grid")));
    }
    // SciPy finds lambda only to about 1e-8, so these are compared as `f32`.
    let power = PowerTransformer::new().fit(&x)?;
    agrees("lambdas", power.lambdas()?.cast::<f32>().to(&CPU));
    agrees("yeo_johnson", served::<f32>(one(&NUMBERS, PowerTransformer::new()), device));
    let box_cox = PowerTransformer::new().method(PowerMethod::BoxCox).standardize(false);
    agrees("box_cox", served::<f32>(one(&["area"], box_cox), device));
    assert_close(
        &power.inverse_transform(&power.transform(&x)?)?.to_vec()?,
        &x.to_vec()?,
        1e-9,
        1e-9,
        "inverse",
    );
    assert!(message(box_cox.fit(&x)).contains("Box-Cox needs positive values"));
    Ok(())
}

#[test]
fn a_power_transform_keeps_rows_apart_far_from_zero() -> Outcome {
    for (method, sign) in [
        (PowerMethod::YeoJohnson, 1.0),
        (PowerMethod::YeoJohnson, -1.0),
        (PowerMethod::BoxCox, 1.0),
    ] {
        let x =
            tensor![[2001.0_f32, 5.0], [2002.0, 5.0], [2003.0, 5.0], [2005.0, 5.0], [2030.0, 5.0]]
                * sign;
        let fitted = PowerTransformer::new().method(method).fit(&x)?;
        let z = fitted.transform(&x)?;
        assert!((z.slice(s![.., 0])?.diff(0)? * sign).greater(0.01)?.all(..)?.item()?, "{z}");
        assert_close(&doubles(&z.std(0, 0)?), &[1.0, 0.0], 0.0, 1e-5, "deviations");
        assert_close(&doubles(&fitted.inverse_transform(&z)?), &doubles(&x), 1e-6, 0.0, "inverse");
    }
    Ok(())
}

fn categories_are_merged_and_dropped(device: &AnyDevice) -> Outcome {
    let (columns, new) = (["city", "staff", "open"], OneHotEncoder::new);
    // The same columns as numbers, for the steps on their own.
    let all = shops()[2].without(["area", "profit", "street", "when", "size", "price"])?;
    let x = all.with_labels("city", ["Bern", "Oslo", "Riga", "Rome"])?.encoded::<f32>()?;
    let x = x.take(&tensor![1, 0, 2], 1)?.to(device)?;
    macro_rules! case {
        ($name:literal, $step:expr, $Fitted:ident) => {
            agrees($name, served::<f32>(one(&columns, $step), device));
            agrees(
                $name,
                $Fitted::from_bytes(&$step.fit(&x.slice(s![..60])?)?.to_bytes()?, device)?
                    .transform(&x),
            );
        };
    }
    case!("drop_first", new().drop(DropCategory::First), FittedOneHotEncoder);
    case!("drop_binary", new().drop(DropCategory::IfBinary), FittedOneHotEncoder);
    case!("rare", new().min_frequency(7), FittedOneHotEncoder);
    case!(
        "rare_dropped",
        new().min_share(0.1).max_categories(3).drop(DropCategory::First),
        FittedOneHotEncoder
    );
    case!("ordinal_rare", OrdinalEncoder::new().max_categories(3), FittedOrdinalEncoder);
    agrees(
        "unknown_rare",
        served::<f32>(
            one(&["street"], new().max_categories(4).unknown_as_infrequent(true)),
            device,
        ),
    );
    agrees(
        "indicated",
        served::<f32>(one(&NUMBERS, SimpleImputer::new().add_indicator(true)), device),
    );
    agrees("indicators", served::<f32>(one(&NUMBERS, MissingIndicator::new()), device));

    let [train, new, all] = shops();
    let codes = stack([all.codes("street")?, all.codes("city")?], 1)?.cast::<f64>().to(device)?;
    let steps = Pipeline::new()
        .step(ColumnTransformer::new().columns([0, 1], TargetEncoder::new().shuffle(None)));
    let (fitted, z) =
        steps.fit_with_target(&codes.slice(s![..60])?, &Target::new(&train.codes("size")?)?)?;
    agrees("target_size_train", Ok(z));
    agrees(
        "target_size",
        FittedPipeline::from_bytes(&fitted.to_bytes()?, device)?.transform(&codes.slice(s![60..])?),
    );
    for (target, encoder) in [
        ("price", TargetEncoder::new()),
        ("open", TargetEncoder::new().smooth(4.0)),
        ("size", TargetEncoder::new()),
    ] {
        let (fitted, z) = one::<f64>(&["street", "city"], encoder.shuffle(None))
            .target(target)
            .fit_and_transform(&train, device)?;
        agrees(&format!("target_{target}_train"), Ok(z));
        agrees(&format!("target_{target}"), fitted.transform(&new));
    }
    Ok(())
}

#[test]
fn no_row_is_encoded_with_its_own_target() -> Outcome {
    let encoded = |y: &[f64]| {
        let table = Table::new()
            .with_text("id", (0..y.len()).map(|row| (row / 3).to_string()))?
            .with_column("y", &vector(&CPU, y))?;
        one::<f64>(&["id"], TargetEncoder::new()).target("y").fit_transform(&table, &Cpu)?.to_vec()
    };
    let y = noise::<f64>(40, 1);
    for row in 1..y.len() {
        let mut changed = y.clone();
        changed[row] += 100.0;
        assert_eq!(encoded(&changed)?[row], encoded(&y)?[row]);
    }
    Ok(())
}

#[test]
fn chunks_give_the_fit_of_the_whole_or_name_the_step() -> Outcome {
    let [train, _, all] = shops();
    let chunks = || Ok((0..6).map(|at| train.slice(10 * at..10 * at + 10)));
    let imputed = |strategy| {
        Pipeline::new().step(SimpleImputer::new().strategy(strategy).add_indicator(true))
    };
    let pipeline = one::<f64>(
        &NUMBERS,
        imputed(ImputeStrategy::MostFrequent)
            .step(KBinsDiscretizer::new().strategy(BinStrategy::Uniform)),
    )
    .columns(
        ["area"],
        imputed(ImputeStrategy::Constant(2.0))
            .step(PolynomialFeatures::new())
            .step(MinMaxScaler::new()),
    )
    .columns(
        ["when"],
        Pipeline::new()
            .step(DateParts::new([DatePart::Quarter]))
            .step(OneHotEncoder::new().max_categories(3)),
    )
    .columns(["city", "area"], MissingIndicator::new())
    .columns(["when", "open"], MaxAbsScaler::new())
    .columns(["street"], TargetEncoder::new())
    .target("size")
    .then(StandardScaler::new());
    let (chunked, whole) = (pipeline.fit_chunks(chunks, &Cpu)?, pipeline.fit(&train, &Cpu)?);
    assert_eq!(chunked.output_names(), whole.output_names());
    assert_close(
        &chunked.transform(&all)?.to_vec()?,
        &whole.transform(&all)?.to_vec()?,
        1e-11,
        1e-11,
        "chunks",
    );

    assert!(
        message(pipeline.clone().then(RobustScaler::new()).fit_chunks(chunks, &Cpu))
            .contains("RobustScaler needs all rows")
    );
    let mut once = Some(train.clone());
    assert!(
        message(pipeline.fit_chunks(|| Ok(once.take().map(Ok)), &Cpu))
            .contains("60 rows, and a later one 0")
    );
    let by_share = Pipeline::new()
        .step(SimpleImputer::new())
        .step(StandardScaler::new())
        .step(Pca::by_variance(0.6));
    agrees(
        "pca_share",
        one::<f64>(&NUMBERS, by_share.clone()).fit_chunks(chunks, &CPU)?.transform(&all),
    );
    agrees("pca_share", served::<f64>(one(&NUMBERS, by_share), &CPU));
    Ok(())
}

#[test]
fn folds_are_scikit_learns() -> Outcome {
    fn listed(folds: impl Iterator<Item = Result<Fold<Cpu>>>) -> Result<On<i64>> {
        let parts = folds.map(|fold| {
            fold.and_then(|fold| concat([fold.test, tensor![-1, fold.train.numel() as i64]], 0))
        });
        concat(parts.collect::<Result<Vec<_>>>()?, 0)?.to(&CPU)
    }
    let (sizes, streets) = (shops()[2].codes("size")?, shops()[2].codes("street")?);
    agrees("stratified", listed(StratifiedKFold::new(4).split(&sizes)?));
    agrees("grouped", listed(GroupKFold::new(3).split(&streets)?));
    agrees("in_time", listed(TimeSeriesSplit::new(4).gap(2).max_train_size(30).split(66, &Cpu)?));
    for (plain, shuffled) in StratifiedKFold::new(4)
        .split(&sizes)?
        .zip(StratifiedKFold::new(4).shuffle(1).split(&sizes)?)
    {
        let [plain, shuffled] = [plain?.test, shuffled?.test];
        assert_ne!(plain, shuffled);
        assert_eq!(sizes.take(&plain, 0)?.bincount(3)?, sizes.take(&shuffled, 0)?.bincount(3)?);
    }
    assert!(message(GroupKFold::new(4).split(&sizes)).contains("3 groups do not make 4 folds"));
    Ok(())
}

#[test]
fn cells_without_one_spelling_match_by_value() -> Outcome {
    let train =
        Table::new().with_column("n", &tensor![1.0, 7.0])?.with_booleans("b", [false, true])?;
    let fitted = one::<f32>(&["n", "b"], OrdinalEncoder::new()).fit(&train, &Cpu)?;
    let fitted = FittedTablePipeline::<f32, _>::from_bytes(&fitted.to_bytes()?, &Cpu)?;
    let serve =
        |text: &str| fitted.transform(&io::read_csv_from(text.as_bytes(), fitted.csv_options())?);
    assert_eq!(serve("n,b\n7.0,True\n")?, tensor![[1.0, 1.0]]);
    assert!(message(serve("n,b\n007,True\n")).contains("\"007\" is a label that was not seen"));
    assert!(message(serve("n,b\n,\n")).contains("the cell is missing"));
    Ok(())
}

#[test]
fn a_time_is_never_read_in_another_way_than_it_was_written() {
    let parts = |format: &str, text: &str| {
        let step = DateParts::new([DatePart::Year, DatePart::Month]);
        one::<f32>(&["t"], if format.is_empty() { step } else { step.format(format) })
            .fit_transform(&read(text), &Cpu)
    };
    assert_eq!(parts("%Y.%m", "t\n2024.10\n").unwrap(), tensor![[2024.0, 10.0]]);
    assert_eq!(parts("%y%m", "t\n0102\n").unwrap(), tensor![[2001.0, 2.0]]);
    // Python's `strptime` puts 69 in the 1900s and 68 in the 2000s.
    assert_eq!(parts("%y%m", "t\n6902\n6802\n").unwrap(), tensor![[1969.0, 2.0], [2068.0, 2.0]]);
    assert!(message(parts("%F %H %Z", "t\n2024-01-02 03 CET\n")).contains("name of a zone"));
    assert!(message(parts("%d/%m/%Y", "t\n01/02/24\n")).contains("four digits"));
    assert!(
        message(parts("", "t\n2024-01-01 10:00\n2024-01-01T10:00+09:00\n"))
            .contains("has a zone, unlike")
    );
}

#[test]
fn a_power_transform_neither_magnifies_rounding_nor_overflows() -> Outcome {
    let z = PowerTransformer::new().fit_transform(&tensor![[0.3], [0.3], [0.1 + 0.2]])?;
    assert_close(&z.to_vec()?, &[0.0; 3], 0.0, 1e-15, "constant");
    let years = tensor![[2007.0_f32], [2009.0], [2009.0], [2008.0]];
    assert!(
        PowerTransformer::new()
            .standardize(false)
            .fit_transform(&years)?
            .is_finite()
            .all(..)?
            .item()?
    );
    Ok(())
}

#[test]
fn a_change_of_unit_is_refused() -> Outcome {
    let serve = |train: &str, new: &str| {
        let fitted =
            one::<f64>(&["x"], Pipeline::new()).fit(&read(&format!("x\n{train}\n")), &Cpu)?;
        FittedTablePipeline::<f64, _>::from_bytes(&fitted.to_bytes()?, &Cpu)?
            .transform(&read(&format!("x\n{new}\n")))?
            .to_vec()
    };
    assert_eq!(serve("0\n5%", "0\n12%")?, [0.0, 0.12]);
    assert_eq!(serve("$3.00", "4.5")?, [4.5]);
    assert_eq!(serve("2024-01-01T10:00Z", "2024-01-01T12:00+01:00")?, [3600.0]);
    assert!(
        message(serve("0\n5%", "12")).contains("\"12\" has no unit, but the fitted cells had %")
    );
    assert!(message(serve("5", "12%")).contains("has %"));
    assert!(message(serve("$3.00", "€4.50")).contains("has €, but the fitted cells had $"));
    assert!(message(serve("2024-01-01T10:00Z", "2024-01-01T12:00")).contains("has no zone"));
    Ok(())
}

#[test]
fn rarer_settings_take_effect() -> Outcome {
    let x = tensor![[1.0, f64::NAN], [3.0, 4.0], [11.0, 8.0]];
    let all = MissingIndicator::new().all_features(true).fit_transform(&x)?;
    assert_eq!(all, tensor![[0.0, 1.0], [0.0, 0.0], [0.0, 0.0]]);
    let centred = RobustScaler::new().with_scaling(false).fit_transform(&x)?;
    assert_eq!(centred.slice(s![1..])?, tensor![[0.0, -2.0], [8.0, 2.0]]);

    // A target of three classes gives a column for each, and a continuous one a single column.
    let table = read(&format!("kind,grade\n{}", "a,1\nb,2\na,3\n".repeat(10)));
    for (kind, width) in [(TargetType::Classes, 3), (TargetType::Continuous, 1)] {
        let pipeline = TablePipeline::<f64>::new().columns(["kind"], TargetEncoder::new());
        assert_eq!(
            pipeline.target_as("grade", kind).fit(&table, &CPU)?.output_names().len(),
            width
        );
    }
    Ok(())
}

#[test]
fn a_pipeline_reads_later_files_as_it_read_the_fitted_one() -> Outcome {
    let read_with = |text: &str, options| io::read_csv_from(text.as_bytes(), options);
    let text = "size;land;day\n1.000;NA;01/02/2024\n-999;DE;02/02/2024\n3.000;DE;03/02/2024\n";
    let options =
        CsvOptions::new().decimal_comma(true).missing(["-999"]).date_format("day", "%d/%m/%Y");
    let fitted = TablePipeline::<f64>::new()
        .columns(["size"], SimpleImputer::new())
        .columns(["land"], OrdinalEncoder::new())
        .columns(["day"], DateParts::new([DatePart::Month]))
        .fit(&read_with(text, options)?.take(&tensor![2, 1, 0])?, &Cpu)?;
    let fitted = FittedTablePipeline::<f64, _>::from_bytes(&fitted.to_bytes()?, &Cpu)?;
    let served = |rows: &str, options| {
        fitted.transform(&read_with(&format!("size,land,day\n{rows}\n"), options)?)
    };

    let rows = "5.000,NA,04/03/2024\n-999,DE,05/06/2024";
    assert_eq!(
        served(rows, fitted.csv_options())?,
        tensor![[5000.0, 1.0, 3.0], [2000.0, 0.0, 6.0]]
    );
    // A cell that proves another decimal mark is believed.
    assert_eq!(served("5.25,DE,04/03/2024", fitted.csv_options())?, tensor![[5.25, 0.0, 3.0]]);
    assert!(
        message(served("-999,DE,2024-03-04", CsvOptions::new())).contains("meant a missing cell")
    );
    assert!(message(served("5,NA,2024-03-04", CsvOptions::new())).contains("the label \"NA\""));
    Ok(())
}

#[test]
fn picked_rows_keep_their_cells_and_kinds() -> Outcome {
    let text = "id,code,note,open,day\n9007199254740993,007,2024-01-01,true,2024-01-01\n2,?,b,,\n3,1.50,NA,false,2024-01-03\n";
    let table = io::read_csv_from(text.as_bytes(), CsvOptions::new().also_missing(["?"]))?;
    let picked = table.take(&tensor![-1, 0, 0])?;
    assert_eq!(
        picked.column::<i64>("id")?,
        tensor![3, 9_007_199_254_740_993, 9_007_199_254_740_993]
    );
    assert_eq!(picked.column::<u8>("open")?, tensor![0, 1, 1]);
    assert_eq!(picked.column::<i64>("day")?, tensor![1_704_240_000, 1_704_067_200, 1_704_067_200]);
    assert!(picked.to_string().contains(" 1.50 ") && picked.to_string().contains(" 007 "));
    for name in table.names() {
        assert_eq!(picked.kind(name)?, table.kind(name)?);
        assert_eq!(table.filter(&tensor![false, false, false])?.kind(name)?, table.kind(name)?);
    }
    assert_eq!(table.filter(&tensor![false, true, true])?.labels("note")?, ["b"]);
    assert!(message(table.take(&tensor![3])).contains("out of range"));
    assert!(message(table.filter(&tensor![true])).contains("for each row"));
    assert!(message(table.with_matrix(["x"], &tensor![[1, 2]])).contains("is not a matrix with"));
    Ok(())
}
