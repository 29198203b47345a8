//! Printing, as NumPy does it.

mod numbers;

use std::fmt::{self, Debug, Display};

use super::Tensor;
use crate::base::call::call;
use crate::base::dtype::{Element, Scalar};
use crate::base::error::{Error, Result};
use crate::device::Device;

/// A tensor with more elements than this shows only the ends of its long axes.
const MAX_ELEMENTS: usize = 1000;
/// The limit on printed elements. Eliding does not shrink a tensor that has many short axes.
const MAX_SHOWN: usize = 1 << 20;
/// How many positions are shown at each end of an elided axis.
const EDGE: usize = 3;
const LINE_WIDTH: usize = 75;

impl<T: Element, D: Device> Tensor<T, D> {
    /// Only the elements that are shown are computed and downloaded.
    fn render(&self, precision: Option<usize>) -> Result<String> {
        let is_elided = self.numel() > MAX_ELEMENTS;
        let layout =
            if is_elided { self.core.layout.edges(EDGE) } else { self.core.layout.clone() };
        if layout.numel() > MAX_SHOWN {
            let reason =
                format!("shape {:?} has too many axes to show; print a slice", self.shape());
            return Err(Error::argument(reason));
        }
        let shown = self.wrap::<T>(self.core.view(layout)).to_vec()?;
        let shown: Vec<Scalar> = shown.into_iter().map(Scalar::new).collect();
        if self.is_empty() {
            return Ok("[]".into());
        }
        if self.rank() == 0 {
            return Ok(numbers::format_scalar(shown[0], precision));
        }
        let mut printer = Printer {
            words: numbers::format_aligned(&shown, precision).into_iter(),
            is_elided,
            text: String::new(),
        };
        printer.block(self.shape(), 1);
        Ok(printer.text)
    }
}

struct Printer {
    words: std::vec::IntoIter<String>,
    is_elided: bool,
    text: String,
}

impl Printer {
    /// Prints the next words as a block of this shape, inside `depth - 1` brackets.
    fn block(&mut self, shape: &[usize], depth: usize) {
        let has_gap = self.is_elided && shape[0] > 2 * EDGE;
        self.text.push('[');
        for slot in 0..if has_gap { 2 * EDGE + 1 } else { shape[0] } {
            let is_gap = has_gap && slot == EDGE;
            if shape.len() == 1 {
                let word =
                    if is_gap { "...".into() } else { self.words.next().unwrap_or_default() };
                self.word(&word, slot == 0, depth);
                continue;
            }
            if slot > 0 {
                self.new_lines(shape.len() - 1, depth);
            }
            if is_gap { self.text.push_str("...") } else { self.block(&shape[1..], depth + 1) }
        }
        self.text.push(']');
    }

    fn word(&mut self, word: &str, is_first: bool, depth: usize) {
        let column = self.text.len() - self.text.rfind('\n').map_or(0, |end| end + 1);
        // Each line leaves room for the brackets that may close after it.
        if !is_first && column + 1 + word.len() + depth > LINE_WIDTH {
            self.text.truncate(self.text.trim_end().len());
            self.new_lines(1, depth);
        } else if !is_first {
            self.text.push(' ');
        }
        self.text.push_str(word);
    }

    fn new_lines(&mut self, count: usize, indent: usize) {
        self.text.extend(std::iter::repeat_n('\n', count).chain(std::iter::repeat_n(' ', indent)));
    }
}

/// Prints as NumPy's `print` does. A precision such as `{:.3}` sets the number of decimals.
///
/// Above 1,000 elements, only the ends of each axis are shown, and only those elements are
/// downloaded. If the elements cannot be computed, the error is printed in their place.
///
/// ```
/// # use strida::prelude::*;
/// assert_eq!(tensor![[1.0, 2.5], [-3.0, 4.0]].to_string(), "[[ 1.   2.5]\n [-3.   4. ]]");
/// ```
impl<T: Element, D: Device> Display for Tensor<T, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match call("print", &[self]).run(|| self.render(f.precision())) {
            Ok(text) => f.write_str(&text),
            Err(error) => write!(f, "<{error}>"),
        }
    }
}

/// The elements, and then the shape, strides, type and device.
impl<T: Element, D: Device> Debug for Tensor<T, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)?;
        write!(
            f,
            ", shape={:?}, strides={:?}, {} on {}",
            self.shape(),
            self.strides(),
            T::DTYPE,
            self.device
        )
    }
}
