//! Each transformer against scikit-learn, and on tables that it must refuse.

use strida::prelude::*;
use strida::preprocess::*;

use crate::common::*;
use crate::numpy::*;

on_every_device!(
    scalers,
    imputers,
    encoders,
    bins_and_polynomials,
    principal_components,
    tied_loadings_give_the_first_a_positive_sign,
    constant_and_missing_columns,
    bad_tables_are_explained
);

/// The rows that were fitted, and those that were transformed.
pub fn parts<T: Real>(device: &AnyDevice, name: &str) -> [On<T>; 2] {
    let table = input(device, name);
    [table.slice(s![..40]).unwrap(), table.slice(s![40..]).unwrap()]
}

macro_rules! agree {
    ($($name:literal: $step:expr, $table:expr;)+) => {$(
        agrees($name, $step.fit(&$table[0]).and_then(|fitted| fitted.transform(&$table[1])));
    )+};
}

fn scalers(device: &AnyDevice) -> Outcome {
    fn case<T: Float>(device: &AnyDevice) -> Outcome {
        let [clean, gapped, emptied] =
            ["clean", "gapped", "emptied"].map(|name| parts::<T>(device, name));
        agree! {
            "standard": StandardScaler::new(), gapped;
            "standard_uncentred": StandardScaler::new().with_mean(false), gapped;
            "standard_unscaled": StandardScaler::new().with_std(false), gapped;
            "min_max": MinMaxScaler::new(), emptied;
            "min_max_clipped": MinMaxScaler::new().feature_range(-1.0, 3.0).clip(true), gapped;
            "max_abs": MaxAbsScaler::new(), emptied;
            "robust": RobustScaler::new(), emptied;
            "robust_wide": RobustScaler::new().with_centering(false).quantile_range(10.0, 95.0), gapped;
            "normalizer_l1": Normalizer::new().norm(RowNorm::L1), clean;
            "normalizer_l2": Normalizer::new(), clean;
            "normalizer_max": Normalizer::new().norm(RowNorm::Max), clean;
        }
        let scaler = StandardScaler::new().fit(&gapped[0])?;
        agrees("standard_mean", Ok(scaler.mean().clone()));
        agrees("standard_scale", Ok(scaler.scale().clone()));
        let all = Pipeline::new()
            .step(RobustScaler::new())
            .step(MinMaxScaler::new().feature_range(2.0, 3.0));
        let (all, x) = (
            all.step(MaxAbsScaler::new()).step(StandardScaler::new()).fit(&gapped[0])?,
            input(device, "gapped"),
        );
        agrees("gapped", all.inverse_transform(&all.transform(&x)?));
        Ok(())
    }
    case::<f64>(device)?;
    case::<f32>(device)
}

fn imputers(device: &AnyDevice) -> Outcome {
    let (emptied, by) =
        (parts::<f64>(device, "emptied"), |strategy| SimpleImputer::new().strategy(strategy));
    agree! {
        "impute_mean": SimpleImputer::new(), emptied;
        "impute_median": by(ImputeStrategy::Median), emptied;
        "impute_most_frequent": by(ImputeStrategy::MostFrequent), emptied;
        "impute_constant": by(ImputeStrategy::Constant(-7.0)), emptied;
        "impute_kept": SimpleImputer::new().keep_empty_features(true), emptied;
    }
    Ok(())
}

fn encoders(device: &AnyDevice) -> Outcome {
    let from = |name, first: usize| {
        parts::<f64>(device, name).map(|part| part.slice(s![.., first..]).unwrap())
    };
    let unseen = |first| [from("clean", first)[0].clone(), from("gapped", first)[1].clone()];
    agree! {
        "one_hot": OneHotEncoder::new(), from("gapped", 2);
        "one_hot_lenient": OneHotEncoder::new().ignore_unknown(true), unseen(2);
        "ordinal": OrdinalEncoder::new(), from("gapped", 2);
        "ordinal_lenient": OrdinalEncoder::new().unknown_value(-1.0), unseen(1);
    }
    let [x, _] = from("gapped", 1);
    let encoder = OrdinalEncoder::new().fit(&x)?;
    assert_same(
        &encoder.inverse_transform(&encoder.transform(&x)?)?.to_vec()?,
        &x.to_vec()?,
        "inverse",
    );
    assert_same(&encoder.categories()[1].to_vec()?, &[-1.0, 1.5, 4.0, f64::NAN], "categories");
    assert!(message(encoder.inverse_transform(&x.full_like(0.5))).contains("numbers no category"));
    let unknown = message(OneHotEncoder::new().fit(&x)?.transform(&x.full_like(1.5)));
    assert_eq!(
        unknown,
        "transform: row 0, column 0 is 1.5, a category that was not fitted; `ignore_unknown` lets it pass"
    );
    Ok(())
}

fn bins_and_polynomials(device: &AnyDevice) -> Outcome {
    let clean = parts::<f64>(device, "clean");
    agree! {
        "bins": KBinsDiscretizer::new(), clean;
        "polynomial": PolynomialFeatures::new(), clean;
        "cubic": PolynomialFeatures::new().degree(3).include_bias(false), clean.each_ref().map(|part| part.slice(s![.., ..;2]).unwrap());
        "interactions": PolynomialFeatures::new().degree(3).interaction_only(true), clean;
    }
    agrees("bin_edges", concat(KBinsDiscretizer::new().fit(&clean[0])?.bin_edges(), 0));
    for (name, strategy) in
        [("bins_quantile", BinStrategy::Quantile), ("bins_uniform", BinStrategy::Uniform)]
    {
        let bins =
            KBinsDiscretizer::new().n_bins(7).strategy(strategy).encode(BinEncoding::Ordinal);
        agrees(name, bins.fit_transform(&clean[0].slice(s![..21])?));
    }
    Ok(())
}

fn principal_components(device: &AnyDevice) -> Outcome {
    fn case<T: Float>(device: &AnyDevice) -> Outcome {
        let [x, new] = parts::<T>(device, "clean");
        for (name, rows) in [("pca", 40), ("pca_short", 6)] {
            let pca = Pca::new(2).whiten(rows < 40).fit(&x.slice(s![..rows])?)?;
            agrees(name, pca.transform(&new));
            agrees(&format!("{name}_back"), pca.inverse_transform(&pca.transform(&new)?));
            agrees(&format!("{name}_components"), Ok(pca.components().clone()));
            let spectrum =
                [pca.explained_variance(), pca.explained_variance_ratio(), pca.singular_values()];
            agrees(&format!("{name}_spectrum"), stack(spectrum, 0));
        }
        Ok(())
    }
    case::<f64>(device)?;
    case::<f32>(device)
}

fn tied_loadings_give_the_first_a_positive_sign(device: &AnyDevice) -> Outcome {
    fn case<T: Float>(device: &AnyDevice) -> Outcome {
        for seed in 0..12 {
            // The last two columns are the indicators of a binary category, and vary the most.
            let x = matrix::<T>(device, [50, 4], |row, column| match column {
                0 | 1 => (hash(seed * 999 + row * 2 + column) % 100) as f64 / 700.0,
                _ => ((hash(seed * 77 + row) % 2) as usize == column - 2) as u8 as f64,
            });
            let first = doubles(&Pca::new(1).fit(&x)?.components().clone());
            assert_close(&first[2..], &[0.5_f64.sqrt(), -0.5_f64.sqrt()], 0.01, 0.0, "loadings");
        }
        Ok(())
    }
    case::<f64>(device)?;
    case::<f32>(device)
}

#[test]
fn a_table_of_several_blocks_is_whitened() -> Outcome {
    let x = noisy::<f32>(&AnyDevice::Cpu, &[700_001, 7], 1).cumsum(1)? + 1000.0;
    let z = Pca::new(7).whiten(true).fit_transform(&x)?.cast::<f64>();
    assert_close(&doubles(&z.t().cov(1)?), &Tensor::eye(7)?.to_vec()?, 0.0, 1e-4, "covariance");
    Ok(())
}

fn constant_and_missing_columns(device: &AnyDevice) -> Outcome {
    let scaler = StandardScaler::new().fit(&Tensor::full([30, 1], 0.7)?.to(device)?.eval()?)?;
    assert_eq!(scaler.scale().to_vec()?, [1.0]);
    assert_close(
        &scaler.transform(&tensor![[0.7], [2.7]].to(device)?)?.to_vec()?,
        &[0.0, 2.0],
        0.0,
        1e-12,
        "constant",
    );
    let nan = f64::NAN;
    let x = tensor![[2.0, nan], [nan, nan], [8.0, nan]].to(device)?;
    assert_close(
        &StandardScaler::new().fit_transform(&x)?.to_vec()?,
        &[-1.0, nan, nan, nan, 1.0, nan],
        0.0,
        1e-12,
        "standard",
    );
    assert_close(
        &MinMaxScaler::new().fit_transform(&x)?.to_vec()?,
        &[0.0, nan, nan, nan, 1.0, nan],
        0.0,
        1e-12,
        "min-max",
    );
    assert_eq!(Normalizer::new().fit_transform(&x.zeros_like())?.to_vec()?, [0.0; 6]);
    Ok(())
}

fn bad_tables_are_explained(device: &AnyDevice) -> Outcome {
    let ([mut x, _], [gapped, _]) = (parts::<f64>(device, "clean"), parts::<f64>(device, "gapped"));
    let scaler = StandardScaler::new().fit(&x)?;
    assert_eq!(scaler.transform(&x.slice(s![..0])?)?.shape(), [0, 4]);
    let expected = [
        (
            message(scaler.transform(&x.t())),
            "transform: shape [4, 40] does not have the 4 columns that were fitted",
        ),
        (message(StandardScaler::new().fit(&x.flatten()?)), "fit: shape [160] is not a table's"),
        (
            message(MinMaxScaler::new().fit(&x.slice(s![..0])?)),
            "fit: there is nothing to learn from shape [0, 4]",
        ),
        (
            message(MinMaxScaler::new().feature_range(1.0, 1.0).fit(&x)),
            "fit: the feature range from 1 to 1",
        ),
        (
            message(RobustScaler::new().quantile_range(80.0, 20.0).fit(&x)),
            "fit: the quantile range",
        ),
        (message(Pca::new(5).fit(&x)), "fit: 40 rows of 4 columns do not have 5 components"),
        (message(Pca::new(1).fit(&gapped)), "is NaN, which cannot be fitted; impute it first"),
        (message(KBinsDiscretizer::new().fit(&gapped)), "is NaN, which falls in no bin"),
        (message(KBinsDiscretizer::new().n_bins(1).fit(&x)), "fit: it needs from 2"),
        (
            message(PolynomialFeatures::new().degree(9).fit(&x.t())),
            "gives more than the limit of 2^20 products",
        ),
        (message(OrdinalEncoder::new().unknown_value(0.0).fit(&x)), "that numbers no category"),
    ];
    expected.iter().for_each(|(message, part)| assert!(message.contains(part), "{message}"));
    x.set([7, 1], f64::INFINITY)?;
    let outcomes = [
        message(StandardScaler::new().fit(&x)),
        message(MaxAbsScaler::new().fit(&x)),
        message(RobustScaler::new().fit(&x)),
        message(SimpleImputer::new().fit(&x)),
        message(Pca::new(1).fit(&x)),
    ];
    assert_eq!(outcomes, ["fit: row 7, column 1 is inf, which cannot be fitted"; 5]);
    if *device != AnyDevice::Cpu {
        assert!(matches!(
            scaler.transform(&x.to(&AnyDevice::Cpu)?),
            Err(Error::DeviceMismatch { .. })
        ));
    }
    Ok(())
}
