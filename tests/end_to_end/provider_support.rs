//! What a JMS provider needs of the protocol and the Rust client does not use.

use std::fs;

use ringcast::wire::record::Record;
use ringcast::wire::{BrokerFrame, ClientFrame, Publish, Subscribe, record};
use ringcast::{DestinationKind, ErrorCode};
use tempfile::TempDir;

use crate::support::*;

#[test]
fn a_topic_drain_is_answered_after_what_was_published_before_it() {
    for setup in layouts() {
        let broker = setup.start();
        let mut client = RawClient::greeted(&broker);
        client.send(ClientFrame::Subscribe(Subscribe::new(DestinationKind::Topic, "news.>")));
        assert!(matches!(client.read(), BrokerFrame::Subscribed { .. }));
        client.send(ClientFrame::OpenProducer { producer: 0, id: 1, transaction: 0 });
        for alias in 0..20 {
            let (mut records, name) = (Vec::new(), &format!("news.{alias}"));
            Record::Name { alias, kind: DestinationKind::Topic, name }.write(&mut records);
            record::write_message(&mut records, alias, &[1]);
            let (first_sequence, records) = (alias.into(), &records);
            let frames = [
                ClientFrame::Credit { consumer: 0, messages: 1, bytes: 1000 },
                ClientFrame::Publish(Publish {
                    producer: 0,
                    wants_confirmation: false,
                    first_sequence,
                    records,
                }),
                ClientFrame::Drain { request: 7, consumer: 0 },
            ];
            client.write(&frames.map(RawClient::encode).concat());
            assert!(matches!(client.read(), BrokerFrame::Deliver { .. }));
            assert_eq!(client.read(), BrokerFrame::Done { request: 7 });
        }
    }
}

#[test]
fn a_name_resolves_to_its_alias_factory_or_static_destination() {
    let folder = TempDir::new().unwrap();
    let factory = "[cf]\ntype = generic\nURL = tcp://7222\nssl_password = hunter2";
    fs::write(folder.path().join("factories.conf"), factory).unwrap();
    fs::write(folder.path().join("jndinames.conf"), "jms/news topic=both").unwrap();
    let broker = Setup::new().queues(">\norders\nboth").topics("both").start_in(folder);
    let mut client = RawClient::greeted(&broker);
    let mut resolve = |name| {
        client.send(ClientFrame::Resolve { request: 1, name });
        let words = match client.read() {
            BrokerFrame::Answer { bytes, .. } => {
                bytes.split(u8::is_ascii_control).filter(|it| !it.is_empty())
            }
            BrokerFrame::Failed { refusal, .. } => return Err(refusal.code()),
            other => panic!("{other:?}"),
        };
        let words = words.map(String::from_utf8_lossy).collect::<Vec<_>>().join(" ");
        assert_eq!(client.read(), BrokerFrame::Done { request: 1 });
        Ok(words)
    };
    assert_eq!(resolve("orders").unwrap(), "type queue name orders");
    assert_eq!(resolve("jms/news").unwrap(), "type topic name both");
    assert_eq!(resolve("$queues:any").unwrap(), "type queue name any");
    assert_eq!(resolve("cf").unwrap(), "factory_type generic name cf type factory url tcp://7222");
    assert_eq!(resolve("both"), Err(ErrorCode::INVALID_NAME));
    for name in ["any", "$topics:any", "$factories:orders", ""] {
        assert_eq!(resolve(name), Err(ErrorCode::NOT_FOUND));
    }
}
