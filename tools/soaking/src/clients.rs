//! What each client's process does, until it is killed. It connects again after an error that a
//! fault can explain, and exits after any other, which fails the run.

use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use ringcast::{
    Acknowledge, ConnectOptions, Connection, Consumer, DeliveryMode, DeliveryTag, Destination,
    Error, ErrorCode, Event, Idle, Message, Multicast, Subscription,
};

use crate::body;
use crate::cast::{CAST, Lane, Role, Target};
use crate::history::{Entry, Id, Recorder, Span, now};
use crate::site::{self, Cue};

/// The pause between a sender's batches.
const BEAT: Duration = Duration::from_millis(50);
const QUOTES_A_BEAT: u64 = 100;
const MESSAGES_A_BEAT: u64 = 5;
/// How long a consumer holds what it has received, so that faults find work in hand.
const WORK: Duration = Duration::from_millis(25);
const QUOTES: &str = "quotes.fx";

pub fn run(index: usize, folder: &Path, seed: u64) -> Result<()> {
    let history = Recorder::open(&site::history_file(folder, index))?;
    let mut client =
        Client { folder, history, random: fastrand::Rng::with_seed(seed), producer: 0 };
    loop {
        client.producer = now() * 100 + index as u64;
        let Err(error) = client.connect_and_work(CAST[index].role) else { continue };
        match error.downcast_ref() {
            Some(cause) if is_explained(cause) => {
                client.history.record(Entry::Ended(cause.to_string()))?;
            }
            _ => return Err(error),
        }
        sleep(2 * BEAT);
    }
}

fn is_explained(error: &Error) -> bool {
    const CODES: [ErrorCode; 9] = [
        ErrorCode::CONNECTION_LOST,
        ErrorCode::HEARTBEAT_TIMEOUT,
        ErrorCode::HANDSHAKE_TIMEOUT,
        ErrorCode::STALLED_FRAME,
        ErrorCode::TRUNCATED_FRAME,
        ErrorCode::SHUTTING_DOWN,
        ErrorCode::STORE_FULL,
        ErrorCode::ROLLED_BACK,
        // The broker has yet to notice that the last consumer has gone.
        ErrorCode::DURABLE_IN_USE,
    ];
    matches!(error, Error::Connect { .. } | Error::CommitUnknown(_))
        || error.code().is_some_and(|code| CODES.contains(&code))
}

fn destination(target: Target) -> Result<Destination> {
    Ok(match target {
        Target::Orders => Destination::queue("orders"),
        Target::Jobs => Destination::queue("jobs"),
        Target::Fills => Destination::queue("fills"),
        Target::Trades => Destination::topic("trades"),
    }?)
}

fn subscription(lane: Lane) -> Result<Subscription> {
    let trades = Subscription::topic("trades")?;
    Ok(match lane {
        Lane::Orders => Subscription::queue("orders")?.acknowledge(Acknowledge::Transacted),
        Lane::Jobs => Subscription::queue("jobs")?.acknowledge(Acknowledge::Explicit),
        Lane::Fills => Subscription::queue("fills")?.acknowledge(Acknowledge::Client),
        Lane::Archive => trades.durable("archive").acknowledge(Acknowledge::Client),
        Lane::Audit => trades.shared_durable("audit").acknowledge(Acknowledge::ExplicitDupsOk),
        Lane::Tape => trades.acknowledge(Acknowledge::Client),
    })
}

struct Client<'a> {
    folder: &'a Path,
    history: Recorder,
    random: fastrand::Rng,
    producer: u64,
}

impl Client<'_> {
    fn connect_and_work(&mut self, role: Role) -> Result<()> {
        let mut options = ConnectOptions::new(site::pair_url()).idle(Idle::Sleep);
        if role == Role::Quoter {
            // A reconnect would lose RELIABLE messages unseen, and the checker must know which.
            options = options.reconnect_timeout(Duration::ZERO);
        }
        let connection = Connection::connect(options)?;
        self.history.record(Entry::Connected)?;
        match role {
            Role::Quoter => self.send(&connection, None),
            Role::Sender(target) => self.send(&connection, Some(target)),
            Role::Screen { multicast } => self.watch(&connection, multicast),
            Role::Clerk => self.transact(&connection),
            Role::Receiver(lane) => loop {
                self.receive(&connection, lane)?;
            },
        }
    }

    fn span(&self, first: u64, count: u64) -> Span {
        Span { producer: self.producer, numbers: first..first + count }
    }

    /// Sends PERSISTENT messages to a target, or with none, quotes.
    fn send(&mut self, connection: &Connection, target: Option<Target>) -> Result<()> {
        let (mode, to, count) = match target {
            Some(target) => (DeliveryMode::Persistent, destination(target)?, MESSAGES_A_BEAT),
            None => (DeliveryMode::Reliable, Destination::topic(QUOTES)?, QUOTES_A_BEAT),
        };
        let mut producer = connection.producer(mode)?;
        loop {
            let span = self.span(producer.next_id().sequence(), count);
            let length = self.body_length(target);
            self.history.record(Entry::Sending(span.clone()))?;
            for id in span.ids() {
                let message = Message::bytes(body::write(id, length));
                self.note_refusal(producer.feed(&to, &message).map(drop))?;
            }
            while self.note_refusal(producer.sync())? {}
            self.history.record(Entry::Confirmed(span))?;
            sleep(BEAT);
        }
    }

    fn body_length(&mut self, target: Option<Target>) -> usize {
        match target {
            None if Cue::Doze.is_given(self.folder) => 4000,
            None => self.random.usize(24..200),
            Some(Target::Jobs | Target::Trades) if Cue::Surge.is_given(self.folder) => 150_000,
            // Long enough to be stored in pieces.
            Some(_) if self.random.u32(..2000) == 0 => 600_000,
            Some(_) => self.random.usize(24..2000),
        }
    }

    /// Returns whether the call reported a refusal.
    fn note_refusal(&self, outcome: ringcast::Result<()>) -> Result<bool> {
        match outcome {
            Ok(()) => Ok(false),
            Err(Error::SendRefused { sequences, refusal, .. })
                if refusal.code() == ErrorCode::STORE_FULL =>
            {
                let span = Span { producer: self.producer, numbers: sequences };
                self.history.record(Entry::Refused(span)).map(|()| true)
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Reads quotes. Returns a while after moving to TCP, so as to take multicast again.
    fn watch(&mut self, connection: &Connection, multicast: bool) -> Result<()> {
        let way = if multicast { Multicast::Auto } else { Multicast::Off };
        self.history.record(Entry::Subscribing)?;
        let mut consumer = connection.subscribe(Subscription::topic("quotes.>")?.multicast(way))?;
        let (mut repaired, mut moved) = (0, None::<Instant>);
        while moved.is_none_or(|moved| moved.elapsed() < Duration::from_secs(1)) {
            while Cue::Doze.is_given(self.folder) {
                sleep(BEAT);
            }
            for entry in read_quotes(&mut consumer)? {
                if matches!(entry, Entry::MovedToTcp) {
                    moved = Some(Instant::now());
                }
                self.history.record(entry)?;
            }
            let counts = connection.multicast_statistics();
            let count =
                counts.iter().find(|it| it.name.contains("repaired")).map_or(0, |it| it.value);
            if count > repaired {
                self.history.record(Entry::Repaired(count - repaired))?;
            }
            repaired = count;
            sleep(WORK);
        }
        Ok(())
    }

    /// Takes a batch and records it. The tags are in the order of the ids.
    fn take(&self, consumer: &mut Consumer, most: usize) -> Result<(Vec<Id>, Vec<DeliveryTag>)> {
        let mut events = Vec::new();
        consumer.receive_batch(most, 2 * BEAT, |event| events.push(event.into_owned()))?;
        let (mut receipts, mut tags) = (Vec::new(), Vec::new());
        for event in events {
            let Event::Message(delivery) = event else { bail!("a consumer got {event:?}") };
            receipts.push((body::read(delivery.body())?, delivery.is_redelivered()));
            tags.push(delivery.tag());
        }
        let ids = receipts.iter().map(|&(id, _)| id).collect();
        if !receipts.is_empty() {
            self.history.record(Entry::Received(receipts))?;
        }
        Ok((ids, tags))
    }

    /// Consumes for a while and closes, since only that confirms acknowledgements. Now and then a
    /// batch is left unacknowledged.
    fn receive(&mut self, connection: &Connection, lane: Lane) -> Result<()> {
        let mut witness = Witness::new(connection, self.producer)?;
        self.history.record(Entry::Subscribing)?;
        let mut consumer = connection.subscribe(subscription(lane)?)?;
        // The tape's subscription would end with its consumer.
        while lane == Lane::Tape || self.random.u32(..20) != 0 {
            let (ids, tags) = self.take(&mut consumer, 200)?;
            sleep(WORK);
            if self.random.u32(..50) == 0 {
                consumer.recover()?;
            } else if !ids.is_empty() {
                self.history.record(Entry::Acknowledging(ids))?;
                consumer.acknowledge(tags)?;
            }
        }
        if self.random.bool() {
            self.take(&mut consumer, 3)?;
        }
        match consumer.close() {
            Ok(()) if !witness.has_seen_reconnect(connection)? => {
                self.history.record(Entry::Closed)
            }
            Ok(()) | Err(Error::Interrupted(_)) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    fn transact(&mut self, connection: &Connection) -> Result<()> {
        self.history.record(Entry::Subscribing)?;
        let mut orders = connection.subscribe(subscription(Lane::Orders)?)?;
        let mut transaction = connection.transaction(DeliveryMode::Persistent)?;
        let mut next = 0;
        loop {
            let (consumed, _) = self.take(&mut orders, 50)?;
            if consumed.is_empty() {
                continue;
            }
            let span = self.span(next, consumed.len() as u64);
            next = span.numbers.end;
            self.history.record(Entry::Sending(span.clone()))?;
            for &target in Role::Clerk.targets() {
                let to = destination(target)?;
                for id in span.ids() {
                    transaction.send(&to, &Message::bytes(body::write(id, 300)))?;
                }
            }
            sleep(WORK);
            if self.random.u32(..10) == 0 {
                transaction.rollback([&mut orders])?;
                self.history.record(Entry::RolledBack)?;
                continue;
            }
            self.history.record(Entry::Committing(consumed))?;
            match transaction.commit([&mut orders]) {
                Ok(()) => self.history.record(Entry::Committed)?,
                Err(Error::RolledBack(_)) => self.history.record(Entry::RolledBack)?,
                Err(error) => return Err(error.into()),
            }
        }
    }
}

/// A close confirms only the acknowledgements of what came since the last reconnect, and a queue's
/// or durable's consumer is not told of one. A plain subscriber beside it is.
struct Witness {
    topic: Destination,
    subscriber: Consumer,
}

impl Witness {
    fn new(connection: &Connection, client: u64) -> Result<Self> {
        let name = format!("echo.{client}.{}", now());
        let subscription = Subscription::topic(&name)?.acknowledge(Acknowledge::None);
        let subscriber = connection.subscribe(subscription)?;
        Ok(Self { topic: Destination::topic(&name)?, subscriber })
    }

    fn has_seen_reconnect(&mut self, connection: &Connection) -> Result<bool> {
        connection.producer(DeliveryMode::Reliable)?.send(&self.topic, &Message::empty())?;
        Ok(!matches!(self.subscriber.receive(None)?, Some(Event::Message(_))))
    }
}

/// Takes a batch of events, with consecutive quotes as one entry.
fn read_quotes(consumer: &mut Consumer) -> Result<Vec<Entry>> {
    let (mut entries, mut outcome) = (Vec::new(), Ok(()));
    let mut add = |event: Event<'_>| {
        let entry = match event {
            Event::Message(quote) => {
                let Id { producer, number } = body::read(quote.body())?;
                if let Some(Entry::Quotes(span)) = entries.last_mut()
                    && (span.producer, span.numbers.end) == (producer, number)
                {
                    span.numbers.end += 1;
                    return Ok(());
                }
                Entry::Quotes(Span { producer, numbers: number..number + 1 })
            }
            Event::Gap(gap) => Entry::Gap(gap.messages()),
            Event::Resubscribed => Entry::Resubscribed,
            Event::MovedToTcp(_) => Entry::MovedToTcp,
            other => bail!("a subscriber got {other:?}"),
        };
        entries.push(entry);
        Ok(())
    };
    consumer.receive_batch(10_000, 2 * BEAT, |event| {
        if outcome.is_ok() {
            outcome = add(event);
        }
    })?;
    outcome.map(|()| entries)
}
