//! The sums of products of centred columns, gathered piece by piece.

use crate::device::{Cpu, Device};
use crate::dtype::Float;
use crate::error::Result;
use crate::preprocess::State;
use crate::preprocess::summary::{Summary, by_column};
use crate::preprocess::table::{downloaded, refuse_unbounded, widest};
use crate::tensor::Tensor;

/// A centred copy is made of this many elements at a time, not of the whole table.
const BLOCK_ELEMENTS: usize = 1 << 21;

pub(super) fn blocks<T: Float, D: Device>(x: &Tensor<T, D>) -> Result<Vec<Tensor<T, D>>> {
    x.chunk(x.numel().div_ceil(BLOCK_ELEMENTS.max(x.shape()[1].pow(2))).max(1), 0)
}

#[derive(Clone, Debug)]
pub(crate) struct Scatter {
    pub count: f64,
    pub means: Vec<f64>,
    /// A square matrix, row by row.
    pub products: Vec<f64>,
}

impl Summary for Scatter {
    const KIND: &str = "strida.partial.Scatter";

    fn of<T: Float, D: Device>(x: &Tensor<T, D>) -> Result<Self> {
        fn gather<W: Float, T: Float, D: Device>(x: &Tensor<T, D>) -> Result<Scatter> {
            let (mean, mut products) =
                (x.cast::<W>().mean(0)?, Tensor::zeros([x.shape()[1]; 2])?.to(x.device())?);
            for block in blocks(x)? {
                let centred = (block.cast::<W>() - &mean).eval()?;
                crate::gemm(W::one(), &centred.t(), &centred, W::one(), &mut products)?;
            }
            Ok(Scatter {
                count: x.shape()[0] as f64,
                means: downloaded(Ok(mean))?,
                products: downloaded(Ok(products))?,
            })
        }
        let scatter = widest!(x, gather)?;
        if scatter.products.iter().all(|sum| sum.is_finite()) {
            Ok(scatter)
        } else {
            refuse_unbounded(x, false)
        }
    }

    fn width(&self) -> usize {
        self.means.len()
    }

    fn merge(&mut self, other: &Self) {
        let share = other.count / (self.count + other.count);
        let gaps: Vec<f64> =
            other.means.iter().zip(&self.means).map(|(theirs, ours)| theirs - ours).collect();
        for (at, (sum, theirs)) in self.products.iter_mut().zip(&other.products).enumerate() {
            *sum += theirs + gaps[at / gaps.len()] * gaps[at % gaps.len()] * self.count * share;
        }
        self.means.iter_mut().zip(&gaps).for_each(|(mean, gap)| *mean += gap * share);
        self.count += other.count;
    }

    fn write(&self, state: State) -> Result<State> {
        let products = Tensor::from_slice(&self.products, [self.width(); 2])?;
        state
            .with_setting("count", self.count)?
            .with_list("means", self.means.clone())?
            .with("products", &products)
    }

    fn read(state: &State) -> Result<Self> {
        let products = state.statistics("products", &[state.width()?; 2], &Cpu)?.to_vec()?;
        Ok(Self { count: state.setting("count")?, means: by_column(state, "means")?, products })
    }
}
