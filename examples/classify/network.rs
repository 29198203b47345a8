//! One hidden layer of rectified units and a sigmoid output for each class, with its gradients by hand.

use strida::Result;
use strida::prelude::*;

const HIDDEN: usize = 128;
const RATE: f32 = 0.5;
/// What each step leaves of the weights, which keeps them small.
const DECAY: f32 = 0.9995;

struct Layer<D: Device> {
    weights: Tensor<f32, D>,
    bias: Tensor<f32, D>,
}

impl<D: Device> Layer<D> {
    fn new(inputs: usize, outputs: usize, rng: &mut Rng, device: &D) -> Result<Self> {
        let weights =
            rng.normal([inputs, outputs], 0.0, (inputs as f64).sqrt().recip())?.to(device)?;
        Ok(Self { weights, bias: Tensor::zeros([outputs])?.to(device)? })
    }

    fn apply(&self, x: &Tensor<f32, D>) -> Result<Tensor<f32, D>> {
        Ok(x.matmul(&self.weights)? + &self.bias)
    }

    /// One step down the gradient, in place. `error` is the loss's derivative by this layer's output.
    fn descend(&mut self, x: &Tensor<f32, D>, error: &Tensor<f32, D>) -> Result<()> {
        let step = -RATE / x.shape()[0] as f32;
        let ones = error.slice(s![.., 0])?.ones_like();
        gemm(step, &x.t(), error, DECAY, &mut self.weights)?;
        gemv(step, &error.t(), &ones, 1.0, &mut self.bias)
    }
}

pub struct Network<D: Device> {
    hidden: Layer<D>,
    output: Layer<D>,
}

impl<D: Device> Network<D> {
    /// The same seed gives the same weights on every device.
    pub fn new(features: usize, classes: usize, seed: u64, device: &D) -> Result<Self> {
        let mut rng = Rng::new(seed);
        let hidden = Layer::new(features, HIDDEN, &mut rng, device)?;
        Ok(Self { hidden, output: Layer::new(HIDDEN, classes, &mut rng, device)? })
    }

    fn scores(&self, x: &Tensor<f32, D>) -> Result<Tensor<f32, D>> {
        self.output.apply(&self.hidden.apply(x)?.relu())
    }

    pub fn predict(&self, x: &Tensor<f32, D>) -> Result<Tensor<i64, D>> {
        self.scores(x)?.argmax(1)
    }

    /// The mean cross-entropy against one-hot targets.
    pub fn loss(&self, x: &Tensor<f32, D>, targets: &Tensor<f32, D>) -> Result<f32> {
        let scores = self.scores(x)?;
        (scores.softplus() - &scores * targets).mean(..)?.item()
    }

    pub fn learn(&mut self, x: &Tensor<f32, D>, targets: &Tensor<f32, D>) -> Result<()> {
        let active = self.hidden.apply(x)?.relu();
        let output_error = self.output.apply(&active)?.sigmoid() - targets;
        let passed_back = output_error.matmul(&self.output.weights.t())?;
        let hidden_error = active.greater(0.0)?.select(passed_back, 0.0)?;
        self.output.descend(&active, &output_error)?;
        self.hidden.descend(x, &hidden_error)
    }
}
