//! Journals that are run one task at a time, and a small data directory that has a bit of
//! everything.

use std::path::Path;
use std::time::Instant;

use ringcast::config::StoreConfig;
use ringcast::destination::Pattern;
use ringcast::message::RawMessage;
use ringcast::message::envelope::Stamp;
use ringcast::store::{
    Ack, Changes, Definition, Disk, DurableName, Ending, Files, Holder, Job, Journal, Keeping,
    Kept, NewMessage, Next, Receipt, Recovery, Settings,
};
use ringcast::{DeliveryMode, Destination, Message, MessageId};

pub const PRODUCER: u64 = 0xabc;
pub const DURABLE: Holder = Holder::Durable(7);
pub const TRANSACTION: Receipt = Receipt { source: 0xdef, sequence: 1 };

/// Settles what is in doubt, as a broker does.
pub fn open(recoveries: Vec<Recovery>) -> Vec<Journal<usize>> {
    let is_decided = |receipt| recoveries.iter().any(|recovery| recovery.has_receipt(receipt));
    let verdicts: Vec<_> =
        recoveries.iter().map(|recovery| recovery.in_doubt().is_some_and(is_decided)).collect();
    recoveries.into_iter().zip(verdicts).map(|(recovery, commits)| recovery.open(commits)).collect()
}

/// Returns whether there was a task.
fn step(disk: &dyn Disk, journal: &mut Journal<usize>) -> bool {
    let now = Instant::now();
    let Some(mut task) = journal.poll_task() else { return false };
    let outcome = task.perform(disk);
    journal.complete(task, outcome, now).unwrap();
    true
}

pub fn run(journal: &mut Journal<usize>) {
    while journal.work(Instant::now()).map(|()| step(&Files, journal)).unwrap() {}
}

pub fn read_lane(disk: &dyn Disk, journal: &mut Journal<usize>, holder: &Holder) -> Vec<Kept> {
    let mut messages = Vec::new();
    loop {
        match journal.next(holder).unwrap() {
            Next::Message(kept) => messages.push(kept),
            Next::Wait => assert!(step(disk, journal), "a read waits for nothing"),
            Next::End => return messages,
        }
    }
}

pub fn queue(name: &str) -> Holder {
    Holder::Queue(Destination::queue(name).unwrap())
}

/// `$sys.meta`, `$sys.failsafe` and `$sys.nonfailsafe`.
pub fn recover(data: &Path, adjust: impl Fn(&mut Settings)) -> Vec<Recovery> {
    let recover = |store: &StoreConfig| {
        let mut settings = store.settings(data);
        adjust(&mut settings);
        let recovery = Recovery::read(&Files, settings, Instant::now(), |_, _| {}).unwrap();
        recovery.repair(&Files).unwrap();
        recovery
    };
    StoreConfig::built_in().iter().map(recover).collect()
}

pub fn long_text() -> String {
    (0..400).map(|number| format!("long {number};")).collect()
}

pub fn definition() -> Definition {
    let name = DurableName { client_id: "desk".into(), name: "audit".into(), is_transient: false };
    Definition {
        id: 7,
        name,
        pattern: Pattern::new("trades.>").unwrap(),
        is_shared: false,
        selector: None,
        no_local: false,
        user: None,
    }
}

fn new(holder: Holder, sequence: u64, message: Message<'_>) -> NewMessage {
    let id = Some(MessageId::new(PRODUCER, sequence));
    let stamp = Stamp { mode: DeliveryMode::Persistent, id, timestamp_ms: Some(1_700_000_000_000) };
    NewMessage {
        topic: (holder == DURABLE).then(|| Destination::topic("trades.fx").unwrap()),
        holders: [holder].into(),
        bytes: message.envelope(stamp).to_vec().into(),
        keeping: Keeping::Persistent,
        receipt: Some(Receipt { source: PRODUCER, sequence }),
    }
}

/// Leaves `first order`, a long message and `last order` on `orders`, two trades for the durable,
/// and `booked` on `ledger`, in segments of 4 KB.
pub fn write(data: &Path) {
    let adjust =
        |settings: &mut Settings| (settings.segment_bytes, settings.keeps_index) = (4096, true);
    let [mut meta, mut failsafe, mut other] = open(recover(data, adjust)).try_into().unwrap();
    let bytes = definition().encode().into();
    let holders = [Holder::Definitions].into();
    meta.submit(Job::Put(
        NewMessage { holders, topic: None, bytes, keeping: Keeping::Persistent, receipt: None },
        0,
    ));

    let first = Message::text("first order")
        .with_correlation_id("c7")
        .with_message_type("order")
        .with_reply_to(&Destination::queue("replies").unwrap())
        .with_property("size", 5)
        .unwrap()
        .with_property("side", "buy")
        .unwrap();
    let messages = [
        (queue("orders"), first),
        (queue("orders"), Message::text("consumed")),
        (queue("orders"), Message::text("consumed in the transaction")),
        (DURABLE, Message::map([("price", 1.5)]).unwrap()),
        (DURABLE, Message::bytes(&[0xff, 0])),
        (queue("orders"), Message::text(long_text())),
    ];
    for (sequence, (holder, message)) in (0..).zip(messages) {
        failsafe.submit(Job::Put(new(holder, sequence, message), 0));
    }
    let order = |id| Ack { holder: queue("orders"), ids: id..id + 1 };
    failsafe.submit(Job::Ack(order(1)));
    failsafe.submit(Job::Count(order(0), 2));

    let messages = vec![new(queue("ledger"), 6, Message::text("booked"))];
    other.submit(Job::Transact(
        Changes { messages, acks: Vec::new() },
        Ending::Prepare(TRANSACTION),
        0,
    ));
    run(&mut other);
    let messages = vec![new(queue("orders"), 7, Message::text("last order"))];
    failsafe.submit(Job::Transact(
        Changes { messages, acks: vec![order(2)] },
        Ending::Decide(TRANSACTION),
        0,
    ));
    run(&mut failsafe);
    other.resolve(true);
    for journal in [&mut meta, &mut failsafe, &mut other] {
        run(journal);
        journal.close();
        run(journal);
        assert!(journal.is_flushed());
    }
}
