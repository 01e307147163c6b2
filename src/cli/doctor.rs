//! `ringcast doctor`

use std::io::{self, Write};

use clap::Args;

use crate::doctor::{Report, examine};
use crate::runtime::probe_uring;

#[derive(Debug, Args)]
pub struct Doctor {
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

impl Doctor {
    pub fn run(self) -> anyhow::Result<()> {
        // Judge the limit that the broker would run with.
        super::process::raise_open_file_limit();
        let findings = examine(probe_uring());
        let text = if self.json {
            serde_json::to_string(&findings)?
        } else {
            Report(&findings).to_string()
        };
        Ok(writeln!(io::stdout(), "{text}")?)
    }
}
