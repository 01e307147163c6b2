//! The soak: a pair of real brokers and their clients, each a process, go through a seeded series of
//! faults, and what the clients recorded is then held against docs/guarantees.md.
//!
//! `tools/soak` starts this within `tools/lan`. It knows the broker only as an application and an
//! operator do: by the client's public API, signals, the network and the disk.

mod body;
mod cast;
mod check;
mod clients;
mod faults;
mod growth;
mod history;
mod plants;
mod rig;
mod run;
mod site;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
enum Command {
    /// Runs a fault-tolerant pair under a mixed load and faults, and checks for loss, duplicates,
    /// order and leaks. Exits with 1 if it finds any
    #[command(override_usage = "tools/soak [OPTIONS]")]
    Run(run::Options),
    /// One client of a run
    #[command(hide = true)]
    Client { index: usize, folder: PathBuf, seed: u64 },
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Run(options) => run::run(&options),
        Command::Client { index, folder, seed } => clients::run(index, &folder, seed),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("FAILED: {error:#}");
            ExitCode::FAILURE
        }
    }
}
