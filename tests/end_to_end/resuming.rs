//! The broker's side of a fault-tolerant client's session, frame by frame.

use ringcast::DeliveryMode::Persistent;
use ringcast::wire::record::{self, Record};
use ringcast::wire::{
    BrokerFrame, ClientFrame, Consumed, FAULT_TOLERANT, Hello, Publish, Subscribe, VERSION, Welcome,
};
use ringcast::{DestinationKind, ErrorCode};
use rustix::process::Signal;

use crate::support::*;

pub fn greet(broker: &Broker, user: &str, token: &[u8]) -> Result<(RawClient, Welcome), ErrorCode> {
    let mut client = RawClient::connect(broker);
    client.send(ClientFrame::Hello(Hello {
        oldest_version: VERSION,
        newest_version: VERSION,
        features: FAULT_TOLERANT,
        user,
        session_token: token,
        ..Hello::default()
    }));
    match client.read() {
        BrokerFrame::Welcome(welcome) => Ok((client, welcome)),
        BrokerFrame::Close(refusal) => Err(refusal.code()),
        other => panic!("{other:?}"),
    }
}

pub fn resume(broker: &Broker, earlier: &Welcome) -> RawClient {
    let mut resumed = None;
    wait_until("the session is free", || {
        resumed = greet(broker, "", &earlier.session_token).ok();
        resumed.is_some()
    });
    let (client, welcome) = resumed.unwrap();
    assert_eq!(welcome.connection_id, earlier.connection_id);
    client
}

fn ask(client: &mut RawClient, frame: ClientFrame<'_>) -> Result<(), ErrorCode> {
    client.send(frame);
    loop {
        match client.read() {
            BrokerFrame::Done { .. } | BrokerFrame::Subscribed { .. } => return Ok(()),
            BrokerFrame::Failed { refusal, .. } => return Err(refusal.code()),
            BrokerFrame::Close(refusal) => return Err(refusal.code()),
            _ => {}
        }
    }
}

/// Commits one empty PERSISTENT message to each of `queues`.
pub fn commit(client: &mut RawClient, number: u64, queues: &[&str]) -> Result<(), ErrorCode> {
    let (producer, mut records) = (number as u32, Vec::new());
    for (alias, name) in (0..).zip(queues) {
        Record::Name { alias, kind: DestinationKind::Queue, name }.write(&mut records);
        record::write_message(&mut records, alias, &[0]);
    }
    client.send(ClientFrame::OpenProducer { producer, id: number, transaction: 1 });
    let records = &records;
    let publish = Publish { producer, wants_confirmation: false, first_sequence: 0, records };
    client.send(ClientFrame::Publish(publish));
    let consumed = Consumed(&[]);
    ask(client, ClientFrame::NumberedCommit { request: 1, transaction: 1, number, consumed })
}

pub fn outcome(client: &mut RawClient, number: u64) -> Result<(), ErrorCode> {
    ask(client, ClientFrame::Outcome { request: 1, number })
}

fn lease() -> ClientFrame<'static> {
    let plain = Subscribe::new(DestinationKind::Topic, "news");
    ClientFrame::Subscribe(Subscribe { is_leased: true, name: "1", no_local: true, ..plain })
}

#[test]
fn a_token_gives_its_user_the_session_and_ends_the_earlier_connection() {
    let broker = Setup::new().start();
    let (mut first, welcome) = greet(&broker, "", &[]).unwrap();
    assert_eq!(welcome.reconnect_timeout_ms, 60_000);
    let name = &format!("$TMP$.{:016x}.1", welcome.connection_id);
    let create = || ClientFrame::CreateTemporary { request: 1, kind: DestinationKind::Queue, name };
    assert_eq!(ask(&mut first, create()), Ok(()));

    let (mut other, _) = greet(&broker, "other", &welcome.session_token).unwrap();
    assert_eq!(ask(&mut other, create()), Err(ErrorCode::NOT_PERMITTED));
    assert_eq!(greet(&broker, "", &[1, 2]).err(), Some(ErrorCode::BAD_HANDSHAKE));

    assert_eq!(greet(&broker, "", &welcome.session_token).err(), Some(ErrorCode::SESSION_IN_USE));
    assert_eq!(first.close_code(), ErrorCode::SESSION_IN_USE);
    let mut second = resume(&broker, &welcome);
    assert_eq!(ask(&mut second, create()), Ok(()));
    persist(&broker.connect(), &queue(name), 0..1);
}

#[test]
fn the_outcome_of_a_commit_outlasts_the_broker_and_a_rollback_is_final() {
    for setup in drivers().map(Setup::with_stores) {
        let broker = setup.start();
        let (mut client, welcome) = greet(&broker, "", &[]).unwrap();
        let queues = STORES.map(|store| format!("{store}.q"));
        let queues = queues.each_ref().map(String::as_str);
        assert_eq!(commit(&mut client, 1, &queues[..1]), Ok(()));
        assert_eq!(commit(&mut client, 2, &queues), Ok(()));
        assert_eq!(commit(&mut client, 3, &[]), Ok(()));
        assert!(commit(&mut client, 4, &[queues[0], "$sys.undelivered"]).is_err());

        let broker = broker.restart(Signal::KILL, &setup);
        let (mut client, lost) = (resume(&broker, &welcome), Err(ErrorCode::ROLLED_BACK));
        let outcomes = [1, 2, 3, 4, 5].map(|number| outcome(&mut client, number));
        assert_eq!(outcomes, [Ok(()), Ok(()), Ok(()), lost, lost]);
        assert_eq!(commit(&mut client, 5, &queues), lost);
        assert_eq!(broker.count("queue_messages"), 1 + queues.len() as u64);
        assert_eq!(outcome(&mut greet(&broker, "", &[]).unwrap().0, 1), lost);
    }
}

#[test]
fn a_lease_collects_across_a_restart_and_ends_at_unsubscribe() {
    let setup = Setup::new();
    let broker = setup.start();
    let (mut client, welcome) = greet(&broker, "", &[]).unwrap();
    assert_eq!(ask(&mut client, lease()), Ok(()));
    persist(&broker.connect(), &topic("news"), 0..2);
    let broker = broker.restart(Signal::KILL, &setup);
    persist(&broker.connect(), &topic("news"), 2..3);
    broker.await_count("durable_messages", 3);

    let mut client = resume(&broker, &welcome);
    assert_eq!(ask(&mut client, lease()), Ok(()));
    client.send(ClientFrame::Credit { consumer: 0, messages: 3, bytes: 1 << 20 });
    broker.await_count("durable_unacknowledged", 3);
    let unsubscribe = ClientFrame::Unsubscribe { request: 1, consumer: 0, read: 0 };
    assert_eq!(ask(&mut client, unsubscribe), Ok(()));
    broker.await_count("durables", 0);
}

#[test]
fn a_lease_ends_only_once_its_consumer_has_been_away_for_the_timeout() {
    let setup = Setup::new().set("ft_reconnect_timeout", "50ms");
    let broker = setup.start();
    let [mut stays, mut leaves] = [(); 2].map(|()| greet(&broker, "", &[]).unwrap().0);
    assert_eq!((ask(&mut stays, lease()), ask(&mut leaves, lease())), (Ok(()), Ok(())));
    drop(leaves);
    broker.await_count("durables", 1);
    assert_eq!(broker.count("durable_consumers"), 1);
    broker.restart(Signal::KILL, &setup).await_count("durables", 0);
}

#[test]
fn a_connection_with_no_session_has_neither_leases_nor_outcomes() {
    let broker = Setup::new().start();
    let mut client = RawClient::greeted(&broker);
    assert_eq!(ask(&mut client, lease()), Err(ErrorCode::PROTOCOL_VIOLATION));
    let mut client = RawClient::greeted(&broker);
    assert_eq!(outcome(&mut client, 1), Err(ErrorCode::PROTOCOL_VIOLATION));
}

#[test]
fn a_stored_message_that_is_sent_again_is_confirmed_by_a_full_destination_and_evicts_nothing() {
    let limit = "maxmsgs=2,overflowPolicy=rejectIncoming";
    let queues = format!("full {limit}\ncopy {limit}\nlossy maxmsgs=2,overflowPolicy=discardOld");
    let setup = Setup::new().queues(&queues).topics(&format!("news {limit}\nbridged"));
    let setup = setup.durables("news reader");
    let folder = tempfile::TempDir::new().unwrap();
    std::fs::write(folder.path().join("bridges.conf"), "[topic:bridged]\nqueue=copy").unwrap();
    let broker = setup.start_in(folder);
    let sent = [queue("full"), topic("news"), topic("bridged"), queue("lossy")].map(|to| {
        let mut producer = broker.connect().producer(Persistent).unwrap();
        producer.send(&to, &numbered(0, 0)).unwrap();
        let id = producer.next_id();
        producer.send(&to, &numbered(1, 0)).unwrap();
        (to, id)
    });
    let broker = broker.restart(Signal::KILL, &setup);
    for (to, id) in sent {
        let mut producer = broker.connect().resume_producer(Persistent, id).unwrap();
        producer.send(&to, &numbered(1, 0)).unwrap();
        if to.name() != "lossy" {
            let refused = producer.send(&to, &numbered(2, 0)).unwrap_err();
            assert_eq!(refused.code(), Some(ErrorCode::DESTINATION_FULL), "{to}");
        }
    }
    assert_eq!(broker.count("messages_duplicate"), 4);
    for name in ["full", "copy", "lossy"] {
        drain(broker.subscribe(from_queue(name)), 0..2);
    }
}
