//! What the client sends, and what it makes of a scripted broker's frames.

use std::time::Duration;

use ringcast::DeliveryMode::{NonPersistent, Reliable};
use ringcast::message::RawMessage;
use ringcast::message::envelope::Stamp;
use ringcast::message::header::Header;
use ringcast::wire::{BrokerFrame, ClientFrame};
use ringcast::*;

use crate::script::{PATIENCE, Script, converse};

fn queue() -> Destination {
    Destination::queue("q").unwrap()
}

fn next(consumer: &mut Consumer) -> Event<'static> {
    consumer.receive(PATIENCE).unwrap().unwrap()
}

#[test]
fn a_producer_sets_its_terms_and_clears_those_of_an_earlier_send() {
    let broker = |script: &mut Script| {
        let (_, timed) = script.published();
        let after = |seconds| Some(timed.timestamp().unwrap() + Duration::from_secs(seconds));
        assert_eq!((timed.expiration(), timed.delivery_time()), (after(60), after(2)));
        assert_eq!(timed.priority(), 9);
        let (_, forwarded) = script.published();
        assert_eq!(forwarded.envelope(Stamp::default()).headers, [6, 1, b't']);
        let (_, lasting) = script.published();
        assert!(lasting.expiration() > after(1 << 37));
    };
    converse(broker, |connection| {
        let mut producer = connection.producer(Reliable).unwrap();
        assert!(matches!(producer.set_priority(10), Err(Error::Usage(_))));
        producer.set_priority(9).unwrap();
        producer.set_time_to_live(Duration::from_secs(60));
        producer.set_delivery_delay(Duration::from_secs(2));
        producer.send(&queue(), &Message::empty()).unwrap();

        let received = Message::empty()
            .with_header(Header::Priority, &[1])
            .with_header(Header::Expiration, &[1; 7])
            .with_header(Header::Publisher, &[1; 8]);
        connection
            .producer(Reliable)
            .unwrap()
            .send(&queue(), &received.with_message_type("t"))
            .unwrap();

        producer.set_time_to_live(Duration::MAX);
        producer.send(&queue(), &Message::empty()).unwrap();
    });
}

#[test]
fn a_body_travels_compressed_and_a_corrupt_one_spoils_only_its_message() {
    let text = "1.0842 ".repeat(1000);
    let broker = |script: &mut Script| {
        let consumer = script.grant(1 << 20, |_| ());
        let (_, sent) = script.published();
        assert!(sent.body().len() < 100);
        script.deliver(consumer, &sent.clone().with_header(Header::Compression, &[1, 5]));
        script.deliver(consumer, &sent);
    };
    converse(broker, |connection| {
        let mut consumer = connection.subscribe(Subscription::queue("q").unwrap()).unwrap();
        let mut producer = connection.producer(Reliable).unwrap();
        let plain = Message::text(&text).with_property("size", 1).unwrap();
        let error = producer.send(&queue(), &plain).unwrap_err();
        assert_eq!(error.code(), Some(ErrorCode::MESSAGE_TOO_LARGE));
        producer.send(&queue(), &plain.with_compression()).unwrap();

        let Event::Unreadable(unreadable) = next(&mut consumer) else { panic!() };
        assert!(unreadable.to_string().contains("declared length"), "{unreadable}");
        assert_eq!(unreadable.delivery().property("size"), Ok(Some(1.into())));
        assert_eq!(next(&mut consumer).into_delivery().unwrap().as_text(), Some(&*text));
    });
}

#[test]
fn a_subscription_that_makes_no_sense_is_refused_before_anything_is_sent() {
    let broker = |script: &mut Script| {
        script.grant(1 << 20, |subscribe| {
            assert_eq!((subscribe.name, subscribe.selector), ("pool", "a = 1"));
            assert!(subscribe.is_shared && subscribe.is_transient && !subscribe.no_acknowledge);
        });
    };
    converse(broker, |connection| {
        let (topic, queue) = (Subscription::topic("t").unwrap(), Subscription::queue("q").unwrap());
        let error = connection.subscribe(topic.clone().selector("a = = 1")).unwrap_err();
        assert!(matches!(error, Error::Selector { position: 5, .. }), "{error}");
        for subscription in [
            queue.clone().no_local(),
            queue.clone().snapshot(),
            queue.shared("pool"),
            topic.clone().shared(""),
            topic.clone().shared("pool").no_local(),
            topic.clone().durable("d").snapshot(),
            Subscription::browse("q").unwrap().acknowledge(Acknowledge::Client),
        ] {
            assert!(matches!(connection.subscribe(subscription), Err(Error::Usage(_))));
        }
        connection.subscribe(topic.shared("pool").selector("a = 1")).unwrap();
    });
}

#[test]
fn a_browser_keeps_to_its_window_acknowledges_nothing_and_ends() {
    let broker = |script: &mut Script| {
        let consumer = script.grant(400, |subscribe| assert!(subscribe.browses));
        assert_eq!(script.next(), ClientFrame::Credit { consumer, messages: 100, bytes: 400 });
        script.deliver(consumer, &Message::bytes(vec![0; 100]));
        assert!(matches!(script.next(), ClientFrame::Credit { bytes: 100..120, .. }));
        script.send(BrokerFrame::End { consumer });
        assert!(matches!(script.next(), ClientFrame::Unsubscribe { .. }));
    };
    converse(broker, |connection| {
        let mut browser = connection.subscribe(Subscription::browse("q").unwrap()).unwrap();
        assert!(matches!(next(&mut browser), Event::Message(_)));
        assert!(matches!(next(&mut browser), Event::BrowseEnd));
        assert!(browser.receive(None).unwrap().is_none());
    });
}

/// Grants a requester its reply queue, and returns that queue's name and its consumer.
fn grant_requester(script: &mut Script) -> (String, u32) {
    let (request, name) = script.expect(|frame| match frame {
        ClientFrame::CreateTemporary { request, name, .. } => Some((request, name.to_owned())),
        _ => None,
    });
    assert!(name.starts_with("$TMP$.0000000000000007."), "{name}");
    script.send(BrokerFrame::Done { request });
    (name, script.grant(1 << 20, |_| ()))
}

#[test]
fn a_requester_skips_late_replies_and_deletes_its_queue() {
    let broker = |script: &mut Script| {
        let (name, consumer) = grant_requester(script);
        let [first, second] = [(); 2].map(|()| script.published().1);
        assert_eq!(second.reply_to().unwrap().name(), name);
        let reply = |text, to: &Message<'_>| {
            Message::text(text).with_correlation_id(&to.id().unwrap().to_string())
        };
        assert_eq!(reply("", &first).correlation_id(), first.correlation_id());
        for message in [reply("late", &first), Message::text("whose?"), reply("second", &second)] {
            script.deliver(consumer, &message);
        }
        script.expect(|frame| matches!(frame, ClientFrame::Unsubscribe { .. }).then_some(()));
        assert!(
            matches!(script.next(), ClientFrame::DeleteTemporary { name: gone, .. } if gone == name)
        );
    };
    converse(broker, |connection| {
        let mut requester = connection.requester(NonPersistent).unwrap();
        let mut ask = |timeout| requester.request(&queue(), &Message::empty(), timeout).unwrap();
        assert!(ask(Duration::from_millis(1)).is_none());
        assert_eq!(ask(PATIENCE).unwrap().as_text(), Some("second"));
    });
}

#[test]
fn a_refused_request_fails_without_waiting_for_a_reply() {
    let broker = |script: &mut Script| {
        grant_requester(script);
        let (producer, _) = script.published();
        let refusal = Refusal::new(ErrorCode::DESTINATION_FULL, "full");
        script.send(BrokerFrame::Refuse { producer, sequence: 0, count: 1, refusal });
    };
    converse(broker, |connection| {
        let mut requester = connection.requester(NonPersistent).unwrap();
        let error = requester.request(&queue(), &Message::empty(), PATIENCE).unwrap_err();
        assert_eq!(error.code(), Some(ErrorCode::DESTINATION_FULL));
    });
}

#[cfg(feature = "tokio")]
#[test]
fn an_async_requester_runs_as_a_task_and_takes_a_sole_reply_without_a_correlation_id() {
    let broker = |script: &mut Script| {
        let (_, consumer) = grant_requester(script);
        assert_eq!(script.published().1.priority(), 7);
        script.deliver(consumer, &Message::text("1.0842"));
    };
    let ask = async |url: String| {
        let connection = ringcast::tokio::Connection::connect(url).await?;
        let mut requester = connection.requester(NonPersistent).await?;
        requester.set_priority(7)?;
        let reply = requester.request(&queue(), &Message::empty(), PATIENCE).await?;
        connection.close().await.map(|()| reply)
    };
    crate::script::serve(broker, |url| {
        let runtime = ::tokio::runtime::Runtime::new().unwrap();
        let reply = runtime.block_on(runtime.spawn(ask(url))).unwrap().unwrap();
        assert_eq!(reply.unwrap().as_text(), Some("1.0842"));
    });
}

#[test]
fn a_password_in_a_url_is_refused_and_not_repeated() {
    for url in ["tcp://ann:secret@127.0.0.1:1", "tcp://127.0.0.1:1,ssl://ann:secret@127.0.0.1:1"] {
        let error = Connection::connect(url).unwrap_err();
        assert!(matches!(error, Error::Url { .. }), "{error:?}");
        assert!(!format!("{error} {error:?}").contains("secret"), "{error}");
    }
}
