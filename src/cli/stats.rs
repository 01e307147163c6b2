//! `ringcast stats`

use std::io::{self, Write};

use clap::Args;
use serde_json::{Map, json};

use super::arguments::Server;
use crate::Connection;

#[derive(Debug, Args)]
pub struct Stats {
    /// Print an object a line, with name, labels and value
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: Server,
}

impl Stats {
    pub fn run(self) -> anyhow::Result<()> {
        let mut out = io::stdout().lock();
        for statistic in Connection::connect(self.server.options()?)?.statistics()? {
            if self.json {
                let labels: Map<_, _> =
                    statistic.labels.into_iter().map(|(key, text)| (key, text.into())).collect();
                writeln!(
                    out,
                    "{}",
                    json!({ "name": statistic.name, "labels": labels, "value": statistic.value })
                )?;
            } else {
                writeln!(out, "{statistic}")?;
            }
        }
        Ok(())
    }
}
