//! `ringcast admin`: one command, a script, or a shell.

mod script;
mod session;
mod shell;
mod table;

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use clap::Args;

use super::arguments::Server;
use crate::admin::language::from_arguments;
use session::Session;

#[derive(Debug, Args)]
#[command(after_help = "`ringcast admin help` lists the commands.")]
pub struct Admin {
    /// One command; without it, a shell opens, or the script on stdin runs
    #[arg(value_name = "COMMAND", conflicts_with = "script")]
    command: Vec<String>,
    /// Run the commands in this file; `-` is stdin
    #[arg(long, value_name = "FILE")]
    script: Option<PathBuf>,
    /// Go on after a script's command fails, and exit 0
    #[arg(long, conflicts_with = "command")]
    ignore: bool,
    /// Print one JSON object for each command
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: Server,
}

impl Admin {
    pub fn run(self) -> anyhow::Result<()> {
        let mut session = Session::new(self.server, self.json);
        if !self.command.is_empty() {
            session.may_prompt = io::stdin().is_terminal();
            let outcome = session.run(&from_arguments(&self.command));
            outcome.map(drop).map_err(|error| session.failure(error, None))
        } else if self.script.is_none() && io::stdin().is_terminal() {
            session.may_prompt = true;
            shell::run(session)
        } else {
            let path = self.script.as_deref().filter(|&path| path != Path::new("-"));
            script::run(&mut session, path, self.ignore)
        }
    }
}
