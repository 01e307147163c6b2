//! `ringcast perf` for other brokers: the same load engine, over a lean client for each protocol.

mod jetstream;
mod nats;
mod redis;
mod relay;
mod socket;
mod stomp;
mod text;

use std::net::SocketAddr;

use anyhow::Result;
use clap::Parser;
use ringcast::load::{self, Options, Output, Route};

use crate::jetstream::JetStream;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Protocol {
    Nats,
    /// NATS, through a stream that writes each message before it confirms
    Jetstream,
    /// The same with `persist_mode: async`, which confirms first
    JetstreamAsync,
    /// Redis pub/sub
    Redis,
    Relay,
    /// STOMP 1.2, to a topic
    Stomp,
    /// STOMP 1.2, to a queue, with each message acknowledged
    StompQueue,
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

    /// How many messages a JetStream or STOMP consumer may hold unacknowledged
    #[arg(long, value_name = "N", default_value_t = 1000)]
    prefetch: u32,

    #[command(flatten)]
    options: Options,

    #[command(flatten)]
    output: Output,
}

fn main() -> Result<()> {
    let Arguments { protocol, server, topic, prefetch, options, output } = Arguments::parse();
    let route = Route::topic(&topic);
    let stream = |persist_mode| JetStream::new(server, persist_mode, prefetch);
    let mut stomp = stomp::Stomp { server, prefetch, body_bytes: options.size };
    let report = match protocol {
        Protocol::Nats => load::run(&mut nats::Nats(server), route, &options),
        Protocol::Jetstream => load::run(&mut stream("default"), Route::queue(&topic), &options),
        Protocol::JetstreamAsync => load::run(&mut stream("async"), Route::queue(&topic), &options),
        Protocol::Redis => load::run(&mut redis::Redis(server), route, &options),
        Protocol::Relay => load::run(&mut relay::Relay::new(server, &options)?, route, &options),
        Protocol::Stomp => load::run(&mut stomp, route, &options),
        Protocol::StompQueue => load::run(&mut stomp, Route::queue(&topic), &options),
    }?;
    report.write(&output, &mut std::io::stdout())?;
    report.verdict()
}
