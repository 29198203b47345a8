//! Labelled samples: read, generated, and split.

use std::error::Error;
use std::path::Path;

use strida::io;
use strida::ndarray::Axis;
use strida::prelude::*;

const MOST_CLASSES: usize = 10_000;

pub struct Samples {
    pub features: Tensor<f32>,
    pub labels: Tensor<i64>,
    pub classes: usize,
}

impl Samples {
    pub fn len(&self) -> usize {
        self.labels.numel()
    }

    pub fn read(features: &Path, labels: &Path) -> Result<Self, Box<dyn Error>> {
        let features = io::open_npy(features)?.read_as::<f32>()?;
        let labels = io::open_npy(labels)?.read_as::<f64>()?;
        let rows = labels.numel();
        if !features.is_matrix() || features.is_empty() || features.shape()[0] != rows || rows < 5 {
            let shapes = format!(
                "the features have shape {:?} and the labels {:?}",
                features.shape(),
                labels.shape()
            );
            return Err(format!(
                "{shapes}; expected a matrix of at least 5 rows, and one label a row"
            )
            .into());
        }
        if !features.is_finite().all(..)?.item()? {
            return Err("the features hold NaN or infinite values".into());
        }
        let is_class = labels.equal(labels.floor().clip(0.0, MOST_CLASSES as f64 - 1.0)?)?;
        if !is_class.all(..)?.item()? {
            return Err(
                format!("the labels must be whole numbers from 0 to {}", MOST_CLASSES - 1).into()
            );
        }
        let classes = labels.max(..)?.item()? as usize + 1;
        Ok(Self { features, labels: labels.flatten()?.cast(), classes })
    }

    /// Each class is two noisy clusters on opposite sides of the origin, so no straight cut
    /// separates the classes. The features have very different scales.
    pub fn generate(seed: u64) -> strida::Result<Self> {
        let (classes, per_cluster, features) = (8, 250, 24);
        let mut rng = Rng::new(!seed);
        let centres = rng.normal::<f32>([classes, 1, 1, features], 0.0, 1.0)?;
        let sides = tensor![1.0, -1.0].reshape([2, 1, 1])?;
        let points = centres * sides + rng.normal([classes, 2, per_cluster, features], 0.0, 1.0)?;
        let scaled = points * rng.uniform([features], -3.0, 6.0)?.exp()
            + rng.normal([features], 0.0, 100.0)?;
        let labels =
            Tensor::arange(0, (classes * 2 * per_cluster) as i64, 1)? / (2 * per_cluster) as i64;
        Ok(Self { features: scaled.reshape((-1, features))?, labels, classes })
    }

    /// Shuffles, and returns four fifths to train on and one to hold out.
    pub fn split(&self, seed: u64) -> strida::Result<(Self, Self)> {
        let keys = Rng::new(seed).uniform::<f64>([self.len()], 0.0, 1.0)?.to_vec()?;
        let mut order: Vec<usize> = (0..self.len()).collect();
        order.sort_by(|&a, &b| keys[a].total_cmp(&keys[b]));
        let (held_out, training) = order.split_at(self.len() / 5);
        Ok((self.rows(training)?, self.rows(held_out)?))
    }

    fn rows(&self, rows: &[usize]) -> strida::Result<Self> {
        let features = self.features.as_array()?.select(Axis(0), rows).into();
        Ok(Self {
            features,
            labels: self.labels.as_array()?.select(Axis(0), rows).into(),
            classes: self.classes,
        })
    }
}
