//! Acknowledging, giving back, receipts and transactions.

use rustix::process::Signal;

use super::client::Client;
use super::setup;
use crate::support::Broker;

const TO_Q: &str = "destination:/queue/q|persistent:true";

fn reader(broker: &Broker, mode: &str) -> Client {
    let mut client = Client::connect(broker);
    client.ask(&format!("SUBSCRIBE|id:s|destination:/queue/q|ack:{mode}"));
    client
}

/// The `ack` headers of the next messages, which must be these.
#[track_caller]
fn take<const N: usize>(client: &mut Client, bodies: [&str; N]) -> [String; N] {
    bodies.map(|body| client.message(body).get("ack").to_owned())
}

#[test]
fn auto_consumes_what_it_delivers() {
    let broker = setup().start();
    Client::fill(&broker, TO_Q, &["a", "b"]);
    let mut client = reader(&broker, "auto");
    assert_eq!(client.message("a").find("ack"), None);
    client.message("b");
    broker.await_count("queue_messages q", 0);
}

#[test]
fn client_acks_all_before_and_client_individual_only_the_one() {
    for (mode, left) in [("client", &["c"][..]), ("client-individual", &["a", "c"])] {
        let broker = setup().start();
        Client::fill(&broker, TO_Q, &["a", "b", "c"]);
        let mut client = reader(&broker, mode);
        let [_, b, _] = take(&mut client, ["a", "b", "c"]);
        client.say(&format!("ACK|id:{b}"));
        client.say(&format!("ACK|id:{b}"));
        client.ask("DISCONNECT");
        broker.await_count("queue_unacknowledged q", 0);
        assert_eq!(broker.count("queue_messages q"), left.len() as u64);
        let mut client = reader(&broker, mode);
        for body in left {
            client.message(body).assert_has("redelivered:true|delivery-count:2");
        }
    }
}

#[test]
fn older_versions_ack_by_message_id() {
    for (version, subscription) in [("1.0", ""), ("1.1", "|subscription:s")] {
        let broker = setup().start();
        Client::fill(&broker, TO_Q, &["a", "b"]);
        let mut client = Client::connect_with(&broker, &format!("accept-version:{version}"));
        client.ask("SUBSCRIBE|id:s|destination:/queue/q|ack:client");
        let (a, _) = (client.message("a"), client.message("b"));
        client.ask(&format!("ACK|message-id:{}{subscription}", a.get("message-id")));
        assert_eq!(broker.count("queue_messages q"), 1);
    }
}

#[test]
fn nack_repeats_one_message_until_max_redelivery() {
    let broker = setup().queues("q maxRedelivery=2").start();
    Client::fill(&broker, &format!("{TO_Q}|JMS_TIBCO_PRESERVE_UNDELIVERED:true"), &["a", "b", "c"]);
    let mut client = reader(&broker, "client-individual");
    let [_, b, _] = take(&mut client, ["a", "b", "c"]);
    client.say(&format!("NACK|id:{b}"));
    let again = client.message("b");
    again.assert_has("delivery-count:2");
    client.say(&format!("NACK|id:{}", again.get("ack")));
    client.ask("SUBSCRIBE|id:dead|destination:/queue/$sys.undelivered");
    client.message("b").assert_has("subscription:dead|JMS_RINGCAST_REASON:max_redelivery");
    assert_eq!(broker.count("queue_unacknowledged q"), 2);
}

#[test]
fn prefetch_count_bounds_what_is_unacknowledged() {
    let broker = setup().start();
    Client::fill(&broker, TO_Q, &["a", "b", "c"]);
    let mut first = reader(&broker, "client-individual|prefetch-count:1");
    let [a] = take(&mut first, ["a"]);
    let mut second = reader(&broker, "client-individual|prefetch-count:1");
    second.message("b");
    first.say(&format!("ACK|id:{a}"));
    first.message("c");
}

#[test]
fn what_has_its_receipt_survives_a_kill() {
    let setup = setup().queues("q failsafe");
    let broker = setup.start();
    let mut client = Client::connect(&broker);
    ["a", "b"].iter().for_each(|body| client.send(&format!("{TO_Q}|receipt:{body}"), body));
    client.expect("RECEIPT").assert_has("receipt-id:a");
    client.expect("RECEIPT").assert_has("receipt-id:b");
    let mut client = reader(&broker, "client-individual");
    let [a, _] = take(&mut client, ["a", "b"]);
    client.ask(&format!("ACK|id:{a}"));
    reader(&broker.restart(Signal::KILL, &setup), "auto").message("b");
}

#[test]
fn a_refused_send_ends_the_receipts_with_its_own_error() {
    let broker = setup().queues("q maxmsgs=1").start();
    let mut client = Client::connect(&broker);
    let send = |id| super::client::frame(&format!("SEND|destination:/queue/q|receipt:{id}"), "x");
    client.write([send(1), send(2), send(3)].concat());
    client.expect("RECEIPT").assert_has("receipt-id:1");
    client.error("destination_full", "").assert_has("receipt-id:2");
}

#[test]
fn a_commit_takes_its_sends_and_just_its_acks() {
    let broker = setup().start();
    Client::fill(&broker, TO_Q, &["a", "b", "c", "d"]);
    let mut client = reader(&broker, "client-individual");
    let [a, b, c, d] = take(&mut client, ["a", "b", "c", "d"]);
    for (name, ack) in [("kept", &b), ("dropped", &a)] {
        client.say(&format!("BEGIN|transaction:{name}"));
        client.send(&format!("destination:/queue/out|transaction:{name}"), name);
        client.say(&format!("ACK|id:{ack}|transaction:{name}"));
    }
    client.say(&format!("ACK|id:{d}|transaction:kept"));
    client.say(&format!("NACK|id:{c}|transaction:kept"));
    client.ask("ABORT|transaction:dropped");
    assert_eq!((broker.count("queue_messages q"), broker.count("queue_messages out")), (4, 0));
    client.ask("COMMIT|transaction:kept");
    client.message("c").assert_has("redelivered:true");
    assert_eq!((broker.count("queue_messages q"), broker.count("queue_messages out")), (2, 1));
    client.ask(&format!("ACK|id:{a}"));
    assert_eq!(broker.count("queue_messages q"), 1);
    client.ask("SUBSCRIBE|id:out|destination:/queue/out");
    client.message("kept");
}

#[test]
fn a_commit_with_a_refused_send_acknowledges_nothing() {
    let broker = setup().queues("q").start();
    Client::fill(&broker, TO_Q, &["a"]);
    let mut client = reader(&broker, "client");
    let [a] = take(&mut client, ["a"]);
    client.say("BEGIN|transaction:t");
    client.send("destination:/queue/missing|transaction:t", "x");
    client.say(&format!("ACK|id:{a}|transaction:t"));
    client.say("COMMIT|transaction:t|receipt:r");
    client.error("no_such_destination", "").assert_has("receipt-id:r");
    reader(&broker, "auto").message("a");
}

#[test]
fn a_transaction_may_have_more_destinations_than_its_producer_has_aliases() {
    let broker = setup().start();
    let mut client = Client::connect(&broker);
    client.ask("SUBSCRIBE|id:s|destination:/topic/t.0");
    client.say("BEGIN|transaction:t");
    for number in (0..1100).chain([0]) {
        client.send(&format!("destination:/topic/t.{number}|transaction:t"), number.to_string());
    }
    client.say("COMMIT|transaction:t");
    (0..2).for_each(|_| drop(client.message("0")));
}
