//! A table pipeline that has been fitted: applying it, showing it and saving it.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use super::input::Input;
use super::plan::{blame, blame_joined};
use super::training::Training;
use crate::base::call::call;
use crate::base::dtype::Float;
use crate::base::error::Result;
use crate::device::{AnyDevice, Device};
use crate::preprocess::composite::{FittedSteps, saved_composite};
use crate::preprocess::pieces::{Piece, join};
use crate::preprocess::state::State;
use crate::preprocess::step::FittedStep;
use crate::table::Table;
use crate::table::conventions::Conventions;
use crate::tensor::Tensor;

const KIND: &str = "strida.TablePipeline";
const GROUP_KIND: &str = "strida.TablePipeline.Group";

pub(super) type Steps<T> = Vec<Arc<dyn FittedStep<T>>>;

/// How one group's columns are read. This does not depend on the device.
struct Schema {
    columns: Vec<String>,
    input: Input,
    /// The names of the steps that `input` stands for.
    step_names: Vec<String>,
}

/// A group that has just been fitted, with one row of its output and their names.
pub(super) struct Group<T: Float> {
    schema: Schema,
    steps: Steps<T>,
    row: Tensor<T, AnyDevice>,
    names: Vec<String>,
    conventions: Option<Arc<Conventions>>,
}

/// Takes a row and its names through some steps. A step that does not name as many outputs as it
/// gives has them numbered instead.
fn trace<T: Float>(
    steps: &[Arc<dyn FittedStep<T>>],
    mut row: Tensor<T, AnyDevice>,
    mut names: Vec<String>,
) -> Result<(Tensor<T, AnyDevice>, Vec<String>)> {
    for step in steps {
        row = step.transform(&row)?;
        let width = crate::preprocess::matrix::extents(&row)?[1];
        let numbered =
            || (0..width).map(|number| format!("{}{number}", step.name().to_lowercase())).collect();
        names = step
            .output_names(&names)
            .ok()
            .filter(|names| names.len() == width)
            .unwrap_or_else(numbered);
    }
    Ok((row, names))
}

impl<T: Float> Group<T> {
    pub fn new(
        training: Training<T>,
        steps: Steps<T>,
        first_row: &Table,
        device: &AnyDevice,
    ) -> Result<Self> {
        let Training { plan, input, names, .. } = training;
        let row = join(input.read(first_row, &plan.columns, device)?)?;
        let (row, names) = trace(&steps, row, names).map_err(|error| plan.blame(error))?;
        Ok(Self {
            schema: Schema {
                columns: plan.columns.clone(),
                input,
                step_names: plan.head_names.clone(),
            },
            steps,
            row,
            names,
            conventions: first_row.conventions.clone(),
        })
    }
}

/// A [`TablePipeline`](super::TablePipeline) that has been fitted. Printing it shows its columns and
/// steps.
#[derive(Clone)]
pub struct FittedTablePipeline<T: Float, D: Device> {
    groups: Vec<(Arc<Schema>, FittedSteps<T, D>)>,
    then: FittedSteps<T, D>,
    output_names: Vec<String>,
    /// Those of the fitted table, if it came from a CSV file.
    conventions: Option<Arc<Conventions>>,
}

impl<T: Float, D: Device> FittedTablePipeline<T, D> {
    pub(super) fn new(groups: Vec<Group<T>>, then: Steps<T>, device: &D) -> Result<Self> {
        let row = join(groups.iter().map(|group| Piece::Values(group.row.clone())).collect())?;
        let (_, mut output_names) =
            trace(&then, row, groups.iter().flat_map(|group| group.names.clone()).collect())?;
        // A column that is in two groups would otherwise give two outputs of one name.
        let (mut taken, mut seen) =
            (HashSet::<String>::from_iter(output_names.clone()), HashSet::new());
        for name in output_names.iter_mut().filter(|name| !seen.insert(name.to_string())) {
            *name = (1..)
                .map(|number| format!("{name}.{number}"))
                .find(|free| taken.insert(free.clone()))
                .expect("there is no end to them");
        }
        let conventions = groups.first().and_then(|group| group.conventions.clone());
        let on_device = |list| FittedSteps { list, device: device.clone() };
        let groups = groups
            .into_iter()
            .map(|group| (Arc::new(group.schema), on_device(group.steps)))
            .collect();
        Ok(Self { groups, then: on_device(then), output_names, conventions })
    }

    /// Transforms a table into a matrix on this pipeline's device. Columns are found by name, and
    /// any others are ignored.
    ///
    /// # Errors
    ///
    /// It is an error if the table lacks a column, if a numeric column has text, if a time cannot be
    /// read, or if an encoder meets a label that it does not know and does not ignore. So is a
    /// cell that the fitted CSV file would have counted as missing, or the reverse. The message
    /// names the column, the row and the cell. See [`Table`](Table#errors).
    pub fn transform(&self, table: &Table) -> Result<Tensor<T, D>> {
        call("transform", &[]).run(|| {
            let (device, mut pieces) = (self.then.device.erased(), Vec::new());
            for (schema, steps) in &self.groups {
                self.check_marks(table, schema)?;
                let input = schema.input.read(table, &schema.columns, &device)?;
                match steps.list.is_empty() {
                    true => pieces.extend(input),
                    false => pieces.push(Piece::Values(
                        steps
                            .transform(join(input)?)
                            .map_err(|error| blame(&schema.columns, error))?,
                    )),
                }
            }
            self.then.transform(join(pieces)?).map_err(blame_joined)?.to(&self.then.device)
        })
    }

    fn check_marks(&self, table: &Table, schema: &Schema) -> Result<()> {
        let Some(conventions) = self.conventions.as_ref().filter(|_| table.conventions.is_some())
        else {
            return Ok(());
        };
        schema.columns.iter().enumerate().try_for_each(|(at, name)| {
            let labels =
                if let Input::Labels(books) = &schema.input { &books[at].labels[..] } else { &[] };
            conventions.check(table, table.find(name)?, labels)
        })
    }

    /// The name of each column of the matrix, such as `age`, `city_Oslo` or `pca0`.
    #[doc(alias = "get_feature_names_out")]
    pub fn output_names(&self) -> &[String] {
        &self.output_names
    }

    /// The names of the columns that a table must have.
    #[doc(alias = "feature_names_in_")]
    pub fn input_names(&self) -> Vec<&str> {
        let (all, mut seen) =
            (self.groups.iter().flat_map(|group| &group.0.columns), HashSet::new());
        all.map(String::as_str).filter(|&name| seen.insert(name)).collect()
    }

    /// The sorted labels of a column, if it is encoded as categories.
    #[doc(alias = "categories_")]
    pub fn labels(&self, column: &str) -> Option<&[String]> {
        self.groups.iter().find_map(|(schema, _)| match &schema.input {
            Input::Labels(books) => {
                Some(&books[schema.columns.iter().position(|own| own == column)?].labels[..])
            }
            _ => None,
        })
    }

    /// The fitted steps that work on numbers: those of each group, and then those after the groups.
    /// An encoder that reads labels is not among them. Use `downcast_ref` to see what one learned.
    #[doc(alias = "named_steps")]
    pub fn steps(&self) -> impl Iterator<Item = &dyn FittedStep<T>> {
        self.groups
            .iter()
            .map(|group| &group.1)
            .chain([&self.then])
            .flat_map(|steps| &steps.list)
            .map(|step| &**step)
    }

    /// Options that read just the columns that this pipeline needs from a CSV file, and its
    /// categories as text. A few rows can then not be mistaken for another kind of column, and a
    /// row of empty cells is kept, so that every row gets its output.
    ///
    /// If the pipeline was fitted to a CSV file, the options have that file's marks for missing cells
    /// and its date formats. Its decimal mark decides what a number such as `2.000` means.
    #[cfg(feature = "io")]
    pub fn csv_options(&self) -> crate::io::CsvOptions {
        let is_only_category = |name: &&str| {
            self.groups.iter().all(|(own, _)| {
                matches!(own.input, Input::Labels(_)) || !own.columns.iter().any(|own| own == name)
            })
        };
        let names = self.input_names();
        let following = |mut earlier: Conventions| {
            earlier.formats.retain(|name, _| names.contains(&name.as_str()));
            crate::io::CsvOptions::following(earlier)
        };
        self.conventions
            .as_deref()
            .cloned()
            .map(following)
            .unwrap_or_default()
            .header(true)
            .keep_empty_rows(true)
            .text_columns(names.iter().copied().filter(is_only_category))
            .columns(names)
    }

    /// Returns a copy of this pipeline on another device.
    pub fn to<E: Device>(&self, device: &E) -> Result<FittedTablePipeline<T, E>> {
        let groups = self
            .groups
            .iter()
            .map(|(schema, steps)| Ok((schema.clone(), steps.to(device)?)))
            .collect::<Result<_>>()?;
        Ok(FittedTablePipeline {
            groups,
            then: self.then.to(device)?,
            output_names: self.output_names.clone(),
            conventions: self.conventions.clone(),
        })
    }

    #[cfg_attr(not(feature = "io"), expect(dead_code, reason = "only saving needs it"))]
    fn to_state(&self) -> Result<State> {
        let outer = State::new(KIND)
            .with_texts("outputs", &self.output_names)?
            .with_setting("groups", self.groups.len() as u64)?;
        let outer = self.conventions.iter().try_fold(outer, |state, own| own.add_to(state))?;
        let mut state = self.then.saved_in(outer)?;
        for (at, (schema, steps)) in self.groups.iter().enumerate() {
            let own = State::new(GROUP_KIND)
                .with_texts("columns", &schema.columns)?
                .with_texts("steps", &schema.step_names)?;
            state
                .steps
                .insert(at, steps.saved_in(schema.input.add_to(own, schema.columns.len())?)?);
        }
        Ok(state)
    }

    #[cfg(feature = "io")]
    fn restore(
        mut state: State,
        device: &D,
        options: &crate::preprocess::LoadOptions<T>,
    ) -> Result<Self> {
        let (output_names, count) =
            (state.texts("outputs")?, state.setting::<u64>("groups")? as usize);
        if !(1..=state.steps.len()).contains(&count)
            || state.steps[..count].iter().any(|own| own.kind != GROUP_KIND)
        {
            return Err(state.invalid_entry("groups", "does not match its steps"));
        }
        let group = |own: State| {
            let (columns, step_names) = (own.texts("columns")?, own.texts("steps")?);
            let schema =
                Schema { input: Input::restore(&own, columns.len())?, columns, step_names };
            Ok((Arc::new(schema), FittedSteps::restore(own, device, options)?))
        };
        let groups = state.steps.drain(..count).map(group).collect::<Result<_>>()?;
        let conventions = Conventions::restore(&state)?.map(Arc::new);
        Ok(Self {
            groups,
            then: FittedSteps::restore(state, device, options)?,
            output_names,
            conventions,
        })
    }
}

saved_composite!(FittedTablePipeline);

impl<T: Float, D: Device> fmt::Display for FittedTablePipeline<T, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (schema, steps) in &self.groups {
            let column = |(at, name): (usize, &String)| match &schema.input {
                Input::Labels(books) => format!("{name} ({} categories)", books[at].categories),
                input => format!("{name} ({})", input.kind(at)),
            };
            let names =
                Vec::from_iter(schema.step_names.iter().map(String::as_str).chain(steps.names()));
            let names = if names.is_empty() { "unchanged".into() } else { names.join(" -> ") };
            writeln!(
                f,
                "{}: {names}",
                Vec::from_iter(schema.columns.iter().enumerate().map(column)).join(", ")
            )?;
        }
        if !self.then.list.is_empty() {
            writeln!(f, "then: {}", Vec::from_iter(self.then.names()).join(" -> "))?;
        }
        write!(f, "{} outputs of {} on {}", self.output_names.len(), T::DTYPE, self.then.device)
    }
}

impl<T: Float, D: Device> fmt::Debug for FittedTablePipeline<T, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "FittedTablePipeline {{\n{self}\n}}")
    }
}
