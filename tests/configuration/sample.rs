//! The sample in conf/, as shipped and damaged.

use std::fs;
use std::path::Path;

use ringcast::config::{Config, Failover, Http, Right};
use ringcast::{Destination, DestinationKind};

use crate::support::{
    ACL, BRIDGES, CHANNELS, DURABLES, GROUPS, MAIN, QUEUES, STORES, TOPICS, USERS, clean, folder,
    load, topic,
};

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
    let (main, channels) = (spelled_out(MAIN), spelled_out(CHANNELS));
    let named = [STORES, DURABLES, BRIDGES, USERS, GROUPS, ACL].map(|file| (file, ""));
    let in_full = clean(&[&named[..], &[(MAIN, &main), (CHANNELS, &channels)]].concat());
    assert_eq!(in_full.cores, Some(4));
    let data_dir = as_shipped.data_dir.clone();
    let without_examples = Config {
        cores: None,
        processor_ids: Vec::new(),
        data_dir,
        tls: None,
        tls_listen: Vec::new(),
        http: Http::Default,
        health_listen: None,
        stomp_listen: None,
        stomp_origins: Vec::new(),
        logfile: None,
        logfile_max_size: None,
        startup_aborts: Default::default(),
        failover: Failover { partner: None, ..in_full.failover },
        ..in_full
    };
    assert_eq!(format!("{without_examples:?}"), format!("{as_shipped:?}"));
}

#[test]
fn a_damaged_file_loads_or_is_refused_by_name_and_never_panics() {
    let mut random = fastrand::Rng::with_seed(7);
    let pieces = ["=", "\"", "“", "[", "]", "\n", " ", ",", ".", ">", "*", "é", "-", "99999", "\0"];
    // `listen` is left out, so that no damaged host name reaches a resolver.
    let samples = [MAIN, STORES, QUEUES, TOPICS, CHANNELS, BRIDGES, DURABLES, USERS, GROUPS, ACL]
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
fn the_examples_that_the_sample_comments_out_load() {
    let files = [QUEUES, TOPICS, BRIDGES, DURABLES, USERS, GROUPS, ACL]
        .map(|file| (file, spelled_out(file)));
    let mut files = Vec::from(files.each_ref().map(|(file, text)| (*file, text.as_str())));
    let channels = sample(CHANNELS);
    files.push((CHANNELS, &channels));
    let config = clean(&files);
    assert!(config.access.allows("desk", Right::Send, DestinationKind::Queue, "orders.fx"));
    assert!(config.durables[0].selector.is_some());
    assert_eq!(config.catalog.bridges(&Destination::topic("trades.fx").unwrap()).len(), 2);
}
