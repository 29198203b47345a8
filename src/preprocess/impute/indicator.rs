//! Columns that say where values were missing.

use crate::base::call::call;
use crate::base::dtype::Float;
use crate::base::error::Result;
use crate::device::Device;
use crate::preprocess::built_in::built_in;
use crate::preprocess::matrix;
use crate::preprocess::peers::Mergeable;
use crate::preprocess::state::State;
use crate::tensor::Tensor;

/// How many values each column has that are not NaN, out of how many rows.
pub(in crate::preprocess) struct Gaps {
    pub rows: usize,
    pub counts: Vec<f64>,
}

impl Gaps {
    pub fn of<T: Float, D: Device>(x: &Tensor<T, D>) -> Result<Self> {
        Ok(Self { rows: matrix::to_fit(x)?[0], counts: matrix::downloaded((!x.is_nan()).sum(0))? })
    }

    /// The columns that have NaN.
    pub fn columns(&self) -> impl Iterator<Item = usize> {
        (0..self.counts.len()).filter(|&column| self.counts[column] < self.rows as f64)
    }
}

impl Mergeable for Gaps {
    fn append(&mut self, later: Self) -> Result<()> {
        self.rows += later.rows;
        self.counts.iter_mut().zip(later.counts).for_each(|(count, more)| *count += more);
        Ok(())
    }

    fn to_state(&self, state: State) -> Result<State> {
        state.with_setting("rows", self.rows as u64)?.with_list("present", self.counts.clone())
    }

    fn from_state(state: &State) -> Result<Self> {
        Ok(Self { rows: state.setting::<u64>("rows")? as usize, counts: state.list("present")? })
    }
}

/// Gives 1 where a value is NaN and 0 elsewhere, for each column that had NaN during fitting.
///
/// To keep the values too, use [`SimpleImputer::add_indicator`](super::SimpleImputer::add_indicator).
///
/// ```
/// # use strida::{preprocess::*, prelude::*};
/// let x = tensor![[1.0, f64::NAN], [2.0, 5.0]];
/// assert_eq!(MissingIndicator::new().fit_transform(&x)?, tensor![[1.0], [0.0]]);
/// # Ok::<(), strida::Error>(())
/// ```
#[doc(alias = "isna")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct MissingIndicator {
    indicates_all: bool,
    allows_new: bool,
}

impl MissingIndicator {
    /// Creates an indicator whose `transform` rejects NaN in a column that had none during fitting.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets whether every column gets an indicator, as with scikit-learn's `features="all"`.
    pub fn all_features(self, indicates_all: bool) -> Self {
        Self { indicates_all, ..self }
    }

    /// Sets whether NaN in a column without an indicator is an error.
    pub fn error_on_new(self, is_error: bool) -> Self {
        Self { allows_new: !is_error, ..self }
    }

    fn learn<T: Float, D: Device>(&self, x: &Tensor<T, D>) -> Result<State> {
        self.state(&Gaps::of(x)?)
    }

    pub(in crate::preprocess) fn state(&self, gaps: &Gaps) -> Result<State> {
        let width = gaps.counts.len();
        let indicated: Vec<usize> =
            if self.indicates_all { (0..width).collect() } else { gaps.columns().collect() };
        let is_checked = |column| !self.allows_new && indicated.binary_search(&column).is_err();
        State::of_width(Self::KIND, width)?
            .with_list("checked", (0..width).map(is_checked))?
            .with_counts("indicated", indicated)
    }
}

/// A [`MissingIndicator`] that has been fitted.
#[derive(Clone, Debug)]
pub struct FittedMissingIndicator<T: Float, D: Device> {
    state: State,
    indicated: Tensor<i64, D>,
    /// Whether each column must have no NaN, or `None` if any may.
    checked: Option<Tensor<bool, D>>,
    element: std::marker::PhantomData<T>,
}

impl<T: Float, D: Device> FittedMissingIndicator<T, D> {
    pub(in crate::preprocess) fn restore(state: State, device: &D) -> Result<Self> {
        let checked = state
            .list("checked")?
            .contains(&true)
            .then(|| state.get("checked")?.to(device))
            .transpose()?;
        let indicated = matrix::indices(state.columns("indicated")?, device)?;
        Ok(Self { indicated, checked, state, element: std::marker::PhantomData })
    }

    fn apply(&self, x: &Tensor<T, D>) -> Result<Tensor<T, D>> {
        matrix::check(x, self.state.width()?, self.indicated.device())?;
        if let Some(checked) = &self.checked {
            let why = "and that column had none during fitting; `error_on_new(false)` lets it pass";
            matrix::reject_unsupported(x, checked.select(x.is_nan(), false)?, why)?;
        }
        x.is_nan().cast().take(&self.indicated, 1)
    }

    fn names(&self, inputs: &[String]) -> Result<Vec<String>> {
        indicator_names(&self.state, inputs)
    }
}

pub(super) fn indicator_names(state: &State, inputs: &[String]) -> Result<Vec<String>> {
    Ok(state
        .columns("indicated")?
        .iter()
        .map(|&column| format!("missingindicator_{}", inputs[column]))
        .collect())
}

built_in!(MissingIndicator => FittedMissingIndicator: Float, "strida.MissingIndicator");
