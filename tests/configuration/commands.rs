//! `ringcast check` and `ringcast passwd`.

use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;

use ringcast::config::Folder;
use serde_json::{Value, json};

use crate::support::{MAIN, USERS, contents, ems_folder, folder, load, text};

/// The exit status, stdout and stderr.
fn run(arguments: &str, folder: &Path, input: &str) -> (i32, String, String) {
    let mut stdin = tempfile::tempfile().unwrap();
    stdin.write_all(input.as_bytes()).and_then(|()| stdin.rewind()).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_ringcast"));
    let output =
        command.args(arguments.split(' ')).current_dir(folder).stdin(stdin).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    (output.status.code().unwrap(), stdout, stderr)
}

#[test]
fn check_reports_on_an_ems_folder_and_leaves_it_alone() {
    let folder = ems_folder();
    let before = contents(folder.path());
    let (status, report, _) = run("check --config .", folder.path(), "");
    assert_eq!(status, 0);
    for part in ["server = FLOOR-A", "`jre_option` is ignored", "new password\n  legacy\n"] {
        assert!(report.contains(part), "{part} in {report}");
    }
    let (_, json, _) = run("check --config . --json", folder.path(), "");
    assert!(!(report + &json).contains("-example"));
    let report: Value = serde_json::from_str(&json).unwrap();
    assert_eq!(
        report["logins"],
        json!({"locked": ["legacy"], "plain": ["desk", "risk"], "empty": ["admin", "guest"]})
    );
    assert_eq!(contents(folder.path()), before);
}

#[test]
fn check_looks_up_no_host_and_shows_no_password() {
    let main = "listen=tcp://broker.invalid\nssl_password=s3cret\npassword=s3cret\nrouting=on";
    let (status, report, _) = run("check --config .", folder(&[(MAIN, main)]).path(), "");
    assert!(status == 0 && report.contains("listen = tcp://broker.invalid"), "{report}");
    assert!(!report.contains("s3cret") && report.contains("routing = on"), "{report}");
}

#[test]
fn check_fails_on_an_error_and_says_where() {
    let (status, json, stderr) =
        run("check --config . --json", folder(&[(MAIN, "\ncores=0")]).path(), "");
    assert!(status == 1 && stderr.contains("ringcast.conf:2: bad value"));
    assert_eq!(serde_json::from_str::<Value>(&json).unwrap()["errors"][0]["line"], 2);
}

#[test]
fn passwd_unlocks_a_login_and_keeps_the_rest_of_its_line() {
    let folder = ems_folder();
    let before = contents(folder.path());
    for (arguments, input) in [("legacy", "\n"), ("nobody", "x\n"), ("legacy", &"x".repeat(2_000))]
    {
        assert_eq!(
            run(&format!("passwd --config tibemsd.conf {arguments}"), folder.path(), input).0,
            1
        );
    }
    assert_eq!(contents(folder.path()), before);
    assert_eq!(run("passwd --config tibemsd.conf legacy", folder.path(), " a:b #c\r\n").0, 0);
    let access = load(folder.path()).unwrap().0.access;
    let user = access.user("legacy").unwrap();
    assert!(user.password.verify(" a:b #c") && !text(&folder, USERS).contains("a:b"));
    assert_eq!(user.description, "Moved from the old server");
}

#[test]
fn passwd_gives_the_admin_of_a_data_directory_its_line() {
    let data = tempfile::tempdir().unwrap();
    assert_eq!(run("passwd admin", data.path(), "").0, 2);
    assert_eq!(run("passwd --data . admin", data.path(), "sesame").0, 0);
    let access = Folder::in_data_dir(data.path()).unwrap().1.config.access;
    assert!(access.user("admin").unwrap().password.verify("sesame"));
}
