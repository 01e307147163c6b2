//! One client: hands each of its frames to the part that it concerns, and answers a request once
//! every shard that was asked has.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::binding::locate_for_sending;
use super::bus::Bus;
use super::consuming::Consuming;
use super::publishing::Publishing;
use super::replies::Replies;
use super::resolving::resolve;
use super::subscribing::{Application, Terms};
use super::temporaries::Temporaries;
use super::transacting::{Acks, Transacting};
use crate::broker::mail::storage::ToStorage;
use crate::broker::mail::{Mail, Parting, ToOwner};
use crate::broker::model::denial::Denial;
use crate::broker::model::identity::Identity;
use crate::broker::model::ids::{Asker, ClientKey, ConsumerKey, ShardId};
use crate::config::AdminRight;
use crate::destination::{Destination, DestinationKind, is_temporary};
use crate::store::{DurableName, Receipt};
use crate::wire::record::MAX_WHOLE_BYTES;
use crate::wire::refusals::violation;
use crate::wire::{BrokerFrame, ClientFrame, Consumed, ErrorCode, Refusal, Statistic};

const MAX_OPEN_REQUESTS: usize = 65_536;
/// Each of these makes every shard list its counters.
const MAX_OPEN_STATISTICS: usize = 16;

#[derive(Debug)]
pub struct Client {
    key: ClientKey,
    pub identity: Arc<Identity>,
    pub connected_ms: u64,
    /// Whether the connection knows that there is output.
    pub is_ready: bool,
    pub replies: Replies,
    pub publishing: Publishing,
    pub consuming: Consuming,
    pub transacting: Transacting,
    temporaries: Temporaries,
    requests: BTreeMap<u32, Request>,
    open_statistics: usize,
}

#[derive(Debug)]
struct Request {
    answers_awaited: usize,
    result: Result<(), Denial>,
    purpose: Purpose,
}

#[derive(Debug)]
enum Purpose {
    Subscribe {
        consumer: u32,
        key: ConsumerKey,
        terms: Terms,
    },
    CreateTemporary(Destination),
    /// One that DONE answers.
    Plain,
    /// The sums so far, by name and labels.
    Statistics(BTreeMap<Statistic, u64>),
}

impl Client {
    pub fn new(key: ClientKey, identity: Arc<Identity>, connected_ms: u64) -> Self {
        Self {
            key,
            connected_ms,
            transacting: Transacting::new(key),
            temporaries: Temporaries::new(&identity),
            is_ready: false,
            replies: Replies::default(),
            publishing: Publishing::new(key, identity.clone()),
            identity,
            consuming: Consuming::default(),
            requests: BTreeMap::new(),
            open_statistics: 0,
        }
    }

    pub fn request(&mut self, frame: ClientFrame<'_>, bus: &mut Bus) -> Result<(), Refusal> {
        match frame {
            ClientFrame::Publish(publish) => {
                self.publishing.publish(publish, &mut self.replies, &mut self.transacting, bus)?
            }
            ClientFrame::OpenProducer { producer, id, transaction } => {
                self.publishing.open(producer, id, transaction)?
            }
            ClientFrame::Commit { request, transaction, consumed } => {
                self.commit(request, transaction, None, all_read(consumed), bus)?
            }
            ClientFrame::NumberedCommit { request, transaction, number, consumed } => {
                let receipt = Some(self.receipt(number)?);
                self.commit(request, transaction, receipt, all_read(consumed), bus)?
            }
            ClientFrame::Outcome { request, number } => {
                let (asker, receipt) = (self.asker(request)?, self.receipt(number)?);
                self.await_answers(asker, 1, Purpose::Plain);
                bus.context.tell_storage(ToStorage::Outcome(asker, receipt), None);
            }
            ClientFrame::CommitTags { request, transaction, acks } => {
                self.commit(request, transaction, None, acks, bus)?
            }
            ClientFrame::Reject { consumer, ranges } => {
                self.consuming.reject(consumer, ranges, bus)?
            }
            ClientFrame::RollBack { transaction } => self.transacting.roll_back(transaction, bus),
            ClientFrame::Recover { consumer, read } => {
                self.consuming.recover(consumer, read, bus)?
            }
            ClientFrame::DeleteDurable { request, name } => {
                let asker = self.asker(request)?;
                let name = DurableName {
                    client_id: self.identity.client_id.clone(),
                    name: name.into(),
                    is_transient: false,
                };
                let home = ShardId::of_durable(&name, bus.context.shard_count);
                self.await_answers(asker, 1, Purpose::Plain);
                bus.tell(
                    home,
                    ToOwner::DeleteDurable { asker, name, identity: self.identity.clone() },
                );
            }
            ClientFrame::CloseProducer { producer } => self.publishing.close(producer, bus)?,
            ClientFrame::Credit { consumer, messages, bytes } => {
                self.consuming.credit(consumer, messages, bytes, bus)
            }
            ClientFrame::Ack { consumer, ranges } => {
                self.consuming.acknowledge(consumer, ranges, bus)?
            }
            ClientFrame::Drain { request, consumer } => {
                self.consuming.drain(consumer, request, &mut self.replies, bus)?
            }
            ClientFrame::MoveToTcp { consumer, channel, sequence } => {
                self.consuming.move_to_tcp(consumer, channel, sequence, bus)?;
            }
            ClientFrame::AnnounceNames { channel } => Consuming::announce_names(channel, bus)?,
            ClientFrame::Subscribe(subscribe) => {
                let asker = self.asker(subscribe.request)?;
                let (identity, temporaries) = (&self.identity, &self.temporaries);
                let application = Application { asker, request: subscribe, identity, temporaries };
                let purpose =
                    |key, terms| Purpose::Subscribe { consumer: subscribe.consumer, key, terms };
                let asked = self.consuming.subscribe(application, bus);
                self.follow_up(
                    asker,
                    asked.map(|(asked, key, terms)| (asked, purpose(key, terms))),
                );
            }
            ClientFrame::Unsubscribe { request, consumer, read } => {
                let asker = self.asker(request)?;
                let parting = Some(Parting { asker, first_unread: read });
                let asked = self.consuming.unsubscribe(
                    consumer,
                    parting,
                    &self.identity,
                    &mut self.replies,
                    bus,
                );
                self.follow_up(asker, Ok((asked, Purpose::Plain)));
            }
            ClientFrame::Release { request, consumer, read } => {
                let asker = self.asker(request)?;
                let asked =
                    self.consuming.release(consumer, Parting { asker, first_unread: read }, bus)?;
                self.follow_up(asker, Ok((asked, Purpose::Plain)));
            }
            ClientFrame::Lookup { request, kind, name } => {
                let asker = self.asker(request)?;
                let asked = look_up(kind, name, asker, &self.identity, bus);
                self.follow_up(asker, asked.map(|asked| (asked, Purpose::Plain)));
            }
            ClientFrame::Resolve { request, name } => {
                let answer = resolve(name, &bus.context.config).map(|map| {
                    let pieces = map.chunks(MAX_WHOLE_BYTES);
                    pieces
                        .for_each(|bytes| self.replies.push(BrokerFrame::Answer { request, bytes }))
                });
                self.conclude(request, answer);
            }
            ClientFrame::Statistics { request } => self.ask_statistics(request, bus)?,
            ClientFrame::Snapshot { consumer } => self.consuming.snapshot(consumer, bus)?,
            ClientFrame::CreateTemporary { request, kind, name } => {
                let asker = self.asker(request)?;
                let asked = Destination::new(kind, name).map_err(Refusal::from).and_then(|name| {
                    self.temporaries.create(name.clone(), asker, bus)?;
                    Ok((1, Purpose::CreateTemporary(name)))
                });
                self.follow_up(asker, asked);
            }
            ClientFrame::DeleteTemporary { request, kind, name } => {
                let asker = self.asker(request)?;
                let asked = Destination::new(kind, name).map_err(Refusal::from).and_then(|name| {
                    self.temporaries.delete(name, asker, &self.consuming, bus)?;
                    Ok((1, Purpose::Plain))
                });
                self.follow_up(asker, asked);
            }
            ClientFrame::Hello(_) => return Err(violation("HELLO came a second time")),
            // These are the connection's business.
            ClientFrame::Heartbeat | ClientFrame::Close(_) | ClientFrame::Admin { .. } => {}
        }
        Ok(())
    }

    fn commit(
        &mut self,
        request: u32,
        transaction: u32,
        receipt: Option<Receipt>,
        acks: impl Acks,
        bus: &mut Bus,
    ) -> Result<(), Refusal> {
        let asker = self.asker(request)?;
        let asked =
            self.transacting.commit(transaction, receipt, asker, acks, &mut self.consuming, bus)?;
        self.await_answers(asker, asked, Purpose::Plain);
        Ok(())
    }

    fn receipt(&self, commit_number: u64) -> Result<Receipt, Refusal> {
        match self.identity.session {
            None => Err(violation("only a session's commits have numbers")),
            Some(_) if commit_number == u64::MAX => {
                Err(violation("a commit's number is too large"))
            }
            Some(source) => Ok(Receipt { source, sequence: commit_number }),
        }
    }

    fn asker(&self, request: u32) -> Result<Asker, Refusal> {
        if self.requests.contains_key(&request) {
            Err(violation("a request has the number of one that is still open"))
        } else if self.requests.len() >= MAX_OPEN_REQUESTS {
            Err(Refusal::new(ErrorCode::LIMIT_EXCEEDED, "the connection has 65,536 requests open"))
        } else {
            Ok(Asker { client: self.key, request })
        }
    }

    fn await_answers(&mut self, asker: Asker, answers_awaited: usize, purpose: Purpose) {
        self.requests.insert(asker.request, Request { answers_awaited, result: Ok(()), purpose });
    }

    /// Waits for the shards that have been `asked`, if any.
    fn follow_up(&mut self, asker: Asker, asked: Result<(usize, Purpose), Refusal>) {
        match asked {
            Ok((asked @ 1.., purpose)) => self.await_answers(asker, asked, purpose),
            result => self.conclude(asker.request, result.map(drop)),
        }
    }

    fn conclude(&mut self, request: u32, result: Result<(), Refusal>) {
        self.replies.push(match result {
            Ok(()) => BrokerFrame::Done { request },
            Err(refusal) => BrokerFrame::Failed { request, refusal },
        });
    }

    fn ask_statistics(&mut self, request: u32, bus: &mut Bus) -> Result<(), Refusal> {
        let asker = self.asker(request)?;
        if !self.identity.has_admin_right(AdminRight::ViewServer, &bus.context.config) {
            let refusal =
                Denial::NotAuthorized.about("statistics need the admin right view-server");
            self.conclude(request, Err(refusal));
        } else if self.open_statistics == MAX_OPEN_STATISTICS {
            let reason = "the connection has 16 requests for statistics open";
            self.conclude(request, Err(Refusal::new(ErrorCode::LIMIT_EXCEEDED, reason)));
        } else {
            self.open_statistics += 1;
            bus.shards()
                .chain([ShardId::STORAGE])
                .for_each(|shard| bus.context.postbox.post(shard, Mail::Statistics(asker)));
            self.await_answers(
                asker,
                bus.context.shard_count + 1,
                Purpose::Statistics(BTreeMap::new()),
            );
        }
        Ok(())
    }

    /// Takes one shard's answer to a request. If one fails, the request does.
    pub fn answer(
        &mut self,
        request: u32,
        result: Result<(), Denial>,
        rows: Vec<Statistic>,
        bus: &mut Bus,
    ) {
        let Some(mut open) = self.requests.remove(&request) else { return };
        if let Purpose::Statistics(sums) = &mut open.purpose {
            for row in rows {
                let value = row.value;
                *sums.entry(Statistic { value: 0, ..row }).or_default() += value;
            }
        }
        let result = open.result.and(result);
        (open.answers_awaited, open.result) = (open.answers_awaited - 1, result);
        if open.answers_awaited > 0 {
            self.requests.insert(request, open);
            return;
        }
        match open.purpose {
            Purpose::Subscribe { terms: Terms { prefetch, window_bytes }, .. }
                if result.is_ok() =>
            {
                return self.replies.push(BrokerFrame::Subscribed {
                    request,
                    prefetch,
                    window_bytes,
                });
            }
            // It may have been unsubscribed meanwhile, and its number given to another.
            Purpose::Subscribe { consumer, key, .. } if self.consuming.has(consumer, key) => {
                self.consuming.unsubscribe(consumer, None, &self.identity, &mut self.replies, bus);
            }
            Purpose::CreateTemporary(name) if result.is_err() => self.temporaries.forget(&name),
            Purpose::Subscribe { .. } | Purpose::CreateTemporary(_) | Purpose::Plain => {}
            Purpose::Statistics(sums) => {
                self.open_statistics -= 1;
                for (row, value) in sums {
                    self.replies.push(BrokerFrame::Statistic {
                        request,
                        statistic: Statistic { value, ..row },
                    });
                }
            }
        }
        self.conclude(request, result.map_err(Refusal::from));
    }

    pub fn has_output(&self) -> bool {
        !self.replies.is_empty() || self.consuming.has_ready()
    }

    /// Replies go first, so that credit and confirmations never wait behind a backlog.
    pub fn write_output(&mut self, out: &mut Vec<u8>, bus: &mut Bus) {
        self.replies.move_to(out);
        self.consuming.write_output(out, bus);
    }

    pub fn close(mut self, out: &mut Vec<u8>, bus: &mut Bus) {
        self.replies.move_to(out);
        self.transacting.roll_back_all(bus);
        self.publishing.close_all(bus);
        self.consuming.close_all(&self.identity, bus);
        self.temporaries.close_all(bus);
    }
}

fn all_read(consumed: Consumed<'_>) -> impl Acks {
    consumed.map(|pair| pair.map(|(consumer, read)| (consumer, 0..read)))
}

/// Returns how many shards will answer `asker`. Only its owner knows whether a temporary exists.
fn look_up(
    kind: DestinationKind,
    name: &str,
    asker: Asker,
    identity: &Identity,
    bus: &mut Bus,
) -> Result<usize, Refusal> {
    let destination = Destination::new(kind, name)?;
    let owner = locate_for_sending(&destination, identity, bus)
        .map_err(|denial| denial.about(&destination))?;
    if is_temporary(name) {
        bus.tell(owner, ToOwner::LookUp { asker, destination });
    }
    Ok(is_temporary(name).into())
}
