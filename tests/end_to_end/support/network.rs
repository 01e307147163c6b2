//! Runs a test again inside namespaces, so that its multicast reaches no real network, and the
//! disk that it fills is no real one.

use std::fs::File;
use std::os::fd::AsFd;
use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;
use std::{env, thread};

use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
use tempfile::TempDir;

use super::{Broker, Process, Setup, note_skip, test_name};

const LAN_TOOL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tools/lan");
/// Set for the second run of a test.
const IS_INSIDE: &str = "RINGCAST_TEST_IS_IN_NAMESPACE";

/// Runs `test` where there is only a loopback interface.
pub fn in_loopback_namespace(test: impl FnOnce()) {
    if is_inside(&["unshare", "-rn", "--"], network_obstacle) {
        run("ip link set lo up", "");
        test();
    }
}

/// Runs `test` with the path of an empty file system of this size.
pub fn on_small_disk(megabytes: u32, test: impl FnOnce(&Path)) {
    let obstacle = || failure_of("unshare", "-rm -- mount -t tmpfs none /tmp");
    if is_inside(&["unshare", "-rm", "--"], obstacle) {
        let folder = TempDir::new().unwrap();
        let (size, path) = (format!("size={megabytes}m"), folder.path());
        Process::run(
            Command::new("mount").args(["-t", "tmpfs", "-o", &size, "none"]).arg(path),
            "",
        )
        .exited(0);
        test(path);
        Process::run(Command::new("umount").arg(path), "").exited(0);
    }
}

/// The hosts that `tools/lan` has made. The test itself stands at their bridge.
pub struct Lan {
    namespaces: Vec<File>,
}

impl Lan {
    pub fn run(hosts: usize, test: impl FnOnce(&Self)) {
        if is_inside(&[LAN_TOOL, "run", &hosts.to_string(), "--"], network_obstacle) {
            let holders = env::var("RINGCAST_LAN_HOSTS").unwrap();
            let open = |holder| File::open(format!("/proc/{holder}/ns/net")).unwrap();
            test(&Self { namespaces: holders.split(' ').map(open).collect() });
        }
    }

    /// Sockets, threads and processes that `act` makes belong to `host`, and stay there.
    pub fn on<T: Send>(&self, host: usize, act: impl FnOnce() -> T + Send) -> T {
        let namespace = self.namespaces[host - 1].as_fd();
        thread::scope(|scope| {
            let visit = scope.spawn(|| {
                move_into_link_name_space(namespace, Some(LinkNameSpaceType::Network)).unwrap();
                act()
            });
            visit.join().unwrap()
        })
    }

    /// Starts a broker on host 1.
    pub fn serve(&self, setup: Setup) -> Broker {
        self.on(1, || setup.listen("tcp://10.77.0.1:0").start())
    }

    /// Runs a blank-separated command on `host`, and returns its stdout.
    pub fn exec(&self, host: usize, command: &str) -> String {
        self.on(host, || run(command, ""))
    }

    /// Drops this share of the UDP that reaches `host`.
    pub fn set_loss(&self, host: usize, percent: u32) {
        let arguments = ["loss", &host.to_string(), &percent.to_string()];
        Process::run(Command::new(LAN_TOOL).args(arguments), "").exited(0);
    }

    /// Adds nftables rules for the UDP at a `hook` of `host`.
    pub fn filter(&self, host: usize, hook: &str, rules: &[&str]) {
        let rules: String = rules.iter().map(|rule| format!("meta l4proto udp {rule}\n")).collect();
        let chain = format!("chain {hook} {{\ntype filter hook {hook} priority 0\n{rules}}}");
        self.on(host, || run("nft -f -", &format!("table ip test {{\n{chain}\n}}\n")));
    }

    /// How many packets each of the host's rules with a `counter` has matched.
    pub fn matches(&self, host: usize) -> Vec<u64> {
        let table = self.exec(host, "nft list table ip test");
        let first_number = |rest: &str| rest.split(' ').next().unwrap().parse().unwrap();
        table.split("counter packets ").skip(1).map(first_number).collect()
    }
}

fn run(command: &str, input: &str) -> String {
    let words: Vec<_> = command.split_whitespace().collect();
    Process::run(Command::new(words[0]).args(&words[1..]), input).exited(0).stdout
}

/// In the second run, returns true. In the first, makes the second under `wrapper` and judges it.
fn is_inside(wrapper: &[&str], obstacle: fn() -> Option<String>) -> bool {
    if env::var_os(IS_INSIDE).is_some() {
        return true;
    }
    if let Some(obstacle) = obstacle() {
        let is_required = env::var("RINGCAST_REQUIRE_NAMESPACES").is_ok_and(|value| value == "1");
        assert!(!is_required, "namespaces are required, but: {obstacle}");
        note_skip(&obstacle);
        return false;
    }
    // Debian leaves ip and nft off an ordinary user's path.
    let path = format!("{}:/usr/sbin:/sbin", env::var("PATH").unwrap());
    let mut command = Command::new(wrapper[0]);
    command.args(&wrapper[1..]).arg(env::current_exe().unwrap());
    command.args(["--exact", &test_name(), "--nocapture", "--color=never"]);
    let output = command.env(IS_INSIDE, "1").env("PATH", path).output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && said.contains(" 1 passed"), "in the namespace:\n{said}");
    false
}

/// Why this host cannot make a test LAN with loss, if it cannot.
fn network_obstacle() -> Option<String> {
    static OBSTACLE: OnceLock<Option<String>> = OnceLock::new();
    OBSTACLE.get_or_init(|| failure_of(LAN_TOOL, "run 1 --loss 1 -- true")).clone()
}

fn failure_of(program: &str, arguments: &str) -> Option<String> {
    match Command::new(program).args(arguments.split(' ')).output() {
        Ok(output) if output.status.success() => None,
        Ok(output) => Some(String::from_utf8_lossy(&output.stderr).trim().to_owned()),
        Err(error) => Some(format!("cannot run {program}: {error}")),
    }
}
