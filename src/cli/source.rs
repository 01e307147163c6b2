//! Where `receive` and `reply` take messages from, and when they stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{bail, ensure};
use clap::{ArgGroup, Args};

use super::arguments::parse_duration;
use super::process::catch_interrupts;
use super::{WrongUsage, notice};
use crate::destination::Pattern;
use crate::{Connection, Consumer, Delivery, DeliveryTag, Destination, Error, Event, Subscription};

/// How soon an interrupt is noticed.
const INTERRUPT_CHECK: Duration = Duration::from_millis(100);

#[derive(Debug, Args)]
#[command(group(ArgGroup::new("destination").required(true)))]
pub struct Source {
    /// Consume from this queue
    #[arg(long, value_name = "NAME", group = "destination", value_parser = Destination::queue)]
    queue: Option<Destination>,
    /// Subscribe to the topics that match: `*` is one element, `>` one or more at the end
    #[arg(long, value_name = "PATTERN", group = "destination", value_parser = Pattern::new)]
    topic: Option<Pattern>,
    /// Take only the messages for which this is true, such as "size > 100 AND venue = 'XLON'"
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    selector: Option<String>,
    /// Stop after this many messages, and take no more than that
    #[arg(long, value_name = "N")]
    pub count: Option<u64>,
    /// Stop after this long with no message; exit 1 if --count was not reached
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    timeout: Option<Duration>,
}

impl Source {
    pub fn is_queue(&self) -> bool {
        self.queue.is_some()
    }

    pub fn subscription(&self, browses: bool) -> anyhow::Result<Subscription> {
        let subscription = match (&self.queue, &self.topic) {
            (Some(queue), _) if browses => Subscription::browse(queue.name())?,
            (Some(queue), _) => Subscription::queue(queue.name())?,
            (None, Some(pattern)) => Subscription::topic(pattern.as_str())?,
            (None, None) => bail!("no destination is given"),
        };
        let selector = self.selector.clone().unwrap_or_default();
        checked(subscription.selector(selector).max_messages(self.count.unwrap_or(u64::MAX)))
    }

    fn describe(&self) -> String {
        let topic = self.topic.as_ref().map(|pattern| format!("topic {pattern}"));
        self.queue.as_ref().map(Destination::to_string).or(topic).unwrap_or_default()
    }
}

/// Reports a subscription that makes no sense as wrong usage, before anything is touched.
pub fn checked(subscription: Subscription) -> anyhow::Result<Subscription> {
    match subscription.check() {
        Err(error @ (Error::Usage(_) | Error::Selector { .. })) => {
            Err(WrongUsage::new(error).into())
        }
        outcome => Ok(outcome.map(|_| subscription)?),
    }
}

/// A consumer that reports on stderr all that is not a message, and knows when to stop.
pub struct Intake {
    consumer: Consumer,
    count: Option<u64>,
    timeout: Option<Duration>,
    interrupted: Arc<AtomicBool>,
    received: u64,
    unreadable: u64,
    /// The messages of the snapshot that is open.
    last_values: u64,
    last_message: Instant,
    /// Those of the last batch.
    tags: Vec<DeliveryTag>,
    end: Option<End>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum End {
    Browsed,
    TimedOut,
}

impl Intake {
    pub fn open(
        connection: &Connection,
        subscription: Subscription,
        source: &Source,
    ) -> anyhow::Result<Self> {
        let consumer = connection.subscribe(subscription)?;
        if let Some(warning) = consumer.multicast_warning() {
            notice(format_args!("warning: {warning}"));
        }
        // Before the line that scripts wait for, so that they may interrupt at once.
        let interrupted = catch_interrupts()?;
        let transport = if consumer.is_multicast() { "multicast" } else { "tcp" };
        notice(format_args!("subscribed to {} by {transport}", source.describe()));
        Ok(Self {
            consumer,
            count: source.count,
            timeout: source.timeout,
            interrupted,
            received: 0,
            unreadable: 0,
            last_values: 0,
            last_message: Instant::now(),
            tags: Vec::new(),
            end: None,
        })
    }

    /// Waits a little, and hands `take` up to `max` messages. Returns false, without having handed
    /// over any, once it is time to stop.
    #[inline]
    pub fn next_batch(
        &mut self,
        max: usize,
        mut take: impl FnMut(Delivery<'_>),
    ) -> anyhow::Result<bool> {
        if self.count == Some(self.received)
            || self.end.is_some()
            || self.interrupted.load(Ordering::Relaxed)
        {
            return Ok(false);
        }
        if !self.tags.is_empty() {
            self.tags.clear();
            self.last_message = Instant::now();
        }
        let remaining = self
            .timeout
            .map_or(Duration::MAX, |timeout| timeout.saturating_sub(self.last_message.elapsed()));
        let wait = remaining.min(INTERRUPT_CHECK);
        let events = self.consumer.receive_batch(max, wait, |event| match event {
            Event::Message(delivery) => {
                self.tags.push(delivery.tag());
                self.last_values += u64::from(delivery.is_snapshot());
                take(delivery);
            }
            Event::Unreadable(unreadable) => {
                self.tags.push(unreadable.delivery().tag());
                self.unreadable += 1;
                notice(format_args!("unreadable: {unreadable}"));
            }
            Event::Gap(gap) => notice(format_args!("gap: {} messages were lost", gap.messages())),
            Event::MovedToTcp(fallback) => notice(format_args!("moved to tcp: {fallback}")),
            Event::Resubscribed => {
                self.last_values = 0;
                notice("reconnected: messages may have been missed");
            }
            Event::SnapshotEnd => {
                let last_values = std::mem::take(&mut self.last_values);
                notice(format_args!("snapshot ended: {last_values} messages"));
            }
            Event::BrowseEnd => self.end = Some(End::Browsed),
        })?;
        self.received += self.tags.len() as u64;
        if events == 0 && remaining <= INTERRUPT_CHECK {
            self.end = Some(End::TimedOut);
        }
        Ok(true)
    }

    /// Acknowledges the last batch.
    pub fn acknowledge(&mut self) -> crate::Result<()> {
        if self.tags.is_empty() {
            Ok(())
        } else {
            self.consumer.acknowledge(self.tags.iter().copied())
        }
    }

    /// Unsubscribes, and gives the command's verdict. Unless the broker `holds` messages until they
    /// are acknowledged, a failure to unsubscribe loses nothing.
    pub fn close(self, holds: bool) -> anyhow::Result<()> {
        let closed = self.consumer.close();
        if let (Some(End::TimedOut), Some(count)) = (self.end, self.count) {
            bail!("timed out after {} of {count} messages", self.received);
        } else if let Err(error @ Error::Interrupted(_)) = closed {
            notice(error);
        } else if holds {
            closed?;
        }
        ensure!(self.unreadable == 0, "{} of the messages could not be read", self.unreadable);
        Ok(())
    }
}
