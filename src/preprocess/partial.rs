//! Fitting a table that comes in pieces.

use super::state::State;
use super::summary::Summary;
use super::table;
use crate::base::call::call;
use crate::base::dtype::Float;
use crate::base::error::{Error, Result};
use crate::device::Device;
use crate::tensor::Tensor;

pub(super) mod sealed {

    use super::{Float, Result, State, Summary};

    pub(crate) trait Sealed: Clone {
        type Summary: Summary;

        fn conclude<T: Float>(&self, summary: &Self::Summary) -> Result<State>;
    }
}

/// A step that can be fitted piece by piece: `StandardScaler`, `MinMaxScaler`, `MaxAbsScaler` and `Pca`.
pub trait Incremental: sealed::Sealed {}

/// A fit that is under way. It keeps statistics alone, on the host, so its chunks may come from any
/// device and in any number. In `f64` the result is that of one fit to within `1e-12`.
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

    /// Takes in more rows.
    pub fn update<T: Float, D: Device>(&mut self, chunk: &Tensor<T, D>) -> Result<()> {
        call("update", &[chunk]).run(|| match table::extents(chunk)? {
            [0, _] => Ok(()),
            _ => self.absorb(&table::to_fit(chunk).and_then(|_| S::Summary::of(chunk))?),
        })
    }

    /// Takes in the rows that another has seen.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        call("merge", &[]).run(|| other.summary.iter().try_for_each(|summary| self.absorb(summary)))
    }

    fn absorb(&mut self, more: &S::Summary) -> Result<()> {
        match &mut self.summary {
            Some(summary) if summary.width() != more.width() => {
                let reason = format!(
                    "the new rows have {} columns, and those so far {}",
                    more.width(),
                    summary.width()
                );
                return Err(Error::argument(reason));
            }
            Some(summary) => summary.merge(more)?,
            none => *none = Some(more.clone()),
        }
        Ok(())
    }

    /// Writes the statistics so far, for [`merge_saved`](Self::merge_saved) in another process.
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

    /// Takes in the rows of a fit that was saved.
    #[cfg(feature = "io")]
    pub fn merge_saved(&mut self, path: impl AsRef<std::path::Path>) -> Result<()> {
        call("merge_saved", &[]).run(|| {
            let read =
                |state: State| (state.width()? > 0).then(|| S::Summary::read(&state)).transpose();
            super::file::load(path.as_ref(), S::Summary::KIND, read)?
                .iter()
                .try_for_each(|summary| self.absorb(summary))
        })
    }

    pub(super) fn conclude<T: Float>(&self) -> Result<State> {
        self.step.conclude::<T>(
            self.summary.as_ref().ok_or_else(|| Error::argument("it has seen no rows"))?,
        )
    }
}

/// Gives a step that implements `Sealed` its partial fits.
macro_rules! incremental {
    ($Step:ident => $Fitted:ident) => {
        impl crate::preprocess::Incremental for $Step {}

        impl $Step {
            /// Starts a fit that takes its table in pieces.
            pub fn partial(&self) -> crate::preprocess::Partial<Self> {
                crate::preprocess::Partial::new(self.clone())
            }

            fn learn_from_summary<T: Float, D: Device>(&self, x: &Tensor<T, D>) -> Result<State> {
                table::to_fit(x)?;
                self.conclude::<T>(&crate::preprocess::summary::Summary::of(x)?)
            }
        }

        impl crate::preprocess::Partial<$Step> {
            /// The step, fitted to all rows so far, for tables of `T` on `device`.
            pub fn finish<T: Float, D: Device>(&self, device: &D) -> Result<$Fitted<T, D>> {
                call("finish", &[]).run(|| $Fitted::restore(self.conclude::<T>()?, device))
            }
        }
    };
}

pub(super) use incremental;
