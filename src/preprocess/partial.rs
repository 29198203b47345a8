//! Incremental fitting, for a table that arrives in chunks.

use super::matrix;
use super::state::State;
use super::summary::Summary;
use crate::base::call::call;
use crate::base::dtype::Float;
use crate::base::error::{Error, Result};
use crate::device::Device;
use crate::tensor::Tensor;

pub(super) mod sealed {

    use super::{Float, Result, State, Summary};

    pub(crate) trait Sealed: Clone {
        type Summary: Summary;

        fn fitted_state<T: Float>(&self, summary: &Self::Summary) -> Result<State>;
    }
}

/// A step that can be fitted chunk by chunk: `StandardScaler`, `MinMaxScaler`, `MaxAbsScaler` or
/// `Pca`.
pub trait Incremental: sealed::Sealed {}

/// An incremental fit in progress.
///
/// It keeps only summary statistics, on the host, so it accepts any number of chunks from any
/// device. In `f64`, the result matches a single fit on all rows to within `1e-12`.
///
/// ```
/// # use strida::{preprocess::*, prelude::*};
/// let (mut here, mut there) = (StandardScaler::new().partial(), StandardScaler::new().partial());
/// here.update(&tensor![[1.0], [2.0]])?;
/// there.update(&tensor![[6.0]])?;
/// here.merge(&there)?;
/// assert_eq!(here.finish(&Cpu)?.mean(), &tensor![3.0]);
/// # Ok::<(), strida::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Partial<S: Incremental> {
    step: S,
    summary: Option<S::Summary>,
}

impl<S: Incremental> Partial<S> {
    pub(super) fn new(step: S) -> Self {
        Self { step, summary: None }
    }

    /// Adds the rows of `chunk` to the statistics.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if `chunk` is not a matrix, has a different number of columns
    /// from earlier chunks, or contains an infinity. `Pca` also rejects NaN.
    #[doc(alias = "partial_fit")]
    pub fn update<T: Float, D: Device>(&mut self, chunk: &Tensor<T, D>) -> Result<()> {
        call("update", &[chunk]).run(|| match matrix::extents(chunk)? {
            [0, _] => Ok(()),
            _ => self.merge_summary(&matrix::to_fit(chunk).and_then(|_| S::Summary::of(chunk))?),
        })
    }

    /// Merges in the statistics of another partial fit.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if the two fits have different numbers of columns.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        call("merge", &[])
            .run(|| other.summary.iter().try_for_each(|summary| self.merge_summary(summary)))
    }

    /// Replaces the statistics with those of all processes' rows, which are then the same in each of them.
    /// Every process must call this, also one that has seen no rows.
    ///
    /// # Errors
    ///
    /// Those of [`merge`](Self::merge) and of `peers`. All processes then get an error, and keep their own statistics.
    #[cfg(feature = "io")]
    pub fn merge_with_peers(&mut self, peers: &dyn super::Peers) -> Result<()> {
        let merge = || super::peers::together(peers, |team| team.merge(self.summary.clone()));
        call("merge", &[]).run(merge).map(|all| self.summary = all)
    }

    fn merge_summary(&mut self, more: &S::Summary) -> Result<()> {
        match &mut self.summary {
            Some(summary) => summary.merge_checked(more)?,
            none => *none = Some(more.clone()),
        }
        Ok(())
    }

    /// Saves the statistics so far, for [`merge_saved`](Self::merge_saved) to read in another
    /// process.
    ///
    /// ```
    /// # use strida::{preprocess::*, prelude::*};
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("file");
    /// let (mut here, mut there) = (MaxAbsScaler::new().partial(), MaxAbsScaler::new().partial());
    /// there.update(&tensor![[-4.0]])?;
    /// there.save(&path)?;
    /// here.merge_saved(&path)?;
    /// assert_eq!(here.finish(&Cpu)?.transform(&tensor![[2.0]])?, tensor![[0.5]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    #[cfg(feature = "io")]
    pub fn save(&self, path: impl AsRef<std::path::Path>) -> Result<()> {
        call("save", &[]).run(|| {
            let state =
                State::of_width(S::Summary::KIND, self.summary.as_ref().map_or(0, Summary::width));
            let state =
                { self.summary.iter().try_fold(state?, |state, summary| summary.write(state)) }?;
            super::file::save(path.as_ref(), &state)
        })
    }

    /// Merges in the statistics that [`save`](Self::save) wrote.
    ///
    /// # Errors
    ///
    /// [`Error::Format`] if the file is damaged or holds another kind of statistics.
    /// [`Error::InvalidArgument`] if the numbers of columns differ.
    #[cfg(feature = "io")]
    pub fn merge_saved(&mut self, path: impl AsRef<std::path::Path>) -> Result<()> {
        call("merge_saved", &[]).run(|| {
            let read =
                |state: State| (state.width()? > 0).then(|| S::Summary::read(&state)).transpose();
            super::file::load(super::file::Saved::File(path.as_ref()), S::Summary::KIND, read)?
                .iter()
                .try_for_each(|summary| self.merge_summary(summary))
        })
    }

    pub(super) fn fitted_state<T: Float>(&self) -> Result<State> {
        self.step.fitted_state::<T>(
            self.summary.as_ref().ok_or_else(|| Error::argument("it has seen no rows"))?,
        )
    }
}

/// Generates `partial` and `finish` for a step that implements `Sealed`.
macro_rules! incremental {
    ($Step:ident => $Fitted:ident) => {
        impl crate::preprocess::Incremental for $Step {}

        impl $Step {
            /// Starts an incremental fit, which takes its table in chunks.
            #[doc(alias = "partial_fit")]
            pub fn partial(&self) -> crate::preprocess::Partial<Self> {
                crate::preprocess::Partial::new(self.clone())
            }

            fn learn_from_summary<T: Float, D: Device>(&self, x: &Tensor<T, D>) -> Result<State> {
                matrix::to_fit(x)?;
                self.fitted_state::<T>(&crate::preprocess::summary::Summary::of(x)?)
            }
        }

        impl crate::preprocess::Partial<$Step> {
            /// Returns the step fitted to all rows so far, for tables of `T` on `device`.
            ///
            /// # Errors
            ///
            /// [`InvalidArgument`](crate::Error::InvalidArgument) if no rows have been added, or if
            /// the step's settings are invalid for those rows.
            pub fn finish<T: Float, D: Device>(&self, device: &D) -> Result<$Fitted<T, D>> {
                call("finish", &[]).run(|| $Fitted::restore(self.fitted_state::<T>()?, device))
            }
        }
    };
}

pub(super) use incremental;
