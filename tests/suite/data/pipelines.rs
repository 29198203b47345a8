//! Joined steps, fits in pieces, and their files.

use std::sync::{Arc, Mutex};

use strida::prelude::*;
use strida::preprocess::*;
use strida::{Result, io};

use super::transformers::parts;
use crate::common::*;
use crate::numpy::*;

on_every_device!(a_whole_pipeline_is_saved_and_moved, pieces_merge_to_one_fit, a_step_of_ones_own);

/// Every built-in step, as in `generate_preprocess.py`.
fn whole_pipeline() -> Pipeline<f64> {
    let columns = ColumnTransformer::new()
        .columns(
            [1, 0],
            Pipeline::new()
                .step(StandardScaler::new())
                .step(PolynomialFeatures::new())
                .step(Pca::new(2)),
        )
        .columns([2], OneHotEncoder::new())
        .columns([-2], Pipeline::new().step(OrdinalEncoder::new()).step(MinMaxScaler::new()))
        .columns([0], KBinsDiscretizer::new().n_bins(3).encode(BinEncoding::Ordinal))
        .columns(
            [0, 1],
            Pipeline::new()
                .step(RobustScaler::new())
                .step(MaxAbsScaler::new())
                .step(Normalizer::new()),
        )
        .passthrough(true);
    Pipeline::new().step(SimpleImputer::new().strategy(ImputeStrategy::Median)).step(columns)
}

fn a_whole_pipeline_is_saved_and_moved(device: &AnyDevice) -> Outcome {
    let ([x, new], [_, new_on_host]) = (parts(device, "gapped"), parts(&AnyDevice::Cpu, "gapped"));
    let reports = Arc::new(Mutex::new(Vec::new()));
    let log = reports.clone();
    let fitted = whole_pipeline()
        .on_progress(move |at| log.lock().unwrap().push((at.done, at.total)))
        .fit(&x)?;
    assert_eq!(*reports.lock().unwrap(), [(1, 2), (2, 2)]);
    agrees("pipeline", fitted.transform(&new));
    agrees("pipeline", fitted.to(&AnyDevice::Cpu)?.transform(&new_on_host));
    assert_eq!(fitted.transform(&new.slice(s![..0])?)?.shape(), [0, 10]);
    assert_eq!(
        message(fitted.inverse_transform(&new)),
        "inverse_transform: FittedColumnTransformer has no inverse"
    );

    let folder = tempfile::tempdir()?;
    let path = folder.path().join("pipeline");
    fitted.save(&path)?;
    agrees("pipeline", FittedPipeline::load(&path, &AnyDevice::Cpu)?.transform(&new_on_host));
    // This file was saved in version 1 of the format, and must never be made again.
    std::fs::write(&path, include_bytes!("../../fixtures/pipeline-v1.safetensors"))?;
    agrees("pipeline", FittedPipeline::load(&path, device)?.transform(&new));
    Ok(())
}

#[test]
fn partial_fits_of_version_1_are_read() -> Outcome {
    let (folder, cpu) = (tempfile::tempdir()?, AnyDevice::Cpu);
    let saved = |bytes: &[u8]| {
        std::fs::write(folder.path().join("fit"), bytes).map(|()| folder.path().join("fit"))
    };
    macro_rules! case {
        ($file:literal, $step:expr, $table:literal, $answer:literal) => {
            let mut partial = $step.partial();
            partial.merge_saved(saved(include_bytes!(concat!(
                "../../fixtures/",
                $file,
                "-v1.safetensors"
            )))?)?;
            agrees($answer, partial.finish::<f64, _>(&cpu)?.transform(&parts(&cpu, $table)[1]));
        };
    }
    case!("moments", StandardScaler::new(), "gapped", "standard");
    case!("ranges", MinMaxScaler::new(), "emptied", "min_max");
    case!("scatter", Pca::new(2), "clean", "pca");
    Ok(())
}

fn pieces_merge_to_one_fit(device: &AnyDevice) -> Outcome {
    let clean = (noisy::<f64>(device, &[3000, 5], 1).cumsum(1)? + 100.0).eval()?;
    let mut gapped = clean.copy()?;
    gapped.assign(s![..1500, 1], f64::NAN)?;
    gapped.assign(s![.., 2], 0.7)?;
    let folder = tempfile::tempdir()?;
    macro_rules! case {
        ($step:expr, $x:expr) => {
            let (mut first, mut second, mut third) =
                ($step.partial(), $step.partial(), $step.partial());
            let pieces = $x.split([1, 1, 700, 2100], 0)?;
            pieces[..3].iter().try_for_each(|piece| first.update(piece))?;
            second.update(&pieces[3].cpu()?)?;
            third.update(&pieces[4])?;
            third.save(folder.path().join("third"))?;
            assert!(
                message(first.update(&$x.slice(s![.., 1..])?))
                    .starts_with("update: the new rows have 4 columns")
            );
            first.merge(&$step.partial())?;
            first.merge(&second)?;
            first.merge_saved(folder.path().join("third"))?;
            let (merged, whole) =
                (first.finish(device)?.transform(&$x)?, $step.fit_transform(&$x)?);
            assert_close(&merged.to_vec()?, &whole.to_vec()?, 1e-12, 1e-12, stringify!($step));
        };
    }
    case!(StandardScaler::new(), gapped);
    case!(MinMaxScaler::new(), gapped);
    case!(MaxAbsScaler::new(), gapped);
    case!(Pca::new(3).whiten(true), clean);
    assert_eq!(
        message(Pca::new(1).partial().finish::<f64, _>(device)),
        "finish: it has seen no rows"
    );
    Ok(())
}

struct Shift;

struct FittedShift(On<f32>);

impl Step<f32> for Shift {
    fn fit(&self, x: &On<f32>) -> Result<Box<dyn FittedStep<f32>>> {
        Ok(Box::new(FittedShift(x.min(0)?)))
    }
}

impl FittedStep<f32> for FittedShift {
    fn transform(&self, x: &On<f32>) -> Result<On<f32>> {
        x.try_sub(&self.0)
    }

    fn state(&self) -> Result<State> {
        State::new("shift").with("by/column", &self.0)
    }

    fn moved_to(&self, device: &AnyDevice) -> Result<Option<Box<dyn FittedStep<f32>>>> {
        Ok(Some(Box::new(Self(self.0.to(device)?))))
    }
}

fn a_step_of_ones_own(device: &AnyDevice) -> Outcome {
    let (x, folder) = (tensor![[2.0_f32, 5.0], [6.0, 1.0]], tempfile::tempdir()?);
    let steps = ColumnTransformer::new()
        .columns([1], Pipeline::new().step(Shift).step(MaxAbsScaler::new()));
    let (fitted, path) = (steps.fit(&x)?, folder.path().join("steps"));
    assert_eq!(fitted.to(device)?.transform(&x.to(device)?)?.to_vec()?, [1.0, 0.0]);
    fitted.save(&path)?;
    assert!(
        message(FittedColumnTransformer::<f32, _>::load(&path, device))
            .contains("kind \"shift\"; say how to make that with `LoadOptions::step`")
    );
    let options = LoadOptions::new()
        .step("shift", |state, device| Ok(FittedShift(state.get("by/column")?.to(device)?)));
    assert_eq!(
        FittedColumnTransformer::load_with(&path, device, options)?
            .transform(&x.to(device)?)?
            .to_vec()?,
        [1.0, 0.0]
    );
    assert!(
        message(steps.columns(2, Shift).fit(&x))
            .starts_with("fit: index 2 is out of range for axis 1")
    );
    Ok(())
}

#[test]
fn foreign_damaged_and_newer_files_are_refused() -> Outcome {
    let (folder, whole) =
        (tempfile::tempdir()?, include_bytes!("../../fixtures/pipeline-v1.safetensors"));
    let path = folder.path().join("file");
    let refusal = |bytes: &[u8]| {
        std::fs::write(&path, bytes).unwrap();
        let outcome = FittedPipeline::<f64, _>::load(&path, &Cpu);
        assert!(matches!(outcome, Err(Error::Format { .. })), "{outcome:?}");
        message(outcome)
    };
    let mut flipped = whole.to_vec();
    flipped[whole.len() - 100] ^= 1;
    assert!(refusal(&flipped).ends_with("do not match their checksum"));
    // A step with no tensors, another kind of step, and another type of the same size.
    for (old, new) in [("step.1.5", "step.1.7"), ("MinMaxScaler", "MaxAbsScaler"), ("U64", "I64")] {
        assert!(refusal(&crate::data::npy::replaced(whole, old, new)).ends_with("their checksum"));
    }
    assert!(refusal(&whole[..whole.len() - 1]).contains("cut short"));
    assert!(
        refusal(&crate::data::npy::replaced(whole, "version\":\"1", "version\":\"3"))
            .contains("format version 3")
    );
    io::write_safetensors(&path, &[("x", &tensor![1])])?;
    assert!(refusal(&std::fs::read(&path)?).ends_with("it is not a saved step or pipeline"));

    StandardScaler::new().fit(&tensor![[1.0_f32], [3.0]])?.save(&path)?;
    assert_eq!(FittedStandardScaler::<f64, _>::load(&path, &Cpu)?.mean(), &tensor![2.0]);
    assert!(
        refusal(&std::fs::read(&path)?)
            .ends_with("it holds a \"strida.StandardScaler\", not a \"strida.Pipeline\"")
    );
    Ok(())
}
