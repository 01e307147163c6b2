//! A consumer: waits for its inbox, reads it, and reports its progress by its acknowledge mode.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::course::Course;
use super::reader::{News, Reader};
use super::{Pending, Wait};
use crate::client::engine::{Allowance, Consumers};
use crate::client::link::Link;
use crate::client::{Acknowledge, DeliveryTag, Error, Event, Result, Subscription};
use crate::wire::{ClientFrame, Consumed};

/// How long past its timeout a receive on a queue with `prefetch=none` waits for the broker to say
/// that there is nothing.
const DRAIN_TIME: Duration = Duration::from_millis(250);

#[derive(Debug)]
pub struct Consumer<W: Wait> {
    wait: W,
    number: u32,
    /// Whether the broker keeps messages until they are acknowledged.
    is_held: bool,
    acknowledge: Acknowledge,
    allowance: Allowance,
    max_messages: u64,
    reader: Reader,
    /// The messages and bytes that had been read at the last report.
    reported: (u64, u64),
    /// With `prefetch=none`: the tag of the message that has been asked for.
    asked_for: Option<u64>,
    /// Whether the reader has done with one broker, and not yet heard from the next.
    is_between_brokers: bool,
    /// How many messages the application had seen at the last commit or recovery.
    settled: u64,
    /// Whether it has seen any since that were lost with a broker.
    is_doomed: bool,
}

impl<W: Wait> Consumer<W> {
    /// Returns once the subscription is live, and each of its channels is heard or given up.
    pub async fn open(wait: W, mut subscription: Subscription) -> Result<Self> {
        let selector = subscription.check()?;
        wait.with(|link| link.engine.lease(&mut subscription));
        let Subscription { acknowledge, max_messages, .. } = subscription;
        let is_held = subscription.is_held();
        let reader =
            Reader::new(Course::of(&subscription), !is_held && !acknowledge.is_automatic());
        let subscribe = |link: &mut Link| {
            link.engine.subscribe(subscription, selector, reader.progress.clone())
        };
        let (number, request) =
            wait.act(|link| link.engine.check_open().map(|()| subscribe(link)))?;
        // From here on, dropping `consumer` unsubscribes, whatever goes wrong.
        let mut consumer = Self {
            wait,
            number,
            is_held,
            acknowledge,
            allowance: Allowance::default(),
            max_messages,
            reader,
            reported: (0, 0),
            asked_for: None,
            is_between_brokers: false,
            settled: 0,
            is_doomed: false,
        };
        Pending { wait: &consumer.wait, request }.answer().await?;
        let live = consumer.wait.wait_for(|link| {
            let consumers = &link.engine.consumers;
            if let Some(error) =
                consumers.failure(number).cloned().or(link.engine.check_open().err())
            {
                return Some(Err(error));
            }
            let is_heard = link.engine.channels.hearing_of(number).all(|heard| heard);
            consumers.allowance(number).filter(|_| is_heard).map(Ok)
        });
        consumer.allowance = live.await?;
        Ok(consumer)
    }

    pub(super) fn number(&self) -> u32 {
        self.number
    }

    pub fn is_multicast(&self) -> bool {
        self.wait.with(|link| link.engine.channels.hearing_of(self.number).next().is_some())
    }

    pub fn multicast_warning(&self) -> Option<String> {
        self.wait.with(|link| link.warning.clone())
    }

    pub async fn receive(&mut self, timeout: Option<Duration>) -> Result<Option<Event<'static>>> {
        let mut received = None;
        self.receive_batch(1, timeout, |event| received = Some(event.into_owned())).await?;
        Ok(received)
    }

    #[inline]
    pub async fn receive_batch(
        &mut self,
        max: usize,
        timeout: Option<Duration>,
        mut handle: impl FnMut(Event<'_>),
    ) -> Result<usize> {
        let remaining = self.max_messages.saturating_sub(self.reader.messages_seen());
        let max = max.min(usize::try_from(remaining).unwrap_or(usize::MAX));
        if remaining == 0 {
            return Err(Error::Usage(
                "the consumer has taken the max_messages that it subscribed for".into(),
            ));
        }
        // The clock is read only if there is a wait.
        let mut deadline = None;
        loop {
            let events = self.read(max, &mut handle)?;
            if events > 0 || max == 0 || self.reader.course == Course::Browsed {
                return Ok(events);
            }
            let deadline = *deadline.get_or_insert_with(|| Instant::now().checked_add(timeout?));
            if !self.refill(deadline).await? {
                return Ok(0);
            }
        }
    }

    /// The next event of those that the connection has read already.
    pub(super) fn receive_arrived(&mut self) -> Result<Option<Event<'static>>> {
        let mut received = None;
        while self.read(1, &mut |event| received = Some(event.into_owned()))? == 0 {
            let taken = self
                .wait
                .with(|link| self.reader.take_inbox(&mut link.engine.consumers, self.number));
            if taken.transpose()?.is_none() {
                break;
            }
        }
        Ok(received)
    }

    /// Hands over up to `max` events of the inbox that is in hand.
    #[inline(always)]
    fn read(&mut self, max: usize, handle: &mut impl FnMut(Event<'_>)) -> Result<usize> {
        if self.reader.progress.is_void.load(Ordering::Relaxed) {
            self.pass_void()?;
        }
        let events = self.reader.read(max, handle).map_err(|fault| {
            let error = Error::Disconnected(fault.into());
            self.reader.progress.is_void.store(true, Ordering::Relaxed);
            self.wait.with(|link| link.fail(error.clone()));
            error
        })?;
        if self.reader.news.is_some() {
            self.follow_reconnect();
        }
        self.report(events > 0);
        if self.reader.course.take_staleness() {
            self.wait.act(|link| {
                link.engine.consumers.ask_for_snapshot(self.number, &mut link.engine.out)
            });
        }
        Ok(events)
    }

    /// The broker has taken back what is unread. That is the consumer's end, unless it reconnects.
    #[cold]
    fn pass_void(&mut self) -> Result<()> {
        let epoch = self.wait.with(|Link { engine, .. }| {
            engine.consumers.failure(self.number).cloned().map_or(engine.check_open(), Err)?;
            engine.consumers.take_interruption(self.number).ok_or(Error::Closed)
        })?;
        self.is_doomed |= self.reader.messages_seen() > self.settled;
        self.reader.discard();
        self.reader.restart(epoch);
        self.follow_reconnect();
        Ok(())
    }

    #[cold]
    fn follow_reconnect(&mut self) {
        let Some(News { restart, allowance }) = self.reader.news.take() else { return };
        if let Some(restart) = restart {
            (self.asked_for, self.reported) = (None, (restart.tag, restart.bytes));
            self.wait.act(|link| {
                link.engine.consumers.rebase(self.number, restart, &mut link.engine.out)
            });
        }
        self.is_between_brokers = allowance.is_none();
        self.allowance = allowance.unwrap_or(self.allowance);
    }

    /// Acknowledges what the mode says is done, and tops up credit once half of it is used.
    fn report(&mut self, has_handled: bool) {
        let (messages, bytes) = (self.reader.next_tag.number, self.reader.bytes_read);
        if self.acknowledge.is_automatic() {
            self.reader.progress.acknowledged.store(messages, Ordering::Relaxed);
        }
        let is_urgent = has_handled && self.is_held && self.acknowledge == Acknowledge::Auto;
        let is_half_used = messages - self.reported.0
            > u64::from(self.allowance.prefetch.saturating_sub(1) / 2)
            || bytes - self.reported.1 >= u64::from(self.allowance.window_bytes.div_ceil(4));
        if is_urgent || is_half_used {
            self.reported = (messages, bytes);
            self.wait.act(|link| link.engine.consumers.report(self.number, &mut link.engine.out));
        }
    }

    /// Waits for more to read, and says whether it came.
    async fn refill(&mut self, deadline: Option<Instant>) -> Result<bool> {
        let (consumer, tag) = (self.number, self.reader.next_tag.number);
        let fetches = self.allowance.prefetch == 0 && !self.is_between_brokers;
        if fetches && self.asked_for.replace(tag) != Some(tag) {
            self.wait.act(|link| {
                if link.engine.consumers.live_base(consumer).is_some() {
                    ClientFrame::Credit { consumer, messages: 1, bytes: 0 }
                        .write(&mut link.engine.out);
                }
            });
        }
        let reader = &mut self.reader;
        let mut take = |link: &mut Link| reader.take_inbox(&mut link.engine.consumers, consumer);
        let has_come = self.wait.until_or_end(deadline, &mut take).await?.is_some();
        if has_come || !fetches {
            return Ok(has_come);
        }
        // Take the credit back, so that no message waits here for a receive that may never come.
        self.asked_for = None;
        let request = self.wait.act(|link| {
            let is_live = link.engine.consumers.live_base(consumer).is_some();
            is_live.then(|| link.engine.ask(|request| ClientFrame::Drain { request, consumer }))
        });
        let Some(request) = request else { return Ok(false) };
        let _pending = Pending { wait: &self.wait, request };
        let drained = self.wait.until_or_end(Some(Instant::now() + DRAIN_TIME), |link| {
            take(link)
                .map(|taken| taken.map(|()| true))
                .or_else(|| link.engine.take_answer(request).map(|_| Ok(false)))
        });
        let has_come = drained.await?.unwrap_or(false);
        // What has come may be only the start of the message that the credit was for.
        self.asked_for = has_come.then_some(tag);
        Ok(has_come)
    }

    pub fn acknowledge(&mut self, tags: impl IntoIterator<Item = DeliveryTag>) -> Result<()> {
        // Collected first: the application's iterator must not run under the connection's lock.
        let tags: smallvec::SmallVec<[DeliveryTag; 8]> = tags.into_iter().collect();
        if tags.iter().any(|tag| tag.consumer != self.reader.next_tag.consumer) {
            return Err(Error::Usage(
                "a delivery can only be acknowledged on the consumer that received it".into(),
            ));
        }
        match self.acknowledge {
            Acknowledge::Transacted => {
                return Err(Error::Usage("a transacted consumer acknowledges by a commit".into()));
            }
            Acknowledge::Client => {
                tags.iter().for_each(|tag| self.reader.forget(0..tag.number + 1))
            }
            _ => tags.iter().for_each(|tag| self.reader.forget(tag.number..tag.number + 1)),
        }
        if !self.is_held {
            return Ok(());
        }
        self.wait.act(|link| {
            link.engine.check_open()?;
            let (consumers, out) = (&mut link.engine.consumers, &mut link.engine.out);
            match self.acknowledge {
                Acknowledge::Client => {
                    let through = tags.iter().map(|tag| tag.number + 1).max().unwrap_or(0);
                    self.reader.progress.acknowledged.fetch_max(through, Ordering::Relaxed);
                }
                Acknowledge::Explicit | Acknowledge::ExplicitDupsOk => {
                    tags.iter().for_each(|tag| consumers.acknowledge(self.number, tag.number, out));
                }
                _ => {}
            }
            if matches!(self.acknowledge, Acknowledge::Client | Acknowledge::Explicit) {
                consumers.report(self.number, out);
            }
            Ok(())
        })
    }

    /// Has what was read and not acknowledged delivered again, ahead of anything else.
    pub fn recover(&mut self) -> Result<()> {
        if !self.is_held {
            self.reader.replay();
            return Ok(());
        }
        self.note_settled();
        let consumer = self.number;
        self.wait.act(|link| {
            link.engine.check_open()?;
            // After a reconnect, it all comes again anyway.
            let Some(base) = link.engine.consumers.live_base(consumer) else { return Ok(()) };
            let read = self.reader.next_tag.number - base;
            link.engine.consumers.report(consumer, &mut link.engine.out);
            ClientFrame::Recover { consumer, read }.write(&mut link.engine.out);
            self.reader.await_restart();
            Ok(())
        })
    }

    pub(super) fn check_transacted(&self, wait: &W) -> Result<()> {
        let place = |wait: &W| wait.with(|link| std::ptr::from_ref(link).addr());
        let fits = self.acknowledge == Acknowledge::Transacted && place(&self.wait) == place(wait);
        fits.then_some(()).ok_or_else(|| {
            Error::Usage(
                "a transaction's consumers must be transacted, and of its connection".into(),
            )
        })
    }

    /// Whether the open transaction has received a message that was then lost with its broker.
    pub(super) fn is_doomed(&self, consumers: &Consumers) -> bool {
        let has_yet_to_restart = self.is_held && consumers.base(self.number).is_none();
        self.is_doomed || (has_yet_to_restart && self.reader.messages_seen() > self.settled)
    }

    pub(super) fn note_consumed(&self, consumers: &Consumers, consumed: &mut Vec<u8>) {
        if let Some(base) = consumers.live_base(self.number) {
            Consumed::append(consumed, self.number, self.reader.next_tag.number - base);
        }
    }

    pub(super) fn note_committed(&mut self) {
        self.reader.forget(0..u64::MAX);
        self.note_settled();
    }

    fn note_settled(&mut self) {
        (self.settled, self.is_doomed) = (self.reader.messages_seen(), false);
    }

    /// Returns once the broker has taken the acks, and has the unread messages back.
    pub async fn close(self) -> Result<()> {
        let request = self.wait.act(|Link { engine, .. }| {
            engine.check_open()?;
            if engine.is_suspended() {
                engine.consumers.outcome_of_lost_close(self.number)?;
            }
            Ok::<_, Error>(engine.unsubscribe(self.number))
        })?;
        match request {
            Some(request) => Pending { wait: &self.wait, request }.answer().await.map(drop),
            None => Ok(()),
        }
    }
}

impl<W: Wait> Drop for Consumer<W> {
    fn drop(&mut self) {
        self.wait.act(|link| {
            if let Some(request) = link.engine.unsubscribe(self.number) {
                link.engine.abandon(request);
            }
            link.engine.consumers.release(self.number);
        });
    }
}
