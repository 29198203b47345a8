//! Encoders for categorical columns. NaN counts as a category, and sorts last.

use super::categories::Lists;
use super::state::State;
use super::step::built_in;
use super::table;
use crate::base::call::call;
use crate::base::dtype::{Real, holds_codes};
use crate::base::error::{Error, Result};
use crate::device::Device;
use crate::tensor::Tensor;

fn learn_categories<T: Real, D: Device>(kind: &str, x: &Tensor<T, D>) -> Result<State> {
    table::to_fit(x)?;
    Lists::state(kind, &x.axis_iter(1)?.map(|column| column.unique()).collect::<Result<Vec<_>>>()?)
}

/// Replaces each column with one indicator column per category, in ascending order of category.
///
/// ```
/// # use strida::{preprocess::*, prelude::*};
/// let encoder = OneHotEncoder::new().fit(&tensor![[30], [10], [20]])?;
/// assert_eq!(encoder.transform(&tensor![[20], [30]])?, tensor![[0, 1, 0], [0, 0, 1]]);
/// assert!(encoder.transform(&tensor![[99]]).is_err());
/// # Ok::<(), strida::Error>(())
/// ```
#[doc(alias = "get_dummies")]
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct OneHotEncoder {
    ignores_unknown: bool,
}

impl OneHotEncoder {
    /// Creates an encoder whose `transform` rejects categories not seen in fitting. On a GPU, that
    /// check waits for the device.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets whether a category not seen in fitting is encoded as all zeros, instead of being an
    /// error.
    #[doc(alias = "handle_unknown")]
    pub fn ignore_unknown(self, ignores_unknown: bool) -> Self {
        Self { ignores_unknown }
    }

    fn learn<T: Real, D: Device>(&self, x: &Tensor<T, D>) -> Result<State> {
        learn_categories(Self::KIND, x)?.with_setting("ignore_unknown", self.ignores_unknown)
    }
}

/// A [`OneHotEncoder`] that has been fitted.
#[derive(Clone, Debug)]
pub struct FittedOneHotEncoder<T: Real, D: Device> {
    state: State,
    ignores_unknown: bool,
    lists: Lists<T, D>,
}

impl<T: Real, D: Device> FittedOneHotEncoder<T, D> {
    /// Returns each column's categories, in the order of the output columns.
    pub fn categories(&self) -> &[Tensor<T, D>] {
        &self.lists.by_column
    }

    pub(super) fn restore(state: State, device: &D) -> Result<Self> {
        Ok(Self {
            ignores_unknown: state.setting("ignore_unknown")?,
            lists: Lists::restore(&state, device)?,
            state,
        })
    }

    fn apply(&self, x: &Tensor<T, D>) -> Result<Tensor<T, D>> {
        let codes = self.lists.codes(x)?;
        if !self.ignores_unknown {
            table::reject_unsupported(
                x,
                codes.less(0)?,
                "a category that was not fitted; `ignore_unknown` lets it pass",
            )?;
        }
        self.lists.one_hot(&codes, 0)
    }
}

built_in!(OneHotEncoder => FittedOneHotEncoder: Real, "strida.OneHotEncoder");

/// Replaces each category with its index among the column's sorted categories. NaN stays NaN if the
/// column had NaN during fitting.
///
/// ```
/// # use strida::{preprocess::*, prelude::*};
/// let codes = OrdinalEncoder::new().fit_transform(&tensor![[30], [10], [30]])?;
/// assert_eq!(codes, tensor![[1], [0], [1]]);
/// # Ok::<(), strida::Error>(())
/// ```
#[doc(alias = "LabelEncoder")]
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct OrdinalEncoder {
    unknown_value: Option<f64>,
}

impl OrdinalEncoder {
    /// Creates an encoder whose `transform` rejects categories not seen in fitting. On a GPU, that
    /// check waits for the device.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the code for categories not seen in fitting, such as -1 or NaN. Fitting fails if the
    /// element type cannot hold the value, or if it lies in the range of the categories' codes.
    #[doc(alias = "handle_unknown")]
    pub fn unknown_value(self, value: f64) -> Self {
        Self { unknown_value: Some(value) }
    }

    fn learn<T: Real, D: Device>(&self, x: &Tensor<T, D>) -> Result<State> {
        learn_categories(Self::KIND, x)?.with_list("unknown_value", self.unknown_value)
    }
}

/// An [`OrdinalEncoder`] that has been fitted.
#[derive(Clone, Debug)]
pub struct FittedOrdinalEncoder<T: Real, D: Device> {
    state: State,
    unknown_value: Option<T>,
    lists: Lists<T, D>,
}

impl<T: Real, D: Device> FittedOrdinalEncoder<T, D> {
    /// Returns each column's categories, indexed by code.
    pub fn categories(&self) -> &[Tensor<T, D>] {
        &self.lists.by_column
    }

    pub(super) fn restore(state: State, device: &D) -> Result<Self> {
        let lists = Lists::restore(&state, device)?;
        let max_categories = lists.by_column.iter().map(Tensor::numel).max().unwrap_or(0);
        if !holds_codes::<T>(max_categories) {
            return Err(Error::argument(format!(
                "{} cannot number {max_categories} categories",
                T::DTYPE
            )));
        }
        let unknown_value = state.list::<f64>("unknown_value")?.pop().map(|value| {
            let invalid = || {
                Error::argument(format!(
                    "the unknown value {value} must be a {} that numbers no category",
                    T::DTYPE
                ))
            };
            num_traits::cast(value)
                .filter(|_| !(0.0..max_categories as f64).contains(&value))
                .ok_or_else(invalid)
        });
        Ok(Self { unknown_value: unknown_value.transpose()?, lists, state })
    }

    fn apply(&self, x: &Tensor<T, D>) -> Result<Tensor<T, D>> {
        let codes = self.lists.codes(x)?;
        let (is_unknown, numbers) = (codes.less(0)?, x.is_nan().select(x, codes.cast())?);
        match self.unknown_value {
            Some(value) => is_unknown.select(value, numbers),
            None => table::reject_unsupported(
                x,
                is_unknown,
                "a category that was not fitted; `unknown_value` lets it pass",
            )
            .map(|()| numbers),
        }
    }

    fn undo(&self, z: &Tensor<T, D>) -> Result<Tensor<T, D>> {
        self.lists.check(z)?;
        let codes = z.cast::<i64>();
        table::reject_unsupported(
            z,
            !((self.lists.has(&codes)? & codes.cast().equal(z)?) | z.is_nan()),
            "which numbers no category",
        )?;
        z.is_nan().select(z, self.lists.at(&codes)?)
    }
}

built_in!(OrdinalEncoder => FittedOrdinalEncoder: Real, "strida.OrdinalEncoder", inverse);
