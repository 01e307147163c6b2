//! The publishing roles: the loop that sends a plan's messages and follows their arrival.

use std::os::fd::BorrowedFd;
use std::time::Duration;

use anyhow::Result;

use super::clock::{Every, SECOND_NS, Stopwatch, Usage, now_ns};
use super::feed::Feed;
use super::idle::Idler;
use super::latency::Latency;
use super::options::Options;
use super::plan::{Plan, Route};
use super::progress::Progress;
use super::remote::Remote;
use super::report::Report;
use super::sink::Sink;
use super::{Publisher, Subscriber, Transport};

/// Once all is sent, what has not come after this long without any arrival is lost.
const PATIENCE_NS: u64 = 2 * SECOND_NS;
const MAINTAIN_EVERY: Duration = Duration::from_millis(100);

/// The subscribers, wherever they are.
pub trait Audience {
    /// Takes in what has come, without waiting. False if nothing has.
    fn poll(&mut self, now_ns: u64) -> Result<bool>;
    /// How many messages the slowest subscriber of a topic has, or those of a queue together.
    fn received(&self) -> u64;
    /// The latency so far, and what kind it is.
    fn latency(&self) -> (&'static str, &Latency);
    fn sockets(&self) -> impl Iterator<Item = BorrowedFd<'_>>;
}

impl<S: Subscriber> Audience for Sink<S> {
    fn poll(&mut self, _now_ns: u64) -> Result<bool> {
        self.poll(|_| {})
    }

    fn received(&self) -> u64 {
        self.received()
    }

    fn latency(&self) -> (&'static str, &Latency) {
        ("one way", self.latency())
    }

    fn sockets(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.sockets()
    }
}

/// Publishes to subscribers in this process.
pub fn to_local(transport: &mut impl Transport, route: Route, options: &Options) -> Result<Report> {
    let plan = Plan::new(&route, options)?;
    let route = route.spread_over(plan.topics);
    let mut sink = Sink::connect(transport, &route, &plan, plan.subscribers, true)?;
    let mut feed = Feed::connect(transport, &route, &plan)?;
    let usage = drive(&mut feed, &mut sink, options)?;
    Ok(Report::new(plan, feed.sent(), vec![sink.finish()], usage))
}

/// Publishes to subscribers in other processes.
pub fn to_remote(
    transport: &mut impl Transport,
    route: Route,
    options: &Options,
) -> Result<Report> {
    let plan = Plan::new(&route, options)?;
    let mut feed = Feed::connect(transport, &route.clone().spread_over(plan.topics), &plan)?;
    let mut remote = Remote::gather(transport, &route, &plan, options, || feed.maintain())?;
    let usage = drive(&mut feed, &mut remote, options)?;
    let (outcomes, round_trip) = remote.finish(feed.sent())?;
    Ok(Report::new(plan, feed.sent(), outcomes, usage).with_round_trip(round_trip))
}

fn drive(
    feed: &mut Feed<impl Publisher>,
    audience: &mut impl Audience,
    options: &Options,
) -> Result<Usage> {
    let mut idler = Idler::new(options.idle, options.rate)?;
    let (mut progress, mut maintenance) = (Progress::new(options), Every::new(MAINTAIN_EVERY));
    let stopwatch = Stopwatch::start();
    let (mut received, mut last_change_ns) = (0, now_ns());
    feed.start(last_change_ns);
    loop {
        let now_ns = now_ns();
        let is_finished = feed.is_finished(now_ns);
        let any_sent = !is_finished && feed.send(now_ns, received)?;
        let any_came = audience.poll(now_ns)?;
        if any_sent || audience.received() != received {
            (received, last_change_ns) = (audience.received(), now_ns);
        }
        let is_overdue = now_ns - last_change_ns > PATIENCE_NS;
        if is_finished && (received >= feed.sent().messages || is_overdue) {
            let usage = stopwatch.usage();
            feed.maintain()?;
            return Ok(usage);
        }
        if maintenance.is_due(now_ns) {
            feed.maintain()?;
            progress.show(now_ns, received, audience.latency());
        }
        if any_sent || any_came {
            idler.note_work();
        } else {
            let due_ns = feed.due_ns(received).filter(|_| !is_finished);
            let confirmations = feed.awaited_socket().filter(|_| !is_finished);
            idler.rest(now_ns, due_ns, audience.sockets().chain(confirmations))?;
        }
    }
}
