//! Reduces a table, chunk by chunk, to a small matrix with the same singular values and right
//! singular vectors as the centred table.
//!
//! The fastest method is to factor the Gram matrix `XᵀX` of the centred table `X`. That squares the
//! condition number, so a direction with a billionth of the largest standard deviation is lost to
//! rounding. If the Gram matrix turns out to be ill-conditioned, the table is therefore rotated to
//! its approximate principal axes, and the Gram matrix is computed again.
//!
//! The methods here are `#[inline]` for the build's sake. They use much of `linalg`, which is then
//! compiled only for programs that have a `Pca`.

use crate::backend::cpu::GroupStats;
use crate::base::dtype::{Float, epsilon};
use crate::base::error::Result;
use crate::device::{Cpu, Device};
use crate::preprocess::matrix::{downloaded, explain_non_finite, widest};
use crate::preprocess::state::State;
use crate::preprocess::summary::{Summary, by_column};
use crate::tensor::Tensor;
use crate::{concat, linalg};

/// The table is centred in blocks of about this many elements, to avoid copying all of it.
const BLOCK_ELEMENTS: usize = 1 << 21;

pub(super) fn blocks<T: Float, D: Device>(x: &Tensor<T, D>) -> Result<Vec<Tensor<T, D>>> {
    x.chunk(x.numel().div_ceil(BLOCK_ELEMENTS.max(x.shape()[1].pow(2))).max(1), 0)
}

#[derive(Clone, Debug)]
pub(crate) struct Scatter {
    pub count: f64,
    pub means: Vec<f64>,
    /// A matrix `F` such that `FᵀF` is the Gram matrix of the centred columns.
    pub factor: Tensor<f64>,
}

/// A Gram matrix, stored as the column norms and the eigendecomposition of the correlation matrix.
struct Axes {
    lengths: Tensor<f64>,
    /// The eigenvalues, in ascending order and clamped at zero.
    values: Tensor<f64>,
    /// The eigenvectors, as columns.
    vectors: Tensor<f64>,
}

impl Axes {
    #[inline]
    fn of(products: &Tensor<f64>) -> Result<Self> {
        let lengths = products.diagonal(0, 0, 1)?.sqrt();
        // A constant column gets 1 on the diagonal and is uncorrelated with the others. Its zero
        // norm then removes it from the factor.
        let is_constant = lengths.equal(0.0)?;
        let divisors = is_constant.select(1.0, &lengths)?;
        let constant_diagonal = is_constant.select(Tensor::eye(lengths.numel())?, 0.0)?;
        let eigh =
            linalg::eigh(&(products / &divisors / divisors.unsqueeze(1)? + constant_diagonal))?;
        Ok(Self { lengths, values: eigh.values.relu(), vectors: eigh.vectors })
    }

    #[inline]
    fn factor(&self) -> Result<Tensor<f64>> {
        (self.values.sqrt().unsqueeze(1)? * self.vectors.t() * &self.lengths).eval()
    }
}

fn gather<W: Float, T: Float, D: Device>(x: &Tensor<T, D>) -> Result<Scatter> {
    let (&[rows, width], device) = (x.shape().try_into().expect("it is a table"), x.device());
    let (mean, std) = x.cast::<W>().mean_std(0, 0)?;
    if !std.is_finite().all(..)?.item()? {
        return explain_non_finite(x, false);
    }
    // Scale each column by a power of two, which is exact, so that its products cannot overflow or
    // underflow.
    let units = std.power_of_two().eval()?;
    let (factors, centre) = (units.reciprocal().eval()?, (&mean / &units).eval()?);
    let centred = |block: &Tensor<T, D>| (block.cast::<W>() * &factors - &centre).eval();
    let axes_after = |rotation: Option<&Tensor<W, D>>| {
        let mut products = Tensor::zeros([width; 2])?.to(device)?;
        for block in blocks(x)? {
            let block = rotation
                .iter()
                .try_fold(centred(&block)?, |block, rotation| block.matmul(rotation))?;
            crate::gemm(W::one(), &block.t(), &block, W::one(), &mut products)?;
        }
        Axes::of(&products.cpu()?.cast())
    };
    let factor = if rows <= width {
        centred(x)?.cpu()?.cast()
    } else {
        let first = axes_after(None)?;
        // Above this ratio of eigenvalues, the smallest one keeps two thirds of its digits.
        let min_ratio = epsilon::<W>().cbrt();
        if first.values.get(0)? >= min_ratio * first.values.get(-1)? {
            first.factor()?
        } else {
            let divisors = first.lengths.equal(0.0)?.select(1.0, &first.lengths)?;
            let rotation = (&first.vectors / divisors.unsqueeze(1)?).cast().to(device)?;
            axes_after(Some(&rotation))?.factor()?.matmul(&first.vectors.t())? * first.lengths
        }
    };
    let factor = (factor * units.cpu()?.cast()).eval()?;
    if !factor.is_finite().all(..)?.item()? {
        return explain_non_finite(x, false);
    }
    Ok(Scatter { count: rows as f64, means: downloaded(Ok(mean))?, factor })
}

impl Summary for Scatter {
    const KIND: &str = "strida.partial.Scatter";

    fn of<T: Float, D: Device>(x: &Tensor<T, D>) -> Result<Self> {
        widest!(x, gather)
    }

    fn width(&self) -> usize {
        self.means.len()
    }

    /// Stacks both factors and one row for the difference of the means. Once the stack has more
    /// than twice as many rows as columns, the `R` of its QR decomposition replaces it.
    #[inline]
    fn merge(&mut self, other: &Self) -> Result<()> {
        let (count, width) = (self.count + other.count, self.width());
        let merged = self.means.iter().zip(&other.means).map(|(&ours, &theirs)| {
            let at = |count, mean| GroupStats { count, mean, deviation: 0.0 };
            let both = at(self.count, ours).merge(at(other.count, theirs));
            (both.mean, both.deviation.copysign(theirs - ours))
        });
        let (means, gaps) = merged.unzip();
        let gaps = Tensor::from_vec(gaps, [1, width])? * count.sqrt();
        let stack = concat([&self.factor, &other.factor, &gaps], 0)?;
        let factor = if stack.shape()[0] > 2 * width { linalg::qr(&stack)?.r } else { stack };
        *self = Self { count, means, factor };
        Ok(())
    }

    #[inline]
    fn write(&self, state: State) -> Result<State> {
        state
            .with_setting("count", self.count)?
            .with_list("means", self.means.clone())?
            .with("products", &self.factor.t().matmul(&self.factor)?)?
            .with("factor", &self.factor)
    }

    #[inline]
    fn read(state: &State) -> Result<Self> {
        let (width, count) = (state.width()?, state.setting::<f64>("count")?);
        let factor = if state.has("factor") {
            let rows = state.get::<f64>("factor")?.shape().first().copied().unwrap_or(0);
            // Require at least `min(width, count)` rows, one for each possible component.
            state.statistics("factor", &[rows.max(width.min(count as usize)), width], &Cpu)?
        } else {
            Axes::of(&state.statistics("products", &[width; 2], &Cpu)?)?.factor()?
        };
        Ok(Self { count, means: by_column(state, "means")?, factor })
    }
}
