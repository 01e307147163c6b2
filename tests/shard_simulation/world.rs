//! The scheduler, which picks who moves next, and the stages of a run: churn, settle, leave, audit.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use fastrand::Rng;
use ringcast::broker::{Memory, Shard, ShardId};
use ringcast::config::Config;
use ringcast::session::{Admission, Sessions};
use ringcast::wire::framing::Deframer;
use ringcast::wire::{BrokerFrame, ClientFrame};

use crate::client::{Client, hello};
use crate::core::Core;
use crate::ledger::Ledger;
use crate::network::{MILLISECOND, Micros, Ring, SharedSocket};
use crate::scenario::{QUEUES, Scenario, one_in, pick};
use crate::storage::Station;

/// With no progress for this long, all is done that will be. It is shorter than the sessions'
/// sweep, so that work which waits for that timer counts as stalled.
const QUIET: Micros = 60 * MILLISECOND;

/// What every actor shares.
pub struct Context {
    pub scenario: Scenario,
    pub random: Rng,
    pub now: Micros,
    pub ledger: Ledger,
    /// Counts the frames and datagrams that are not heartbeats.
    pub progress: u64,
    /// After the churn nothing stalls or fails, and consumers take all that they can.
    pub is_calm: bool,
}

impl Context {
    /// When something that has just moved may move again: usually at once.
    pub fn stall(&mut self) -> Micros {
        let stalls = !self.is_calm && one_in(&mut self.random, 10);
        self.now + if stalls { self.random.u64(..self.scenario.longest_stall) } else { 0 }
    }
}

/// The broker's statistics, by name and the text of their first label.
#[derive(Debug, PartialEq, Eq)]
pub struct Statistics(BTreeMap<(String, String), u64>);

impl Statistics {
    pub fn get(&self, name: &str, label: &str) -> u64 {
        self.0.get(&(name.into(), label.into())).copied().unwrap_or(0)
    }

    /// The sum of a name's rows, whatever their labels.
    pub fn sum(&self, name: &str) -> u64 {
        self.0.iter().filter(|((other, _), _)| other == name).map(|(_, value)| value).sum()
    }

    /// A row that the broker always lists.
    pub fn total(&self, name: &str) -> u64 {
        self.0[&(name.into(), String::new())]
    }
}

/// A client, as the scheduler knows it.
pub trait Actor {
    fn wakes_at(&self) -> Micros;
    fn step(&mut self, context: &mut Context);
    fn is_gone(&self) -> bool;
}

pub struct World<C = Client> {
    pub context: Context,
    cores: Vec<Core>,
    station: Station,
    _data: tempfile::TempDir,
    /// By receiver, then by sender.
    rings: Vec<Vec<Ring>>,
    pub clients: Vec<C>,
}

impl<C: Actor> World<C> {
    pub fn new(scenario: Scenario) -> Self {
        let (count, epoch) = (scenario.shards, Instant::now());
        let data = tempfile::tempdir().unwrap();
        let config = Arc::new(Config { data_dir: data.path().into(), ..scenario.config.clone() });
        let (memory, admission) = (Memory::new(config.max_msg_memory), Admission::default());
        let core = |id| {
            let shard = Shard::new(id, count, config.clone(), &memory, epoch);
            Core::new(id, Sessions::new(shard, config.clone(), admission.clone(), epoch), epoch)
        };
        let rings_to_one = |_| (0..=count).map(|_| Ring::new(scenario.ring_slots)).collect();
        Self {
            cores: ShardId::all(count).map(core).collect(),
            station: Station::new(config.clone(), &memory, count, epoch),
            _data: data,
            rings: (0..=count).map(rings_to_one).collect(),
            clients: Vec::new(),
            context: Context {
                random: Rng::with_seed(scenario.seed),
                now: 0,
                ledger: Ledger::new(&scenario),
                progress: 0,
                is_calm: false,
                scenario,
            },
        }
    }

    /// Opens a connection to any core.
    pub fn connect(&mut self) -> SharedSocket {
        let (socket, random) = (SharedSocket::default(), &mut self.context.random);
        socket.borrow_mut().buffer_bytes = pick(random, &[0, 4096, 256 << 10]);
        let core = random.usize(..self.cores.len());
        self.cores[core].accept(socket.clone());
        socket
    }

    pub fn statistics(&mut self) -> Statistics {
        let (socket, mut request) = (self.connect(), Vec::new());
        hello().write(&mut request);
        ClientFrame::Statistics { request: 0 }.write(&mut request);
        socket.borrow_mut().to_broker.write(&request);
        socket.borrow_mut().buffer_bytes = usize::MAX;
        self.run_until_quiet();

        let (mut deframer, mut rows) = (Deframer::default(), BTreeMap::new());
        while socket.borrow().to_client.unread_bytes() > 0 {
            let bytes = socket.borrow_mut().to_client.read(&mut self.context.random);
            let result = deframer.feed(&bytes, |frame_type, payload| {
                if let BrokerFrame::Statistic { statistic, .. } =
                    BrokerFrame::read(frame_type, payload)?
                {
                    let label = statistic.labels.first().map(|(_, text)| text.clone());
                    rows.insert((statistic.name, label.unwrap_or_default()), statistic.value);
                }
                Ok(())
            });
            result.unwrap();
        }
        socket.borrow_mut().reset(&mut self.context.random);
        self.run_until_quiet();
        Statistics(rows)
    }

    pub fn run_until_quiet(&mut self) {
        let (give_up, mut end) = (self.context.now + 1000 * QUIET, self.context.now + QUIET);
        while self.context.now < end {
            let progress = self.context.progress;
            self.step(end);
            if self.context.progress != progress {
                end = self.context.now + QUIET;
            }
            assert!(end < give_up, "the run never becomes quiet");
        }
    }

    /// Moves one of the actors that can move, or else the time, but not past `limit`.
    pub fn step(&mut self, limit: Micros) {
        let Self { context, cores, station, rings, clients, .. } = self;
        let times = cores.iter().map(|core| core.wakes_at(rings)).chain([station.wakes_at(rings)]);
        let (mut chosen, mut ready, mut next) = (None, 0, limit);
        for (index, time) in times.chain(clients.iter().map(C::wakes_at)).enumerate() {
            if time > context.now {
                next = next.min(time);
            } else {
                ready += 1;
                chosen = if one_in(&mut context.random, ready) { Some(index) } else { chosen };
            }
        }
        match chosen {
            None => return context.now = next,
            Some(index) if index < cores.len() => cores[index].turn(rings, context),
            Some(index) if index == cores.len() => station.turn(rings, context),
            Some(index) => clients[index - cores.len() - 1].step(context),
        }
        clients.retain(|client| !client.is_gone());
        context.now += context.random.u64(..8);
    }
}

impl World<Client> {
    /// Goes through every stage and check, and returns the broker's last statistics.
    pub fn run(scenario: Scenario) -> Statistics {
        let mut world = Self::new(scenario);
        world.churn(world.context.scenario.duration);
        let statistics = world.finish();
        assert_eq!(statistics.total("queues"), 3, "queues are left, besides the static ones");
        statistics
    }

    /// Lets clients come, work and go for `span`.
    pub fn churn(&mut self, span: Micros) {
        let end = self.context.now + span;
        while self.context.now < end {
            if self.clients.len() < self.context.scenario.clients {
                let client = Client::new(self.connect(), &mut self.context);
                self.clients.push(client);
            }
            self.step(end);
        }
    }

    /// The stages that follow the churn.
    pub fn finish(&mut self) -> Statistics {
        self.context.is_calm = true;
        self.clients.iter_mut().for_each(|client| client.calm_down(&mut self.context));
        self.settle();
        self.leave();
        self.empty_queues();
        self.context.ledger.audit();

        let statistics = self.statistics();
        for gauge in ["consumers", "consumer_backlog_bytes"] {
            assert_eq!(statistics.total(gauge), 0, "{gauge} are left");
        }
        let pins = statistics.total("last_values") + statistics.total("topic_messages_delayed");
        assert!(statistics.total("topics") <= pins, "topics are left");
        assert_eq!(statistics.get("channel_subscribers", "fx"), 0, "listeners are left");
        assert!(self.cores.iter().all(Core::is_empty), "connections are left");
        statistics
    }

    /// Runs until all is quiet, by when every client must have all that it is owed.
    fn settle(&mut self) {
        self.run_until_quiet();
        self.clients.iter().for_each(|client| client.assert_settled(&mut self.context.ledger));
        let statistics = self.statistics();
        for queue in QUEUES.into_iter().filter(|queue| self.context.ledger.is_consumed(queue)) {
            let depth = statistics.get("queue_messages", queue);
            assert_eq!(depth, 0, "{queue} has stalled, with consumers waiting");
        }
    }

    fn leave(&mut self) {
        self.clients.iter_mut().for_each(|client| client.leave(&mut self.context));
        self.run_until_quiet();
        assert!(self.clients.is_empty(), "a client's orderly close has stalled");
    }

    /// What the statistics say is still there must be what one last client can take.
    fn empty_queues(&mut self) {
        let statistics = self.statistics();
        let mut client = Client::new(self.connect(), &mut self.context);
        let consumers = QUEUES.map(|queue| client.consume(queue, &mut self.context));
        self.clients.push(client);
        self.settle();
        self.leave();
        for (queue, consumer) in QUEUES.into_iter().zip(consumers) {
            let taken = self.context.ledger.consumer(consumer).deliveries.len() as u64;
            assert_eq!(taken, statistics.get("queue_messages", queue), "the depth of {queue}");
        }
    }
}

impl<C> Drop for World<C> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let Context { scenario, now, .. } = &self.context;
            eprintln!("failed at {now} µs; replay with SHARD_SEED={}", scenario.seed);
        }
    }
}
