//! The command line. Data goes to stdout; logs and notices go to stderr. The exit status is 0 for
//! done, 1 for failed and 2 for wrong usage.

mod admin;
mod arguments;
mod check;
mod completions;
mod compose;
mod demo;
mod doctor;
mod logging;
mod passwd;
mod perf;
mod process;
mod receive;
mod render;
mod reply;
mod request;
mod send;
mod serve;
mod source;
mod standby;
mod stats;
mod store;
mod unsubscribe;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// A message broker with queues, topics and reliable multicast
#[derive(Debug, Parser)]
#[command(name = "ringcast", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Run the broker
    Serve(serve::Serve),
    /// Send a message, or each line of stdin
    Send(send::Send),
    /// Print the messages of a queue or of topics
    Receive(receive::Receive),
    /// Send one message, and print its reply
    Request(request::Request),
    /// Answer the requests on a queue or on topics
    Reply(reply::Reply),
    /// Administer a running broker: one command, a script, or a shell
    Admin(admin::Admin),
    /// Measure the rate and latency of a running broker
    Perf(perf::Perf),
    /// Show a broker, a quote feed and multicast subscribers at work, on loopback
    Demo(demo::Demo),
    /// Delete a durable subscription
    Unsubscribe(unsubscribe::Unsubscribe),
    /// Print a running broker's counters
    Stats(stats::Stats),
    /// Report what the broker would make of a configuration
    Check(check::Check),
    /// Set a user's password in the files of a broker that is not running
    Passwd(passwd::Passwd),
    /// Check, print or rescue the stores of a broker that is not running
    #[command(subcommand)]
    Store(store::Store),
    /// Check what on this host limits the broker
    Doctor(doctor::Doctor),
    /// Print a shell's script for completing these commands
    Completions(completions::Completions),
}

/// A fault in the command line that its parser cannot see.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct WrongUsage(String);

impl WrongUsage {
    fn new(cause: impl std::fmt::Display) -> Self {
        Self(cause.to_string())
    }
}

pub fn main() -> ExitCode {
    let command = Cli::parse().command;
    // A reader that has seen enough is no failure, unless it leaves messages unsent.
    let on_closed_pipe =
        if matches!(command, Command::Send(_)) { ExitCode::FAILURE } else { ExitCode::SUCCESS };
    let outcome = match command {
        Command::Serve(command) => command.run(),
        Command::Send(command) => command.run(),
        Command::Receive(command) => command.run(),
        Command::Request(command) => command.run(),
        Command::Reply(command) => command.run(),
        Command::Admin(command) => command.run(),
        Command::Perf(command) => command.run(),
        Command::Demo(command) => command.run(),
        Command::Unsubscribe(command) => command.run(),
        Command::Stats(command) => command.run(),
        Command::Check(command) => command.run(),
        Command::Passwd(command) => command.run(),
        Command::Store(command) => command.run(),
        Command::Doctor(command) => command.run(),
        Command::Completions(command) => command.run(),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if is_closed_pipe(&error) => on_closed_pipe,
        Err(error) => {
            notice(format_args!("error: {error:#}"));
            if error.is::<WrongUsage>() { ExitCode::from(2) } else { ExitCode::FAILURE }
        }
    }
}

/// Whether whoever read stdout has gone, as `head` does. The client never reports a bare I/O error.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Whether `character` could end a line, drive a terminal or turn text around.
fn is_unprintable(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Writes a line to stderr, in one piece. Unlike `eprintln!`, it survives a closed stderr.
fn notice(line: impl std::fmt::Display) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}
