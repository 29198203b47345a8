//! Merging what several processes have learned from their own rows.

#![cfg_attr(not(feature = "io"), allow(dead_code, reason = "statistics travel as files do"))]

use std::cell::Cell;

use super::state::State;
use super::summary::Summary;
use crate::base::error::Result;

/// Merges the bytes of some processes with those of the processes that follow them.
pub type MergeBytes<'a> = &'a dyn Fn(Vec<u8>, Vec<u8>) -> Result<Vec<u8>>;

/// The processes that fit one table together. The crate `strida-mpi` implements this with MPI, and you can
/// implement it for any other way of passing bytes.
pub trait Peers {
    /// This process's number, from 0.
    fn rank(&self) -> usize;

    /// Merges every process's bytes, and gives all of them the same result. The bytes may be merged in any
    /// grouping, but must stay in the order of their ranks.
    ///
    /// # Errors
    ///
    /// If `own` or a merge is an error in any process, every process must return an error.
    fn join(&self, own: Result<Vec<u8>>, merge: MergeBytes) -> Result<Vec<u8>>;
}

/// What has been learned from some rows, in a form that can travel.
pub(super) trait Mergeable: Sized {
    /// Adds what was learned from later rows.
    fn append(&mut self, later: Self) -> Result<()>;

    fn to_state(&self, state: State) -> Result<State>;

    fn from_state(state: &State) -> Result<Self>;
}

impl<S: Summary> Mergeable for S {
    fn append(&mut self, later: Self) -> Result<()> {
        self.merge_checked(&later)
    }

    fn to_state(&self, state: State) -> Result<State> {
        self.write(state.with_setting("width", self.width() as u64)?)
    }

    fn from_state(state: &State) -> Result<Self> {
        Self::read(state)
    }
}

/// One count, or several, from each process.
pub(super) struct Counts(pub Vec<usize>);

impl Mergeable for Counts {
    fn append(&mut self, later: Self) -> Result<()> {
        self.0.extend(later.0);
        Ok(())
    }

    fn to_state(&self, state: State) -> Result<State> {
        state.with_counts("counts", self.0.iter().copied())
    }

    fn from_state(state: &State) -> Result<Self> {
        state.counts("counts").map(Self)
    }
}

/// The processes of one fit. By default there is only this one.
#[derive(Default)]
pub(super) struct Team<'a> {
    peers: Option<&'a dyn Peers>,
    /// Whether all processes know that the fit has failed.
    has_failed: Cell<bool>,
}

impl Team<'_> {
    pub fn rank(&self) -> usize {
        self.peers.map_or(0, Peers::rank)
    }

    /// Merges the values of all processes. One that has seen no rows passes `None`.
    pub fn merge<S: Mergeable>(&self, own: Option<S>) -> Result<Option<S>> {
        #[cfg(feature = "io")]
        if self.peers.is_some() {
            use super::file::{self, Saved};
            let kind = std::any::type_name::<S>();
            let write = |own: S| file::to_bytes(&own.to_state(State::new(kind))?);
            let read =
                |bytes: &[u8]| file::load(Saved::Bytes(bytes), kind, |own| S::from_state(&own));
            let merged = self.join(own.map(write).transpose(), &|earlier, later| {
                let mut all = read(&earlier)?;
                all.append(read(&later)?).and_then(|()| write(all))
            })?;
            return merged.as_deref().map(read).transpose();
        }
        Ok(own)
    }

    /// Like [`Self::merge`], for a value that every process has.
    pub fn total<S: Mergeable>(&self, own: S) -> Result<S> {
        Ok(self.merge(Some(own))?.expect("this process had one"))
    }

    /// Merges the bytes of those processes that have some.
    pub fn join(&self, own: Result<Option<Vec<u8>>>, merge: MergeBytes) -> Result<Option<Vec<u8>>> {
        let Some(peers) = self.peers else { return own };
        let merge = |earlier: Vec<u8>, later: Vec<u8>| match (earlier.is_empty(), later.is_empty())
        {
            (false, false) => merge(earlier, later),
            (is_first_empty, _) => Ok(if is_first_empty { later } else { earlier }),
        };
        let merged = peers.join(own.map(Option::unwrap_or_default), &merge);
        self.has_failed.set(merged.is_err());
        merged.map(|bytes| (!bytes.is_empty()).then_some(bytes))
    }
}

/// Runs a fit in every process, so that it succeeds in all of them or in none.
pub(super) fn together<R>(peers: &dyn Peers, fit: impl FnOnce(&Team) -> Result<R>) -> Result<R> {
    let team = Team { peers: Some(peers), has_failed: Cell::new(false) };
    // This join meets whichever one the other processes have reached.
    match fit(&team) {
        Err(error) if team.has_failed.get() => Err(error),
        Err(error) => {
            team.join(Err(error), &|own, _| Ok(own)).map(|_| unreachable!("`join` must fail"))
        }
        Ok(result) => team.join(Ok(None), &|own, _| Ok(own)).map(|_| result),
    }
}
