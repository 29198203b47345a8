//! Polynomial and interaction features.

use std::marker::PhantomData;

use super::built_in::built_in;
use super::matrix;
use super::state::State;
use crate::base::call::call;
use crate::base::dtype::Float;
use crate::base::error::{Error, Result};
use crate::device::Device;
use crate::tensor::{PadMode, Tensor};

const MAX_DEGREE: usize = 64;
const MAX_PRODUCTS: usize = 1 << 20;

/// Generates every product of up to `degree` columns, in scikit-learn's order. Fitting fails if
/// there would be more than 2^20 products.
///
/// ```
/// # use strida::{preprocess::*, prelude::*};
/// let z = PolynomialFeatures::new().fit_transform(&tensor![[2.0, 3.0]])?;
/// assert_eq!(z, tensor![[1.0, 2.0, 3.0, 4.0, 6.0, 9.0]]);
/// # Ok::<(), strida::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct PolynomialFeatures {
    degree: usize,
    is_interaction_only: bool,
    has_bias: bool,
}

impl Default for PolynomialFeatures {
    fn default() -> Self {
        Self { degree: 2, is_interaction_only: false, has_bias: true }
    }
}

impl PolynomialFeatures {
    /// Creates a step of degree 2 whose output starts with a column of ones.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the maximum number of factors in a product. The limit is 64.
    pub fn degree(self, degree: usize) -> Self {
        Self { degree, ..self }
    }

    /// Sets whether to leave out products that use a column more than once. Off by default.
    pub fn interaction_only(self, is_interaction_only: bool) -> Self {
        Self { is_interaction_only, ..self }
    }

    /// Sets whether the output starts with a column of ones. On by default.
    pub fn include_bias(self, has_bias: bool) -> Self {
        Self { has_bias, ..self }
    }

    /// Lists the columns of each product. Short products are padded with the index `width`, which
    /// stands for a factor of 1.
    fn learn<T: Float, D: Device>(&self, x: &Tensor<T, D>) -> Result<State> {
        let [_, width] = matrix::to_fit(x)?;
        let reject_unsupported = |what: &str| {
            Err(Error::argument(format!("degree {} of {width} columns {what}", self.degree)))
        };
        if self.degree > MAX_DEGREE || (self.degree == 0 && !self.has_bias) {
            return reject_unsupported("is past the limit of 64, or gives nothing");
        }
        let (mut products, mut newest) = (vec![Vec::new()], 0..1);
        for _ in 0..self.degree {
            for shorter in newest.clone() {
                let first = products[shorter]
                    .last()
                    .map_or(0, |last| last + usize::from(self.is_interaction_only));
                if products.len() + (width - first) > MAX_PRODUCTS {
                    return reject_unsupported("gives more than the limit of 2^20 products");
                }
                (first..width)
                    .for_each(|column| products.push([&products[shorter][..], &[column]].concat()));
            }
            newest = newest.end..products.len();
        }
        let (products, slots) = (&products[usize::from(!self.has_bias)..], self.degree.max(1));
        let factor =
            |at: &[usize]| products[at[1]].get(at[0]).map_or(width, |&column| column) as u64;
        State::of_width(Self::KIND, width)?
            .with("factors", &Tensor::from_fn([slots, products.len()], factor)?)
    }
}

/// A [`PolynomialFeatures`] step that has been fitted.
#[derive(Clone, Debug)]
pub struct FittedPolynomialFeatures<T: Float, D: Device> {
    state: State,
    /// `factors[i][j]` is the column that is factor `i` of product `j`.
    factors: Vec<Tensor<i64, D>>,
    element: PhantomData<T>,
}

impl<T: Float, D: Device> FittedPolynomialFeatures<T, D> {
    pub(super) fn restore(state: State, device: &D) -> Result<Self> {
        let (all, &[1..=MAX_DEGREE, count @ (1..)]) =
            (state.counts("factors")?, state.get::<u64>("factors")?.layout().clone().shape())
        else {
            return Err(state.invalid_entry("factors", "has no products"));
        };
        let factors = all
            .chunks(count)
            .map(|columns| matrix::indices(columns.iter().copied(), device))
            .collect::<Result<_>>()?;
        Ok(Self { factors, state, element: PhantomData })
    }

    fn apply(&self, x: &Tensor<T, D>) -> Result<Tensor<T, D>> {
        matrix::check(x, self.state.width()?, self.factors[0].device())?;
        let with_ones = x.pad_with([(0, 0), (0, 1)], PadMode::Constant(T::one()))?;
        let mut products = with_ones.take(&self.factors[0], 1)?;
        for columns in &self.factors[1..] {
            products = (products * with_ones.take(columns, 1)?).eval()?;
        }
        Ok(products)
    }

    /// Names a product as in `a^2 b`.
    fn names(&self, inputs: &[String]) -> Result<Vec<String>> {
        let factors = self.state.get::<u64>("factors")?.t().to_vec()?;
        let name = |product: &[u64]| {
            let powers = product.chunk_by(|a, b| a == b).filter_map(|run| {
                let input = inputs.get(run[0] as usize)?;
                Some(if run.len() == 1 { input.clone() } else { format!("{input}^{}", run.len()) })
            });
            powers.reduce(|all, power| format!("{all} {power}")).unwrap_or("1".into())
        };
        Ok(factors.chunks(self.factors.len()).map(name).collect())
    }
}

built_in!(PolynomialFeatures => FittedPolynomialFeatures: Float, "strida.PolynomialFeatures");
