//! Deciding from a group's first steps how its cells are read.

use std::sync::Arc;

use crate::base::dtype::Float;
use crate::base::error::{Error, Result};
use crate::preprocess::*;
use crate::table::abbreviated;

#[derive(Clone, Debug)]
pub(super) enum Encoder {
    OneHot(OneHotEncoder),
    Ordinal(OrdinalEncoder),
    Target(TargetEncoder),
}

#[derive(Clone, Debug)]
pub(super) enum Head {
    Numbers,
    /// Only whether each cell is missing, which a column of any kind can say.
    Presence,
    Dates(DateParts),
    Labels {
        fill: Option<ImputeStrategy>,
        encoder: Encoder,
    },
}

pub(super) struct Plan<T: Float> {
    pub columns: Vec<String>,
    pub head: Head,
    /// The names of the steps that `head` stands for.
    pub head_names: Vec<String>,
    pub steps: Vec<Arc<dyn Step<T>>>,
}

/// Replaces each pipeline with its steps.
pub(super) fn flattened<T: Float>(steps: &[Arc<dyn Step<T>>]) -> Vec<Arc<dyn Step<T>>> {
    let inner = |step: &Arc<dyn Step<T>>| match step.downcast::<Pipeline<T>>() {
        Some(pipeline) => flattened(&pipeline.steps),
        None => vec![step.clone()],
    };
    steps.iter().flat_map(inner).collect()
}

impl<T: Float> Plan<T> {
    pub fn new(columns: &[String], step: &Arc<dyn Step<T>>, has_target: bool) -> Result<Self> {
        let mut steps = flattened(std::slice::from_ref(step));
        let imputer = steps.first().and_then(|first| first.downcast::<SimpleImputer>());
        let fill = imputer.filter(|own| !own.adds_indicator).map(|own| own.strategy);
        let fill = fill.filter(|fill| {
            matches!(fill, ImputeStrategy::MostFrequent | ImputeStrategy::Constant(_))
        });
        let encoder = steps.get(usize::from(fill.is_some())).and_then(|step| {
            let one_hot = step.downcast().cloned().map(Encoder::OneHot);
            one_hot
                .or(step.downcast().cloned().map(Encoder::Ordinal))
                .or(step.downcast().cloned().map(Encoder::Target))
        });
        let (head, taken) = match (encoder, steps.first()) {
            (Some(Encoder::Target(_)), _) if !has_target => {
                return Err(Error::argument(
                    "TargetEncoder needs a target; name its column with `TablePipeline::target`",
                ));
            }
            (Some(encoder), _) => (Head::Labels { fill, encoder }, 1 + usize::from(fill.is_some())),
            (_, Some(first)) if first.downcast::<MissingIndicator>().is_some() => {
                (Head::Presence, 0)
            }
            (_, first) => match first.and_then(|first| first.downcast::<DateParts>()) {
                Some(parts) => parts.check::<T>().map(|()| (Head::Dates(parts.clone()), 1))?,
                None => (Head::Numbers, 0),
            },
        };
        let head_names = steps.drain(..taken).map(|step| step.name().to_owned()).collect();
        Ok(Self { columns: columns.to_vec(), head, head_names, steps })
    }

    pub fn blame(&self, error: Error) -> Error {
        blame(&self.columns, error)
    }
}

/// Adds the names of a group's columns to a step's error, because the step only numbers them.
pub(super) fn blame(columns: &[String], error: Error) -> Error {
    error.within(format_args!("among the columns {}", abbreviated(columns)))
}

/// A step of `then` numbers the outputs of the earlier steps, and not the table's columns.
pub(super) fn blame_joined(error: Error) -> Error {
    error.within("in the joined outputs of `columns`, which `then` takes")
}
