//! Exact sequences of frames, mail and changes that a seeded run is unlikely to meet.

use std::sync::Arc;
use std::time::Instant;

use ringcast::broker::{Batch, ClientKey, Identity, Memory, Shard, ShardId, Station, admin};
use ringcast::config::Config;
use ringcast::message::envelope::{Envelope, Stamp};
use ringcast::wire::codec::Reader;
use ringcast::wire::framing::Deframer;
use ringcast::wire::record::{self, Record};
use ringcast::wire::{BrokerFrame, ClientFrame, Publish, Subscribe};
use ringcast::{BodyKind, DeliveryMode, DestinationKind};

use crate::scenario::{load, name_on_shard};

/// Shards with one client, on the first. Mail moves only when a test says so.
struct Script {
    shards: Vec<Shard>,
    client: ClientKey,
    next_sequence: u64,
}

fn config(topics: &str) -> Config {
    load(&[
        ("ringcast.conf", "multicast = on\nflow_control = on"),
        ("topics.conf", topics),
        ("channels.conf", "[fx]\naddress = 239.255.0.1:7223\n[bonds]\naddress = 239.255.0.2:7223"),
    ])
}

impl Script {
    fn new(count: usize, config: Config) -> Self {
        let (memory, config) = (Memory::new(config.max_msg_memory), Arc::new(config));
        let shard = |id| Shard::new(id, count, config.clone(), &memory, Instant::now());
        let mut shards: Vec<_> = ShardId::all(count).map(shard).collect();
        let client = slotmap::SlotMap::with_key().insert(());
        shards[0].open(client, Identity::new("trader", "", ""));
        let mut script = Self { shards, client, next_sequence: 0 };
        script.send(ClientFrame::OpenProducer { producer: 0, id: 1, transaction: 0 });
        script
    }

    fn send(&mut self, frame: ClientFrame<'_>) {
        self.shards[0].request(self.client, frame).unwrap();
    }

    fn subscribe(&mut self, request: u32, pattern: &str) {
        let plain = Subscribe::new(DestinationKind::Topic, pattern);
        self.send(ClientFrame::Subscribe(Subscribe { request, ..plain }));
    }

    fn publish(&mut self, name: &str, text: &str) {
        let stamp = Stamp { mode: DeliveryMode::Reliable, id: None, timestamp_ms: None };
        let (body_kind, body) = (BodyKind::Text, text.as_bytes());
        let mut records = Vec::new();
        Record::Name { alias: 0, kind: DestinationKind::Topic, name }.write(&mut records);
        let message = Envelope { stamp, body_kind, headers: &[], body }.to_vec();
        record::write_message(&mut records, 0, &message);
        self.send(ClientFrame::Publish(Publish {
            producer: 0,
            wants_confirmation: false,
            first_sequence: self.next_sequence,
            records: &records,
        }));
        self.next_sequence += 1;
        self.pass_mail();
    }

    fn pass_mail(&mut self) {
        let (mut batch, mut has_mail, count) = (Batch::default(), true, self.shards.len());
        while std::mem::take(&mut has_mail) {
            for from in ShardId::all(count) {
                self.shards[from.index()].end_turn();
                for to in ShardId::all(count) {
                    has_mail |= self.shards[from.index()].has_mail(to);
                    self.shards[from.index()].take_mail(to, &mut batch);
                    self.shards[to.index()].receive_mail(from, &mut batch);
                }
            }
        }
    }

    fn reconfigure(&mut self, config: Config) {
        let config = Arc::new(config);
        for shard in &mut self.shards {
            shard.reconfigure(config.clone());
            let mut walk = admin::revise_destinations();
            while walk(shard).is_some() {}
        }
    }

    /// Grants credit for one message, and returns the texts that come.
    fn receive(&mut self) -> Vec<String> {
        self.send(ClientFrame::Credit { consumer: 0, messages: 1, bytes: 1 << 16 });
        self.pass_mail();
        let (mut bytes, mut texts) = (Vec::new(), Vec::new());
        self.shards[0].write_output(self.client, &mut bytes);
        let read = Deframer::default().feed(&bytes, |frame_type, payload| {
            if let BrokerFrame::Deliver { records, .. } = BrokerFrame::read(frame_type, payload)? {
                let mut records = Reader::new(records);
                while !records.is_empty() {
                    if let Record::Message { bytes, .. } = Record::read(&mut records)? {
                        texts.push(String::from_utf8_lossy(Envelope::read(bytes)?.body).into());
                    }
                }
            }
            Ok(())
        });
        read.unwrap();
        self.pass_mail();
        texts
    }

    fn statistic(&self, shard: usize, name: &str) -> u64 {
        let rows = self.shards[shard].statistics();
        rows.iter().find(|row| row.name == name).unwrap().value
    }
}

#[test]
fn a_late_failure_of_a_subscribe_spares_the_next_consumer_with_its_number() {
    let mut script = Script::new(2, Config { max_destinations_per_core: 0, ..config("news\n>") });
    script.subscribe(1, &name_on_shard("prices.", 1, 2));
    script.send(ClientFrame::Unsubscribe { request: 2, consumer: 0, read: 0 });
    script.subscribe(3, "news");
    script.pass_mail();
    script.publish("news", "rates rise");
    assert_eq!(script.receive(), ["rates rise"]);
}

/// A subscriber with no credit, whose waiting message is replaced after the topic has changed.
fn conflate_across_a_change(added: &str) -> Script {
    let mut script = Script::new(1, config("prices conflate"));
    script.subscribe(1, "prices");
    script.publish("prices", "first");
    script.reconfigure(config(&format!("prices conflate,{added}")));
    script.publish("prices", "second");
    assert_eq!(script.receive(), ["second"]);
    script
}

#[test]
fn a_conflated_message_frees_its_place_under_a_limit_that_is_newer_than_its_predecessor() {
    let mut script = conflate_across_a_change("maxmsgs=1");
    script.publish("prices", "third");
    assert_eq!(script.receive(), ["third"]);
}

#[test]
fn a_conflated_message_frees_its_place_under_flow_control_that_is_newer_than_its_predecessor() {
    let mut script = conflate_across_a_change("flowControl=10");
    assert_eq!(script.statistic(0, "producers_paused"), 0);
    script.publish("prices", "third");
    assert_eq!(script.statistic(0, "producers_paused"), 0, "only one message is waiting");
}

#[test]
fn a_core_that_only_multicasts_counts_those_messages() {
    let mut script = Script::new(2, config("quotes channel=bonds"));
    let plain = Subscribe::new(DestinationKind::Topic, "quotes");
    let listener = Subscribe { no_acknowledge: true, accepts_multicast: true, ..plain };
    script.send(ClientFrame::Subscribe(listener));
    ["bid", "ask"].into_iter().for_each(|text| script.publish("quotes", text));
    assert_eq!([0, 1].map(|shard| script.statistic(shard, "core_messages")), [2, 2]);
}
