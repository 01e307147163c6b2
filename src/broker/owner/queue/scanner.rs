//! Finds the messages in a queue's line that a selector picks, or that a browser has yet to see.
//!
//! It looks at each message once, however long that stays in line. Of one that is in a store it
//! looks at the fingerprint, and has it read only if that leaves a chance.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::backlog::Backlog;
use super::message::{Body, Message};
use super::selection::Selection;
use crate::broker::buffers::line::{Place, RANKS};
use crate::broker::mail::ConsumerMode;
use crate::broker::model::content::Content;

/// How much is fetched at a time.
const FETCHED_MESSAGES: usize = 512;
const FETCHED_BYTES: usize = 1 << 20;

#[derive(Debug)]
pub struct Scanner {
    selection: Selection,
    /// Whether it can do with a message that stays in its store.
    is_content_with_summaries: bool,
    /// For each rank, the first arrival that has not been looked at.
    cursors: [u64; RANKS],
    /// What has been looked at and not ruled out. Some may have left the line since.
    candidates: BTreeMap<Place, Candidate>,
}

#[derive(Debug)]
enum Candidate {
    Unfetched,
    Awaited,
    /// With the message, if it had to be fetched.
    Match(Option<Bytes>),
}

#[derive(Debug)]
pub enum Find {
    /// With the message, if the line lacks it.
    Match(Place, Option<Bytes>),
    /// Until a message arrives, or has been fetched.
    Nothing,
    /// The budget is spent.
    Unfinished,
}

impl Scanner {
    /// None for a consumer that simply takes the first in line.
    pub fn unless_needless(selection: Selection, mode: ConsumerMode) -> Option<Box<Self>> {
        let is_content_with_summaries =
            mode == ConsumerMode::Purges && selection.selector.is_none();
        (!selection.takes_all() || !mode.is_recipient()).then(|| {
            Self {
                selection,
                is_content_with_summaries,
                cursors: [0; RANKS],
                candidates: BTreeMap::new(),
            }
            .into()
        })
    }

    pub fn selection(&self) -> &Selection {
        &self.selection
    }

    /// Judges by `selection` all that it has not handed out or passed over.
    pub fn go_on_with(&mut self, selection: Selection) {
        self.selection = selection;
        for place in std::mem::take(&mut self.candidates).into_keys() {
            let cursor = &mut self.cursors[place.rank()];
            *cursor = place.arrival().min(*cursor);
        }
    }

    pub fn is_exhausted(&self, backlog: &Backlog) -> bool {
        self.candidates.is_empty() && self.frontier(backlog).is_none()
    }

    /// The first match in line, which it then forgets. Each look takes one from `budget`.
    pub fn next(
        &mut self,
        backlog: &Backlog,
        budget: &mut usize,
        mut fetch: impl FnMut(&Message),
    ) -> Find {
        loop {
            let frontier = self.frontier(backlog);
            let first = self.candidates.first_entry();
            match first
                .filter(|candidate| frontier.is_none_or(|frontier| *candidate.key() < frontier))
            {
                None if frontier.is_none() => return Find::Nothing,
                None if *budget == 0 => return Find::Unfinished,
                None => self.scan(backlog, 1, budget),
                Some(candidate) if matches!(candidate.get(), Candidate::Awaited) => {
                    return Find::Nothing;
                }
                Some(candidate) if matches!(candidate.get(), Candidate::Unfetched) => {
                    self.scan(
                        backlog,
                        FETCHED_MESSAGES.saturating_sub(self.candidates.len()),
                        budget,
                    );
                    self.fetch(backlog, &mut fetch);
                }
                Some(candidate) => {
                    if let (place, Candidate::Match(bytes)) = candidate.remove_entry()
                        && backlog.line().get(place).is_some()
                    {
                        return Find::Match(place, bytes);
                    }
                }
            }
        }
    }

    /// The first place that has not been looked at.
    fn frontier(&self, backlog: &Backlog) -> Option<Place> {
        let rank = (0..RANKS).find(|&rank| self.cursors[rank] < backlog.ends()[rank])?;
        Some(Place::in_rank(rank, self.cursors[rank]))
    }

    /// Moves the frontier on until there are `wanted` more candidates.
    fn scan(&mut self, backlog: &Backlog, mut wanted: usize, budget: &mut usize) {
        while let Some(start) = self.frontier(backlog) {
            let rank = start.rank();
            for message in backlog.line().from(start).take_while(|next| next.place.rank() == rank) {
                if wanted == 0 || *budget == 0 {
                    self.cursors[rank] = message.place.arrival();
                    return;
                }
                *budget -= 1;
                if let Some(candidate) = self.judge(message) {
                    self.candidates.insert(message.place, candidate);
                    wanted -= 1;
                }
            }
            self.cursors[rank] = backlog.ends()[rank];
        }
    }

    #[inline]
    fn judge(&self, message: &Message) -> Option<Candidate> {
        match &message.body {
            Body::Here(bytes) => {
                self.selection.picks(message, bytes).then_some(Candidate::Match(None))
            }
            Body::Away(print) if !self.selection.may_pick(message, *print) => None,
            Body::Away(_) if self.is_content_with_summaries => Some(Candidate::Match(None)),
            Body::Away(_) => Some(Candidate::Unfetched),
        }
    }

    /// Whether it picks `message` with no need to fetch it.
    pub fn picks_outright(&self, message: &Message) -> bool {
        matches!(self.judge(message), Some(Candidate::Match(_)))
    }

    fn fetch(&mut self, backlog: &Backlog, fetch: &mut impl FnMut(&Message)) {
        let (mut bytes, mut gone) = (0, Vec::new());
        for (&place, candidate) in self.candidates.iter_mut().take(FETCHED_MESSAGES) {
            match (backlog.line().get(place), &candidate) {
                _ if bytes >= FETCHED_BYTES => break,
                (None, _) => gone.push(place),
                (Some(message), Candidate::Unfetched) => {
                    fetch(message);
                    *candidate = Candidate::Awaited;
                    bytes += message.length();
                }
                (Some(message), _) => bytes += message.length(),
            }
        }
        gone.iter().for_each(|place| drop(self.candidates.remove(place)));
    }

    /// Takes the answer to a fetch.
    pub fn fetched(&mut self, place: Place, content: Option<Content<'_>>, backlog: &Backlog) {
        if matches!(self.candidates.get(&place), Some(Candidate::Awaited)) {
            let found = content.zip(backlog.line().get(place));
            match found.filter(|(content, message)| self.selection.picks(message, content.bytes()))
            {
                Some((content, _)) => {
                    self.candidates.insert(place, Candidate::Match(Some(content.to_shared())))
                }
                None => self.candidates.remove(&place),
            };
        }
    }

    /// Looks at a message that is about to take its old place in line, if that has been passed.
    pub fn revisit(&mut self, message: &Message, backlog: &Backlog) {
        if self.candidates.len() > 2 * backlog.line().len() + FETCHED_MESSAGES {
            self.candidates.retain(|&place, _| backlog.line().get(place).is_some());
        }
        if message.place.arrival() < self.cursors[message.place.rank()] {
            match self.judge(message) {
                Some(candidate) => self.candidates.insert(message.place, candidate),
                None => self.candidates.remove(&message.place),
            };
        }
    }
}
