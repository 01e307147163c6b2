//! A sender, its hosts and the network between them. Time jumps from one arrival or deadline to the
//! next, so a deadline that is missing, or that comes with no work, fails the test.

use std::collections::{BTreeMap, HashMap};
use std::net::{Ipv4Addr, SocketAddrV4};
use std::ops::Range;
use std::rc::Rc;
use std::time::{Duration, Instant};

use ringcast::Destination;
use ringcast::multicast::datagram::Datagram;
use ringcast::multicast::{Receiver, Recipient, Sender, SenderSettings, TopicHandle};

use crate::host::{Host, Link, Log, Published, find_counter, message_bytes};

pub const STREAM_ID: u64 = 0x1122_3344_5566_7788;
pub const SENDER: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::new(192, 0, 2, 1), 40_000);
pub const SETTINGS: SenderSettings = SenderSettings {
    payload_bytes: 1408,
    max_rate: None,
    history_time: Duration::from_secs(35),
    history_bytes: 256 << 20,
};

pub fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

pub fn us(microseconds: u64) -> Duration {
    Duration::from_micros(microseconds)
}

/// The seeds for a randomised test.
pub fn seeds(count: u64) -> Range<u64> {
    match std::env::var("MULTICAST_SEED") {
        Ok(seed) => seed.parse().map(|seed| seed..seed + 1).expect("MULTICAST_SEED is a number"),
        Err(_) => 0..count,
    }
}

/// Says which of the sender's datagrams reach nobody.
type Filter = Box<dyn FnMut(Datagram<'_>) -> bool>;

enum Arrival {
    AtHost(usize, Rc<[u8]>),
    AtSender(SocketAddrV4, Rc<[u8]>),
}

pub struct World {
    pub sender: Sender,
    pub hosts: Vec<Host>,
    pub now: Instant,
    pub published: Vec<Published>,
    pub random: fastrand::Rng,
    /// The share of all the sender's datagrams that reach nobody, and how many were data.
    pub shared_loss: f64,
    pub shared_data_losses: u64,
    /// When each send was, and its datagrams and bytes.
    pub sends: Vec<(Instant, usize, usize)>,
    seed: u64,
    topics: HashMap<String, TopicHandle>,
    filter: Filter,
    /// Keyed by time, then by order of departure.
    in_flight: BTreeMap<(Instant, u64), Arrival>,
    departures: u64,
}

impl World {
    pub fn new(seed: u64, settings: SenderSettings, links: &[Link]) -> Self {
        let now = Instant::now();
        let mut world = Self {
            sender: Sender::new(settings, STREAM_ID, now),
            hosts: Vec::new(),
            now,
            published: Vec::new(),
            random: fastrand::Rng::with_seed(seed),
            shared_loss: 0.0,
            shared_data_losses: 0,
            sends: Vec::new(),
            seed,
            topics: HashMap::new(),
            filter: Box::new(|_| false),
            in_flight: BTreeMap::new(),
            departures: 0,
        };
        links.iter().for_each(|&link| world.join(link));
        world
    }

    pub fn join(&mut self, link: Link) {
        let index = self.hosts.len();
        let token = self.random.u64(..);
        let start = self.sender.join(token, &format!("host {index}"), self.now);
        self.hosts.push(Host {
            receiver: Receiver::new(STREAM_ID, token, start, self.now),
            address: SocketAddrV4::new(Ipv4Addr::new(192, 0, 2, 10 + index as u8), 50_000),
            token,
            link,
            log: Log { next_sequence: start.sequence, ..Log::default() },
        });
    }

    pub fn remove_all_hosts(&mut self) {
        self.hosts.drain(..).for_each(|host| self.sender.leave(host.token));
        self.in_flight.clear();
    }

    pub fn drop_when(&mut self, filter: impl FnMut(Datagram<'_>) -> bool + 'static) {
        self.filter = Box::new(filter);
    }

    /// Drops these data datagrams, and all their repairs.
    pub fn drop_for_good(&mut self, numbers: Range<u64>) {
        self.drop_when(move |datagram| {
            matches!(datagram, Datagram::Data(data) if numbers.contains(&data.header.number))
        });
    }

    pub fn publish(&mut self, topic: &str, length: usize) {
        let open = || self.sender.open_topic(Destination::topic(topic).unwrap());
        let handle = self.topics.entry(topic.to_owned()).or_insert_with(open);
        let bytes = message_bytes(self.published.len(), length);
        self.sender.publish(handle, bytes);
        self.published.push(Published { topic: topic.to_owned(), bytes, at: self.now });
    }

    pub fn close(&mut self, topic: &str) {
        if let Some(handle) = self.topics.remove(topic) {
            self.sender.close_topic(handle);
        }
    }

    /// Publishes one message at each of `count` steps.
    pub fn feed(&mut self, count: usize, length: usize, step: Duration) {
        for _ in 0..count {
            self.publish("quotes.a", length);
            self.run_for(step);
        }
    }

    pub fn run_for(&mut self, duration: Duration) {
        let end = self.now + duration;
        loop {
            self.turn();
            let deadlines = self.hosts.iter().map(|host| host.receiver.deadline());
            let arrival = self.in_flight.first_key_value().map(|(&(time, _), _)| time);
            match deadlines.chain([self.sender.deadline(), arrival]).flatten().min() {
                Some(next) if next <= end => {
                    assert!(next > self.now, "a deadline came with no work");
                    self.now = next;
                }
                _ => return self.now = end,
            }
        }
    }

    /// Runs until every host has had every message, or a gap for it. Returns how long that took.
    pub fn run_until_accounted(&mut self, limit: Duration) -> Duration {
        let (start, end) = (self.now, self.published.len() as u64);
        while let Some(index) = self.hosts.iter().position(|host| host.log.next_sequence != end) {
            let reached = self.hosts[index].log.next_sequence;
            assert!(self.now - start < limit, "host {index} is stuck at {reached} of {end}");
            self.run_for(ms(1));
        }
        self.now - start
    }

    pub fn assert_all_delivered_within(&mut self, limit: Duration) {
        self.run_until_accounted(limit);
        self.hosts.iter().for_each(|host| assert_eq!(host.gaps(), []));
    }

    pub fn count(&self, name: &str) -> u64 {
        find_counter(self.sender.counters(), name)
    }

    /// What the sender has counted of one host.
    pub fn count_for(&self, host: usize, name: &str) -> u64 {
        let label = format!("host {host}");
        find_counter(self.sender.receivers().find(|(other, _)| *other == label).unwrap().1, name)
    }

    pub fn hand_to(&mut self, host: usize, datagram: &[u8]) {
        let (Host { receiver, log, .. }, now) = (&mut self.hosts[host], self.now);
        let published = &self.published;
        receiver.handle_datagram(SENDER, datagram, now, &mut |e| log.record(e, published, now));
        assert_eq!(receiver.next_sequence(), log.next_sequence);
    }

    pub fn finish(&mut self, host: usize, end_sequence: Option<u64>) {
        let Host { receiver, log, .. } = &mut self.hosts[host];
        receiver.finish(end_sequence, &mut |event| log.record(event, &self.published, self.now));
    }

    fn turn(&mut self) {
        while let Some(entry) = self.in_flight.first_entry().filter(|e| e.key().0 <= self.now) {
            match entry.remove() {
                Arrival::AtHost(host, datagram) => self.hand_to(host, &datagram),
                Arrival::AtSender(from, nak) => self.sender.handle_datagram(from, &nak, self.now),
            }
        }
        for host in 0..self.hosts.len() {
            self.poll_host(host);
        }
        while let Some(transmit) = self.sender.poll_transmit(self.now) {
            let datagrams: Vec<Rc<[u8]>> =
                transmit.bytes.chunks(transmit.segment_bytes).map(Rc::from).collect();
            assert!(datagrams.len() <= 64 && transmit.bytes.len() <= 65_507, "too much for GSO");
            self.sends.push((self.now, datagrams.len(), transmit.bytes.len()));
            let to = transmit.to;
            self.sender.transmitted(self.now);
            datagrams.iter().for_each(|datagram| self.send(to, datagram));
        }
    }

    fn poll_host(&mut self, index: usize) {
        let Host { address, link, .. } = self.hosts[index];
        if self.hosts[index].receiver.take_names_wanted() {
            self.sender.announce_names();
        }
        while let Some((to, nak)) = self.hosts[index].receiver.poll_nak(self.now) {
            assert_eq!(to, SENDER);
            let (nak, link) = (Rc::from(nak), Link { loss: link.nak_loss, ..link });
            self.cross(link, &nak, |nak| Arrival::AtSender(address, nak));
        }
    }

    fn send(&mut self, to: Recipient, bytes: &Rc<[u8]>) {
        let datagram = Datagram::read(bytes, STREAM_ID).expect("the sender's datagrams are valid");
        if (self.filter)(datagram) || self.random.f64() < self.shared_loss {
            self.shared_data_losses += u64::from(matches!(datagram, Datagram::Data(_)));
            return;
        }
        for index in 0..self.hosts.len() {
            let Host { address, link, .. } = self.hosts[index];
            if to == Recipient::Group || to == Recipient::Receiver(address) {
                self.cross(link, bytes, |bytes| Arrival::AtHost(index, bytes));
            }
        }
    }

    fn cross(&mut self, link: Link, bytes: &Rc<[u8]>, arrival: impl Fn(Rc<[u8]>) -> Arrival) {
        for _ in 0..1 + usize::from(self.random.f64() < link.duplication) {
            if self.random.f64() < link.loss {
                continue;
            }
            let mut bytes = Rc::clone(bytes);
            if self.random.f64() < link.corruption {
                let index = self.random.usize(..bytes.len());
                Rc::make_mut(&mut bytes)[index] ^= self.random.u8(1..);
            }
            let time = self.now + link.delay + link.jitter.mul_f64(self.random.f64());
            self.departures += 1;
            self.in_flight.insert((time, self.departures), arrival(bytes));
        }
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the seed was {}", self.seed);
        }
    }
}
