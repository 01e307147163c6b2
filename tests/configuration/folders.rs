//! Finding the files of a folder, and reporting on them together.

use std::fs;

use ringcast::Destination;
use ringcast::config::Prefetch;

use crate::support::{
    CHANNELS, MAIN, QUEUES, TOPICS, addresses, folder, load, queue, topic, warned,
};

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
            "tibemsd.conf:3: `password` has no effect while routing is off",
            "tibemsd.conf:6: unknown key `jre_option` is ignored; it can be removed",
            "tibemsd.conf:7: unknown key `max_conections` is ignored; did you mean \
             `max_connections`?",
            "tibemsd.conf:8: `max_msg_memory` is set again on line 9, and that line wins",
            "queues.conf:1: `secure` has no effect while authorization is off; write \
             `authorization = enabled` in the main file to use it (and on 1 more line)",
            "queues.conf:3: `global` has no effect while routing is off; write \
             `routing = enabled` in the main file to use it",
            "queues.conf:3: a routed queue has no effect while routing is off; write \
             `routing = enabled` in the main file to use it",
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
fn a_sound_factory_draws_no_warning() {
    let config =
        crate::support::clean(&[("factories.conf", "[cf]\ntype = generic\nurl = tcp://7222")]);
    assert_eq!(config.factories[0].name, "cf");
}
