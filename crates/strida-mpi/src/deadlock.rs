//! Noticing that the ranks wait for each other, as when one receives from a rank that has ended.
//!
//! A rank that has waited for a while joins a *census*, which is a gather that does not block, and goes on
//! waiting. Its report says which message it waits for. So each rank learns who waits for it, and says in the
//! next census whether it has sent those messages. If no rank has, and none has moved on, none ever will.

use std::ffi::c_int;
use std::time::{Duration, Instant};

use mpi::collective::SystemOperation;
use mpi::ffi;
use mpi::topology::SimpleCommunicator;
use mpi::traits::CommunicatorCollectives;

use crate::call::Call;
use crate::messages::{Request, Tag, new_communicator};

/// A wait spins at first, then yields its core between polls, and in the end sleeps between them.
const SPIN: Duration = Duration::from_micros(20);
const YIELD: Duration = Duration::from_millis(2);
const NAP: Duration = Duration::from_micros(50);
/// A rank joins a census after this long.
const PATIENCE: Duration = Duration::from_millis(250);
/// A message names this many ranks.
const SHOWN_RANKS: usize = 8;

#[derive(Clone, Copy)]
struct Report {
    call: Call,
    /// The message that is awaited: its sender, its tag, and how many such came before it.
    awaited: (usize, usize, u64),
    /// Whether this rank has sent a message that the last census was waiting for.
    has_answered: bool,
}

pub(crate) struct Watch {
    rank: usize,
    communicator: ffi::MPI_Comm,
    /// The number of descriptions of calls, by peer and tag.
    sent: Vec<[u64; 2]>,
    received: Vec<[u64; 2]>,
    censuses: u64,
    under_way: Option<(Request, Vec<Report>)>,
    last: Vec<Report>,
}

impl Watch {
    pub fn new(rank: usize, size: usize) -> Self {
        let (communicator, counts) = (new_communicator(), vec![[0; 2]; size]);
        let (sent, received) = (counts.clone(), counts);
        Self { rank, communicator, sent, received, censuses: 0, under_way: None, last: Vec::new() }
    }

    pub fn note_sent(&mut self, peer: usize, tag: Tag) {
        self.sent[peer][tag as usize] += 1;
    }

    /// Waits for a description from `peer`. If it can never come, every rank gets an account of who waits
    /// for whom.
    pub fn wait(
        &mut self,
        request: &mut Request,
        peer: usize,
        tag: Tag,
        call: &Call,
    ) -> Result<(), String> {
        let awaited = (peer, tag as usize, self.received[peer][tag as usize]);
        let mut start = None;
        while !(0..16).any(|_| request.is_done()) {
            let waited = start.get_or_insert_with(Instant::now).elapsed();
            if waited > YIELD {
                std::thread::sleep(NAP)
            } else if waited > SPIN {
                std::thread::yield_now()
            }
            let Some((mut census, reports)) = self.under_way.take() else {
                if waited > PATIENCE {
                    self.join_census(*call, awaited);
                }
                continue;
            };
            if !census.is_done() {
                self.under_way = Some((census, reports));
                continue;
            }
            let is_stuck =
                |(new, old): (&Report, &Report)| new.awaited == old.awaited && !new.has_answered;
            if !self.last.is_empty() && reports.iter().zip(&self.last).all(is_stuck) {
                self.last.clear();
                self.sent.fill([0; 2]);
                self.received.fill([0; 2]);
                return Err(account(&reports));
            }
            (self.last, start) = (reports, None);
        }
        self.received[peer][tag as usize] += 1;
        Ok(())
    }

    fn join_census(&mut self, call: Call, awaited: (usize, usize, u64)) {
        let has_answered = self.last.iter().zip(&self.sent).any(|(report, sent)| {
            let (peer, tag, earlier) = report.awaited;
            peer == self.rank && sent[tag] > earlier
        });
        // The entry after the ranks' own is what this one sends.
        let mut reports = vec![Report { call, awaited, has_answered }; self.sent.len() + 1];
        let (first, len, all) =
            (reports.as_mut_ptr(), size_of::<Report>() as c_int, self.communicator);
        // SAFETY: there is room for each rank's report, and the vector is left alone until the request is done.
        let request = unsafe {
            let (own, bytes) = (first.add(self.sent.len()).cast(), ffi::RSMPI_UINT8_T);
            Request::new(|made| {
                ffi::MPI_Iallgather(own, len, bytes, first.cast(), len, bytes, all, made)
            })
        };
        reports.truncate(self.sent.len());
        (self.under_way, self.censuses) = (Some((request, reports)), self.censuses + 1);
    }

    /// Completes a census that only some ranks have joined. Every rank must call it.
    pub fn close(&mut self, call: Call) {
        let mut most = 0;
        SimpleCommunicator::world().all_reduce_into(
            &self.censuses,
            &mut most,
            SystemOperation::max(),
        );
        while self.under_way.is_some() || self.censuses < most {
            match self.under_way.take() {
                Some((census, _reports)) => census.wait(),
                None => self.join_census(call, (0, 0, 0)),
            }
        }
    }
}

fn account(reports: &[Report]) -> String {
    let is_in_pair = |report: &Report| report.awaited.1 == Tag::CallOfPair as usize;
    let line = |(rank, report): (usize, &Report)| match is_in_pair(report) {
        true => format!("rank {rank} {} with rank {}", report.call, report.awaited.0),
        false => format!("rank {rank} {}", report.call),
    };
    let mut ranks = Vec::from_iter(reports.iter().enumerate());
    ranks.sort_by_key(|(_, report)| !is_in_pair(report));
    let lines = Vec::from_iter(ranks.into_iter().take(SHOWN_RANKS).map(line));
    format!("the ranks disagree on the operation, and wait for each other: {}", lines.join("; "))
}
