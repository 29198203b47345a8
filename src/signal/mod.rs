//! Filters, window functions and spectrograms, with the results of `scipy.signal` and librosa.
//!
//! The signals are in the last axes of a tensor, and any leading axes are a batch.
//! [Signals](crate::manual::signals) introduces this module.
//!
//! ```
//! use strida::{prelude::*, signal};
//!
//! let smooth = signal::convolve(&tensor![0.0, 4.0, 0.0, 0.0], &tensor![0.25, 0.5, 0.25], signal::Mode::Same)?;
//! assert_eq!(smooth, tensor![1.0, 2.0, 1.0, 0.0]);
//! # Ok::<(), strida::Error>(())
//! ```

mod convolve;
mod half_length;
mod mel;
mod overlap_save;
mod stft;
mod windows;

pub use self::convolve::{
    ConvolveOptions, Method, Mode, convolve, convolve_with, correlate, correlate_with,
};
pub use self::mel::{MelOptions, mel_filters, mel_filters_with};
pub use self::stft::{Boundary, Scaling, StftOptions, istft, stft};
pub use self::windows::Window;

use crate::base::dtype::Element;
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::device::Device;
use crate::tensor::Tensor;

/// A view of the runs of `len` elements that start `hop` apart along `axis`. Each run is a new last axis.
fn frames<T: Element, D: Device>(
    x: &Tensor<T, D>,
    axis: usize,
    len: usize,
    hop: usize,
) -> Result<Tensor<T, D>> {
    let all = x.layout().windows(len, axis)?;
    let (mut shape, mut strides) = (all.shape().to_vec(), all.strides().to_vec());
    shape[axis] = shape[axis].div_ceil(hop);
    strides[axis] *= if shape[axis] > 1 { hop as isize } else { 1 };
    Ok(x.wrap(x.core().view(Layout::new(&shape, &strides, all.offset()))))
}
