//! Loading configuration folders: what takes effect, what draws a warning, and what stops a start.
#![cfg(feature = "server")]

use std::fs;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::time::Duration;

use ringcast::Destination;
use ringcast::config::{
    ChannelConfig, Config, Heartbeats, Idle, Io, NONFAILSAFE_STORE, NpSendCheckMode, Prefetch,
    Properties, StoreConfig,
};
use ringcast::destination::Pattern;
use tempfile::TempDir;

const MAIN: &str = "ringcast.conf";
const QUEUES: &str = "queues.conf";
const TOPICS: &str = "topics.conf";
const CHANNELS: &str = "channels.conf";
const STORES: &str = "stores.conf";
const DURABLES: &str = "durables.conf";

/// A folder with multicast on, channels `red` and `blue`, and any name allowed, but for `files`.
fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let channels = "[red]\naddress=239.1.1.1:7000\n[blue]\naddress=239.1.1.2:7000";
    let base = [(MAIN, "multicast=on"), (QUEUES, ">"), (TOPICS, ">"), (CHANNELS, channels)];
    for (name, text) in base.iter().chain(files) {
        fs::write(folder.path().join(name), text).unwrap();
    }
    folder
}

/// The configuration and its warnings, or the errors, with the folder left out of the paths.
fn load(folder: &Path) -> Result<(Config, Vec<String>), String> {
    let shorten = |text: String| text.replace(&format!("{}/", folder.display()), "");
    let loaded = Config::load(folder).map_err(|error| shorten(error.to_string()))?;
    Ok((
        loaded.config,
        loaded.warnings.iter().map(|warning| shorten(warning.to_string())).collect(),
    ))
}

fn warned(files: &[(&str, &str)]) -> (Config, Vec<String>) {
    load(folder(files).path()).unwrap()
}

#[track_caller]
fn clean(files: &[(&str, &str)]) -> Config {
    let (config, warnings) = warned(files);
    assert_eq!(warnings, [""; 0]);
    config
}

/// Asserts that `file` with `text` draws one error, on `line`, that says `cause`.
#[track_caller]
fn refused(file: &str, text: &str, line: usize, cause: &str) {
    let error = load(folder(&[(file, text)]).path()).expect_err(text);
    let is_expected = error.starts_with(&format!("{file}:{line}: ")) && error.contains(cause);
    assert!(is_expected && error.lines().count() == 1, "{text:?} gave: {error}");
}

fn queue(config: &Config, name: &str) -> Option<Properties> {
    config.catalog.resolve(&Destination::queue(name).unwrap())
}

fn topic(config: &Config, name: &str) -> Option<Properties> {
    config.catalog.resolve(&Destination::topic(name).unwrap())
}

fn subscription(config: &Config, pattern: &str) -> Option<(u32, Vec<usize>)> {
    let found = config.catalog.resolve_subscription(&Pattern::new(pattern).unwrap())?;
    Some((found.prefetch, found.channels))
}

fn addresses(texts: &[&str]) -> Vec<SocketAddr> {
    texts.iter().map(|text| text.parse().unwrap()).collect()
}

fn sample(file: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("conf").join(file)).unwrap()
}

/// A sample file without its prose, and with every commented setting in force.
fn spelled_out(file: &str) -> String {
    let text = sample(file);
    let settings = text.lines().filter(|line| !line.starts_with("# "));
    settings.map(|line| format!("{}\n", line.trim_start_matches('#'))).collect()
}

#[test]
fn the_sample_loads_without_a_warning_and_stays_on_loopback() {
    let (config, warnings) = load(&Path::new(env!("CARGO_MANIFEST_DIR")).join("conf")).unwrap();
    assert_eq!(warnings, [""; 0]);
    assert_eq!(config.listen, Config::standalone().listen);
    assert_eq!(config.channels, Config::standalone().channels);
    assert_eq!(topic(&config, "quotes.fx").unwrap().channel, Some(0));
}

#[test]
fn the_settings_that_the_sample_comments_out_are_the_defaults() {
    let as_shipped = clean(&[(MAIN, &sample(MAIN)), (CHANNELS, &sample(CHANNELS))]);
    let in_full = clean(&[(MAIN, &spelled_out(MAIN)), (CHANNELS, &spelled_out(CHANNELS))]);
    assert_eq!(in_full.cores, Some(4));
    let data_dir = as_shipped.data_dir.clone();
    let without_examples = Config { cores: None, processor_ids: Vec::new(), data_dir, ..in_full };
    assert_eq!(format!("{without_examples:?}"), format!("{as_shipped:?}"));
}

#[test]
fn every_key_of_the_main_file_takes_effect() {
    let main = "server = A=B\nlisten = tcp://7300\nlisten = tcp://127.0.0.1:0\n\
                store = \"my data\"\nqueues = q.txt\ncores = 3\nprocessor_ids = 4, 4,0-2\n\
                idle = SPIN\nio = epoll\nnp_send_check_mode = temp_dest\nmax_connections = 9\n\
                max_msg_memory = 2 GB\nmax_client_msg_size = 1MB\n\
                max_subscriber_backlog = 64KB\nhandshake_timeout = 250msec";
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
    assert_eq!(config.channels, []);
}

#[test]
fn zero_lifts_a_limit_and_the_message_size_stops_at_512_mb() {
    let config = clean(&[(MAIN, "max_connections=0\nmax_msg_memory=0\nmax_client_msg_size=0")]);
    assert_eq!((config.max_connections, config.max_msg_memory), (None, u64::MAX));
    assert_eq!(config.max_client_msg_size, 512 << 20);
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
fn an_untidy_ems_folder_loads_with_warnings_that_hold_no_values() {
    let main = "\u{FEFF}; desk 4\r\nSERVER\t\t= DESK-4\r\npassword = s3cret\r\nldap_url =\r\n\
                ft_active = \"\"\r\njre_option = -Da=\"b\r\nmax_conections = 5\r\n\
                max_msg_memory = 1MB\r\nmax_msg_memory = 2MB  # raised\r\nauthorization = Disabled";
    let queues = "a\tSECURE, Prefetch = 7\r\nb secure\r\nfar@DESK-5 global\r\n$sys.admin\r\n";
    let folder =
        folder(&[("tibemsd.conf", main), (QUEUES, queues), (TOPICS, "t channel=gone exclusive")]);
    fs::remove_file(folder.path().join(MAIN)).unwrap();
    let (config, warnings) = load(folder.path()).unwrap();
    assert_eq!((config.server_name.as_str(), config.max_msg_memory), ("DESK-4", 2 << 20));
    assert_eq!(config.listen, addresses(&["0.0.0.0:7222"]));
    assert_eq!(queue(&config, "a").unwrap().prefetch, Prefetch::Messages(7));
    let statics: Vec<_> =
        config.catalog.static_destinations().map(Destination::to_string).collect();
    assert_eq!(statics, ["queue a", "queue b", "topic t"]);
    assert_eq!(
        warnings,
        [
            "tibemsd.conf:3: `password` has no effect in this version",
            "tibemsd.conf:6: unknown key `jre_option` is ignored; it can be removed",
            "tibemsd.conf:7: unknown key `max_conections` is ignored; did you mean \
             `max_connections`?",
            "tibemsd.conf:8: `max_msg_memory` is set again on line 9, and that line wins",
            "queues.conf:1: `secure` has no effect in this version (and on 1 more line)",
            "queues.conf:3: `global` has no effect in this version",
            "queues.conf:3: a routed queue (`name@SERVER`) has no effect in this version",
            "queues.conf:4: `$sys.admin` has no effect; of the `$` names, only `$sys.undelivered`, \
             `$sys.redelivery.delay` and `$TMP$.>` take properties",
            "topics.conf:1: `channel` has no effect while multicast is off, so subscribers are \
             served by TCP; write `multicast = enabled` in the main file to use it",
            "topics.conf:1: `exclusive` is for queues, and has no effect here",
        ]
    );
}

#[test]
fn what_loads_but_is_unlikely_to_be_meant_draws_a_warning() {
    for (file, text, doubt) in [
        (MAIN, "", "listens on every interface"),
        (MAIN, r"store = C:\ems\data", "looks like a Windows path"),
        (TOPICS, "quotes*", "matches only itself"),
        (CHANNELS, "[a]\naddress=239.1.1.1:1", "only root"),
    ] {
        assert!(warned(&[(file, text)]).1[0].contains(doubt), "{text}");
    }
}

#[test]
fn a_folder_means_its_ringcast_conf_before_its_tibemsd_conf() {
    let folder = folder(&[(MAIN, "server=ours"), ("tibemsd.conf", "server=theirs")]);
    assert_eq!(load(folder.path()).unwrap().0.server_name, "ours");
    assert_eq!(load(&folder.path().join("tibemsd.conf")).unwrap().0.server_name, "theirs");
    let error = load(tempfile::tempdir().unwrap().path()).unwrap_err();
    assert!(error.starts_with("ringcast.conf: no such file") && error.contains("tibemsd.conf"));
}

#[test]
fn security_that_cannot_be_given_stops_the_start() {
    refused(MAIN, "authorization = off\nAUTHORIZATION = Enabled", 2, "`authorization` is on");
    refused(MAIN, "authorisation = yes", 1, "`authorization` is on");
    refused(MAIN, "authorization = enabld", 1, "write enabled or disabled");
    refused(MAIN, "\"authorization\" = enabled", 1, "write `name = value`");
    refused(MAIN, "listen = tcp://7222\nlisten = ssl://7243", 2, "no TLS");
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
fn the_errors_of_all_files_are_reported_together_in_order() {
    let folder = folder(&[
        (MAIN, "multicast=on\nio=x\ncores=x"),
        (CHANNELS, "[red]\naddress=x"),
        (QUEUES, "a..b\nc prefetch=x,maxmsgs=x"),
        (TOPICS, "fine channel=red\nd bogus"),
    ]);
    let error = load(folder.path()).unwrap_err();
    let places: Vec<_> = error.lines().map(|line| line.split_once(": ").unwrap().0).collect();
    assert_eq!(
        places.join(" "),
        "ringcast.conf:2 ringcast.conf:3 channels.conf:2 queues.conf:1 queues.conf:2 \
         queues.conf:2 topics.conf:2"
    );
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
fn a_missing_file_allows_any_name_and_an_empty_one_none() {
    let folder = folder(&[(TOPICS, "# nothing")]);
    fs::remove_file(folder.path().join(QUEUES)).unwrap();
    fs::remove_file(folder.path().join(CHANNELS)).unwrap();
    let (config, warnings) = load(folder.path()).unwrap();
    assert!(queue(&config, "any").is_some() && topic(&config, "any").is_none());
    assert!(warnings[0].starts_with("channels.conf: no such file, so nothing is multicast"));
    assert!(warnings[1].starts_with("queues.conf: no such file, so any queue is created"));
    assert!(warnings[2].starts_with("topics.conf: no entries, so clients can use no topic"));
}

#[test]
fn a_file_that_cannot_be_read_is_an_error_and_not_a_missing_file() {
    let folder = folder(&[(MAIN, "topics = sub")]);
    fs::create_dir(folder.path().join("sub")).unwrap();
    fs::File::create(folder.path().join(QUEUES)).unwrap().set_len((32 << 20) + 1).unwrap();
    let error = load(folder.path()).unwrap_err();
    assert!(
        error.contains("queues.conf: cannot read this file: it is larger than 32MB"),
        "{error}"
    );
    assert!(error.contains("sub: cannot read this file: it is a folder"), "{error}");
}

#[test]
fn properties_are_inherited_from_every_matching_pattern_and_own_values_win() {
    let queues = "a.> prefetch=10\na.*.x prefetch=20,exclusive\na.b.x prefetch=1\n\
                  a.c.x prefetch=0\n*.slow prefetch=none\nplain";
    let config = clean(&[(QUEUES, queues)]);
    for (name, prefetch, exclusive, is_static) in [
        ("a.z", Prefetch::Messages(10), false, false),
        ("a.z.x", Prefetch::Messages(20), true, false),
        ("a.b.x", Prefetch::Messages(1), true, true),
        ("a.c.x", Prefetch::Messages(20), true, true),
        ("b.slow", Prefetch::OnDemand, false, false),
        ("a.slow", Prefetch::Messages(10), false, false),
        ("plain", Prefetch::Messages(5), false, true),
    ] {
        let expected =
            Properties { prefetch, exclusive, channel: None, store: NONFAILSAFE_STORE, is_static };
        assert_eq!(queue(&config, name), Some(expected), "{name}");
    }
    assert_eq!(queue(&config, "a"), None);
    assert_eq!(topic(&config, "a.z").unwrap().prefetch, Prefetch::Messages(64));
    assert_eq!(topic(&config, "$sys.monitor.x"), None);
}

#[test]
fn the_last_entry_for_a_name_replaces_the_earlier_one() {
    let (config, warnings) = warned(&[(QUEUES, "a exclusive\na prefetch=9")]);
    let properties = queue(&config, "a").unwrap();
    assert_eq!((properties.exclusive, properties.prefetch), (false, Prefetch::Messages(9)));
    assert_eq!(warnings, ["queues.conf:1: `a` comes again on line 2, and that line wins"]);
}

#[test]
fn a_subscription_spans_the_channels_and_prefetch_of_what_it_overlaps() {
    let topics = "q.> channel=red\nq.odd channel=blue\nq.big.* prefetch=500\n\
                  slow.> prefetch=2\nn.one prefetch=1\nn.two";
    let config = clean(&[(TOPICS, topics)]);
    for (pattern, expected) in [
        (">", Some((500, vec![0, 1]))),
        ("q.*", Some((64, vec![0, 1]))),
        ("q.*.*", Some((500, vec![0]))),
        ("q.odd", Some((64, vec![1]))),
        ("slow.*", Some((2, vec![]))),
        ("*.x", Some((64, vec![0]))),
        ("n.*", Some((64, vec![]))),
        ("n.one", Some((1, vec![]))),
        ("n.*.*", None),
        ("other", None),
        ("$sys.>", Some((64, vec![]))),
    ] {
        assert_eq!(subscription(&config, pattern), expected, "{pattern}");
    }
}

#[test]
fn each_known_property_without_an_effect_says_so() {
    let (on_queues, on_topics) = ("global import=\"a,b\" secure", "export=RV");
    for (file, properties) in [(QUEUES, on_queues), (TOPICS, on_topics)] {
        let names = properties.split(' ').map(|property| property.split('=').next().unwrap());
        let expected: Vec<_> =
            names.map(|name| format!("{file}:1: `{name}` has no effect in this version")).collect();
        assert_eq!(warned(&[(file, &format!("a {properties}"))]).1, expected);
    }
}

#[test]
fn a_bad_destination_line_is_named_with_its_remedy() {
    for (file, text, cause) in [
        (QUEUES, "a.>.b", "at character 3"),
        (QUEUES, "a,exclusive", "a space, then its properties"),
        (QUEUES, "a exclusve", "did you mean `exclusive`?"),
        (QUEUES, "a prefetch", "needs a value"),
        (QUEUES, "a prefetch=1000001", "from 0 to 1000000"),
        (QUEUES, "a maxRedelivery=1", "from 2 to 255"),
        (QUEUES, "a redeliveryDelay=9hour", "to 28800s"),
        (QUEUES, "a expiration=2weeks", "unknown unit"),
        (QUEUES, "a maxbytes=-1", "negative"),
        (QUEUES, "a overflowPolicy=drop", "discardOld"),
        (QUEUES, "a secure=maybe", "enabled or disabled"),
        (TOPICS, "a prefetch=none", "queues only"),
        (TOPICS, "a channel=Red", "defined in channels.conf; did you mean `red`?"),
        (TOPICS, "*.b channel=blue", "overlaps `first.*` of line 1"),
    ] {
        let first = if file == TOPICS { "first.* channel=red" } else { "first" };
        refused(file, &format!("{first}\n{text}"), 2, cause);
    }
}

#[test]
fn every_key_of_a_channel_takes_effect() {
    let channels = "[ full ]\n address=239.1.1.1:7000\n interface=lo\n ttl=0\n priority=-5\n\
                    maxrate=10MB\n maxtime=2\n maxbytes=1MB\n payload=8940\n\
                    [bare]\n address=239.1.1.1:7001\n maxrate=0\n interface=";
    let full = ChannelConfig {
        name: "full".into(),
        group: "239.1.1.1:7000".parse().unwrap(),
        interface: Ipv4Addr::LOCALHOST,
        ttl: 0,
        priority: -5,
        max_rate: Some(10 << 20),
        history_time: Duration::from_secs(2),
        history_bytes: 1 << 20,
        payload_bytes: 8940,
    };
    let bare = ChannelConfig::new("bare", "239.1.1.1:7001".parse().unwrap());
    assert_eq!(clean(&[(CHANNELS, channels)]).channels, [full, bare]);
}

#[test]
fn a_bad_channel_is_named_with_its_remedy() {
    for (text, line, cause) in [
        ("[b]", 3, "has no address"),
        ("[b", 3, "write `[name]`"),
        ("[a]\naddress=239.1.1.2:7000", 3, "line 1 already defines"),
        ("[b]\naddress=239.1.1.1:7000", 4, "`a` already uses"),
        ("[b]\naddress=192.0.2.1:7000", 4, "not a multicast group"),
        ("[b]\naddress=239.1.1.2", 4, "group and a port"),
        ("[b]\naddress=239.1.1.2:0", 4, "fixed port"),
        ("ttl=256", 3, "from 0 to 255"),
        ("priority=6", 3, "from -5 to 5"),
        ("payload=255", 3, "at least 256"),
        ("payload=8941", 3, "at most 8940 bytes"),
        ("interface=no-such", 3, "lo (127.0.0.1)"),
    ] {
        refused(CHANNELS, &format!("[a]\naddress=239.1.1.1:7000\n{text}"), line, cause);
    }
    refused(CHANNELS, "ttl=1", 1, "in no section");
}

#[test]
fn a_hundred_thousand_entries_load_and_resolve() {
    let line = |n| match n % 10 {
        0 => format!("w.*.{n} channel=blue\n"),
        _ => format!("q.{n} prefetch={n}\n"),
    };
    let config = clean(&[(TOPICS, &(0..100_000).map(line).collect::<String>())]);
    assert_eq!(config.catalog.static_destinations().count(), 90_000);
    assert_eq!(topic(&config, "q.77777").unwrap().prefetch, Prefetch::Messages(77_777));
    assert_eq!(topic(&config, "w.x.500").unwrap().channel, Some(1));
    assert_eq!(subscription(&config, ">"), Some((99_999, vec![1])));
}

#[test]
fn a_damaged_file_loads_or_is_refused_by_name_and_never_panics() {
    let mut random = fastrand::Rng::with_seed(7);
    let pieces = ["=", "\"", "“", "[", "]", "\n", " ", ",", ".", ">", "*", "é", "-", "99999", "\0"];
    // `listen` is left out, so that no damaged host name reaches a resolver.
    let samples = [MAIN, QUEUES, TOPICS, CHANNELS]
        .map(|file| (file, spelled_out(file).replace("listen", "unused")));
    let folder = folder(&samples.each_ref().map(|(file, text)| (*file, text.as_str())));
    let mut refusals = 0;
    for _ in 0..1_000 {
        let (file, text) = &samples[random.usize(..samples.len())];
        let mut bytes = text.clone().into_bytes();
        for _ in 0..random.usize(1..4) {
            let start = random.usize(..bytes.len() - 4);
            bytes.splice(
                start..start + random.usize(..4),
                pieces[random.usize(..pieces.len())].bytes(),
            );
        }
        fs::write(folder.path().join(file), bytes).unwrap();
        if let Err(error) = Config::load(folder.path()) {
            assert!(error.errors.iter().all(|error| error.path.starts_with(folder.path())));
            refusals += 1;
        }
        fs::write(folder.path().join(file), text).unwrap();
    }
    assert!((1..1_000).contains(&refusals));
}

#[test]
fn every_key_of_a_store_takes_effect_and_a_built_in_one_keeps_its_other_settings() {
    let stores = "[deep]\ntype=MSTORE\nfile=./a/deep.db\nmode=sync\nfile_minimum=32MB\n\
                  file_truncate=false\nfile_crc=true\n[$sys.failsafe]\nfile=/disk/safe.db";
    let config = clean(&[(MAIN, "stores=s.txt\nmsg_swapping=disabled"), ("s.txt", stores)]);
    let mut expected = StoreConfig::built_in();
    expected[1].file = "/disk/safe.db".into();
    let deep = StoreConfig::new("deep", "a/deep.db", true);
    expected.push(StoreConfig {
        keeps_index: true,
        minimum_bytes: 32 << 20,
        shrinks: false,
        ..deep
    });
    assert_eq!((config.stores, config.msg_swapping), (expected, false));
}

#[test]
fn the_meta_store_stays_synced_and_checksums_stay_on() {
    let (config, warnings) = warned(&[(STORES, "[$sys.meta]\nmode=async\nfile_crc=false")]);
    assert_eq!(config.stores, StoreConfig::built_in());
    assert!(warnings[0].contains("always synced") && warnings[1].contains("always on"));
}

#[test]
fn a_destination_takes_its_own_store_or_else_a_parents() {
    let queues = ">\na.> store=own\na.safe failsafe\na.plain store=$sys.nonfailsafe";
    let config = clean(&[(STORES, "[own]\nfile=own.db"), (QUEUES, queues)]);
    let store =
        |name| config.stores[usize::from(queue(&config, name).unwrap().store)].name.as_str();
    let expected = ["$sys.nonfailsafe", "own", "$sys.failsafe", "$sys.nonfailsafe"];
    assert_eq!(["b", "a.b", "a.safe", "a.plain"].map(store), expected);
}

#[test]
fn durables_are_read_with_their_client_ids() {
    let durables = "a.> one\na.b one ClientID=\"desk 4\",shared\nc two selector=\"x = 1, y\"";
    let (config, warnings) = warned(&[(DURABLES, durables)]);
    let found = config.durables.iter().map(|durable| {
        (durable.pattern.as_str(), &*durable.name, &*durable.client_id, durable.is_shared)
    });
    let expected =
        [("a.>", "one", "", false), ("a.b", "one", "desk 4", true), ("c", "two", "", false)];
    assert_eq!(Vec::from_iter(found), expected);
    assert!(warnings.len() == 1 && warnings[0].contains(":3: `selector` has no effect"));
}

#[test]
fn a_bad_store_or_durable_is_named_with_its_remedy() {
    for (file, text, line, cause) in [
        (STORES, "[a]\nmode=sync", 1, "has no file"),
        (STORES, "[a]\nfile=", 1, "has no file"),
        (STORES, "[a]\nfile=..", 2, "name of a file"),
        (STORES, "[a]\nfile=C:\\ems\\a.db", 2, "Windows path"),
        (STORES, "[a]\nfile=a\nmode=synch", 3, "sync"),
        (STORES, "[a]\nfile=a\ntype=dbstore", 3, "no database store"),
        (STORES, "[a]\ntype=dbstore\ndbstore_driver_url=x", 2, "no database store"),
        (STORES, "[a]\nfile=a\nfile_minimum=lots", 3, "file_minimum"),
        (STORES, "[a]\nfile=a\n[a]\nfile=b", 3, "line 1 already defines"),
        (STORES, "[a]\nfile=./meta.db", 1, "the same `file`"),
        (STORES, "[$sys.other]\nfile=a", 1, "not a built-in store"),
        (QUEUES, "a store=$sys.failsave", 1, "`$sys.failsafe`"),
        (QUEUES, "a store=$sys.meta", 1, "holds no messages"),
        (TOPICS, "a.* failsafe\n*.b store=$sys.nonfailsafe", 2, "give them one store"),
        (DURABLES, "a", 1, "has no name"),
        (DURABLES, "a clientid=desk", 1, "has no name"),
        (DURABLES, "a..b one", 1, "correct the topic"),
        (DURABLES, "a one clientid", 1, "needs a value"),
        (DURABLES, "a one clentid=desk", 1, "`clientid`"),
        (DURABLES, "a one\nb one", 2, "line 1 already defines"),
    ] {
        refused(file, text, line, cause);
    }
}
