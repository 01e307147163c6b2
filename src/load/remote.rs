//! The publisher's view of subscribers in other processes: gathers them, follows their progress,
//! times their echoes and collects their results.

use std::os::fd::BorrowedFd;

use anyhow::{Result, ensure};

use super::Transport;
use super::check::Sent;
use super::clock::{self, Every, nanoseconds, now_ns};
use super::control::{Link, News, Notice, Reply, SILENCE_NS, SPEAK_EVERY};
use super::latency::Latency;
use super::options::Options;
use super::plan::{Plan, Route};
use super::progress;
use super::publish::Audience;
use super::sink::Outcome;

/// A subscribing process.
struct Member {
    id: u64,
    received: u64,
    heard_ns: u64,
    outcome: Option<Outcome>,
}

pub struct Remote<T: Transport> {
    link: Link<T, Notice, Reply>,
    run: u64,
    is_queue: bool,
    members: Vec<Member>,
    round_trip: Latency,
    heartbeat: Every,
}

impl<T: Transport> Remote<T> {
    /// Calls for subscribers until the plan has enough, running `meanwhile` often.
    pub fn gather(
        transport: &mut T,
        route: &Route,
        plan: &Plan,
        options: &Options,
        mut meanwhile: impl FnMut() -> Result<()>,
    ) -> Result<Self> {
        let mut link: Link<T, Notice, Reply> = Link::connect(transport, route)?;
        let wanted = plan.subscribers;
        progress::notice(options, format_args!("waiting for {wanted} subscriber(s)"));
        let call = Notice::Call { plan: plan.clone(), clock: clock::identity() };
        let deadline_ns = now_ns() + nanoseconds(options.wait);
        let (mut ids, mut ready, mut heartbeat) = (Vec::new(), 0, Every::new(SPEAK_EVERY));
        link.say(&call)?;
        while ready < wanted {
            ensure!(
                now_ns() < deadline_ns,
                "{ready} of {wanted} subscribers came in {:?}; start them with --role subscribe \
                 and the same destination, or raise --wait",
                options.wait
            );
            if heartbeat.is_due(now_ns()) {
                link.say(&call)?;
                meanwhile()?;
            }
            for Reply { run, member, news } in link.listen()? {
                if let News::Ready { subscribers } = news
                    && run == plan.run
                    && !ids.contains(&member)
                {
                    ids.push(member);
                    ready = subscribers.saturating_add(ready);
                }
            }
        }
        let member = |id| Member { id, received: 0, heard_ns: now_ns(), outcome: None };
        Ok(Self {
            link,
            run: plan.run,
            is_queue: plan.is_queue,
            members: ids.into_iter().map(member).collect(),
            round_trip: Latency::default(),
            heartbeat,
        })
    }

    /// Ends the run. Returns what each process got, and the round trips.
    pub fn finish(mut self, sent: Sent) -> Result<(Vec<Outcome>, Latency)> {
        self.say_running()?;
        self.link.say(&Notice::End { run: self.run, sent, received: self.received() })?;
        let deadline_ns = now_ns() + SILENCE_NS;
        while self.members.iter().any(|member| member.outcome.is_none()) {
            ensure!(now_ns() < deadline_ns, "a subscriber did not send its results");
            let replies = self.link.listen()?;
            self.take_in(replies);
        }
        let outcomes = self.members.into_iter().filter_map(|member| member.outcome);
        Ok((outcomes.collect(), self.round_trip))
    }

    fn say_running(&mut self) -> Result<()> {
        let members = self.members.iter().map(|member| member.id).collect();
        self.link.say(&Notice::Running { run: self.run, members })
    }

    fn take_in(&mut self, replies: Vec<Reply>) {
        let now_ns = now_ns();
        for reply in replies.into_iter().filter(|reply| reply.run == self.run) {
            let Some(member) = self.members.iter_mut().find(|known| known.id == reply.member)
            else {
                continue;
            };
            member.heard_ns = now_ns;
            match reply.news {
                News::Ready { .. } => {}
                News::Progress { received, echoes } => {
                    member.received = received;
                    for due_ns in echoes {
                        self.round_trip.record(now_ns.saturating_sub(due_ns), 1);
                    }
                }
                News::Done(outcome) => member.outcome = Some(*outcome),
            }
        }
    }
}

impl<T: Transport> Audience for Remote<T> {
    fn poll(&mut self, now_ns: u64) -> Result<bool> {
        let replies = self.link.hear()?;
        if !replies.is_empty() {
            self.take_in(replies);
            return Ok(true);
        }
        if self.heartbeat.is_due(now_ns) {
            self.link.maintain()?;
            self.say_running()?;
            let is_alive = |member: &Member| now_ns < member.heard_ns + SILENCE_NS;
            ensure!(self.members.iter().all(is_alive), "a subscriber has stopped answering");
        }
        Ok(false)
    }

    fn received(&self) -> u64 {
        let counts = self.members.iter().map(|member| member.received);
        if self.is_queue { counts.fold(0, u64::saturating_add) } else { counts.min().unwrap_or(0) }
    }

    fn latency(&self) -> (&'static str, &Latency) {
        ("round trip", &self.round_trip)
    }

    fn sockets(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.link.sockets()
    }
}
