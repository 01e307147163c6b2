//! The interactive shell, on a pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Child;
use std::sync::{Arc, Mutex};
use std::thread;

use rustix::fs::{Mode, OFlags};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use tempfile::TempDir;

use super::*;

struct Terminal {
    shell: Child,
    keyboard: File,
    /// What has come since the last wait.
    screen: Arc<Mutex<String>>,
}

impl Terminal {
    fn open(broker: &Broker, state: &Path) -> Self {
        let master =
            openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let slave = rustix::fs::open(ptsname(&master, []).unwrap(), flags, Mode::empty()).unwrap();
        let end = || slave.try_clone().unwrap();
        let mut command = broker.client("admin");
        command.env("XDG_STATE_HOME", state).env("TERM", "xterm");
        let shell = command.stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();

        let (keyboard, screen) = (File::from(master), Arc::new(Mutex::new(String::new())));
        let (mut display, shown) = (keyboard.try_clone().unwrap(), screen.clone());
        thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = display.read(&mut buffer) {
                shown.lock().unwrap().push_str(&String::from_utf8_lossy(&buffer[..length]));
            }
        });
        Self { shell, keyboard, screen }
    }

    /// Types `keys`, and waits for each of `parts` in turn.
    #[track_caller]
    fn enter(&mut self, keys: &str, parts: &[&str]) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        for part in parts {
            wait_until(&format!("the screen shows {part:?}"), || {
                let mut screen = self.screen.lock().unwrap();
                screen
                    .find(part)
                    .map(|start| screen.replace_range(..start + part.len(), ""))
                    .is_some()
            });
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.shell.kill();
        let _ = self.shell.wait();
    }
}

#[test]
fn the_shell_completes_asks_before_it_deletes_and_remembers_all_but_passwords() {
    let (broker, state) = (Setup::new().queues("orders.in").start(), TempDir::new().unwrap());
    let prompt = &format!("{}> ", broker.url);
    let mut terminal = Terminal::open(&broker, state.path());
    terminal.enter("", &[prompt]);
    terminal.enter("dele\tq\tor\t\r", &["delete queue orders.in: are you sure"]);
    terminal.enter("no\r", &["Nothing was done", prompt]);
    terminal.enter("\u{1b}[A\r", &["are you sure"]);
    terminal.enter("y\r", &["Deleted queue orders.in", prompt]);
    terminal.enter("create user clerk password=hunter2\r", &["Created user", prompt]);
    terminal.enter("set pasword clerk hunter2\r", &["did you mean `password`?", prompt]);
    terminal.enter("\u{4}", &[]);
    wait_until("the shell ends", || terminal.shell.try_wait().unwrap().is_some());

    let history = fs::read_to_string(state.path().join("ringcast/admin_history")).unwrap();
    assert!(
        history.contains("delete queue orders.in") && !history.contains("hunter2"),
        "{history}"
    );
}
