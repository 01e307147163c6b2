//! `ringcast demo`: a broker, a quote feed and multicast subscribers in one process, on loopback.

use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddrV4};
use std::path::Path;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Args;

use super::notice;
use super::process::catch_interrupts;
use crate::config::Config;
use crate::load::{self, Options, Report, Ringcast, Route, grouped};
use crate::random::random_u64;
use crate::runtime::Server;
use crate::{
    ConnectOptions, Connection, Consumer, DeliveryMode, Destination, Event, Message, Multicast,
    Subscription,
};

const QUOTES: [(&str, &str); 5] = [
    ("quotes.fx.EURUSD", "bid 1.0842  ask 1.0843"),
    ("quotes.metal.XAUUSD", "bid 2031.4  ask 2031.9"),
    ("quotes.fx.USDJPY", "bid 149.52  ask 149.54"),
    ("quotes.metal.XAGUSD", "bid 22.870  ask 22.895"),
    ("quotes.fx.EURUSD", "bid 1.0843  ask 1.0844"),
];
/// Each subscriber's pattern, and how many of the quotes it matches.
const SUBSCRIBERS: [(&str, usize); 3] =
    [("quotes.>", 5), ("quotes.fx.*", 3), ("quotes.*.XAUUSD", 1)];
const QUOTE_TIMEOUT: Duration = Duration::from_secs(10);

const STEADY_RATE: u64 = 10_000;
const LOAD_TOPICS: usize = 1_000;
const LOAD_WARMUP: Duration = Duration::from_millis(200);
const LOAD_DURATION: Duration = Duration::from_millis(1_500);

#[derive(Debug, Args)]
pub struct Demo {}

impl Demo {
    pub fn run(self) -> Result<()> {
        // An interrupt waits for the end of a step, so that the folder is removed.
        let interrupted = catch_interrupts()?;
        let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
        let config = private_config(folder.path());
        let group = config.channels[0].group;
        let server = Server::start(config, None)?;
        let connect = ConnectOptions::new(format!("tcp://{}", server.addresses()[0]));
        let out = &mut io::stdout();
        writeln!(out, "A broker runs on {}, and multicasts to {group}.", server.addresses()[0])?;
        for step in [show_quotes, show_latency, show_rate] {
            if interrupted.load(Ordering::Relaxed) {
                return Ok(());
            }
            step(&connect, out)?;
        }
        Ok(writeln!(out, "\nNext, try `ringcast serve`, then `send`, `receive` and `perf`.")?)
    }
}

/// A port and a group of its own keep the demo out of the way of any broker on this host.
fn private_config(folder: &Path) -> Config {
    let mut config = Config::standalone();
    config.listen = vec![(Ipv4Addr::LOCALHOST, 0).into()];
    config.data_dir = folder.into();
    // The other CPUs are left to the feed and the subscribers.
    config.cores = Some(1);
    let [third, fourth, ..] = random_u64().to_le_bytes();
    for channel in &mut config.channels {
        let group = Ipv4Addr::new(239, 254, third, fourth);
        channel.group = SocketAddrV4::new(group, channel.group.port());
    }
    config
}

fn show_quotes(connect: &ConnectOptions, out: &mut io::Stdout) -> Result<()> {
    let mut consumers = Vec::new();
    for (pattern, _) in SUBSCRIBERS {
        let connection = Connection::connect(connect.clone())?;
        consumers.push(connection.subscribe(Subscription::topic(pattern)?)?);
    }
    let mut producer = Connection::connect(connect.clone())?.producer(DeliveryMode::Reliable)?;
    for (topic, quote) in QUOTES {
        producer.send(&Destination::topic(topic)?, &Message::text(quote))?;
    }
    writeln!(out, "A feed sends {} quotes, with made-up prices.", QUOTES.len())?;
    for (consumer, (pattern, matching)) in consumers.iter_mut().zip(SUBSCRIBERS) {
        let path = if consumer.is_multicast() { "multicast" } else { "TCP" };
        writeln!(out, "\nA subscriber to {pattern} gets, by {path}:")?;
        for _ in 0..matching {
            writeln!(out, "  {}", next_quote(consumer)?)?;
        }
    }
    Ok(())
}

fn next_quote(consumer: &mut Consumer) -> Result<String> {
    loop {
        match consumer.receive(QUOTE_TIMEOUT)? {
            Some(Event::Message(quote)) => {
                let (topic, prices) = (quote.destination().name(), quote.as_text());
                return Ok(format!("{topic:22}{}", prices.unwrap_or_default()));
            }
            Some(Event::MovedToTcp(fallback)) => notice(format_args!("moved to tcp: {fallback}")),
            _ => bail!("a quote did not arrive"),
        }
    }
}

fn show_latency(connect: &ConnectOptions, out: &mut io::Stdout) -> Result<()> {
    writeln!(out, "\nLatency from feed to subscriber, at {} msg/s:", grouped(STEADY_RATE))?;
    let report = measure(connect, Some(STEADY_RATE))?;
    let [median, tail] = [0.5, 0.99].map(|quantile| report.one_way.microseconds_at(quantile));
    writeln!(out, "  p50 {median:.0} µs, p99 {tail:.0} µs; {}", describe_arrivals(&report))?;
    report.verdict()
}

fn show_rate(connect: &ConnectOptions, out: &mut io::Stdout) -> Result<()> {
    writeln!(out, "\nRate at full speed, to each of {} subscribers:", SUBSCRIBERS.len())?;
    let report = measure(connect, None)?;
    let rate = grouped(report.messages_per_second() as u64);
    writeln!(out, "  {rate} msg/s; {}", describe_arrivals(&report))?;
    report.verdict()
}

fn measure(connect: &ConnectOptions, rate: Option<u64>) -> Result<Report> {
    let mut transport = Ringcast {
        connect: connect.clone(),
        mode: DeliveryMode::Reliable,
        multicast: Multicast::Auto,
        prefetch: None,
        warn: None,
    };
    let options = Options {
        rate,
        warmup: LOAD_WARMUP,
        duration: LOAD_DURATION,
        subscribers: SUBSCRIBERS.len(),
        topics: LOAD_TOPICS,
        quiet: true,
        ..Options::default()
    };
    load::run(&mut transport, Route::topic("quotes.demo"), &options)
}

fn describe_arrivals(report: &Report) -> String {
    let paths = report.paths.keys().cloned().collect::<Vec<_>>().join(" and ");
    format!("{} delivered by {paths}, {} lost", grouped(report.received), grouped(report.lost))
}
