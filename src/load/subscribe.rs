//! The subscribing role: joins a publisher's run, checks the load and reports back.

use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::Transport;
use super::check::Sent;
use super::clock::{Every, Stopwatch, nanoseconds, now_ns};
use super::control::{Link, News, Notice, Reply, SILENCE_NS, SPEAK_EVERY};
use super::idle::Idler;
use super::options::Options;
use super::plan::{BURSTS, Plan, Route};
use super::progress::{self, Progress};
use super::report::Report;
use super::sink::{Cohort, Sink};
use super::stamp::UNTIMED;
use crate::random::random_u64;

/// Over all subscribers: enough for a p99.9 in a few seconds, and too few to disturb the load.
const ECHOES_PER_SECOND: u64 = 2_000;
/// Notices are not urgent, and looking for one costs a system call.
const LISTEN_EVERY: Duration = Duration::from_millis(10);

/// `clock` is this process's [`super::clock::identity`].
pub fn run<T: Transport>(
    transport: &mut T,
    route: Route,
    options: &Options,
    clock: &Option<String>,
) -> Result<Report> {
    let mut link = Link::connect(transport, &route)?;
    progress::notice(options, format_args!("waiting for a publisher"));
    let (plan, publisher_clock) = await_call(&mut link, options.wait)?;
    plan.check(options.subscribers)?;
    let shares_clock = clock.is_some() && *clock == publisher_clock;
    let route = route.spread_over(plan.topics);
    let mut sink = Sink::connect(transport, &route, &plan, options.subscribers, shares_clock)?;
    let mut member = Member { link, run: plan.run, id: random_u64(), heard_ns: now_ns() };
    member.say(News::Ready { subscribers: options.subscribers })?;
    progress::notice(options, format_args!("subscribed to {}", route.pattern()));

    let stopwatch = Stopwatch::start();
    let (sent, received_by_all) = receive(&mut sink, &mut member, &plan, options)?;
    let (usage, outcome) = (stopwatch.usage(), sink.finish());
    member.say(News::Done(Box::new(outcome.clone())))?;
    Ok(Report::of_member(plan, sent, received_by_all, outcome, usage))
}

fn await_call<T: Transport>(
    link: &mut Link<T, Reply, Notice>,
    wait: Duration,
) -> Result<(Plan, Option<String>)> {
    let deadline_ns = now_ns() + nanoseconds(wait);
    while now_ns() < deadline_ns {
        for notice in link.listen()? {
            if let Notice::Call { plan, clock } = notice {
                return Ok((plan, clock));
            }
        }
    }
    bail!(
        "no publisher called in {wait:?}; start one with --role publish and the same destination, \
         or raise --wait"
    )
}

/// Runs until the publisher's end, and returns what that says.
fn receive<T: Transport>(
    sink: &mut Sink<T::Subscriber>,
    member: &mut Member<T>,
    plan: &Plan,
    options: &Options,
) -> Result<(Sent, u64)> {
    let (mut idler, mut progress) = (Idler::new(options.idle, None)?, Progress::new(options));
    let (mut listening, mut speaking) = (Every::new(LISTEN_EVERY), Every::new(SPEAK_EVERY));
    let mut sampler = Sampler::new(plan);
    loop {
        let any_came = sink.poll(|cohort| sampler.observe(cohort))?;
        let now_ns = now_ns();
        let is_time_to_speak = speaking.is_due(now_ns);
        if is_time_to_speak || !sampler.samples.is_empty() {
            let echoes = sampler.samples.drain(..).filter(|&due_ns| due_ns != UNTIMED).collect();
            member.say(News::Progress { received: sink.received(), echoes })?;
        }
        if is_time_to_speak {
            member.link.maintain()?;
            progress.show(now_ns, sink.received(), ("one way", sink.latency()));
        }
        if listening.is_due(now_ns)
            && let Some(end) = member.listen(now_ns)?
        {
            return Ok(end);
        }
        if any_came {
            idler.note_work();
        } else {
            idler.rest(now_ns, None, sink.sockets())?;
        }
    }
}

/// This process's part in one run.
struct Member<T: Transport> {
    link: Link<T, Reply, Notice>,
    run: u64,
    id: u64,
    heard_ns: u64,
}

impl<T: Transport> Member<T> {
    fn say(&mut self, news: News) -> Result<()> {
        self.link.say(&Reply { run: self.run, member: self.id, news })
    }

    /// What was sent and what all subscribers received, if the run has ended.
    fn listen(&mut self, now_ns: u64) -> Result<Option<(Sent, u64)>> {
        for notice in self.link.hear()? {
            match notice {
                Notice::Call { plan, .. } if plan.run == self.run => {}
                Notice::Running { run, members } if run == self.run => ensure!(
                    members.contains(&self.id),
                    "the publisher started without this process; raise its --subscribers"
                ),
                Notice::End { run, sent, received } if run == self.run => {
                    return Ok(Some((sent, received)));
                }
                _ => continue,
            }
            self.heard_ns = now_ns;
        }
        ensure!(now_ns < self.heard_ns + SILENCE_NS, "the publisher has stopped answering");
        Ok(None)
    }
}

/// Picks the deliveries to report back. It goes by count: picking by time would take one sample
/// from a stall that delayed thousands of messages.
struct Sampler {
    stride: u64,
    since_last: u64,
    samples: Vec<u64>,
}

impl Sampler {
    fn new(plan: &Plan) -> Self {
        let subscribers = plan.subscribers as u64;
        let (copies, sharers) = if plan.is_queue { (1, subscribers) } else { (subscribers, 1) };
        let for_echoes = plan.rate.map_or(u64::MAX, |rate| rate * copies / ECHOES_PER_SECOND);
        // What is unreported must leave the publisher room for a burst.
        let for_room = plan.in_flight / BURSTS / sharers;
        Self { stride: for_echoes.min(for_room).max(1), since_last: 0, samples: Vec::new() }
    }

    fn observe(&mut self, cohort: Cohort) {
        self.since_last += cohort.messages;
        while self.since_last >= self.stride {
            self.since_last -= self.stride;
            self.samples.push(cohort.due_ns);
        }
    }
}
