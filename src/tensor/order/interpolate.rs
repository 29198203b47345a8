//! Linear interpolation between known points.

use super::sort::Side;
use crate::base::call::call;
use crate::base::dtype::Float;
use crate::base::error::{Error, Result};
use crate::base::layout::Layout;
use crate::device::Device;
use crate::tensor::{PadMode, Tensor};

impl<T: Float, D: Device> Tensor<T, D> {
    /// Evaluates, at each element, the function that joins the points (`known_x[i]`, `known_y[i]`) by
    /// straight lines. Beyond either end it has the value at that end, as in NumPy. Where `known_x`
    /// repeats a position, the last of its values counts.
    ///
    /// On a GPU, the check of `known_x` waits for the device and downloads one byte.
    ///
    /// ```
    /// # use strida::prelude::*;
    /// let (hours, degrees) = (tensor![0.0, 6.0, 12.0], tensor![10.0, 4.0, 16.0]);
    /// assert_eq!(tensor![3.0, 9.0, 20.0].interp(&hours, &degrees)?, tensor![7.0, 10.0, 16.0]);
    /// # Ok::<(), strida::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::ShapeMismatch`] unless `known_x` and `known_y` are vectors of one length.
    /// - [`Error::InvalidArgument`] if `known_x` is empty, decreases, or is not finite. NumPy does
    ///   not check that, and gives wrong values.
    #[doc(alias("interpolate", "interp1d"))]
    pub fn interp(&self, known_x: &Self, known_y: &Self) -> Result<Self> {
        call("interp", &[self, known_x, known_y]).run(|| {
            if T::DTYPE.is_half() {
                return Ok(self.cast::<f32>().interp(&known_x.cast(), &known_y.cast())?.cast());
            }
            self.check_same_device(known_x)?;
            self.check_same_device(known_y)?;
            if !known_x.is_vector() || known_x.shape() != known_y.shape() {
                let reason = "the known points need two vectors of one length";
                return Err(Error::shapes(known_x.shape(), known_y.shape(), reason));
            } else if known_x.is_empty() {
                return Err(Error::argument("there are no known points"));
            }
            // Repeating both ends gives the positions outside them a segment of no width.
            let ends = |known: &Self| Ok::<_, Error>(known.pad_with([(1, 1)], PadMode::Edge)?.neighbours(0));
            let ([left, right], [low, high]) = (ends(known_x)?, ends(known_y)?);
            if let Some(at) = (!(left.less_equal(&right)? & right.is_finite())).first_true()? {
                return Err(Error::argument(format!(
                    "the known positions must be finite and in ascending order, but number {} is {}; sort the points first",
                    at[0],
                    right.get(&at)?
                )));
            }
            let x = self.eval()?.flatten()?.unsqueeze(1)?;
            let segments = known_x.searchsorted_with(&x, Side::Right)?.with_index_bound(left.numel());

            // The formula stays pending for every position in every segment, and only each
            // position's own segment is computed.
            // The difference of two finite numbers can overflow, but not that of their halves.
            let scale = (&right - &left).is_finite().select(T::one(), T::of(0.5))?;
            let share = (&x * &scale - &left * &scale) / (&right * &scale - &left * &scale);
            let rise = &high - &low;
            let blend = &low * (-&share + T::one()) + &high * &share;
            let between = rise.is_finite().select(&low + &rise * &share, blend)?;
            let value = (left.equal(&right)? | left.equal(&x)?).select(low, between)?;
            let value = x.is_nan().select(&x, value)?.take_along_axis(&segments, 1)?;
            Ok(value.viewed(Layout::row_major(self.shape())))
        })
    }
}
