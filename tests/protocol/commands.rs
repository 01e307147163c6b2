//! What the commands make of their flags, before any broker has a say.

use std::io::ErrorKind;
use std::net::TcpListener;
use std::process::{Command, Stdio};

use ringcast::wire::ClientFrame;

use crate::script::Script;

#[test]
fn wrong_usage_exits_2_with_its_cause_and_makes_no_connection() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    for (arguments, cause) in [
        ("send --queue q --priority 10 x", "--priority"),
        ("send --queue q --ttl soon x", "--ttl"),
        ("send --queue q --property a-b=1 x", "character 2"),
        ("send --queue q --property JMS_TIBCO_SENDER=me x", "only the broker"),
        ("receive --queue q --selector a==1", "position"),
        ("receive --topic t --browse", "--browse"),
        ("receive --queue q --snapshot", "--snapshot"),
        ("receive --queue q --no-local", "--no-local"),
        ("receive --topic t --shared", "--shared NAME"),
        ("receive --topic t --shared a --durable b", "--shared NAME"),
        ("receive --topic t --shared a --ack none", "must acknowledge"),
        ("request x", "--queue"),
        ("perf --prefetch 9", "--queue"),
        ("perf --topic t --prefetch 9", "--prefetch"),
        ("reply --queue q --selector (", "position"),
    ] {
        let output = Command::new(env!("CARGO_BIN_EXE_ringcast"))
            .args(arguments.split(' '))
            .env("RINGCAST_SERVER", format!("tcp://{}", listener.local_addr().unwrap()))
            .output()
            .unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && stderr.contains(cause), "{arguments}: {stderr}");
    }
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn a_flag_for_the_password_wins_over_either_variable() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "filed\n").unwrap();
    let path = file.path().to_str().unwrap();
    for (flags, variable, expected) in [
        (["--password", "typed"], ("RINGCAST_PASSWORD_FILE", path), "typed"),
        (["--password-file", path], ("RINGCAST_PASSWORD", "inherited"), "filed"),
        (["--user", "ann"], ("RINGCAST_PASSWORD_FILE", path), "filed"),
    ] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut stats = Command::new(env!("CARGO_BIN_EXE_ringcast"))
            .args(["stats", "--server", &listener.local_addr().unwrap().to_string()])
            .args(flags)
            .env_clear()
            .envs([variable])
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let password = Script::accept(&listener).expect(|frame| match frame {
            ClientFrame::Hello(hello) => Some(hello.password.to_owned()),
            _ => None,
        });
        stats.wait().unwrap();
        assert_eq!(password, expected, "{flags:?}");
    }
}
