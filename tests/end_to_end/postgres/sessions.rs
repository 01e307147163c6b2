//! What a pair on a database tells its fault-tolerant clients.

use std::net::TcpListener;

use ringcast::wire::record::{self, Record};
use ringcast::wire::{BrokerFrame, ClientFrame, Publish};
use ringcast::{DestinationKind, ErrorCode};
use rustix::process::Signal;

use super::in_database;
use crate::resuming::{commit, greet, outcome, resume};
use crate::support::*;

/// Its partner accepts connections and says nothing, as a frozen one does.
fn with_frozen_partner(setup: Setup) -> (Setup, TcpListener) {
    let partner = TcpListener::bind("127.0.0.1:0").unwrap();
    (setup.set("ft_active", format!("tcp://{}", partner.local_addr().unwrap())), partner)
}

#[test]
fn a_broker_that_has_been_replaced_unawares_reports_no_rollback() {
    let Some(postgres) = Postgres::start() else { return };
    let (setup, _partner) = with_frozen_partner(in_database(&postgres.url()));
    let broker = setup.set("ft_heartbeat", "1000s").set("ft_activation", "3600s").start();
    let (mut client, _) = greet(&broker, "", &[]).unwrap();
    assert_eq!(outcome(&mut client, 1), Err(ErrorCode::ROLLED_BACK));
    // The last of the broker's own writes, any of which might find the new epoch first.
    let is_idle = "SELECT count(*) = 5 FROM ringcast_files";
    wait_until("the store is at rest", || postgres.sql(is_idle) == "t");
    postgres.sql("UPDATE ringcast_owner SET epoch = epoch + 1");
    assert_eq!(outcome(&mut client, 2), Err(ErrorCode::STORE_FAILED));
}

#[test]
fn a_partner_knows_of_commits_to_a_file_store_that_it_lacks() {
    let Some(postgres) = Postgres::start() else { return };
    let setup = Setup::new().stores(&database_stores(&postgres.url(), ["own"]));
    let (setup, _partner) = with_frozen_partner(setup.queues("work store=own\nlocal failsafe"));
    let broker = setup.start();
    assert_contains(broker.process.await_line("file stores beside"), "$sys.failsafe");
    let (mut client, welcome) = greet(&broker, "", &[]).unwrap();
    for (number, queues) in [(1, &["local", "work"][..]), (2, &["local"]), (3, &[])] {
        assert_eq!(commit(&mut client, number, queues), Ok(()));
    }
    broker.stop(Signal::KILL);
    let partner = setup.start();
    let mut client = resume(&partner, &welcome);
    let outcomes = [1, 2, 3, 4].map(|number| outcome(&mut client, number));
    assert_eq!(outcomes, [Ok(()), Ok(()), Ok(()), Err(ErrorCode::ROLLED_BACK)]);
    assert_eq!(partner.count("queue_messages work"), 1);
}

#[test]
fn a_broker_without_its_database_sends_sessions_away_and_outlasts_a_frozen_partner() {
    let Some(mut postgres) = Postgres::start() else { return };
    let (setup, partner) = with_frozen_partner(in_database(&postgres.url()));
    let broker = setup.set("ft_heartbeat", "100ms").start();
    postgres.stop(Signal::INT);
    broker.await_count("peer_up", 0);

    let ((mut client, _), mut records) = (greet(&broker, "", &[]).unwrap(), Vec::new());
    Record::Name { alias: 0, kind: DestinationKind::Queue, name: "work" }.write(&mut records);
    record::write_message(&mut records, 0, &[0]);
    client.send(ClientFrame::OpenProducer { producer: 1, id: 1, transaction: 0 });
    let records = &records;
    let publish = Publish { producer: 1, wants_confirmation: true, first_sequence: 0, records };
    client.send(ClientFrame::Publish(publish));
    match client.read() {
        BrokerFrame::Close(refusal) => assert_eq!(refusal.code(), ErrorCode::STORE_FAILED),
        other => panic!("{other:?}"),
    }

    partner.set_nonblocking(true).unwrap();
    let mut probes = Vec::new();
    wait_until("the partner has been asked twice", || {
        probes.extend(partner.accept().ok());
        probes.len() == 2
    });
    assert_eq!(broker.count("peer_up"), 0);
}
