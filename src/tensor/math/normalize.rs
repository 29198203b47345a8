//! Rescaling along an axis. Along the densest axis each is one pass, with its pending input inlined.

use crate::base::dtype::Float;
use crate::base::error::{During, Error, Result};
use crate::base::layout::Position;
use crate::device::Device;
use crate::ir::Normalization;
use crate::tensor::Tensor;

impl<T: Float, D: Device> Tensor<T, D> {
    fn normalized(
        &self,
        op: &'static str,
        kind: Normalization,
        axis: impl Position,
    ) -> Result<Self> {
        Ok(self.wrap(self.core.normalize(kind, self.axis(op, axis)?).during(op)?))
    }

    /// `exp(x)`, scaled to sum to 1 along `axis`. Negative infinity masks an element; a row that
    /// is all masked gives NaN.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let scores = tensor![900.0, f64::NEG_INFINITY, 900.0];
    /// assert_eq!(scores.softmax(0)?, tensor![0.5, 0.0, 0.5]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn softmax(&self, axis: impl Position) -> Result<Self> {
        self.normalized("softmax", Normalization::Softmax, axis)
    }

    /// The logarithm of [`softmax`](Self::softmax), without underflow on the way.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert!(tensor![1000.0, 1000.0].log_softmax(0)?.all_close(-std::f64::consts::LN_2)?);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn log_softmax(&self, axis: impl Position) -> Result<Self> {
        self.normalized("log_softmax", Normalization::LogSoftmax, axis)
    }

    /// `(x - mean) / sqrt(variance + eps)` along `axis`. The result is stored, so a scale and a
    /// shift after it take one more pass.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// assert_eq!(tensor![[1.0, 5.0]].layer_norm(-1, 0.0)?, tensor![[-1.0, 1.0]]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    pub fn layer_norm(&self, axis: impl Position, eps: f64) -> Result<Self> {
        if !(0.0..f64::INFINITY).contains(&eps) {
            return Err(Error::invalid(
                "layer_norm",
                format!("eps is {eps}, but must be finite and not negative"),
            ));
        }
        self.normalized("layer_norm", Normalization::LayerNorm { eps }, axis)
    }
}
