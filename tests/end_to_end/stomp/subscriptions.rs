//! Patterns, selectors, named subscriptions, snapshots and temporary destinations.

use super::client::Client;
use super::setup;

#[test]
fn a_pattern_and_a_selector_choose_among_topics() {
    let broker = setup().start();
    let mut client = Client::connect(&broker);
    client.ask("SUBSCRIBE|id:s|destination:/topic/fx.>|selector:size > 5 AND side = 'buy'");
    for (topic, size) in [("fx.a", 5), ("bonds", 6), ("fx.b.c", 7)] {
        let typed = format!("size:{size}|side:buy|property-types:size=int");
        Client::fill(&broker, &format!("destination:/topic/{topic}|{typed}"), &[topic]);
    }
    client.message("fx.b.c").assert_has("destination:/topic/fx.b.c|subscription:s");
    client.ask("UNSUBSCRIBE|id:s");
    broker.await_count("consumers", 0);
}

#[test]
fn a_durable_collects_while_away_until_it_is_deleted() {
    let broker = setup().start();
    let subscribe = || {
        let mut client = Client::connect_with(&broker, "accept-version:1.2|client-id:desk");
        client.ask("SUBSCRIBE|id:s|destination:/topic/t|durable-subscription-name:d");
        client
    };
    subscribe().ask("DISCONNECT");
    Client::fill(&broker, "destination:/topic/t|persistent:true", &["away"]);
    let mut client = subscribe();
    client.message("away");
    client.ask("UNSUBSCRIBE|id:s|durable-subscription-name:d");
    assert_eq!(broker.count("durables"), 0);
}

#[test]
fn a_shared_subscription_gives_each_message_to_one() {
    for name in ["shared-subscription-name:n", "durable-subscription-name:n|shared:true"] {
        let broker = setup().start();
        let mut clients = [Client::connect(&broker), Client::connect(&broker)];
        for client in &mut clients {
            client.ask(&format!(
                "SUBSCRIBE|id:s|destination:/topic/t|ack:client|prefetch-count:1|{name}"
            ));
        }
        Client::fill(&broker, "destination:/topic/t", &["a", "b"]);
        let mut bodies = clients.each_mut().map(|client| client.expect("MESSAGE").body);
        bodies.sort();
        assert_eq!(bodies, [b"a", b"b"]);
    }
}

#[test]
fn a_snapshot_comes_before_the_live_messages_of_others() {
    let broker = setup().topics("t lastValue").start();
    Client::fill(&broker, "destination:/topic/t", &["old", "last"]);
    let mut client = Client::connect(&broker);
    client.ask("SUBSCRIBE|id:s|destination:/topic/t|snapshot:true|no-local:true");
    client.message("last").assert_has("last-value:true");
    client.ask("SEND|destination:/topic/t");
    Client::fill(&broker, "destination:/topic/t", &["live"]);
    assert_eq!(client.message("live").find("last-value"), None);
}

#[test]
fn a_reply_finds_its_temporary_queue_which_ends_with_its_subscription() {
    let broker = setup().start();
    let (mut asker, mut replier) = (Client::connect(&broker), Client::connect(&broker));
    replier.ask("SUBSCRIBE|id:s|destination:/queue/requests");
    asker.send("destination:/queue/requests|reply-to:/temp-queue/mine", "ping");
    let reply_to = replier.message("ping").get("reply-to").to_owned();
    replier.send(&format!("destination:{reply_to}"), "pong");
    asker.ask("SUBSCRIBE|id:s|destination:/temp-queue/mine");
    asker.message("pong").assert_has("destination:/temp-queue/mine");
    asker.ask("UNSUBSCRIBE|id:s");
    replier.send(&format!("destination:{reply_to}"), "late");
    replier.error("no_such_destination", "");
}
