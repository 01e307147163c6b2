//! The faults. Unless it is meant to be brief, each lasts until its effect has been seen, so one
//! that does nothing fails the run.

use anyhow::{Result, ensure};
use ringcast::Statistic;
use rustix::process::Signal;

use crate::cast::{self, CLIENT_HOSTS, Role, Target};
use crate::history::{Entry, Time, now};
use crate::rig::Rig;
use crate::site::{self, Cue};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Fault {
    KillBroker,
    StopBroker,
    HangBroker,
    KillPair,
    FreezeBroker,
    CutOffBroker,
    KillClients,
    FreezeClients,
    CutOffClients,
    SlowSubscribers,
    PacketLoss,
    NoMulticast,
    FullDisk,
    FullDiskFailover,
}

impl Fault {
    pub fn ends_a_broker(self) -> bool {
        use Fault::*;
        matches!(self, KillBroker | StopBroker | HangBroker | KillPair | FullDiskFailover)
    }

    /// Whether it can also be over before any timeout has noticed it.
    pub fn can_be_brief(self) -> bool {
        use Fault::*;
        matches!(self, FreezeBroker | CutOffBroker | FreezeClients | CutOffClients | NoMulticast)
    }

    /// Causes the fault and ends it. What it has killed is left for [`Rig::restore`].
    pub fn inflict(self, rig: &mut Rig, is_brief: bool) -> Result<()> {
        let since = now();
        let hold = |rig: &mut Rig, effect: &dyn Fn(&mut Rig) -> Result<()>| {
            if is_brief {
                rig.pause(100..1500)
            } else {
                effect(rig).and_then(|()| rig.pause(0..300))
            }
        };
        match self {
            Self::KillBroker => fail_over(rig, Rig::kill_active),
            Self::StopBroker => fail_over(rig, |rig| rig.stop_broker(rig.active)),
            Self::HangBroker => {
                rig.freeze_active()?;
                rig.pause(100..2000)?;
                fail_over(rig, Rig::kill_active)
            }
            Self::KillPair => {
                rig.kill_pair()?;
                await_broker_missed(rig, since)
            }
            Self::FreezeBroker => {
                rig.freeze_active()?;
                hold(rig, &|rig| await_broker_missed(rig, since))?;
                rig.thaw_active()
            }
            Self::CutOffBroker => {
                let host = site::broker_host(rig.active);
                rig.site.set_connected(host, false)?;
                hold(rig, &|rig| await_broker_missed(rig, since))?;
                rig.site.set_connected(host, true)
            }
            Self::KillClients => {
                let victims = some_clients(rig);
                rig.kill_clients(&victims)?;
                rig.pause(0..300)?;
                rig.start_clients(&victims)?;
                rig.await_entry(&victims, since, "is back", |it| matches!(it, Entry::Connected))
            }
            Self::FreezeClients => {
                let (victims, before) = (some_clients(rig), rig.await_total(is_timeout)?);
                rig.signal_clients(&victims, Signal::STOP)?;
                hold(rig, &|rig| await_rise(rig, "a client times out", is_timeout, before))?;
                rig.signal_clients(&victims, Signal::CONT)
            }
            Self::CutOffClients => {
                let host = CLIENT_HOSTS[rig.random.usize(..CLIENT_HOSTS.len())];
                let before = rig.await_total(is_timeout)?;
                rig.site.set_connected(host, false)?;
                hold(rig, &|rig| await_rise(rig, "a client times out", is_timeout, before))?;
                rig.site.set_connected(host, true)
            }
            Self::SlowSubscribers => {
                let is_miss = |it: &Statistic| it.name == "messages_missed";
                let before = rig.await_total(is_miss)?;
                rig.site.give(Cue::Doze)?;
                await_rise(rig, "a subscriber misses quotes", is_miss, before)?;
                rig.site.withdraw(Cue::Doze)
            }
            Self::PacketLoss => {
                let (udp, tcp) = (rig.random.u32(5..40), rig.random.u32(1..5));
                let hosts = CLIENT_HOSTS.into_iter().chain([site::broker_host(rig.active)]);
                hosts.clone().try_for_each(|host| rig.site.set_loss(host, udp, tcp))?;
                await_listeners(rig, since, "has a repair", |it| matches!(it, Entry::Repaired(_)))?;
                rig.pause(500..2000)?;
                hosts.into_iter().try_for_each(|host| rig.site.set_loss(host, 0, 0))
            }
            Self::NoMulticast => {
                CLIENT_HOSTS.iter().try_for_each(|&host| rig.site.set_loss(host, 100, 0))?;
                let has_moved = |it: &Entry| matches!(it, Entry::MovedToTcp);
                hold(rig, &|rig| await_listeners(rig, since, "moves to TCP", has_moved))?;
                CLIENT_HOSTS.iter().try_for_each(|&host| rig.site.set_loss(host, 0, 0))
            }
            Self::FullDisk => with_full_disk(rig, |rig| rig.pause(0..500)),
            Self::FullDiskFailover => with_full_disk(rig, |rig| fail_over(rig, Rig::kill_active)),
        }
    }
}

fn fail_over(rig: &mut Rig, end: impl FnOnce(&mut Rig) -> Result<()>) -> Result<()> {
    let standby = 1 - rig.active;
    end(rig)?;
    rig.await_active()?;
    ensure!(rig.active == standby, "the standby has not taken over");
    Ok(())
}

/// From one to all.
fn some_clients(rig: &mut Rig) -> Vec<usize> {
    let mut clients = cast::everyone();
    rig.random.shuffle(&mut clients);
    clients.truncate(rig.random.usize(1..=clients.len()));
    clients
}

/// The quoter is the one client that does not hide the loss of its broker.
fn await_broker_missed(rig: &mut Rig, since: Time) -> Result<()> {
    let quoter = cast::those(|role| role == Role::Quoter);
    rig.await_entry(&quoter, since, "loses its broker", |it| matches!(it, Entry::Ended(_)))
}

fn await_listeners(
    rig: &mut Rig,
    since: Time,
    what: &str,
    is_it: fn(&Entry) -> bool,
) -> Result<()> {
    rig.await_entry(
        &cast::those(|role| role == Role::Screen { multicast: true }),
        since,
        what,
        is_it,
    )
}

fn is_timeout(statistic: &Statistic) -> bool {
    statistic.name == "disconnects"
        && statistic.labels.iter().any(|(_, reason)| reason == "heartbeat_timeout")
}

fn await_rise(rig: &mut Rig, what: &str, is_it: fn(&Statistic) -> bool, from: u64) -> Result<()> {
    rig.wait_until(what, |rig| rig.total(is_it).is_some_and(|total| total > from))
}

/// A store refuses only once the room that it has taken ahead is used up, so the receivers are kept
/// away until both have. They must then get on while the disk is still full.
fn with_full_disk(rig: &mut Rig, meanwhile: impl FnOnce(&mut Rig) -> Result<()>) -> Result<()> {
    let since = now();
    let surging = cast::those(|role| matches!(role, Role::Sender(Target::Jobs | Target::Trades)));
    rig.signal_clients(&cast::receivers(), Signal::STOP)?;
    rig.site.fill_disk()?;
    rig.site.give(Cue::Surge)?;
    rig.await_entry(&surging, since, "is refused", |it| matches!(it, Entry::Refused(_)))?;
    rig.site.withdraw(Cue::Surge)?;
    meanwhile(rig)?;
    rig.signal_clients(&cast::receivers(), Signal::CONT)?;
    rig.await_progress(&cast::receivers())?;
    rig.site.free_disk()
}
