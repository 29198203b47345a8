//! Synthetic data sets, train/test splits, cross-validation folds and batch loading.
//!
//! ```
//! use strida::{datasets::*, prelude::*};
//!
//! let device = AnyDevice::best()?;
//! let (data, _centers) = make_blobs::<f32, _>(1000, 8, 3, 1.0, 7, &Cpu)?;
//! let split = train_test_split(&data.features, &data.targets, 0.2, 7)?;
//! let loader = Loader::new(&split.train, 64, &device)?.shuffle(7);
//! for batch in loader.epoch(0) {
//!     assert_eq!(batch?.n_features(), 8);
//! }
//! # Ok::<(), strida::Error>(())
//! ```

mod dealer;
mod folds;
mod generate;
#[cfg(feature = "image")]
mod image_folder;
mod labelled_folds;
mod loader;
mod split;

pub(crate) use self::dealer::{Dealer, class_sizes};
pub use self::folds::{Fold, KFold, TimeSeriesSplit};
pub use self::generate::{make_blobs, make_classification, make_regression};
#[cfg(feature = "image")]
pub use self::image_folder::ImageFolder;
pub use self::labelled_folds::{GroupKFold, StratifiedKFold};
pub use self::loader::{Batches, Loader};
pub use self::split::{Split, SplitOptions, train_test_split, train_test_split_with};

use crate::base::call::call;
use crate::base::dtype::Element;
use crate::base::error::{Error, Result};
use crate::device::Device;
use crate::tensor::Tensor;

/// Features and their targets. The first axis of both tensors indexes the samples.
#[doc(alias = "TensorDataset")]
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Dataset<X: Element, Y: Element, D: Device> {
    /// The input of each sample: a row, an image, or any other tensor.
    pub features: Tensor<X, D>,
    /// The label or value to predict for each sample.
    pub targets: Tensor<Y, D>,
}

impl<X: Element, Y: Element, D: Device> Dataset<X, Y, D> {
    /// Pairs features with their targets. Nothing is copied or computed.
    ///
    /// # Errors
    ///
    /// [`Error::ShapeMismatch`] if either tensor has rank 0, or if their first axes differ in
    /// length.
    pub fn new(features: &Tensor<X, D>, targets: &Tensor<Y, D>) -> Result<Self> {
        call("new", &[features, targets]).run(|| {
            let data = Self { features: features.clone(), targets: targets.clone() };
            data.check().map(|()| data)
        })
    }

    fn check(&self) -> Result<()> {
        let (features, targets) = (self.features.shape(), self.targets.shape());
        if features.is_empty() || features.first() != targets.first() {
            return Err(Error::shapes(
                features,
                targets,
                "features and targets need one first axis, of samples",
            ));
        }
        self.features.check_same_device(&self.targets)
    }

    /// The number of samples.
    pub fn n_samples(&self) -> usize {
        self.features.shape().first().copied().unwrap_or(0)
    }

    /// The number of features that each sample has.
    pub fn n_features(&self) -> usize {
        self.features.shape().iter().skip(1).product()
    }

    /// Returns the samples at `indices`.
    ///
    /// ```
    /// # use strida::{datasets::*, prelude::*};
    /// let data = Dataset::new(&tensor![[1.0], [2.0], [3.0]], &tensor![0, 1, 0])?;
    /// assert_eq!(data.take(&tensor![2, 1])?.features, tensor![[3.0], [2.0]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::IndexOutOfRange`] if an index is out of range.
    #[doc(alias = "Subset")]
    pub fn take(&self, indices: &Tensor<i64, D>) -> Result<Self> {
        Ok(Self {
            features: self.features.take(indices, 0)?,
            targets: self.targets.take(indices, 0)?,
        })
    }

    /// Returns this data set on another device.
    pub fn to<E: Device>(&self, device: &E) -> Result<Dataset<X, Y, E>> {
        call("to", &[]).run(|| {
            Ok(Dataset { features: self.features.to(device)?, targets: self.targets.to(device)? })
        })
    }
}
