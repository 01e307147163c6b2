//! Writes what is left of a damaged store as a new one.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::Path;
use std::time::Instant;

use super::Survey;
use crate::destination::{Destination, Pattern};
use crate::random::random_u64;
use crate::store::format::{Head, Piece, Record, SegmentHeader, Shares};
use crate::store::log::{Claim, Log, Spares};
use crate::store::receipts::RUNS_PER_RECORD;
use crate::store::slot::Slot;
use crate::store::{Definition, Disk, DurableName, Holder, Settings, StoreError};

/// What the messages of a lost queue or durable subscription are kept under.
const SALVAGED: &str = "salvaged";

impl Survey {
    /// Gives a holder to each lane and each durable's messages that damage has left without one.
    /// `surveys[meta]` is the store of the definitions.
    pub fn adopt_orphans(
        disk: &dyn Disk,
        surveys: &mut [Self],
        meta: usize,
    ) -> Result<(), StoreError> {
        let mut durables = BTreeMap::new();
        for (index, survey) in surveys.iter_mut().enumerate() {
            let mut lanes = BTreeMap::new();
            survey
                .messages()
                .flat_map(|message| message.shares)
                .for_each(|(lane, _)| *lanes.entry(lane).or_insert(0) += 1);
            for (lane, count) in lanes {
                match survey.holders.get(&lane) {
                    Some(&Holder::Durable(id)) => *durables.entry(id).or_insert(0) += count,
                    Some(_) => {}
                    None if index == meta => drop(survey.holders.insert(lane, Holder::Definitions)),
                    None => {
                        let name = format!("{SALVAGED}.{:08x}", random_u64() as u32);
                        survey.losses.push(format!("the name of a queue or durable; its {count} messages are now on queue {name}"));
                        survey.holders.insert(
                            lane,
                            Holder::Queue(Destination::queue(&name).expect("the name is valid")),
                        );
                    }
                }
            }
        }
        let meta = &mut surveys[meta];
        if meta.damage.is_empty() {
            return Ok(());
        }
        for definition in meta.definitions(disk)? {
            durables.remove(&definition.id);
        }
        for (id, count) in durables {
            let name = DurableName {
                client_id: "".into(),
                name: format!("{SALVAGED}-{id:016x}").into(),
                is_transient: false,
            };
            meta.losses.push(format!("a durable's definition; its {count} messages now belong to durable {name} on topic {SALVAGED}"));
            let pattern = Pattern::new(SALVAGED).expect("the pattern is valid");
            meta.additions.push((
                Holder::Definitions,
                Definition {
                    id,
                    name,
                    pattern,
                    is_shared: false,
                    selector: None,
                    no_local: false,
                    user: None,
                }
                .encode(),
            ));
        }
        Ok(())
    }

    /// The durable subscriptions that this store defines.
    pub fn definitions(&self, disk: &dyn Disk) -> Result<Vec<Definition>, StoreError> {
        let is_definition =
            |&(lane, _): &(u32, u32)| self.holder(lane) == Some(&Holder::Definitions);
        let messages = self.messages().filter(|message| message.shares.iter().any(is_definition));
        let damaged = |fault| StoreError::damaged(&self.settings.directory, 0, fault);
        messages
            .map(|message| Definition::decode(&message.load(disk)?.0).map_err(damaged))
            .collect()
    }
}

/// Writes the live messages and the receipts of `survey` as a store in `directory`, and syncs it.
pub fn salvage(disk: &dyn Disk, survey: &mut Survey, directory: &Path) -> Result<(), StoreError> {
    let settings = Settings { directory: directory.into(), ..survey.settings.clone() };
    let label = SegmentHeader {
        size: settings.segment_bytes,
        store: random_u64(),
        ..SegmentHeader::default()
    };
    let now = Instant::now();
    let mut writer = Writer {
        disk,
        log: Log::new(settings, Spares::new(label, VecDeque::new(), Slot(1)), VecDeque::new()),
        now,
    };
    for (source, runs) in survey.receipts.kept_in(u32::MAX, now) {
        runs.chunks(RUNS_PER_RECORD).try_for_each(|runs| {
            writer.append(&Head::Receipts { source, sequences: runs.to_vec() }, &[])
        })?;
    }

    // A holder has had one lane after another, and a lost ack may have left messages in several.
    let lanes: foldhash::HashMap<_, _> =
        survey.holders.iter().map(|(&lane, holder)| (holder, lane)).collect();
    let unused = survey.holders.keys().next_back().map_or(0, |last| last.wrapping_add(1));
    let mut defined = BTreeSet::new();
    let mut share = |writer: &mut Writer<'_>, shares: &mut Vec<u8>, holder: &Holder, deliveries| {
        let lane = lanes.get(holder).copied().unwrap_or(unused);
        Shares::append(shares, lane, deliveries);
        if defined.insert(lane) {
            writer.append(&Head::Lane { lane, holder: holder.clone() }, &[])
        } else {
            Ok(())
        }
    };
    let mut buffer = Vec::new();
    for message in survey.messages() {
        let mut shares = Vec::new();
        for &(lane, deliveries) in &message.shares {
            survey
                .holder(lane)
                .map_or(Ok(()), |holder| share(&mut writer, &mut shares, holder, deliveries))?;
        }
        for place in &message.places {
            let (piece, body) = place.load(disk, &mut buffer)?;
            writer.append(
                &Head::Put(Piece {
                    grouped: false,
                    receipt: None,
                    shares: Shares(&shares),
                    ..piece
                }),
                body,
            )?;
        }
    }
    for (id, (holder, body)) in (survey.next_id..).zip(&survey.additions) {
        let mut shares = Vec::new();
        share(&mut writer, &mut shares, holder, 0)?;
        writer
            .append(&Head::Put(Piece { id, shares: Shares(&shares), ..Piece::default() }), body)?;
    }
    // Once to sync the records, once to vouch for them, and once to sync that.
    (0..3).try_for_each(|_| {
        writer.log.flush();
        writer.log.want_sync();
        writer.drain()
    })
}

struct Writer<'a> {
    disk: &'a dyn Disk,
    log: Log,
    now: Instant,
}

impl Writer<'_> {
    fn append(&mut self, head: &Head<'_>, body: &[u8]) -> Result<(), StoreError> {
        let mut encoded = Vec::new();
        head.encode(&mut encoded);
        let record = Record { head: &encoded, body };
        while self.log.is_backed_up() || !self.log.reserve(record.length(), Claim::Message) {
            if let Some(cause) = self.log.spares.shortage() {
                return Err(StoreError::io("write", &self.log.settings.directory)(cause.into()));
            }
            self.drain()?;
        }
        self.log.append(record);
        Ok(())
    }

    fn drain(&mut self) -> Result<(), StoreError> {
        while let Some(mut task) = self.log.poll_task(false, self.now) {
            let outcome = task.perform(self.disk);
            self.log
                .complete(&task, outcome, self.now)
                .map_err(StoreError::io(task.op.verb(), &*task.path))?;
        }
        Ok(())
    }
}
