//! What a model is to predict, for the steps that learn from it.

use super::matrix;
use crate::backend::cpu;
use crate::base::call::call;
use crate::base::dtype::Real;
use crate::base::error::{Error, Result};
use crate::device::Device;
use crate::tensor::Tensor;

/// Whether a target is a quantity or a class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TargetType {
    /// A quantity, such as a price.
    Continuous,
    /// One of two or more classes.
    #[doc(alias("binary", "multiclass"))]
    Classes,
}

/// The value to predict for each row. It is held exactly, on the host.
///
/// ```
/// # use strida::{preprocess::*, prelude::*};
/// assert_eq!(Target::new(&tensor![7, 3, 5])?.classes(), ["3", "5", "7"]);
/// assert!(Target::new(&tensor![7.0, 3.0, 5.0])?.classes().is_empty());
/// # Ok::<(), strida::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Target {
    pub(super) values: Vec<f64>,
    pub(super) classes: Classes,
}

impl Drop for Target {
    fn drop(&mut self) {
        cpu::recycle(std::mem::take(&mut self.values));
    }
}

/// The classes of all rows, of which a chunk may have only some. A continuous target has no names,
/// and counts as one class.
#[derive(Clone, Debug, Default)]
pub(super) struct Classes {
    pub names: Vec<String>,
    /// Each class and its number of rows, in order of first appearance.
    pub sizes: Vec<(usize, usize)>,
    /// How many rows of each class belong to earlier processes. It is empty if none do.
    pub earlier: Vec<usize>,
}

impl Classes {
    pub fn none(rows: usize) -> Self {
        Self::new(Vec::new(), vec![(0, rows)])
    }

    pub fn new(names: Vec<String>, sizes: Vec<(usize, usize)>) -> Self {
        Self { names, sizes, earlier: Vec::new() }
    }
}

impl Target {
    /// Creates a target from a vector on any device. It holds classes if its elements are integers,
    /// or if it has exactly two distinct values. Otherwise it is continuous.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if `y` is not a vector, or if an element is not finite.
    pub fn new<Y: Real, D: Device>(y: &Tensor<Y, D>) -> Result<Self> {
        call("new", &[y]).run(|| {
            let values = y.to_vec()?;
            let second = values.iter().find(|&value| *value != values[0]);
            let is_binary = second
                .is_some_and(|second| values.iter().all(|own| *own == values[0] || own == second));
            Self::with_type(
                y,
                if is_binary || !Y::DTYPE.is_float() {
                    TargetType::Classes
                } else {
                    TargetType::Continuous
                },
            )
        })
    }

    /// Like [`new`](Self::new), but says what the target holds.
    #[doc(alias = "target_type")]
    pub fn with_type<Y: Real, D: Device>(y: &Tensor<Y, D>, kind: TargetType) -> Result<Self> {
        call("with_type", &[y]).run(|| {
            if !y.is_vector() {
                return Err(Error::argument(format!(
                    "a target is a vector, not of shape {:?}",
                    y.shape()
                )));
            }
            let y = y.cpu()?;
            let values = matrix::downloaded(Ok(y.clone()))?;
            if let Some(row) = values.iter().position(|value| !value.is_finite()) {
                return Err(Error::argument(format!("the target of row {row} is {}", values[row])));
            } else if kind == TargetType::Continuous {
                return Ok(Self { classes: Classes::none(values.len()), values });
            }
            let (distinct, codes) = y.unique_inverse()?;
            let (codes, names) = (codes.to_vec()?, distinct.iter()?.map(Y::to_string).collect());
            let sizes = crate::datasets::class_sizes(&codes, distinct.numel());
            Ok(Self {
                values: codes.iter().map(|&code| code as f64).collect(),
                classes: Classes::new(names, sizes),
            })
        })
    }

    /// Each row's quantity, or the position of its class in [`classes`](Self::classes).
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// The names of the classes, in order. A continuous target has none.
    pub fn classes(&self) -> &[String] {
        &self.classes.names
    }

    pub(super) fn check_rows(&self, rows: usize) -> Result<()> {
        if self.values.len() == rows {
            return Ok(());
        }
        Err(Error::shapes(&[rows], &[self.values.len()], "each row needs one target"))
    }
}
