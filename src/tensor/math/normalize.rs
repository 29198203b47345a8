//! Softmax and layer normalisation.

use crate::base::call::call;
use crate::base::dtype::Float;
use crate::base::error::{Error, Result};
use crate::base::layout::Position;
use crate::device::Device;
use crate::ir::Normalization;
use crate::tensor::Tensor;

impl<T: Float, D: Device> Tensor<T, D> {
    fn normalized(&self, kind: Normalization, axis: impl Position) -> Result<Self> {
        Ok(self.wrap(self.core.normalize(kind, &[self.axis(axis)?])?))
    }

    /// The softmax along `axis`:
    ///
    /// ```text
    /// exp(x - max(x)) / sum(exp(x - max(x)))
    /// ```
    ///
    /// An element of negative infinity gets probability 0, which masks it out. If a whole row is
    /// masked, its results are NaN.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let scores = tensor![900.0, f64::NEG_INFINITY, 900.0];
    /// assert_eq!(scores.softmax(0)?, tensor![0.5, 0.0, 0.5]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn softmax(&self, axis: impl Position) -> Result<Self> {
        call("softmax", &[self]).run(|| self.normalized(Normalization::Softmax, axis))
    }

    /// The logarithm of [`softmax`](Self::softmax), computed so that small probabilities do not
    /// underflow:
    ///
    /// ```text
    /// x - max(x) - log(sum(exp(x - max(x))))
    /// ```
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert!(tensor![1000.0, 1000.0].log_softmax(0)?.all_close(-std::f64::consts::LN_2)?);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn log_softmax(&self, axis: impl Position) -> Result<Self> {
        call("log_softmax", &[self]).run(|| self.normalized(Normalization::LogSoftmax, axis))
    }

    /// Normalises each row along `axis` to mean 0 and variance 1:
    ///
    /// ```text
    /// (x - mean(x)) / sqrt(var(x) + eps)
    /// ```
    ///
    /// The variance has `ddof = 0`. A scale and a shift that you apply afterwards fuse into the same
    /// pass.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![[1.0, 5.0]].layer_norm(-1, 0.0)?, tensor![[-1.0, 1.0]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if `eps` is negative or not finite.
    pub fn layer_norm(&self, axis: impl Position, eps: f64) -> Result<Self> {
        call("layer_norm", &[self]).run(|| {
            if !(0.0..f64::INFINITY).contains(&eps) {
                return Err(Error::argument(format!(
                    "eps is {eps}, but must be finite and not negative"
                )));
            }
            self.normalized(Normalization::LayerNorm { eps }, axis)
        })
    }
}
