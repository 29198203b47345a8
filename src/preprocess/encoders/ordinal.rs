//! Replacing each category with a number.

use super::infrequent::{Infrequent, groups, infrequent_settings, saved_flags};
use super::tally::Tally;
use crate::base::call::call;
use crate::base::dtype::{Real, holds_codes, is_nan};
use crate::base::error::{Error, Result};
use crate::device::Device;
use crate::preprocess::built_in::{built_in, same_names};
use crate::preprocess::categories::Lists;
use crate::preprocess::matrix;
use crate::preprocess::state::State;
use crate::tensor::Tensor;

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
    infrequent: Infrequent,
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
        Self { unknown_value: Some(value), ..self }
    }

    infrequent_settings!();

    pub(in crate::preprocess) fn rejects_unknown(&self) -> bool {
        self.unknown_value.is_none()
    }

    /// The code for each category of a column with these counts, and then for an unknown one.
    pub(in crate::preprocess) fn codes_for<T: Real>(
        &self,
        counts: &[usize],
        is_last_missing: bool,
    ) -> Result<Vec<f64>> {
        let groups =
            groups(&self.infrequent.flags(
                &counts[..counts.len() - usize::from(is_last_missing)],
                counts.iter().sum(),
            )?);
        check_codes::<T>(groups.iter().max().map_or(0, |last| last + 1), self.unknown_value)?;
        let rest = is_last_missing
            .then_some(f64::NAN)
            .into_iter()
            .chain([self.unknown_value.unwrap_or(f64::NAN)]);
        Ok(groups.into_iter().map(|group| group as f64).chain(rest).collect())
    }

    fn learn<T: Real, D: Device>(&self, x: &Tensor<T, D>) -> Result<State> {
        self.state(&Tally::of(x)?)
    }

    pub(in crate::preprocess) fn state<T: Real>(&self, tally: &Tally<T>) -> Result<State> {
        self.infrequent
            .add_to(tally.state(Self::KIND)?, tally, |&value| is_nan(value))?
            .with_list("unknown_value", self.unknown_value)
    }
}

/// Fails unless `T` can hold `count` codes, and the unknown value beside them. Returns that value.
fn check_codes<T: Real>(count: usize, unknown_value: Option<f64>) -> Result<Option<T>> {
    if !holds_codes::<T>(count) {
        return Err(Error::argument(format!("{} cannot number {count} categories", T::DTYPE)));
    }
    let converted = |value: f64| {
        let invalid = || {
            Error::argument(format!(
                "the unknown value {value} must be a {} that numbers no category",
                T::DTYPE
            ))
        };
        num_traits::cast(value)
            .filter(|_| !(0.0..count as f64).contains(&value))
            .ok_or_else(invalid)
    };
    unknown_value.map(converted).transpose()
}

/// An [`OrdinalEncoder`] that has been fitted.
#[derive(Clone, Debug)]
pub struct FittedOrdinalEncoder<T: Real, D: Device> {
    state: State,
    unknown_value: Option<T>,
    lists: Lists<T, D>,
    /// If categories were merged, each category's code, and the category that each code stands for
    /// or else -1.
    merged: Option<[Tensor<i64, D>; 2]>,
}

impl<T: Real, D: Device> FittedOrdinalEncoder<T, D> {
    /// Returns each column's categories, in ascending order.
    pub fn categories(&self) -> &[Tensor<T, D>] {
        &self.lists.by_column
    }

    pub(in crate::preprocess) fn restore(state: State, device: &D) -> Result<Self> {
        let lists = Lists::restore(&state, device)?;
        let values = state.list::<T>("values")?;
        let (mut codes, mut categories) = (Vec::new(), Vec::new());
        for flags in saved_flags(&state)? {
            // NaN stays NaN, so it takes no code away from the merged category.
            let (start, end) = (codes.len(), codes.len() + flags.len());
            codes.extend(
                groups(&flags[..flags.len() - usize::from(is_nan(values[end - 1]))])
                    .into_iter()
                    .map(|code| code as i64),
            );
            codes.resize(end, 0);
            categories.extend(
                (0..flags.len() as i64)
                    .filter(|&at| !flags[at as usize] && !is_nan(values[start + at as usize])),
            );
            categories.resize(end, -1);
        }
        let count = codes.iter().max().map_or(0, |&last| last as usize + 1);
        let upload = |list: &[i64]| Tensor::from_slice(list, [list.len()])?.to(device);
        let merged = if state.has("infrequent") {
            Some([upload(&codes)?, upload(&categories)?])
        } else {
            None
        };
        Ok(Self {
            unknown_value: check_codes(count, state.list("unknown_value")?.pop())?,
            lists,
            merged,
            state,
        })
    }

    fn apply(&self, x: &Tensor<T, D>) -> Result<Tensor<T, D>> {
        let places = self.lists.codes(x)?;
        let codes = self
            .merged
            .as_ref()
            .map_or(Ok(places.clone()), |[codes, _]| self.lists.look_up(codes, &places))?;
        let (is_unknown, numbers) = (places.less(0)?, x.is_nan().select(x, codes.cast())?);
        match self.unknown_value {
            Some(value) => is_unknown.select(value, numbers),
            None => matrix::reject_unsupported(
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
        matrix::reject_unsupported(
            z,
            !((self.lists.has(&codes)? & codes.cast().equal(z)?) | z.is_nan()),
            "which numbers no category",
        )?;
        let Some([_, categories]) = &self.merged else {
            return z.is_nan().select(z, self.lists.at(&codes)?);
        };
        let places = self.lists.look_up(categories, &codes)?;
        matrix::reject_unsupported(
            z,
            places.less(0)? & !z.is_nan(),
            "which stands for no single category",
        )?;
        z.is_nan().select(z, self.lists.at(&places.relu())?)
    }
}

built_in!(OrdinalEncoder => FittedOrdinalEncoder: Real, "strida.OrdinalEncoder", inverse);
same_names!(FittedOrdinalEncoder: Real);
