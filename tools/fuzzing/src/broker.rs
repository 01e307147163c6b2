//! Two shards and the storage station, with no socket, thread or clock. It reads all that they send
//! to clients, and fails on anything that a client could not read.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant, SystemTime};

use ringcast::broker::{Batch, ClientKey, Memory, Sent, Shard, ShardId, Station, Storage};
use ringcast::config::Config;
use ringcast::message::envelope::Envelope;
use ringcast::session::{Action, Admission, Flow, Sessions};
use ringcast::wire::codec::Reader;
use ringcast::wire::framing::Deframer;
use ringcast::wire::record::{Record, write_message};
use ringcast::wire::{BrokerFrame, ClientFrame, Hello, Publish, VERSION};
use ringcast::{DestinationKind, Refusal};

use crate::disk::MemoryDisk;

const SHARDS: usize = 2;
/// Far more than any input needs, so a broker that takes this many has work that never ends.
const MAX_TURNS: usize = 20_000;

/// Short names, which the fuzzer finds by changing one byte.
const FILES: [(&str, &str); 5] = [
    ("ringcast.conf", "multicast = on\nflow_control = on\nnpsend_check_mode = always"),
    (
        "queues.conf",
        ">\nb failsafe\nc maxmsgs=2,overflowPolicy=discardOld,maxRedelivery=2,preserveUndelivered\n\
         d exclusive,maxbytes=1KB,redeliveryDelay=2msec,sender_name\ne flowControl=1KB,expiration=20msec",
    ),
    (
        "topics.conf",
        ">\nb channel=air\nc lastValue=size,conflate=size,maxmsgs=2,overflowPolicy=discardOld\n\
         d lastValue,maxbytes=1KB,overflowPolicy=rejectIncoming,sender_name_enforced\n\
         e flowControl=1KB,expiration=20msec,preserveUndelivered",
    ),
    ("bridges.conf", "[topic:f]\nqueue=b selector=\"size > 0\"\ntopic=c"),
    ("channels.conf", "[air]\naddress = 239.255.0.1:7223"),
];

static CONFIG: LazyLock<Arc<Config>> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    FILES.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    let mut config = Config::load(folder.path()).unwrap().config;
    config.stores.iter_mut().for_each(|store| store.segment_bytes = 16 << 10);
    config.into()
});

pub struct Broker {
    shards: Vec<Sessions>,
    storage: Storage,
    disk: MemoryDisk,
    pub clients: Vec<Client>,
    pub now: Instant,
    now_ms: u64,
}

/// What one connection has been sent.
#[derive(Default)]
pub struct Client {
    key: ClientKey,
    deframer: Deframer,
    pub output: Vec<u8>,
    pub connection_id: u64,
    pub delivered: Vec<Vec<u8>>,
    pub closed_for: Option<Refusal>,
    next_sequence: u64,
}

impl Broker {
    pub fn new() -> Self {
        let (now, memory) = (Instant::now(), Memory::new(CONFIG.max_msg_memory));
        let (admission, disk) = (Admission::default(), MemoryDisk::default());
        let sessions = |id| {
            let shard = Shard::new(id, SHARDS, CONFIG.clone(), &memory, now);
            Sessions::new(shard, CONFIG.clone(), admission.clone(), now)
        };
        let mut broker = Self {
            shards: ShardId::all(SHARDS).map(sessions).collect(),
            storage: open_storage(&disk, &memory, now),
            disk,
            clients: Vec::new(),
            now,
            // STOMP's translation reads the real clock.
            now_ms: SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64,
        };
        broker.wait(Duration::ZERO);
        broker
    }

    /// Returns the new connection's place in `clients`.
    pub fn accept(&mut self) -> usize {
        let key = self.shards[self.clients.len() % SHARDS].accept("fuzzer".into());
        self.clients.push(Client { key, ..Client::default() });
        self.clients.len() - 1
    }

    /// As `accept`, and has the connection greet and open producer 0.
    pub fn connect(&mut self) -> usize {
        let client = self.accept();
        let hello = Hello { oldest_version: VERSION, newest_version: VERSION, ..Hello::default() };
        self.request(client, ClientFrame::Hello(hello));
        let id = client as u64 + 1;
        self.request(client, ClientFrame::OpenProducer { producer: 0, id, transaction: 0 });
        client
    }

    pub fn receive(&mut self, client: usize, bytes: &[u8]) {
        self.shards[client % SHARDS].receive(self.clients[client].key, bytes);
    }

    pub fn request(&mut self, client: usize, frame: ClientFrame<'_>) {
        let mut bytes = Vec::new();
        frame.write(&mut bytes);
        self.receive(client, &bytes);
    }

    /// Sends `message`, unless it is empty, by producer 0.
    pub fn publish(&mut self, client: usize, kind: DestinationKind, name: &str, message: &[u8]) {
        if message.is_empty() {
            return;
        }
        let (records, first_sequence) = (&mut Vec::new(), self.clients[client].next_sequence);
        self.clients[client].next_sequence += 1;
        Record::Name { alias: 0, kind, name }.write(records);
        write_message(records, 0, message);
        let publish = Publish { producer: 0, wants_confirmation: true, first_sequence, records };
        self.request(client, ClientFrame::Publish(publish));
    }

    pub fn hang_up(&mut self, client: usize) {
        self.shards[client % SHARDS].hang_up(self.clients[client].key, None);
    }

    /// Lets `time` pass, then takes turns until nothing moves.
    pub fn wait(&mut self, time: Duration) {
        (self.now, self.now_ms) = (self.now + time, self.now_ms + time.as_millis() as u64);
        assert!((0..MAX_TURNS).any(|_| !self.turn()), "the broker never comes to rest");
    }

    /// Whatever clients have made it store, the next start must be able to read.
    pub fn restart(self) {
        open_storage(&self.disk, &Memory::new(CONFIG.max_msg_memory), self.now);
    }

    /// Returns whether anything has moved.
    fn turn(&mut self) -> bool {
        let mut has_moved = false;
        for shard in 0..SHARDS {
            has_moved |= self.shard_turn(shard);
        }
        self.storage.end_turn(self.now).unwrap();
        while let Some((store, mut task)) = self.storage.poll_task() {
            let outcome = task.perform(&self.disk);
            self.storage.complete(store, task, outcome, self.now).unwrap();
            has_moved = true;
        }
        let stations = || ShardId::all(SHARDS).chain([ShardId::STORAGE]);
        for (from, to) in stations().flat_map(|from| stations().map(move |to| (from, to))) {
            has_moved |= self.carry_mail(from, to);
        }
        has_moved
    }

    fn carry_mail(&mut self, from: ShardId, to: ShardId) -> bool {
        let mut batch = Batch::default();
        match self.shards.get_mut(from.index()).map(Sessions::shard) {
            Some(shard) if shard.has_mail(to) => shard.take_mail(to, &mut batch),
            None if from != to && self.storage.has_mail(to) => {
                self.storage.take_mail(to, &mut batch)
            }
            _ => return false,
        }
        match self.shards.get_mut(to.index()) {
            Some(sessions) => sessions.shard().receive_mail(from, &mut batch),
            None => self.storage.receive_mail(from, &mut batch),
        }
        true
    }

    fn shard_turn(&mut self, shard: usize) -> bool {
        let (sessions, mut has_moved) = (&mut self.shards[shard], false);
        sessions.start_turn(self.now, self.now_ms);
        sessions.end_turn();
        sessions.shard().transmit(|_, _| Sent::Taken);
        while let Some((key, action)) = sessions.poll_action() {
            has_moved = true;
            let mut clients = self.clients.iter_mut().skip(shard).step_by(SHARDS);
            let client = clients.find(|client| client.key == key);
            let Some(client) = client.filter(|_| action == Action::Write) else { continue };
            loop {
                let mut bytes = Vec::new();
                let is_finished = sessions.write_output(key, &mut bytes) == Flow::Finished;
                assert!(!is_finished || client.closed_for.is_some(), "it hung up with no reason");
                if bytes.is_empty() {
                    break;
                }
                client.read(&bytes);
            }
        }
        has_moved
    }
}

impl Client {
    fn read(&mut self, bytes: &[u8]) {
        self.output.extend_from_slice(bytes);
        let outcome = self.deframer.feed(bytes, |frame_type, payload| {
            match BrokerFrame::read(frame_type, payload)? {
                BrokerFrame::Welcome(welcome) => self.connection_id = welcome.connection_id,
                BrokerFrame::Close(refusal) => self.closed_for = Some(refusal),
                BrokerFrame::Deliver { records, .. } => {
                    let mut records = Reader::new(records);
                    while !records.is_empty() {
                        if let Record::Message { bytes, .. } = Record::read(&mut records)? {
                            self.delivered.push(Envelope::read(bytes)?.body.into());
                        }
                    }
                }
                _ => {}
            }
            Ok(())
        });
        outcome.expect("the broker sends only what a client can read");
    }
}

fn open_storage(disk: &MemoryDisk, memory: &Memory, now: Instant) -> Storage {
    let stores = Storage::find_stores(disk, &CONFIG).unwrap();
    Storage::open(disk, stores, CONFIG.clone(), memory, SHARDS, now, |_, _, _| {}).unwrap()
}
