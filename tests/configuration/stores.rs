//! stores.conf, and the store of each destination.

use ringcast::config::StoreConfig;

use crate::support::{MAIN, QUEUES, STORES, TOPICS, clean, queue, refused, warned};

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
fn a_database_store_takes_either_form_of_url_and_never_shows_its_password() {
    let stores = "[$sys.nonfailsafe]\ntype=dbstore\nmode=async\nfile=a.db\n\
                  dbstore_driver_url=postgres://ems:hush@one,two:6432/db?tcpKeepAlive=hush\n\
                  [own]\ntype=dbstore\ndbstore_driver_username=ems\ndbstore_driver_password=hush\n\
                  dbstore_driver_url=jdbc:postgresql://[::1]/db?currentSchema=west&ssl=true";
    let (config, warnings) = warned(&[(STORES, stores)]);
    let addresses = Vec::from_iter(config.databases().iter().map(|it| it.address.clone()));
    let expected =
        ["postgresql://[::1]:5432/db?currentSchema=west", "postgresql://one:5432,two:6432/db"];
    assert_eq!(addresses, expected);
    assert!(config.stores[2].is_failsafe && config.stores[2].kind() == "dbstore");
    for (warning, part) in
        ["always synced", "`file` has no effect", "tcpKeepAlive"].iter().enumerate()
    {
        assert!(warnings[warning].contains(part), "{warnings:?}");
    }
    assert!(!format!("{config:?} {warnings:?}").contains("hush"));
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
fn a_bad_store_is_named_with_its_remedy() {
    for (file, text, line, cause) in [
        (STORES, "[a]\nmode=sync", 1, "has no file"),
        (STORES, "[a]\nfile=", 1, "has no file"),
        (STORES, "[a]\nfile=..", 2, "name of a file"),
        (STORES, "[a]\nfile=C:\\ems\\a.db", 2, "Windows path"),
        (STORES, "[a]\nfile=a\nmode=synch", 3, "sync"),
        (STORES, "[a]\ntype=dbstore", 1, "has no database"),
        (STORES, "[a]\ntype=dbstore\ndbstore_driver_url=jdbc:oracle:thin:a", 3, "only PostgreSQL"),
        (STORES, "[a]\ntype=dbstore\ndbstore_driver_url=postgres://u@h", 3, "and a database"),
        (STORES, "[a]\ntype=dbstore\ndbstore_driver_url=postgres://h/d", 3, "names no user"),
        (STORES, "[a]\ntype=dbstore\ndbstore_driver_url=postgres://u@h:x/d", 3, "`port`"),
        (
            STORES,
            "[a]\ntype=dbstore\ndbstore_driver_url=postgres://u@h/d?sslmode=1",
            3,
            "verify-ca",
        ),
        (STORES, "[a/b]\ntype=dbstore\ndbstore_driver_url=postgres://u@h/d", 1, "like a path"),
        (STORES, "[a]\nfile=a\nfile_minimum=lots", 3, "file_minimum"),
        (STORES, "[a]\nfile=a\n[a]\nfile=b", 3, "line 1 already defines"),
        (STORES, "[a]\nfile=./meta.db", 1, "the same `file`"),
        (STORES, "[$sys.other]\nfile=a", 1, "not a built-in store"),
        (QUEUES, "a store=$sys.failsave", 1, "`$sys.failsafe`"),
        (QUEUES, "a store=$sys.meta", 1, "holds no messages"),
        (TOPICS, "a.* failsafe\n*.b store=$sys.nonfailsafe", 2, "give them one store"),
    ] {
        refused(file, text, line, cause);
    }
}

#[test]
fn a_password_that_is_not_encoded_is_never_quoted() {
    let store = |url| format!("[a]\ntype=dbstore\ndbstore_driver_url=postgres://{url}");
    for url in [
        "u:p@ssW0RD@h/d",
        "u@h/d;password=W0RD",
        "u@h/d?password=ab&W0RD",
        "h/d?user=u;password=W0RD",
    ] {
        refused(STORES, &store(url), 3, "it is malformed; percent-encode");
    }
    let (_, warnings) = warned(&[(STORES, &store("u@h/d?password=ab&W0RD=1"))]);
    assert!(warnings[0].contains("parameter after `password` is ignored"), "{warnings:?}");
}
