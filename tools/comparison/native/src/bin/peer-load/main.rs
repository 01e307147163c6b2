//! `ringcast perf` for other brokers: the same load engine, over a lean client for each protocol.

mod nats;
mod relay;
mod socket;

use std::net::SocketAddr;

use anyhow::Result;
use clap::Parser;
use ringcast::load::{self, Options, Output, Route};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Protocol {
    Nats,
    Relay,
}

/// Measures the rate and latency of one of Ringcast's peers
#[derive(Parser)]
struct Arguments {
    /// What the server speaks
    protocol: Protocol,

    /// The server's address
    #[arg(long, value_name = "ADDR:PORT")]
    server: SocketAddr,

    /// The topic to load
    #[arg(long, value_name = "NAME")]
    topic: String,

    #[command(flatten)]
    options: Options,

    #[command(flatten)]
    output: Output,
}

fn main() -> Result<()> {
    let Arguments { protocol, server, topic, options, output } = Arguments::parse();
    let route = Route::topic(&topic);
    let report = match protocol {
        Protocol::Nats => load::run(&mut nats::Nats(server), route, &options),
        Protocol::Relay => load::run(&mut relay::Relay::new(server, &options)?, route, &options),
    }?;
    report.write(&output, &mut std::io::stdout())?;
    report.verdict()
}
