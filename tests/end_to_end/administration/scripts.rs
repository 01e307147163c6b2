//! Single commands and scripts, from the command line.

use tempfile::TempDir;

use super::*;

const SETUP: &str = include_str!("../../fixtures/setup.script");

fn objects(stdout: &str) -> Vec<Json> {
    stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn an_ems_script_replays_however_it_was_saved() {
    let windows = format!("\u{FEFF}{}", SETUP.replace("\r\n", "\n").replace('\n', "\r\n"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [SETUP.into(), windows.into_bytes(), utf16] {
        let (broker, folder) = (Setup::new().queues("").start(), TempDir::new().unwrap());
        let path = folder.path().join("setup.script");
        fs::write(&path, bytes).unwrap();
        Process::run(broker.client("admin").arg("--script").arg(path), "").exited(0);

        let admin = Admin::of(&broker);
        assert_eq!(admin.column("show queues >", "name"), "settle.dead settle.in");
        assert_eq!(admin.column("show user clerk", "description"), "Back office");
        assert_eq!(admin.column("showacl user clerk", "rights"), r#"["send","receive"]"#);
        assert_eq!(admin.column("show bridges", "selector"), "state='FAILED'");
    }
}

#[test]
fn a_failure_names_its_line_and_stops_the_script_unless_it_is_ignored() {
    let broker = Setup::new().queues("").start();
    let script = "create queue a\n\n# note\ncreate queue a\nfrobnicate\ncreate queue b\nexit\ncreate queue c";
    let stopped = Process::run(&mut broker.client("admin"), script).exited(1);
    assert_contains(stopped.stderr, "error: stdin:4: ");
    assert_eq!(Admin::of(&broker).column("show queues >", "name"), "a");

    let ignored =
        Process::run(&mut broker.client("admin --ignore --json --script -"), script).exited(0);
    let seen =
        objects(&ignored.stdout).into_iter().map(|it| format!("{} {}", it["line"], it["code"]));
    let expected =
        [r#"1 "already_exists""#, r#"4 "already_exists""#, r#"5 "bad_command""#, "null null"];
    assert_eq!(Vec::from_iter(seen), expected);
    assert_eq!(Admin::of(&broker).column("show queues >", "name"), "a b");
}

#[test]
fn a_script_that_answers_no_keeps_its_queue() {
    let broker = Setup::new().queues("a\nb\nc").start();
    let script = "delete queue a\nyes\ndelete queue b\n\nN\ndelete queue c";
    Process::run(&mut broker.client("admin"), script).exited(0);
    assert_eq!(Admin::of(&broker).column("show queues >", "name"), "b");
}

#[test]
fn connect_changes_the_broker_and_the_user_and_never_falls_back() {
    let (first, second) = (Setup::new().start(), Setup::new().start());
    Admin::of(&second).run("create user clerk password=hunter2");
    let url = &second.url;
    let script = format!(
        "echo on\nconnect\nautocommit off\nwhoami\nconnect {url} clerk hunter2\nwhoami\n\
         connect {url} admin wrong\ncreate queue lost\ncommit"
    );
    let outcome = Process::run(&mut first.client("admin --ignore"), script).exited(0);
    assert_contains(&outcome.stdout, "\nadmin\n");
    assert_contains(&outcome.stdout, "\nclerk\n");
    assert_contains(&outcome.stderr, "> whoami");
    assert_contains(&outcome.stderr, "stdin:8: not connected");
    assert!(!format!("{outcome:?}").contains("hunter2"));
    assert_eq!(Admin::of(&first).column("show queues >", "name"), ">");
}

#[test]
fn a_single_command_takes_its_words_as_the_users_shell_left_them() {
    let broker = Setup::new().queues("work.> secure").start();
    let run = |words: &[&str]| Process::run(broker.client("admin").args(words), "");
    run(&["create", "user", "clerk", "Back \"office\"", "password=it's a, b"]).exited(0);
    let whoami = run(&["--user", "clerk", "--password", "it's a, b", "whoami"]).exited(0);
    assert_eq!(whoami.stdout, "clerk\n");
    assert_contains(run(&["show users"]).exited(0).stdout, "Back \"office\"\n");

    let _consumer = broker.subscribe(from_queue("work.today"));
    let expected = "  Queue Name  SNFGXIBCT  Pre  Rcvrs  Msgs    Size\n  \
                    work.>      +--------   5*      0     0  0.0 KB\n\
                    * work.today  *--------   5*      1     0  0.0 KB\n";
    assert_eq!(run(&["show", "queues", "work.>"]).exited(0).stdout, expected);

    let failed = run(&["--json", "purge", "queue"]).exited(1);
    assert_eq!(objects(&failed.stdout)[0]["code"], "bad_command");
    assert_contains(failed.stderr, "usage: purge queue|topic NAME");
    assert_contains(
        Process::run(&mut ringcast("admin help move"), "").exited(0).stdout,
        "move queue FROM",
    );
}

#[test]
fn a_very_long_listing_arrives_whole() {
    let names = String::from_iter((0..20_000).map(|number| format!("q.{number}\n")));
    let broker = Setup::new().queues(&names).start();
    let table = Process::run(&mut broker.client("admin show queues q.>"), "").exited(0).stdout;
    assert_eq!(table.lines().count(), 20_001);
    let mut closed =
        Process::start_with_stdout(&mut broker.client("admin show queues"), closed_pipe());
    assert_eq!(closed.wait().exited(0).stderr, "");
}
