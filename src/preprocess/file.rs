//! The file format for fitted steps and partial fits.
//!
//! The file is a safetensors file. Each step has a path such as `step.0.1`, the metadata maps that
//! path to the step's kind, and the step's tensors are named `<path>/<name>`. A SHA-256 digest
//! detects damage. docs/preprocessing.md has the full layout.

use std::path::Path;

use sha2::{Digest, Sha256};

use super::state::State;
use crate::base::error::{Error, Result, UNNAMED};
use crate::base::layout::Order;
use crate::base::sort::sorted_by;
use crate::io::fault::InFile;
use crate::io::safetensors;
use crate::io::safetensors::Notes;
use crate::tensor::Erased;

/// Version 2 adds entries that change what a step does, and that version 1's readers would ignore.
const VERSION: u32 = 2;
const VERSION_KEY: &str = "strida.preprocess.version";
const DIGEST_KEY: &str = "strida.preprocess.sha256";
/// What errors show in the place of a path.
const BYTES: &str = "<bytes>";
const ROOT: &str = "step";
/// The maximum nesting depth of steps.
const MAX_DEPTH: usize = 32;

fn flatten(
    state: &State,
    place: String,
    notes: &mut Notes,
    tensors: &mut Vec<(String, Erased)>,
) -> Result<()> {
    if place.matches('.').count() > MAX_DEPTH {
        return Err(Error::argument(format!(
            "its steps are nested deeper than the limit of {MAX_DEPTH}"
        )));
    }
    tensors.extend(
        state.tensors.iter().map(|(name, tensor)| (format!("{place}/{name}"), tensor.clone())),
    );
    for (number, step) in state.steps.iter().enumerate() {
        flatten(step, format!("{place}.{number}"), notes, tensors)?;
    }
    notes.insert(place, state.kind.clone());
    Ok(())
}

/// Returns the file's metadata, which includes a digest of the contents, and its tensors.
fn contents(state: &State) -> Result<(Notes, Vec<(String, Erased)>)> {
    let (mut notes, mut tensors, mut digest) = (Notes::new(), Vec::new(), Sha256::new());
    flatten(state, ROOT.into(), &mut notes, &mut tensors)?;
    for (place, kind) in sorted_by(&Vec::from_iter(&notes), Ord::cmp) {
        digest.update(format!("{place} {kind}\n"));
    }
    for (name, tensor) in &tensors {
        let extents: String = tensor.shape().iter().map(|extent| format!(" {extent}")).collect();
        digest.update(format!("{name} {}{extents}\n", tensor.dtype()));
        tensor
            .write_bytes(Order::RowMajor, &mut digest)
            .map_err(|error| error.downcast::<Error>().expect("a digest takes any bytes"))?;
    }
    notes.extend([
        (VERSION_KEY.into(), VERSION.to_string()),
        (DIGEST_KEY.into(), format!("{:x}", digest.finalize())),
    ]);
    Ok((notes, tensors))
}

pub(super) fn save(path: &Path, state: &State) -> Result<()> {
    let (notes, tensors) = contents(state)?;
    safetensors::write(path, tensors, Some(notes))
}

pub(super) fn to_bytes(state: &State) -> Result<Vec<u8>> {
    let ((notes, tensors), mut bytes) = (contents(state)?, Vec::new());
    safetensors::write_to(&mut bytes, tensors, Some(notes))
        .in_file(Path::new(BYTES))
        .map(|()| bytes)
}

#[derive(Clone, Copy)]
pub(super) enum Saved<'a> {
    File(&'a Path),
    Bytes(&'a [u8]),
}

/// Rebuilds the tree of steps rooted at `place`, without their tensors.
fn outline(notes: &Notes, place: &str, depth: usize) -> Option<State> {
    let state = State::new(notes.get(place).filter(|_| depth <= MAX_DEPTH)?);
    let steps = (0..).map_while(|number| outline(notes, &format!("{place}.{number}"), depth + 1));
    Some(State { steps: steps.collect(), ..state })
}

/// Reads the state of a step of this `kind`, and calls `restore` to build the step from it.
pub(super) fn load<S>(
    saved: Saved,
    kind: &str,
    restore: impl FnOnce(State) -> Result<S>,
) -> Result<S> {
    let path = if let Saved::File(path) = saved { path } else { Path::new(BYTES) };
    let format_error =
        |reason: String| Error::Format { op: UNNAMED, path: path.to_owned(), reason };
    let (mut archive, notes) = match saved {
        Saved::File(path) => safetensors::open(path)?,
        Saved::Bytes(bytes) => safetensors::open_bytes(path, bytes)?,
    };
    let version = notes
        .get(VERSION_KEY)
        .ok_or_else(|| format_error("it is not a saved step or pipeline".into()))?;
    if !version.parse().is_ok_and(|version| (1..=VERSION).contains(&version)) {
        return Err(format_error(format!(
            "it has format version {version}, and this release reads up to {VERSION}; update strida"
        )));
    }
    let damaged = || format_error("it is damaged: its contents do not match their checksum".into());
    let mut root = outline(&notes, ROOT, 0).ok_or_else(damaged)?;
    if root.kind != kind {
        return Err(format_error(format!("it holds a {:?}, not a {kind:?}", root.kind)));
    }
    for key in archive.names() {
        let (place, name) = key.split_once('/').ok_or_else(damaged)?;
        let owner = place.split('.').skip(1).try_fold(&mut root, |state, number| {
            state.steps.get_mut(number.parse::<usize>().ok()?)
        });
        owner.ok_or_else(damaged)?.tensors.insert(name.to_owned(), archive.read_erased(&key)?);
    }
    if contents(&root)?.0.get(DIGEST_KEY) != notes.get(DIGEST_KEY) {
        return Err(damaged());
    }
    restore(root).map_err(|error| match error {
        Error::InvalidArgument { reason, .. } => format_error(reason),
        other => other,
    })
}
