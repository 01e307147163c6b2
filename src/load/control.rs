//! How a publishing process and its subscribing processes talk: JSON on two topics, by TCP.
//!
//! ```text
//! publisher                        each subscribing process
//!   Call, repeated            ──►  subscribes to the load
//!                             ◄──  Ready
//!   Running, repeated; load   ──►
//!                             ◄──  Progress, repeated
//!   End                       ──►
//!                             ◄──  Done
//! ```
//!
//! Repeating the call is what lets either side start first.

use std::marker::PhantomData;
use std::os::fd::BorrowedFd;
use std::time::Duration;

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::check::Sent;
use super::clock::SECOND_NS;
use super::idle;
use super::plan::{Plan, Route};
use super::sink::Outcome;
use super::{Publisher, Subscriber, Transport};

/// How often each side speaks at the least, and how long a silence means that it is gone.
pub const SPEAK_EVERY: Duration = Duration::from_millis(100);
pub const SILENCE_NS: u64 = 10 * SECOND_NS;

#[derive(Debug, Serialize, Deserialize)]
pub enum Notice {
    Call {
        plan: Plan,
        clock: Option<String>,
    },
    Running {
        run: u64,
        members: Vec<u64>,
    },
    /// `received` is by the slowest subscriber of a topic, or by all of a queue's.
    End {
        run: u64,
        sent: Sent,
        received: u64,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Reply {
    pub run: u64,
    /// The subscribing process's random number.
    pub member: u64,
    pub news: News,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum News {
    Ready {
        subscribers: usize,
    },
    /// `echoes` are the due times of evenly spaced messages that have just arrived.
    Progress {
        received: u64,
        echoes: Vec<u64>,
    },
    Done(Box<Outcome>),
}

/// The topic that a kind of message travels on.
pub trait Direction: Serialize + DeserializeOwned {
    const NAME: &str;
}

impl Direction for Notice {
    const NAME: &str = "notices";
}

impl Direction for Reply {
    const NAME: &str = "replies";
}

/// One side's end of the conversation: it says `Out` and hears `In`.
pub struct Link<T: Transport, Out, In> {
    publisher: T::Publisher,
    subscriber: T::Subscriber,
    messages: PhantomData<(Out, In)>,
}

impl<T: Transport, Out: Direction, In: Direction> Link<T, Out, In> {
    pub fn connect(transport: &mut T, route: &Route) -> Result<Self> {
        Ok(Self {
            subscriber: transport.subscriber(&route.control(In::NAME))?,
            publisher: transport.publisher(&route.control(Out::NAME))?,
            messages: PhantomData,
        })
    }

    pub fn say(&mut self, message: &Out) -> Result<()> {
        self.publisher.feed(0, &serde_json::to_vec(message)?)?;
        self.publisher.flush()
    }

    /// What has come, without waiting. Anything else on the topic is someone else's.
    pub fn hear(&mut self) -> Result<Vec<In>> {
        let mut heard = Vec::new();
        self.subscriber.poll(|body| heard.extend(serde_json::from_slice(body).ok()))?;
        Ok(heard)
    }

    /// Like [`Self::hear`], but pauses if there is nothing.
    pub fn listen(&mut self) -> Result<Vec<In>> {
        self.maintain()?;
        let heard = self.hear()?;
        if heard.is_empty() {
            idle::sleep(Duration::from_millis(10), self.sockets())?;
        }
        Ok(heard)
    }

    pub fn maintain(&mut self) -> Result<()> {
        self.publisher.maintain()
    }

    pub fn sockets(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.subscriber.sockets()
    }
}
