//! Replacing each category with the mean of the target.

use super::tally::Tally;
use super::target_sums::{Encodings, TargetSums};
use crate::base::call::call;
use crate::base::dtype::Float;
use crate::base::error::{Error, Result};
use crate::device::{AnyDevice, Device};
use crate::preprocess::built_in::{as_fitted_step, fitted_methods};
use crate::preprocess::categories::Lists;
use crate::preprocess::matrix;
use crate::preprocess::state::State;
use crate::preprocess::step::{FittedStep, Step};
use crate::preprocess::target::Target;
use crate::tensor::Tensor;

/// Replaces each category with the mean of the target over its rows, shrunk towards the mean over
/// all rows. That suits a column with too many categories for a [`OneHotEncoder`](super::OneHotEncoder).
///
/// A category that was not fitted gets the overall mean. A target with two classes counts as 0 and
/// 1. With more classes, each column gives one output for each class.
///
/// `fit_transform` differs from `fit` and then `transform`: it encodes each row from the rows of the
/// other folds. Use it for the training rows, or their own targets would leak into their features.
///
/// ```
/// # use strida::{preprocess::*, prelude::*};
/// let (x, y) = (tensor![[1.0], [1.0], [2.0]], Target::new(&tensor![10.0, 20.0, 60.0])?);
/// let encoder = TargetEncoder::new().smooth(0.0).fit(&x, &y)?;
/// assert_eq!(encoder.transform(&tensor![[1.0], [9.0]])?, tensor![[15.0], [30.0]]);
/// # Ok::<(), strida::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct TargetEncoder {
    pub(super) smooth: Option<f64>,
    pub(super) folds: usize,
    pub(super) seed: Option<u64>,
}

impl Default for TargetEncoder {
    fn default() -> Self {
        Self { smooth: None, folds: 5, seed: Some(0) }
    }
}

impl TargetEncoder {
    pub(in crate::preprocess) const KIND: &str = "strida.TargetEncoder";

    /// Creates an encoder with five folds, shuffled by the seed 0.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how many rows' weight the overall mean has in each category. By default, that is the
    /// category's variance divided by the overall one, as with scikit-learn's `smooth="auto"`.
    pub fn smooth(self, rows: f64) -> Self {
        Self { smooth: Some(rows), ..self }
    }

    /// Sets the number of folds, from 2 to 255. They are stratified if the target has classes.
    pub fn cv(self, folds: usize) -> Self {
        Self { folds, ..self }
    }

    /// Sets the seed that deals the rows to the folds. With `None`, each fold has consecutive rows.
    #[doc(alias = "random_state")]
    pub fn shuffle(self, seed: impl Into<Option<u64>>) -> Self {
        Self { seed: seed.into(), ..self }
    }

    /// Also returns each element's category, column by column.
    fn learn<T: Float, D: Device>(
        &self,
        x: &Tensor<T, D>,
        target: &Target,
    ) -> Result<(FittedTargetEncoder<T, D>, Encodings, Vec<i64>)> {
        let (state, rows) = (Tally::of(x)?.state(Self::KIND)?, x.shape()[0]);
        target.check_rows(rows)?;
        let lists = Lists::<T, D>::restore(&state, x.device())?;
        let codes = lists.codes(x)?.t().to_vec()?;
        let mut sums =
            TargetSums::new(self, &target.classes, lists.by_column.iter().map(Tensor::numel))?;
        sums.add(target, |column, row| codes[column * rows + row] as usize)?;
        let encodings = sums.finish();
        let (all, outputs) = (encodings.by_category.concat(), encodings.outputs());
        let state = state
            .with("encodings", &Tensor::from_slice(&all, [all.len() / outputs, outputs])?)?
            .with_texts("classes", &encodings.classes)?;
        Ok((FittedTargetEncoder::restore(state, x.device())?, encodings, codes))
    }

    /// Fits the encoder to a table with one row per sample.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if `x` is not a matrix of at least two rows, or if a setting is out
    /// of range. [`Error::ShapeMismatch`] if the target has another number of rows.
    pub fn fit<T: Float, D: Device>(
        &self,
        x: &Tensor<T, D>,
        target: &Target,
    ) -> Result<FittedTargetEncoder<T, D>> {
        call("fit", &[x]).run(|| Ok(self.learn(x, target)?.0))
    }

    /// Fits the encoder, and returns the cross-fitted encodings of `x`.
    pub fn fit_transform<T: Float, D: Device>(
        &self,
        x: &Tensor<T, D>,
        target: &Target,
    ) -> Result<Tensor<T, D>> {
        Ok(self.fit_and_transform(x, target)?.1)
    }

    fn fit_and_transform<T: Float, D: Device>(
        &self,
        x: &Tensor<T, D>,
        target: &Target,
    ) -> Result<(FittedTargetEncoder<T, D>, Tensor<T, D>)> {
        call("fit_transform", &[x]).run(|| {
            let (fitted, mut encodings, codes) = self.learn(x, target)?;
            let (folds, [rows, width]) = (encodings.deal(target), matrix::extents(x)?);
            let outputs = |column: usize, row: usize| {
                encodings.cross_fitted(column, codes[column * rows + row] as usize, folds[row])
            };
            Ok((
                fitted,
                matrix::looked_up::<T>(rows, width, encodings.outputs(), outputs)?.to(x.device())?,
            ))
        })
    }
}

impl<T: Float> Step<T> for TargetEncoder {
    fn fit(&self, _x: &Tensor<T, AnyDevice>) -> Result<Box<dyn FittedStep<T>>> {
        Err(Error::invalid(
            "fit",
            "TargetEncoder needs a target; use `TablePipeline::target` or `fit_with_target`",
        ))
    }

    fn fit_with_target(
        &self,
        x: &Tensor<T, AnyDevice>,
        target: &Target,
    ) -> Result<(Box<dyn FittedStep<T>>, Option<Tensor<T, AnyDevice>>)> {
        let (fitted, output) = self.fit_and_transform(x, target)?;
        Ok((Box::new(fitted), Some(output)))
    }

    fn as_any(&self) -> Option<&dyn std::any::Any> {
        Some(self)
    }
}

/// A [`TargetEncoder`] that has been fitted.
#[derive(Clone, Debug)]
pub struct FittedTargetEncoder<T: Float, D: Device> {
    state: State,
    lists: Lists<T, D>,
    classes: Vec<String>,
    /// A row for each category of each column, and after each column a row for unknown ones.
    encodings: Tensor<T, D>,
    starts: Tensor<i64, D>,
    unknown_rows: Tensor<i64, D>,
}

impl<T: Float, D: Device> FittedTargetEncoder<T, D> {
    /// Returns each column's categories.
    pub fn categories(&self) -> &[Tensor<T, D>] {
        &self.lists.by_column
    }

    pub(in crate::preprocess) fn restore(state: State, device: &D) -> Result<Self> {
        let (lists, classes) = (Lists::restore(&state, device)?, state.texts("classes")?);
        let (mut starts, mut unknown_rows, mut end) = (Vec::new(), Vec::new(), 0);
        for list in &lists.by_column {
            starts.push(end);
            unknown_rows.push(end + list.numel());
            end += list.numel() + 1;
        }
        Ok(Self {
            encodings: state.statistics("encodings", &[end, classes.len().max(1)], device)?,
            starts: matrix::indices(starts, device)?,
            unknown_rows: matrix::indices(unknown_rows, device)?,
            lists,
            classes,
            state,
        })
    }

    fn apply(&self, x: &Tensor<T, D>) -> Result<Tensor<T, D>> {
        let codes = self.lists.codes(x)?;
        let rows = codes.less(0)?.select(&self.unknown_rows, &codes + &self.starts)?;
        let outputs = self.encodings.take(&rows.with_index_bound(self.encodings.shape()[0]), 0)?;
        outputs.reshape([x.shape()[0], x.shape()[1] * self.encodings.shape()[1]])
    }

    fn names(&self, inputs: &[String]) -> Result<Vec<String>> {
        Ok(inputs.iter().flat_map(|input| Encodings::names(input, &self.classes)).collect())
    }
}

fitted_methods!(FittedTargetEncoder: Float, TargetEncoder::KIND);
as_fitted_step!(FittedTargetEncoder);
