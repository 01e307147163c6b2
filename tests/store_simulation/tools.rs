//! `ringcast store`, as the real binary on real files.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use ringcast::runtime::DataLock;
use ringcast::store::{Files, Receipt};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::extension::raise_version;
use crate::sample::{self, PRODUCER, queue, read_lane};

const FAILSAFE: &str = "ringcast/sync-msgs.db";

pub struct Output {
    stdout: String,
    stderr: String,
}

impl Output {
    pub fn objects(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| line.parse().unwrap()).collect()
    }

    #[track_caller]
    fn says(&self, part: &str) -> &Self {
        assert!(
            self.stdout.contains(part) || self.stderr.contains(part),
            "no {part:?} in\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }
}

#[track_caller]
pub fn store(arguments: &str, data: &Path, status: i32) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ringcast"));
    let output =
        command.arg("store").args(arguments.split(' ')).arg("--data").arg(data).output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(output.status.code(), Some(status), "{stdout}{stderr}");
    Output { stdout, stderr }
}

/// All that is under `root` but the locks, by relative path.
pub fn files(root: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(root).unwrap().map(Result::unwrap) {
        let name = PathBuf::from(entry.file_name());
        if entry.path().is_dir() {
            found.extend(
                files(&entry.path()).into_iter().map(|(path, bytes)| (name.join(path), bytes)),
            );
        } else if entry.file_name() != "lock" {
            found.insert(name, fs::read(entry.path()).unwrap());
        }
    }
    found
}

fn sample(keeps_index: bool) -> TempDir {
    let data = TempDir::new().unwrap();
    sample::write(data.path());
    for path in files(data.path())
        .into_keys()
        .filter(|path| !keeps_index && path.extension().unwrap() == "index")
    {
        fs::remove_file(data.path().join(path)).unwrap();
    }
    data
}

/// Flips a bit of `text`, and returns its file.
fn damage(data: &Path, text: &str) -> PathBuf {
    let journals =
        files(data).into_iter().filter(|(path, _)| path.extension().unwrap() == "journal");
    let find = |(path, bytes): (PathBuf, Vec<u8>)| {
        Some((memchr::memmem::find(&bytes, text.as_bytes())?, data.join(path), bytes))
    };
    let (offset, path, mut bytes) = journals.into_iter().find_map(find).unwrap();
    bytes[offset] ^= 1;
    fs::write(&path, bytes).unwrap();
    path
}

/// The sequence numbers of the messages that `dump` shows.
fn sequences(data: &Path, status: i32) -> Vec<u64> {
    let sequence = |object: &Value| object["message_id"].as_str()?.rsplit(':').next()?.parse().ok();
    store("dump", data, status).objects().iter().filter_map(sequence).collect()
}

#[test]
fn verify_prints_a_line_a_store_and_changes_nothing() {
    let data = sample(true);
    let before = files(data.path());
    let expected = "$sys.meta: sound, 1 durable\n$sys.failsafe: sound, 5 messages\n$sys.nonfailsafe: sound, 1 message\n";
    assert_eq!(store("verify", data.path(), 0).stdout, expected);
    store("salvage", data.path(), 0).says("$sys.failsafe: sound, left as it is");
    assert!(files(data.path()) == before);
}

#[test]
fn verify_names_the_file_and_offset_of_damage_that_an_index_would_hide() {
    let data = sample(true);
    let records = store("dump --records", data.path(), 0).objects();
    let record = records
        .iter()
        .find(|record| record["store"] == "$sys.failsafe" && record["id"] == 0)
        .unwrap();
    let path = damage(data.path(), "first order");
    let before = files(data.path());
    store("verify", data.path(), 1).says("$sys.failsafe: damaged").says(&format!(
        "{}, offset {} to",
        path.display(),
        record["offset"]
    ));
    assert_eq!(sequences(data.path(), 1), [3, 4, 5, 7, 6]);
    assert!(files(data.path()) == before);
}

#[test]
fn verify_names_a_last_file_that_a_bad_copy_has_cut_short() {
    let data = sample(false);
    let path = data.path().join(FAILSAFE).join("00000002.journal");
    fs::File::options().write(true).open(path).unwrap().set_len(600).unwrap();
    store("verify", data.path(), 1)
        .says("00000002.journal, offset 600 to 4096: the file is cut short");
}

#[test]
fn dump_shows_each_kind_of_record() {
    let records = store("dump --records", sample(false).path(), 0).objects();
    let of_store = records.iter().filter(|record| record["store"] == "$sys.nonfailsafe");
    assert_eq!(
        of_store.map(|record| &record["kind"]).collect::<Vec<_>>(),
        ["lane", "put", "prepare", "commit"]
    );
    let count = records.iter().find(|record| record["kind"] == "count").unwrap();
    assert_eq!(
        (&count["ids"], &count["deliveries"]),
        (&json!({ "first": 0, "count": 1 }), &json!(2))
    );
}

#[test]
fn the_tools_refuse_data_that_is_in_use_or_is_not_there() {
    let data = sample(false);
    let _lock = DataLock::take(&data.path().join("ringcast"), "").unwrap();
    for command in ["verify", "dump", "salvage"] {
        store(command, data.path(), 1).says(&std::process::id().to_string());
        store(command, &data.path().join("typo"), 1).says("is no broker's data directory");
    }
    assert!(!data.path().join("typo").exists());
}

#[test]
fn a_configuration_leads_to_a_store_that_is_kept_elsewhere() {
    let (data, elsewhere, config) = (sample(false), sample(false), TempDir::new().unwrap());
    fs::write(config.path().join("ringcast.conf"), "stores = stores.conf\n").unwrap();
    let file = elsewhere.path().join("sync-msgs.db");
    fs::write(
        config.path().join("stores.conf"),
        format!("[far]\ntype = file\nfile = {}\n", file.display()),
    )
    .unwrap();
    store(&format!("verify --config {}", config.path().display()), data.path(), 0)
        .says("far: sound, 5 messages");
}

#[test]
fn salvage_keeps_the_original_recovers_the_rest_and_lists_what_is_lost() {
    let data = sample(false);
    let path = damage(data.path(), "first order");
    let original = files(&data.path().join(FAILSAFE));
    store("salvage", data.path(), 0)
        .says("$sys.failsafe: salvaged 4 messages")
        .says(&format!("damaged: {}, offset", path.display()))
        .says("lost: any messages with store ids 0 to 0, before ID:0000000000000abc:1");
    assert!(files(&data.path().join("ringcast/before-salvage/sync-msgs.db.1")) == original);
    assert_eq!(store("verify", data.path(), 0).stdout.lines().count(), 3);
    assert_eq!(sequences(data.path(), 0), [3, 4, 5, 7, 6]);

    let recoveries = sample::recover(data.path(), |_| {});
    let has = |sequence| recoveries[1].has_receipt(Receipt { source: PRODUCER, sequence });
    assert!(has(1) && !has(0), "a consumed message must not be taken again, and a lost one must");
    assert_eq!(read_lane(&Files, &mut sample::open(recoveries)[1], &queue("orders")).len(), 2);
}

#[test]
fn salvage_never_keeps_a_part_of_a_long_message() {
    for part in ["long 0;", "long 200;", "long 399;"] {
        let data = sample(false);
        damage(data.path(), part);
        store("salvage", data.path(), 0).says("of queue \"orders\", store ids");
        assert_eq!(sequences(data.path(), 0), [0, 3, 4, 7, 6], "{part}");
    }
}

#[test]
fn salvage_names_a_lost_message_by_the_index() {
    let data = sample(true);
    damage(data.path(), "first order");
    store("salvage", data.path(), 0)
        .says("lost: message ID:0000000000000abc:0 of queue \"orders\"");
    assert!(
        !sample::recover(data.path(), |_| {})[1]
            .has_receipt(Receipt { source: PRODUCER, sequence: 0 })
    );
}

#[test]
fn salvage_loses_nothing_to_a_damaged_header_or_a_foreign_file() {
    let data = sample(false);
    let (first, foreign) = (
        data.path().join(FAILSAFE).join("00000001.journal"),
        data.path().join(FAILSAFE).join("notes.journal"),
    );
    let mut bytes = fs::read(&first).unwrap();
    bytes[0] ^= 1;
    fs::write(first, bytes).unwrap();
    fs::write(foreign, "a shopping list").unwrap();
    store("salvage", data.path(), 0)
        .says("00000001.journal, offset 0 to 512")
        .says("notes.journal");
    assert_eq!(sequences(data.path(), 0), [0, 3, 4, 5, 7, 6]);
}

#[test]
fn salvage_steps_over_a_missing_segment() {
    let data = sample(false);
    fs::remove_file(data.path().join(FAILSAFE).join("00000001.journal")).unwrap();
    store("salvage", data.path(), 0).says("segment 1, which comes before it, is missing");
    assert_eq!(sequences(data.path(), 0), [7, 6]);
}

#[test]
fn messages_whose_queue_or_durable_has_lost_its_name_get_a_new_one() {
    let data = sample(false);
    damage(data.path(), "ledger");
    damage(data.path(), "audit");
    store("salvage", data.path(), 0)
        .says("are now on queue salvaged.")
        .says("now belong to durable salvaged-0000000000000007");
    let objects = store("dump", data.path(), 0).objects();
    assert_eq!(
        objects.iter().filter(|object| object["durable"] == "salvaged-0000000000000007").count(),
        3
    );
    let booked = objects.iter().find(|object| object["body"] == "booked").unwrap();
    assert!(booked["queue"].as_str().unwrap().starts_with("salvaged."));
}

#[test]
fn damage_to_the_version_is_not_taken_for_a_newer_format() {
    let data = sample(false);
    let path = data.path().join(FAILSAFE).join("00000001.journal");
    let mut bytes = fs::read(&path).unwrap();
    bytes[8] ^= 0x40;
    fs::write(path, bytes).unwrap();
    store("salvage", data.path(), 0).says("its header fails its checksum");
    assert_eq!(sequences(data.path(), 0), [0, 3, 4, 5, 7, 6]);
}

#[test]
fn salvage_leaves_a_newer_format_alone() {
    let data = sample(false);
    let path = data.path().join(FAILSAFE).join("00000001.journal");
    let mut bytes = fs::read(&path).unwrap();
    raise_version(&mut bytes);
    fs::write(path, bytes).unwrap();
    let before = files(data.path());
    store("salvage", data.path(), 1).says("has store format 2");
    assert!(files(data.path()) == before);
}
