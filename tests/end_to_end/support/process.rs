//! A child process whose output can be waited for, and which does not outlive its test.

use std::collections::BTreeMap;
use std::io::{self, PipeWriter, Read, Write};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use rustix::process::{Pid, Signal, kill_process};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use super::wait_until;

/// The binary under test, with these blank-separated arguments.
pub fn ringcast(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ringcast"));
    command.args(arguments.split_whitespace());
    for name in ["SERVER", "USER", "PASSWORD", "PASSWORD_FILE", "CA", "CERT", "KEY"] {
        command.env_remove(format!("RINGCAST_{name}"));
    }
    command.env_remove("NOTIFY_SOCKET");
    command
}

pub struct Process {
    child: Child,
    stdout: Transcript,
    stderr: Transcript,
}

#[derive(Debug)]
pub struct Outcome {
    /// `None` if a signal ended the process.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn exited(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "stderr:\n{}", self.stderr);
        self
    }
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        Self::start_with_stdout(command, Stdio::piped())
    }

    pub fn start_with_stdout(command: &mut Command, stdout: impl Into<Stdio>) -> Self {
        command.stdin(Stdio::piped()).stdout(stdout).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
        Self { child, stdout: Transcript::of(stdout), stderr: Transcript::of(stderr) }
    }

    /// Runs `command` to its end, with `input` as its stdin.
    #[track_caller]
    pub fn run(command: &mut Command, input: impl Into<Vec<u8>>) -> Outcome {
        let mut process = Self::start(command);
        let (mut stdin, input) = (process.take_stdin(), input.into());
        // A command may rightly stop before it has read everything.
        thread::spawn(move || drop(stdin.write_all(&input)));
        process.wait()
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn take_stdin(&mut self) -> ChildStdin {
        self.child.stdin.take().unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn stdout(&self) -> String {
        self.stdout.text()
    }

    pub fn stderr(&self) -> String {
        self.stderr.text()
    }

    /// Waits for a whole line of stderr that contains `part`, and returns it.
    #[track_caller]
    pub fn await_line(&self, part: &str) -> String {
        let find = || {
            let is_wanted = |line: &&str| line.contains(part) && line.ends_with('\n');
            self.stderr().split_inclusive('\n').find(is_wanted).map(|line| line.trim().to_owned())
        };
        wait_until(&format!("stderr has {part:?}"), || self.stderr.has_ended() || find().is_some());
        find().unwrap_or_else(|| panic!("the process ended without saying {part:?}"))
    }

    #[track_caller]
    pub fn wait(&mut self) -> Outcome {
        wait_until("the process exits", || {
            self.child.try_wait().unwrap().is_some()
                && self.stdout.has_ended()
                && self.stderr.has_ended()
        });
        let status = self.child.wait().unwrap().code();
        Outcome { status, stdout: self.stdout(), stderr: self.stderr() }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if thread::panicking() {
            println!("--- stderr of process {}\n{}", self.id(), self.stderr());
        } else {
            assert!(!self.stderr().contains("panicked"), "{}", self.stderr());
        }
    }
}

/// All that has come through a pipe so far.
struct Transcript {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Transcript {
    fn of(pipe: Option<impl Read + Send + 'static>) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let written = bytes.clone();
        let reader = thread::spawn(move || {
            let Some(mut pipe) = pipe else { return };
            let mut buffer = vec![0; 64 * 1024];
            while let Ok(length @ 1..) = pipe.read(&mut buffer) {
                written.lock().unwrap().extend_from_slice(&buffer[..length]);
            }
        });
        Self { bytes, reader }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().unwrap()).into_owned()
    }

    fn has_ended(&self) -> bool {
        self.reader.is_finished()
    }
}

/// A pipe whose reader has gone.
pub fn closed_pipe() -> PipeWriter {
    let (reader, mut writer) = io::pipe().unwrap();
    drop(reader);
    // A child that another test is starting holds a copy of the reader until it execs.
    wait_until("the pipe is closed", || writer.write(&[0]).is_err());
    writer
}

/// Processes that `act` starts get `errno` from this system call.
pub fn with_failing_call<T: Send>(call: i64, errno: i32, act: impl FnOnce() -> T + Send) -> T {
    let rules = BTreeMap::from([(call, Vec::new())]);
    let (fail, architecture) = (SeccompAction::Errno(errno as u32), std::env::consts::ARCH);
    let filter =
        SeccompFilter::new(rules, SeccompAction::Allow, fail, architecture.try_into().unwrap());
    let program = BpfProgram::try_from(filter.unwrap()).unwrap();
    // A filter stays with the thread that applies it, and passes to that thread's children.
    thread::scope(|scope| {
        let filtered = scope.spawn(|| {
            seccompiler::apply_filter(&program).unwrap();
            act()
        });
        filtered.join().unwrap()
    })
}
