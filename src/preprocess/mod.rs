//! Feature transformers with scikit-learn's defaults and results, and transforms for [`image`]
//! batches.
//!
//! Start with [`TablePipeline`] if your data has named columns. The transformers themselves, called
//! steps, take a matrix with one row per sample. `fit`
//! returns a separate fitted type, so using an unfitted step is a compile error:
//!
//! ```
//! use strida::{preprocess::*, prelude::*};
//!
//! let x = tensor![[1.0, f64::NAN], [3.0, 10.0], [2.0, 30.0]];
//! let fitted = Pipeline::new().step(SimpleImputer::new()).step(MinMaxScaler::new()).fit(&x)?;
//! assert!(fitted.transform(&x)?.all_close(tensor![[0.0, 0.5], [1.0, 0.0], [0.5, 1.0]])?);
//! # Ok::<(), strida::Error>(())
//! ```
//!
//! ```compile_fail,E0599
//! strida::preprocess::StandardScaler::new().transform(&strida::tensor![[1.0]]);
//! ```
//!
//! Fitting computes on the table's device and downloads only the statistics. Every fitted step has
//! the same `to`, `save` and `load` methods:
//!
//! ```
//! # use strida::{preprocess::*, prelude::*};
//! # #[cfg(feature = "io")] {
//! # let folder = tempfile::tempdir().unwrap();
//! # let path = folder.path().join("scaler.safetensors");
//! let device = AnyDevice::best()?;
//! StandardScaler::new().fit(&tensor![[1.0_f32], [5.0]])?.to(&device)?.save(&path)?;
//! let scaler = FittedStandardScaler::<f32, _>::load(&path, &Cpu)?;
//! assert_eq!(scaler.inverse_transform(&tensor![[2.0]])?, tensor![[7.0]]);
//! # }
//! # Ok::<(), strida::Error>(())
//! ```

mod bins;
mod built_in;
mod categories;
mod centre;
mod chunked;
mod columns;
mod composite;
mod dates;
mod encoders;
#[cfg(feature = "io")]
mod file;
pub mod image;
mod impute;
mod matrix;
mod named;
mod partial;
#[cfg(feature = "linalg")]
mod pca;
mod peers;
mod pieces;
mod pipeline;
mod polynomial;
#[cfg(feature = "io")]
mod registry;
mod scalers;
mod state;
mod step;
mod summary;
mod target;

pub use self::bins::{BinEncoding, BinStrategy, FittedKBinsDiscretizer, KBinsDiscretizer};
pub use self::columns::{ColumnTransformer, FittedColumnTransformer};
pub use self::dates::{DatePart, DateParts, FittedDateParts};
pub use self::encoders::{
    DropCategory, FittedOneHotEncoder, FittedOrdinalEncoder, FittedTargetEncoder, OneHotEncoder,
    OrdinalEncoder, TargetEncoder,
};
pub use self::impute::{
    FittedMissingIndicator, FittedSimpleImputer, ImputeStrategy, MissingIndicator, SimpleImputer,
};
pub use self::named::{FittedTablePipeline, TablePipeline};
pub use self::partial::{Incremental, Partial};
#[cfg(feature = "io")]
pub use self::peers::{MergeBytes, Peers};
pub use self::pipeline::{FittedPipeline, Pipeline};
pub use self::polynomial::{FittedPolynomialFeatures, PolynomialFeatures};
#[cfg(feature = "io")]
pub use self::registry::LoadOptions;
pub use self::scalers::{
    FittedMaxAbsScaler, FittedMinMaxScaler, FittedNormalizer, FittedPowerTransformer,
    FittedQuantileTransformer, FittedRobustScaler, FittedStandardScaler, MaxAbsScaler,
    MinMaxScaler, Normalizer, OutputDistribution, PowerMethod, PowerTransformer,
    QuantileTransformer, RobustScaler, RowNorm, StandardScaler,
};
pub use self::state::State;
pub use self::step::{FittedStep, Step};
pub use self::target::{Target, TargetType};
#[cfg(feature = "linalg")]
pub use {self::pca::FittedPca, self::pca::Pca};
