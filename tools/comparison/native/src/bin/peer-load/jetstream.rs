//! JetStream as a queue, over the lean NATS client: a file stream that drops what is acknowledged,
//! and a durable push consumer that acknowledges once for each read, as Ringcast's does.

use std::net::SocketAddr;
use std::os::fd::BorrowedFd;

use anyhow::{Context, Result, bail, ensure};
use ringcast::load::{Publisher, Route, Subscriber, Transport};

use crate::nats::{Client, Nats};

const STREAM: &str = "LOAD";

pub struct JetStream {
    nats: Nats,
    persist_mode: &'static str,
    prefetch: u32,
    publishers: usize,
}

pub struct Producer {
    client: Client,
    unconfirmed: u64,
}

pub struct Consumer {
    client: Client,
    /// The `MSG` line of the latest delivery, which says where to acknowledge it.
    line: Vec<u8>,
}

impl JetStream {
    pub fn new(server: SocketAddr, persist_mode: &'static str, prefetch: u32) -> Self {
        Self { nats: Nats(server), persist_mode, prefetch, publishers: 0 }
    }

    /// Calls the server's API.
    fn request(&self, operation: &str, json: &str) -> Result<()> {
        let mut client = self.nats.connect("SUB answer 1\r\n", Vec::new())?;
        client.publish(format!("$JS.API.{operation} answer").as_bytes(), json.as_bytes())?;
        let answer = client.await_reply()?;
        ensure!(!is_error(&answer), "{operation} failed: {}", String::from_utf8_lossy(&answer));
        Ok(())
    }
}

impl Transport for JetStream {
    type Publisher = Producer;
    type Subscriber = Consumer;

    fn publisher(&mut self, route: &Route) -> Result<Producer> {
        self.publishers += 1;
        let inbox = format!("confirmed.{}", self.publishers);
        let subjects = route.names().map(|name| format!("{name} {inbox}")).collect();
        let client = self.nats.connect(&format!("SUB {inbox} 1\r\n"), subjects)?;
        Ok(Producer { client, unconfirmed: 0 })
    }

    fn subscriber(&mut self, route: &Route) -> Result<Consumer> {
        let (subject, Self { persist_mode, prefetch, .. }) = (route.pattern(), &*self);
        let stream = format!(
            r#"{{"name": "{STREAM}", "subjects": ["{subject}"], "storage": "file",
                "retention": "interest", "persist_mode": "{persist_mode}"}}"#
        );
        let consumer = format!(
            r#"{{"stream_name": "{STREAM}", "config": {{"durable_name": "load",
                "deliver_subject": "deliveries", "ack_policy": "all",
                "max_ack_pending": {prefetch}}}}}"#
        );
        let client = self.nats.connect("SUB deliveries 1\r\n", Vec::new())?;
        self.request(&format!("STREAM.CREATE.{STREAM}"), &stream)?;
        self.request(&format!("CONSUMER.CREATE.{STREAM}.load"), &consumer)?;
        Ok(Consumer { client, line: Vec::new() })
    }
}

impl Publisher for Producer {
    #[inline]
    fn feed(&mut self, topic: usize, body: &[u8]) -> Result<()> {
        self.unconfirmed += 1;
        self.client.feed(topic, body)
    }

    fn flush(&mut self) -> Result<()> {
        self.client.flush()
    }

    fn maintain(&mut self) -> Result<()> {
        let mut refusal = None;
        self.client.poll_messages(|_, answer| {
            self.unconfirmed = self.unconfirmed.saturating_sub(1);
            if is_error(answer) {
                refusal = Some(String::from_utf8_lossy(answer).into_owned());
            }
        })?;
        match refusal {
            Some(refusal) => bail!("the server refused a message: {refusal}"),
            None => Ok(()),
        }
    }

    fn unconfirmed(&mut self) -> Result<u64> {
        self.maintain()?;
        Ok(self.unconfirmed)
    }

    fn socket(&self) -> Option<BorrowedFd<'_>> {
        self.client.sockets().next()
    }
}

impl Subscriber for Consumer {
    fn poll(&mut self, mut on_body: impl FnMut(&[u8])) -> Result<()> {
        self.line.clear();
        self.client.poll_messages(|line, body| {
            line.clone_into(&mut self.line);
            on_body(body);
        })?;
        if self.line.is_empty() {
            return Ok(());
        }
        // MSG subject subscription reply length
        let reply = self.line.rsplit(|&byte| byte == b' ').nth(1);
        self.client.publish(reply.context("a delivery cannot be acknowledged")?, b"")
    }

    fn sockets(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.client.sockets()
    }
}

fn is_error(answer: &[u8]) -> bool {
    memchr::memmem::find(answer, br#""error":"#).is_some()
}
