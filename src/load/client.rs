//! Ringcast's own client as the load's [`Transport`]. It sends and receives as an application does.

use std::os::fd::BorrowedFd;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::{Publisher, Route, Subscriber, Transport};
use crate::{
    Acknowledge, ConnectOptions, Connection, Consumer, DeliveryMode, Destination, DestinationKind,
    Error, ErrorCode, Event, Message, Multicast, Producer, Subscription,
};

#[derive(Debug)]
pub struct Ringcast {
    pub connect: ConnectOptions,
    pub mode: DeliveryMode,
    pub multicast: Multicast,
    /// `None` takes the destination's.
    pub prefetch: Option<u32>,
    /// Told once of a setting of this host that limits multicast.
    pub warn: Option<fn(&str)>,
}

#[derive(Debug)]
pub struct RingcastPublisher {
    producer: Producer,
    destinations: Vec<Destination>,
    connection: Connection,
}

#[derive(Debug)]
pub struct RingcastSubscriber {
    consumer: Consumer,
    connection: Connection,
}

impl Transport for Ringcast {
    type Publisher = RingcastPublisher;
    type Subscriber = RingcastSubscriber;

    fn publisher(&mut self, route: &Route) -> Result<RingcastPublisher> {
        let kind = if route.is_queue() { DestinationKind::Queue } else { DestinationKind::Topic };
        let destinations = route.names().map(|name| Destination::new(kind, &name));
        let destinations = destinations.collect::<Result<Vec<_>, _>>()?;
        let connection = Connection::connect(self.connect.clone())?;
        // A reliable send is refused in silence, which would look like loss.
        connection.check_destination(&destinations[0])?;
        let mode = if route.is_control() { DeliveryMode::NonPersistent } else { self.mode };
        Ok(RingcastPublisher { producer: connection.producer(mode)?, destinations, connection })
    }

    fn subscriber(&mut self, route: &Route) -> Result<RingcastSubscriber> {
        let subscription = if route.is_queue() {
            Subscription::queue(&route.pattern())?.acknowledge(Acknowledge::Auto)
        } else {
            Subscription::topic(&route.pattern())?.acknowledge(Acknowledge::None)
        };
        let subscription = if route.is_control() {
            subscription.multicast(Multicast::Off)
        } else {
            subscription.multicast(self.multicast).prefetch(self.prefetch.unwrap_or(0))
        };
        let connection = Connection::connect(self.connect.clone())?;
        let consumer = connection.subscribe(subscription)?;
        if let Some(warning) = consumer.multicast_warning()
            && let Some(warn) = self.warn.take()
        {
            warn(&warning);
        }
        Ok(RingcastSubscriber { consumer, connection })
    }
}

impl RingcastPublisher {
    fn confirmed(&mut self) -> Result<u64> {
        loop {
            match self.producer.confirmed_sequence() {
                Ok(confirmed) => return Ok(confirmed),
                Err(error) => excuse_loss(error)?,
            }
        }
    }
}

/// What a failover has lost shows in the subscribers' count.
#[cold]
fn excuse_loss(error: Error) -> Result<()> {
    match error {
        Error::SendRefused { refusal, .. } if refusal.code() == ErrorCode::CONNECTION_LOST => {
            Ok(())
        }
        error => Err(error.into()),
    }
}

impl Publisher for RingcastPublisher {
    #[inline]
    fn feed(&mut self, topic: usize, body: &[u8]) -> Result<()> {
        match self.producer.feed(&self.destinations[topic], &Message::bytes(body)) {
            Ok(_) => Ok(()),
            Err(error) => excuse_loss(error),
        }
    }

    fn flush(&mut self) -> Result<()> {
        self.producer.flush().or_else(excuse_loss)
    }

    fn maintain(&mut self) -> Result<()> {
        self.confirmed().map(drop)
    }

    fn unconfirmed(&mut self) -> Result<u64> {
        ensure!(
            self.producer.confirms(&self.destinations[0]),
            "--unconfirmed needs sends that the broker confirms; use --mode persistent"
        );
        Ok(self.producer.next_id().sequence() - self.confirmed()?)
    }

    fn socket(&self) -> Option<BorrowedFd<'_>> {
        Some(self.connection.readiness())
    }
}

impl Subscriber for RingcastSubscriber {
    fn poll(&mut self, mut on_body: impl FnMut(&[u8])) -> Result<()> {
        // A gap shows in the sequence numbers, and a move to TCP in the path.
        self.consumer.receive_batch(usize::MAX, Duration::ZERO, |event| {
            if let Event::Message(delivery) = event {
                on_body(delivery.body());
            }
        })?;
        Ok(())
    }

    fn sockets(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        std::iter::once(self.connection.readiness())
    }

    fn path(&self) -> &'static str {
        if self.consumer.is_multicast() { "multicast" } else { "tcp" }
    }
}
