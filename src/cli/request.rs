//! `ringcast request`

use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use clap::Args;

use super::arguments::{Server, parse_duration};
use super::compose::{Body, Labels, Target, Terms, apply_terms, from_input, read_file};
use super::render::Format;
use crate::Connection;

#[derive(Debug, Args)]
#[command(after_help = "With neither BODY nor --file, all of stdin is the request.")]
pub struct Request {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    body: Body,
    /// Exit 1 if no reply comes within this time
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = parse_duration)]
    timeout: Duration,
    /// Print the reply as an object, with its headers and properties
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    terms: Terms,
    #[command(flatten)]
    labels: Labels,
    #[command(flatten)]
    server: Server,
}

impl Request {
    pub fn run(self) -> anyhow::Result<()> {
        let destination = self.target.destination()?;
        let message = match self.body.read()? {
            Some(message) => message,
            None => from_input(&read_file(Path::new("-"))?, true).into_owned(),
        };
        let message = self.labels.apply(message)?;
        let connection = Connection::connect(self.server.options()?)?;
        connection.check_destination(destination)?;
        let mut requester = connection.requester(self.terms.mode.into())?;
        apply_terms!(self.terms, requester)?;
        let reply = requester
            .request(destination, &message, self.timeout)?
            .with_context(|| format!("timed out: no reply came within {:?}", self.timeout))?;
        let mut out = io::stdout().lock();
        Format::printed(self.json).write(&reply, &mut out)?;
        Ok(out.flush()?)
    }
}
