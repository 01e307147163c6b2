//! The keys of the main file.

use std::time::Duration;

use ringcast::Idle;
use ringcast::config::{Heartbeats, Io, NpSendCheckMode};

use crate::support::{MAIN, addresses, clean, folder, load, queue, refused, warned};

#[test]
fn every_key_of_the_main_file_takes_effect() {
    let main = "server = A=B\nlisten = tcp://7300\nlisten = tcp://127.0.0.1:0\n\
                store = \"my data\"\nqueues = q.txt\ncores = 3\nprocessor_ids = 4, 4,0-2\n\
                idle = SPIN\nio = epoll\nnp_send_check_mode = temp_dest\nmax_connections = 9\n\
                max_msg_memory = 2 GB\nmax_client_msg_size = 1MB\n\
                max_subscriber_backlog = 64KB\nhandshake_timeout = 250msec\n\
                flow_control = enable\nmax_destinations_per_core = 50";
    let folder = folder(&[(MAIN, main), ("q.txt", "only")]);
    let (config, warnings) = load(folder.path()).unwrap();
    assert_eq!(warnings, [""; 0]);
    assert_eq!(config.server_name, "A=B");
    assert_eq!(config.listen, addresses(&["0.0.0.0:7300", "127.0.0.1:0"]));
    assert_eq!(config.data_dir, folder.path().join("my data"));
    assert!(queue(&config, "only").is_some() && queue(&config, "other").is_none());
    assert_eq!((config.cores, &config.processor_ids[..]), (Some(3), &[4, 4, 0, 1, 2][..]));
    assert_eq!((config.idle, config.io), (Idle::Spin, Io::Epoll));
    assert_eq!(config.npsend_check_mode, NpSendCheckMode::TempDest);
    assert_eq!((config.max_connections, config.max_msg_memory), (Some(9), 2 << 30));
    assert_eq!((config.max_client_msg_size, config.max_subscriber_backlog), (1 << 20, 64 << 10));
    assert_eq!(config.handshake_timeout, Duration::from_millis(250));
    assert_eq!((config.flow_control, config.max_destinations_per_core), (true, 50));
    assert_eq!(config.channels, []);
}

#[test]
fn zero_lifts_a_limit_and_the_message_size_stops_at_512_mb() {
    let config = clean(&[(MAIN, "max_connections=0\nmax_msg_memory=0\nmax_client_msg_size=0")]);
    assert_eq!((config.max_connections, config.max_msg_memory), (None, u64::MAX));
    assert_eq!(config.max_client_msg_size, 512 << 20);
    assert_eq!(config.max_destinations_per_core, 1_000_000);
    let config = clean(&[(MAIN, "max_destinations_per_core=0")]);
    assert_eq!(config.max_destinations_per_core, usize::MAX);
    let (config, warnings) = warned(&[(MAIN, "max_client_msg_size=2GB")]);
    assert_eq!(config.max_client_msg_size, 512 << 20);
    assert!(warnings[0].contains("lowered to 512MB"));
}

#[test]
fn an_address_is_bound_only_once() {
    let main = "listen=tcp://127.0.0.1:7300\nlisten=tcp://7300\nlisten=tcp://7300\nlisten=";
    assert_eq!(warned(&[(MAIN, main)]).0.listen, addresses(&["0.0.0.0:7300"]));
}

#[test]
fn security_that_cannot_be_given_stops_the_start() {
    refused(MAIN, "authorization = enabld", 1, "write enabled or disabled");
    refused(MAIN, "\"authorization\" = enabled", 1, "write `name = value`");
    refused(MAIN, "listen = tcp://7222\nlisten = ssl://7243", 2, "needs a certificate");
}

#[test]
fn a_bad_line_of_the_main_file_is_named_with_its_remedy() {
    for (text, cause) in [
        ("password s3cret", "starts `password`; write `name = value`"),
        ("cores = 0", "from 1 to 255"),
        ("cores = 256", "from 1 to 255"),
        ("idle = busy", "adaptive, spin, sleep"),
        ("processor_ids = 3-1", "such as 0,2,4-7"),
        ("processor_ids = 0-255", "at most 255"),
        ("max_connections = 10,000", "plain digits"),
        ("max_msg_memory = lots", "such as 64 or 512MB"),
        ("max_subscriber_backlog = 63KB", "at least 64KB"),
        ("handshake_timeout = 0", "from 10ms"),
        ("client_heartbeat_server = 1msec", "from 10ms"),
        ("store = \"data", "quote is not closed"),
    ] {
        refused(MAIN, &format!("# first\n\n{text}"), 3, cause);
    }
}

#[test]
fn the_unset_half_of_a_heartbeat_pair_follows_the_other() {
    let millis = |millis| Some(Duration::from_millis(millis));
    let heartbeats = |main| clean(&[(MAIN, main)]).heartbeats;
    assert_eq!(heartbeats("server=a").client_timeout, millis(17_500));
    assert_eq!(
        heartbeats("client_heartbeat_server=200msec\nclient_timeout_server_connection=7"),
        Heartbeats {
            client_interval: millis(200),
            client_timeout: millis(700),
            broker_interval: millis(2_000),
            broker_timeout: millis(7_000),
        }
    );
    assert_eq!(
        heartbeats("server_timeout_client_connection=0\nserver_heartbeat_client=0"),
        Heartbeats {
            client_interval: None,
            client_timeout: None,
            broker_interval: None,
            broker_timeout: None
        }
    );
}

#[test]
fn a_timeout_needs_a_heartbeat_that_can_meet_it() {
    refused(MAIN, "client_heartbeat_server=0\nserver_timeout_client_connection=9", 2, "is off");
    refused(MAIN, "server_heartbeat_client=9\nclient_timeout_server_connection=9", 2, "dropped");
    let (_, warnings) =
        warned(&[(MAIN, "server_heartbeat_client=8\nclient_timeout_server_connection=9")]);
    assert!(warnings[0].contains("one late heartbeat"));
}

#[test]
fn a_partner_that_is_no_url_draws_a_warning() {
    let (config, warnings) = warned(&[(MAIN, "ft_active = tcp://second:72x2")]);
    assert!(config.failover.partner.is_some());
    assert!(matches!(&warnings[..], [only] if only.contains("the port is not")), "{warnings:?}");
}
