//! The keys for authorization, TLS and the start, and which destinations are secure.

use std::fs;
use std::sync::Arc;

use ringcast::Destination;
use ringcast::DestinationKind::Queue;
use ringcast::config::{Config, Http};

use crate::support::{
    ACL, BRIDGES, MAIN, QUEUES, TOPICS, USERS, addresses, clean, folder, load, pattern, queue,
    refused, subscription, topic, warned,
};

fn secured(main: &str, files: &[(&str, &str)]) -> Result<(Config, Vec<String>), String> {
    let main = format!("authorization=on\nmulticast=on\n{main}");
    load(folder(&[&[(MAIN, &*main), (USERS, ""), (ACL, "")], files].concat()).path())
}

#[test]
fn with_authorization_on_what_cannot_be_checked_stops_the_start() {
    let error = load(folder(&[(MAIN, "authorisation = yes")]).path()).unwrap_err();
    assert!(error.starts_with("users.conf: no such file") && error.contains("\nacl.conf: no such"));
    for line in ["ldap_url=ldap://x", "user_auth=Local,LDAP", "jaas_config_file=j", "jaci_class=c"]
    {
        assert!(secured(line, &[]).unwrap_err().starts_with("ringcast.conf:3: "), "{line}");
        assert!(warned(&[(MAIN, line)]).1[0].contains("has no effect"), "{line}");
    }
    assert_eq!(secured("user_auth=local\nldap_url=", &[]).unwrap().1, [""; 0]);
}

#[test]
fn tls_is_read_whole_or_refused() {
    let tls = "listen=ssl://127.0.0.1\nssl_server_identity=/id.pem\n";
    let config = clean(&[(
        MAIN,
        &format!("{tls}ssl_server_trusted=/a\nssl_server_trusted=/b\nssl_password=\"s3 #cret\""),
    )]);
    assert_eq!((&config.listen, &config.tls_listen), (&vec![], &addresses(&["127.0.0.1:7243"])));
    assert!(!format!("{config:?}").contains("#cret"));
    let files = config.tls.unwrap();
    assert_eq!((files.trusted.len(), files.password.unwrap().expose()), (2, "s3 #cret"));
    for (line, cause) in [
        ("ssl_require_client_cert=yes", "ssl_server_trusted"),
        ("ssl_password=$man$x", "plain text"),
        ("ssl_crl_path=crl\nssl_server_trusted=a", "revoked"),
        ("listen=tcp://7243", "a port each"),
    ] {
        refused(MAIN, &format!("{tls}{line}"), 3, cause);
    }
}

#[test]
fn the_http_and_log_keys_are_read() {
    let main = "monitor_listen=http://7300\nhealth_check_listen=127.0.0.1:7301\nlogfile=/l\nlogfile_max_size=1MB\nlogfile_max_count=3";
    let config = clean(&[(MAIN, main)]);
    assert_eq!(config.http, Http::At(addresses(&["0.0.0.0:7300"])[0]));
    assert_eq!(config.health_listen, Some(addresses(&["127.0.0.1:7301"])[0]));
    assert_eq!(
        (config.logfile, config.logfile_max_size, config.logfile_max_count),
        (Some("/l".into()), Some(1 << 20), 3)
    );
    assert_eq!(clean(&[(MAIN, "monitor_listen=off")]).http, Http::Off);
    refused(MAIN, "monitor_listen=https://7300", 1, "HTTPS is not served");
}

#[test]
fn the_abort_list_makes_what_is_missing_stop_the_start() {
    let files = folder(&[(MAIN, "startup_abort_list=CONFIG_FILES, SSL\ngroups=g.conf")]);
    assert!(load(files.path()).unwrap_err().starts_with("g.conf: no such file, and"));
    let files =
        folder(&[(MAIN, "startup_abort_list=transports"), ("transports.conf", "[RV]\ntype=tibrv")]);
    assert!(load(files.path()).unwrap_err().contains("has TRANSPORTS"));
    let files = folder(&[(MAIN, "startup_abort_list=DB_FILES\nstore=data")]);
    let config = load(files.path()).unwrap().0;
    fs::create_dir_all(config.missing_store_folder().unwrap().0).unwrap();
    assert!(config.missing_store_folder().is_none());
    refused(MAIN, "startup_abort_list=FILES", 1, "write one of");
}

#[test]
fn secure_is_inherited_and_a_bridge_makes_its_target_confidential() {
    let topics = ">\nt.> secure\nt.open secure=off\nq.> channel=red\nq.own secure";
    let bridges = "[topic:*.x]\nqueue=copy\n[topic:open.>]\nqueue=plain";
    let (config, warnings) = secured("", &[(TOPICS, topics), (BRIDGES, bridges)]).unwrap();
    assert!(warnings.len() == 1 && warnings[0].starts_with("topics.conf:5: `q.own` is `secure`"));
    assert!(topic(&config, "t.open").unwrap().secure && !topic(&config, "u").unwrap().secure);
    let copy = queue(&config, "copy").unwrap();
    assert!(
        copy.is_confidential && !copy.secure && !queue(&config, "plain").unwrap().is_confidential
    );
    for (text, expected) in [
        ("t.*", (true, true)),
        ("t.a", (true, true)),
        ("q.>", (true, false)),
        ("u.>", (false, false)),
    ] {
        let found = config.catalog.resolve_subscription(&pattern(text)).unwrap();
        assert_eq!((found.has_secure, found.is_secure), expected, "{text}");
    }
}

#[test]
fn a_pinned_topic_keeps_its_channel() {
    let mut config = clean(&[(TOPICS, "a.> channel=red")]);
    assert!(config.catalog.has_same_channels(&clean(&[(TOPICS, "b\na.> channel=red")]).catalog));
    assert!(!config.catalog.has_same_channels(&clean(&[(TOPICS, "a.> channel=blue")]).catalog));
    let pins = [("a.x", Some(1)), ("a.y", None)]
        .map(|(name, pin)| (Destination::topic(name).unwrap(), pin));
    config.catalog.pin_channels(Arc::new(pins.into_iter().collect()));
    assert_eq!(
        ["a.x", "a.y", "a.z"].map(|name| topic(&config, name).unwrap().channel),
        [Some(1), None, Some(0)]
    );
    assert_eq!(
        ["a.y", "a.>"].map(|text| subscription(&config, text).unwrap().1),
        [vec![], vec![0, 1]]
    );
}

#[test]
fn a_listing_tells_own_properties_from_inherited_ones() {
    let config = warned(&[(
        QUEUES,
        "> maxmsgs=9,expiration=120\n*.* exclusive\na.> maxmsgs=5,global,failsafe",
    )])
    .0;
    let rows = config.properties_of(Queue, &pattern("a.>"));
    let rows = rows.iter().map(|row| (row.name, row.value.as_deref(), row.is_inherited));
    let expected = [
        ("expiration", Some("2min"), true),
        ("global", None, false),
        ("maxmsgs", Some("5"), false),
        ("store", Some("$sys.failsafe"), false),
    ];
    assert_eq!(Vec::from_iter(rows), expected);
}

#[test]
fn the_stomp_keys_are_read() {
    let main = "stomp_listen=61614\nstomp_allowed_origins=HTTP://A.example:80/, https://b:8443 *";
    let config = clean(&[(MAIN, main)]);
    assert_eq!(config.stomp_listen, Some(addresses(&["0.0.0.0:61614"])[0]));
    assert_eq!(config.stomp_origins, ["http://a.example", "https://b:8443", "*"]);
    refused(MAIN, "stomp_listen=wss://61614", 1, "without TLS");
    for origin in ["a.example", "https://*.example", "https://a.example/page"] {
        refused(MAIN, &format!("stomp_allowed_origins={origin}"), 1, "origins such as");
    }
}

#[test]
fn a_routes_key_without_its_certificate_is_refused() {
    let routes = "[peer]\nurl = ssl://peer\nssl_private_key = key.pem";
    refused("routes.conf", routes, 3, "needs its certificate");
}
