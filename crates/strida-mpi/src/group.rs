//! The ranks that take part in one call, and how they agree on it.
//!
//! No tensor moves until every member knows that all are making the same call, and that none has failed.
//! So either all members return an error, or none does.

use strida::{Device, Element, Error, Result, Tensor};

use crate::World;
use crate::call::{Call, Operation};
use crate::messages::{Message, Request, Tag};

#[derive(Clone, Copy)]
pub(crate) struct Group<'a> {
    pub world: &'a World,
    pub operation: Operation,
    /// Two ranks in ascending order, or `None` for all.
    pub pair: Option<[usize; 2]>,
}

impl Group<'_> {
    pub fn size(&self) -> usize {
        if self.pair.is_some() { 2 } else { self.world.size() }
    }

    pub fn rank_of(&self, member: usize) -> usize {
        self.pair.map_or(member, |pair| pair[member])
    }

    pub fn member_of(&self, rank: usize) -> usize {
        self.pair.map_or(rank, |pair| usize::from(pair[1] == rank))
    }

    /// Every member's call, by Bruck's method: in each step, a member learns as many calls as it knows already.
    /// MPI's own gather cannot be called off when the ranks wait for each other.
    fn gather(&self, call: Call) -> Result<Vec<Call>> {
        if !matches!(self.operation, Operation::Fit | Operation::Finish) {
            self.world.check_not_fitting(self.operation.name())?;
        }
        let (messenger, watch) = (self.world.messenger, &mut *self.world.watch.borrow_mut());
        let (size, own) = (self.size(), self.member_of(self.world.rank()));
        let tag = if self.pair.is_some() { Tag::CallOfPair } else { Tag::CallOfAll };
        let (mut calls, mut sends, mut known) = (vec![call; size], Vec::new(), 1);
        let first = calls.as_mut_ptr();
        while known < size {
            let [from, to] = [known, size - known].map(|ahead| self.rank_of((own + ahead) % size));
            let run = |start| {
                std::ptr::slice_from_raw_parts(first.wrapping_add(start), known.min(size - known))
            };
            // SAFETY: the two runs lie apart within `calls`, which outlives the requests, and receive only calls.
            let mut receive = unsafe {
                sends.push(messenger.start_send(Message::of(to, run(0)), tag));
                messenger.start_receive(Message::of(from, run(known)), tag)
            };
            watch.note_sent(to, tag);
            if let Err(account) = watch.wait(&mut receive, from, tag, &call) {
                receive.cancel();
                sends.into_iter().for_each(Request::abandon);
                calls.leak();
                messenger.start_afresh();
                return Err(Error::invalid(self.operation.name(), account));
            }
            known *= 2;
        }
        sends.into_iter().for_each(Request::wait);
        calls.rotate_right(own);
        Ok(calls)
    }

    /// Returns every member's call, if all of them match and no member has an error instead.
    pub fn agree(&self, call: Result<Call>) -> Result<Vec<Call>> {
        let (name, failed) = (self.operation.name(), || {
            let mut call = Call::new(self.operation);
            call.has_failed = true;
            call
        });
        let calls = self.gather(call.as_ref().map_or_else(|_| failed(), |&call| call))?;
        if let Some(first) = calls.iter().position(|call| call.has_failed) {
            let text = self
                .tell(first, call.as_ref().err().map(Error::to_string).unwrap_or_default().into());
            let text = String::from_utf8_lossy(&text);
            let reason = format!(
                "rank {} failed: {}",
                self.rank_of(first),
                text.trim_start_matches("strida: ")
            );
            return call.and(Err(Error::communication(name, reason)));
        }
        let differing =
            (1..calls.len()).find_map(|at| Some((at, calls[0].difference(&calls[at])?)));
        let Some((at, what)) = differing else { return Ok(calls) };
        let [first, other] =
            [0, at].map(|member| format!("rank {} {}", self.rank_of(member), calls[member]));
        Err(Error::invalid(name, format!("the ranks disagree on the {what}: {first}, but {other}")))
    }

    /// Agrees on a call on `x`, if every member has checked its arguments.
    pub fn agree_on<R, T: Element, D: Device>(
        &self,
        checked: Result<R>,
        x: &Tensor<T, D>,
    ) -> Result<(R, Vec<Call>)> {
        self.agree_with(checked, Call::on(self.operation, x))
    }

    pub fn agree_with<R>(&self, outcome: Result<R>, call: Call) -> Result<(R, Vec<Call>)> {
        match outcome {
            Ok(value) => Ok((value, self.agree(Ok(call))?)),
            Err(error) => self.agree(Err(error)).map(|_| unreachable!("this member has failed")),
        }
    }

    /// Returns the value, if no member has an error instead.
    pub fn all_succeed<R>(&self, outcome: Result<R>) -> Result<R> {
        self.agree_with(outcome, Call::new(self.operation)).map(|both| both.0)
    }

    /// Gives every member the few bytes of one of them.
    pub fn tell(&self, teller: usize, bytes: Vec<u8>) -> Vec<u8> {
        let (messenger, own) = (self.world.messenger, self.member_of(self.world.rank()));
        if own != teller {
            return messenger.receive_bytes(self.rank_of(teller));
        }
        for member in (0..self.size()).filter(|&member| member != own) {
            messenger.send_bytes(self.rank_of(member), &bytes);
        }
        bytes
    }
}
