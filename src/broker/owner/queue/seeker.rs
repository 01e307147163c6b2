//! Finds the messages in a queue's line that a selector picks, or that a browser has yet to see.
//!
//! It looks at each message once, however long that stays in line. Of one that is in a store it
//! looks at the fingerprint, and has it read only if that leaves a chance.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::backlog::Backlog;
use super::message::{Body, Message};
use super::taste::Taste;
use crate::broker::line::{Place, RANKS};
use crate::broker::mail::{Content, Manner};

/// How much is fetched at a time.
const FETCHED_MESSAGES: usize = 512;
const FETCHED_BYTES: usize = 1 << 20;

#[derive(Debug)]
pub struct Seeker {
    taste: Taste,
    /// Whether it can do with a message that stays in its store.
    is_content_with_summaries: bool,
    /// For each rank, the first arrival that has not been looked at.
    cursors: [u64; RANKS],
    /// What has been looked at and not ruled out. Some may have left the line since.
    leads: BTreeMap<Place, Lead>,
}

#[derive(Debug)]
enum Lead {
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

impl Seeker {
    /// None for a consumer that simply takes the first in line.
    pub fn unless_needless(taste: Taste, manner: Manner) -> Option<Box<Self>> {
        let is_content_with_summaries = manner == Manner::Purges && taste.selector.is_none();
        (!taste.takes_all() || !manner.is_recipient()).then(|| {
            Self { taste, is_content_with_summaries, cursors: [0; RANKS], leads: BTreeMap::new() }
                .into()
        })
    }

    pub fn taste(&self) -> &Taste {
        &self.taste
    }

    /// Judges by `taste` all that it has not handed out or passed over.
    pub fn go_on_with(&mut self, taste: Taste) {
        self.taste = taste;
        for place in std::mem::take(&mut self.leads).into_keys() {
            let cursor = &mut self.cursors[place.rank()];
            *cursor = place.arrival().min(*cursor);
        }
    }

    pub fn is_exhausted(&self, backlog: &Backlog) -> bool {
        self.leads.is_empty() && self.frontier(backlog).is_none()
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
            let first = self.leads.first_entry();
            match first.filter(|lead| frontier.is_none_or(|frontier| *lead.key() < frontier)) {
                None if frontier.is_none() => return Find::Nothing,
                None if *budget == 0 => return Find::Unfinished,
                None => self.scan(backlog, 1, budget),
                Some(lead) if matches!(lead.get(), Lead::Awaited) => return Find::Nothing,
                Some(lead) if matches!(lead.get(), Lead::Unfetched) => {
                    self.scan(backlog, FETCHED_MESSAGES.saturating_sub(self.leads.len()), budget);
                    self.fetch(backlog, &mut fetch);
                }
                Some(lead) => {
                    if let (place, Lead::Match(bytes)) = lead.remove_entry()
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

    /// Moves the frontier on until there are `wanted` more leads.
    fn scan(&mut self, backlog: &Backlog, mut wanted: usize, budget: &mut usize) {
        while let Some(start) = self.frontier(backlog) {
            let rank = start.rank();
            for message in backlog.line().from(start).take_while(|next| next.place.rank() == rank) {
                if wanted == 0 || *budget == 0 {
                    self.cursors[rank] = message.place.arrival();
                    return;
                }
                *budget -= 1;
                if let Some(lead) = self.judge(message) {
                    self.leads.insert(message.place, lead);
                    wanted -= 1;
                }
            }
            self.cursors[rank] = backlog.ends()[rank];
        }
    }

    #[inline]
    fn judge(&self, message: &Message) -> Option<Lead> {
        match &message.body {
            Body::Here(bytes) => self.taste.picks(message, bytes).then_some(Lead::Match(None)),
            Body::Away(print) if !self.taste.may_pick(message, *print) => None,
            Body::Away(_) if self.is_content_with_summaries => Some(Lead::Match(None)),
            Body::Away(_) => Some(Lead::Unfetched),
        }
    }

    /// Whether it picks `message` with no need to fetch it.
    pub fn picks_outright(&self, message: &Message) -> bool {
        matches!(self.judge(message), Some(Lead::Match(_)))
    }

    fn fetch(&mut self, backlog: &Backlog, fetch: &mut impl FnMut(&Message)) {
        let (mut bytes, mut gone) = (0, Vec::new());
        for (&place, lead) in self.leads.iter_mut().take(FETCHED_MESSAGES) {
            match (backlog.line().get(place), &lead) {
                _ if bytes >= FETCHED_BYTES => break,
                (None, _) => gone.push(place),
                (Some(message), Lead::Unfetched) => {
                    fetch(message);
                    *lead = Lead::Awaited;
                    bytes += message.length();
                }
                (Some(message), _) => bytes += message.length(),
            }
        }
        gone.iter().for_each(|place| drop(self.leads.remove(place)));
    }

    /// Takes the answer to a fetch.
    pub fn fetched(&mut self, place: Place, content: Option<Content<'_>>, backlog: &Backlog) {
        if matches!(self.leads.get(&place), Some(Lead::Awaited)) {
            let found = content.zip(backlog.line().get(place));
            match found.filter(|(content, message)| self.taste.picks(message, content.bytes())) {
                Some((content, _)) => {
                    self.leads.insert(place, Lead::Match(Some(content.to_shared())))
                }
                None => self.leads.remove(&place),
            };
        }
    }

    /// Looks at a message that is about to take its old place in line, if that has been passed.
    pub fn revisit(&mut self, message: &Message, backlog: &Backlog) {
        if self.leads.len() > 2 * backlog.line().len() + FETCHED_MESSAGES {
            self.leads.retain(|&place, _| backlog.line().get(place).is_some());
        }
        if message.place.arrival() < self.cursors[message.place.rank()] {
            match self.judge(message) {
                Some(lead) => self.leads.insert(message.place, lead),
                None => self.leads.remove(&message.place),
            };
        }
    }
}
