//! transports.conf, and the properties that reach beyond a broker: `import`, `export` and `global`.

use std::fs;

use ringcast::DeliveryMode::{NonPersistent, Persistent, Reliable};
use ringcast::DestinationKind::{Queue, Topic};
use ringcast::config::{NatsLogin, NatsTransport, Secret};

use crate::support::*;

const TRANSPORTS: &str = "transports.conf";
const NATS: &str = "[n]\ntype = nats\nurl = nats://h";

#[test]
fn every_key_of_a_transport_takes_effect_and_no_secret_is_listed() {
    let text = "[full]\nType = NATS\nurl = tls://a:1, b:2\nuser = u\npassword = \"s3 cret\"\n\
                ssl_trusted = /ca\nssl_identity = /id\nssl_private_key = /key\n\
                topic_import_dm = tibems_reliable\nqueue_import_dm = TIBEMS_PERSISTENT\n\
                export_headers = false\nexport_properties = no\nmax_backlog = 1MB\n\
                [plain]\ntype = nats\nurl = nats://[::1]\ntoken = s3cret";
    let config = clean(&[(TRANSPORTS, text)]);
    let full = NatsTransport {
        name: "full".into(),
        urls: vec!["tls://a:1".into(), "b:2".into()],
        login: NatsLogin::User("u".into(), Secret::new("s3 cret")),
        trusted: Some("/ca".into()),
        identity: Some(("/id".into(), "/key".into())),
        topic_import_mode: Reliable,
        queue_import_mode: Persistent,
        exports_headers: false,
        exports_properties: false,
        max_backlog: 1 << 20,
    };
    let plain = NatsTransport {
        name: "plain".into(),
        urls: vec!["nats://[::1]".into()],
        login: NatsLogin::Token(Secret::new("s3cret")),
        trusted: None,
        identity: None,
        topic_import_mode: NonPersistent,
        queue_import_mode: NonPersistent,
        exports_headers: true,
        exports_properties: true,
        max_backlog: 64 << 20,
    };
    assert_eq!(*config.nats_transports, [full, plain]);
    assert!(!format!("{config:?}").contains("cret\""));
}

#[test]
fn the_example_that_the_sample_comments_out_loads() {
    let sample = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/conf/transports.conf"));
    let text = sample.unwrap().replace("\n# ", "\n; ").replace("\n#", "\n");
    assert_eq!(clean(&[(TRANSPORTS, &text)]).nats_transports.len(), 1);
}

#[test]
fn a_bad_transport_is_named_with_its_remedy_and_without_its_password() {
    for (lines, line, cause) in [
        ("url =", 1, "has no `url`"),
        ("url = http://h", 4, "write nats://HOST:PORT"),
        ("url = ws://h", 4, "write nats://HOST:PORT"),
        ("url = nats://h:99999", 4, "write nats://HOST:PORT"),
        ("url = nats://a;nats://b", 4, "write nats://HOST:PORT"),
        ("url = nats://u:s3cret@h", 4, "cannot hold a login"),
        ("url = \"nats://u:s3cret@h", 4, "cannot hold a login"),
        ("password = s3cret", 1, "just one of"),
        ("user = u\ntoken = s3cret", 1, "just one of"),
        ("user = u\npassword = $man$s3cret", 5, "plain text"),
        ("ssl_private_key = k", 4, "`ssl_identity`"),
        ("topic_import_dm = durable", 4, "TIBEMS_PERSISTENT"),
        ("max_backlog = 1KB", 4, "at least"),
    ] {
        let text = format!("{NATS}\n{lines}");
        refused(TRANSPORTS, &text, line, cause);
        assert!(!load(folder(&[(TRANSPORTS, &text)]).path()).unwrap_err().contains("s3cret"));
    }
    refused(TRANSPORTS, &NATS.replace("[n]", "[a,b]"), 1, "with a comma");
}

#[test]
fn a_transport_that_cannot_be_started_draws_one_warning_or_by_the_abort_list_an_error() {
    let abort = (MAIN, "startup_abort_list = TRANSPORTS");
    for (kind, cause) in [
        ("tibrv", "`tibrv` needs TIBCO Rendezvous, a closed product"),
        ("tibrvcm", "`tibrvcm` needs TIBCO Rendezvous, a closed product"),
        ("TIBFTL", "`tibftl` needs TIBCO FTL, a closed product"),
        ("tibss", "`tibss` needs TIBCO SmartSockets, a closed product"),
        ("kafka", "its type `kafka` is unknown"),
        ("", "it has no `type`"),
    ] {
        let text = format!("[RV]\ntype = {kind}\ndaemon = tcp:7500\nservice = 7500\n{NATS}");
        let (config, warnings) = warned(&[(TRANSPORTS, &text), (TOPICS, "t import=RV,export=RV")]);
        let fault = format!("transports.conf:1: transport `RV` is not started: {cause}");
        assert_eq!(warnings, [format!("{fault}; Ringcast has `type = nats`")]);
        assert_eq!((config.transports.len(), config.nats_transports.len()), (2, 1));
        assert!(
            load(folder(&[abort, (TRANSPORTS, &text)]).path()).unwrap_err().starts_with(&fault)
        );
    }
    clean(&[abort, (TRANSPORTS, NATS)]);
}

#[test]
fn the_switches_of_ems_transports_neither_start_nor_stop_one() {
    let main = "tibrv_transports = enabled\ntibftl_transports = disabled\ntibss_transports =";
    let (config, warnings) = warned(&[(MAIN, main), (TRANSPORTS, NATS)]);
    assert_eq!(config.nats_transports.len(), 1);
    let expected = "ringcast.conf:1: `tibrv_transports` has no effect here: Ringcast's transports \
                    have `type = nats`, and need no switch";
    assert_eq!(warnings, [expected]);
}

#[test]
fn a_destination_has_the_transports_and_global_of_every_entry_that_matches_it() {
    let transports = ["a", "b", "c"].map(|name| NATS.replace("[n]", &format!("\n[{name}]")));
    let topics = "x.> import=a,global\n*.y import=\"b, a\",export=a\nx.y export=c\nz";
    let config = clean(&[
        (MAIN, "routing = enabled"),
        (TRANSPORTS, &transports.concat()),
        (TOPICS, topics),
        (QUEUES, "q.> import=b\nq.one"),
    ]);
    let shown = |kind, name| {
        let mut rows = config.properties_of(kind, &pattern(name));
        rows.retain(|row| ["global", "import", "export"].contains(&row.name));
        let texts = rows.into_iter().map(|row| {
            let mark = if row.is_inherited { "*" } else { "" };
            format!("{mark}{}={}", row.name, row.value.unwrap_or_default())
        });
        Vec::from_iter(texts).join(" ")
    };
    assert_eq!(shown(Topic, "x.y"), "export=a,c *global= *import=a,b");
    assert_eq!(shown(Topic, "x.other"), "*global= *import=a");
    assert_eq!(shown(Topic, "z"), "");
    assert_eq!(shown(Queue, "q.one"), "*import=b");
    assert_eq!(["x.y", "w.y"].map(|name| topic(&config, name).unwrap().global), [true, false]);
    assert_eq!(config.catalog.imported(Topic, "a"), ["x.>", "*.y"].map(pattern));
    assert_eq!(config.catalog.imported(Queue, "a"), []);
    assert_eq!(config.catalog.exported("c"), [pattern("x.y")]);
}

#[test]
fn a_property_that_cannot_act_says_why() {
    for (file, line, warning) in [
        (TOPICS, "a global", "`global` has no effect while routing is off"),
        (QUEUES, "a import=\"n,RV\"", "no transport `RV` is defined, so `import` passes it over"),
        (TOPICS, "a export=N", "so `export` passes it over; did you mean `n`?"),
        (QUEUES, "a export=n", "`export` is for topics, and has no effect here"),
    ] {
        let warnings = warned(&[(file, line), (TRANSPORTS, NATS)]).1;
        assert!(matches!(&warnings[..], [only] if only.contains(warning)), "{warnings:?}");
    }
}
