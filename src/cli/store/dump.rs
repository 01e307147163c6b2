//! `ringcast store dump`: what the stores hold, or each record of their journals, as JSON.

use std::collections::BTreeMap;
use std::io::{self, Write};

use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value as Json, json};

use crate::cli::notice;
use crate::config::META_STORE;
use crate::message::RawMessage;
use crate::message::json::message_object;
use crate::selector::Selector;
use crate::store::format::Head;
use crate::store::inspect::{self, Step, Survey};
use crate::store::{Attempts, Definition, Disk, Holder, Receipt, Settings};
use crate::{Destination, Message};

fn print(object: &Json, out: &mut impl Write) -> io::Result<()> {
    serde_json::to_writer(&mut *out, object)?;
    out.write_all(b"\n")
}

pub fn dump(disk: &dyn Disk, surveys: &[Survey], out: &mut impl Write) -> anyhow::Result<()> {
    let meta = &surveys[usize::from(META_STORE)];
    let mut durables = BTreeMap::new();
    for Definition { id, name, pattern, is_shared, selector, no_local, .. } in
        meta.definitions(disk)?
    {
        let object = json!({
            "kind": "durable",
            "store": meta.settings.name,
            "durable": &*name.name,
            "client_id": &*name.client_id,
            "topic": pattern.as_str(),
            "shared": is_shared,
            "selector": selector.as_ref().map(Selector::as_str),
            "no_local": no_local,
        });
        print(&object, out)?;
        durables.insert(id, name);
    }
    // Otherwise the messages of a durable without a definition are those of one that was deleted.
    let may_lack_definitions =
        !meta.damage.is_empty() || disk.list(&meta.settings.directory)?.is_empty();
    for survey in surveys.iter().filter(|survey| !std::ptr::eq(*survey, meta)) {
        for stored in survey.messages() {
            let (bytes, topic) = stored.load(disk)?;
            for &(lane, deliveries) in &stored.shares {
                let (queue, durable) = match survey.holder(lane) {
                    Some(Holder::Queue(queue)) => (Some(queue), None),
                    Some(Holder::Durable(id)) if durables.contains_key(id) => {
                        (None, durables.get(id))
                    }
                    Some(Holder::Durable(_)) if !may_lack_definitions => continue,
                    _ => (None, None),
                };
                let mut object = json!({
                    "kind": "message",
                    "store": survey.settings.name,
                    "store_id": stored.ids.start,
                    "queue": queue.map(Destination::name),
                    "durable": durable.map(|durable| &*durable.name),
                    "client_id": durable.map(|durable| &*durable.client_id),
                    "topic": topic.as_ref().map(Destination::name),
                    "deliveries": Attempts::unpack(deliveries).deliveries,
                    "strikes": Attempts::unpack(deliveries).strikes,
                });
                let message = Message::decode(&bytes).with_context(|| {
                    format!(
                        "cannot decode message {} of store {}",
                        stored.ids.start, survey.settings.name
                    )
                })?;
                merge(&mut object, message_object(&message));
                print(&object, out)?;
            }
        }
    }
    Ok(())
}

fn merge(object: &mut Json, more: Json) {
    if let (Json::Object(fields), Json::Object(more)) = (object, more) {
        fields.extend(more);
    }
}

pub fn dump_records(
    disk: &dyn Disk,
    settings: &Settings,
    out: &mut impl Write,
) -> anyhow::Result<()> {
    inspect::walk(disk, &settings.directory, |step| {
        match step {
            Step::Record(file, found, head) => {
                let mut object = json!({
                    "store": settings.name,
                    "file": file.path.to_string_lossy(),
                    "segment": found.position.segment,
                    "offset": found.position.offset,
                    "length": found.length,
                });
                merge(&mut object, record_object(head, found.body));
                print(&object, out)?;
            }
            Step::Gap(damage) | Step::Flaw(damage) => notice(damage),
            Step::Torn => {}
        }
        Ok(())
    })
}

fn record_object(head: Head<'_>, body: Option<&[u8]>) -> Json {
    let source = |source: u64| format!("{source:016x}");
    let receipt = |receipt: Receipt| json!({ "source": source(receipt.source), "sequence": receipt.sequence });
    let run =
        |run: std::ops::Range<u64>| json!({ "first": run.start, "count": run.end - run.start });
    match head {
        Head::Put(piece) => json!({
            "kind": "put",
            "id": piece.id,
            "grouped": piece.grouped,
            "swapped": piece.is_swapped,
            "continued": piece.is_continued,
            "sequel": piece.is_sequel,
            "receipt": piece.receipt.map(receipt),
            "shares": piece.shares.map(|(lane, deliveries)| json!({ "lane": lane, "deliveries": deliveries })).collect::<Json>(),
            "topic": String::from_utf8_lossy(piece.topic),
            "body_base64": body.map(|body| BASE64_STANDARD.encode(body)),
        }),
        Head::Ack { grouped, lane, ids } => {
            json!({ "kind": "ack", "grouped": grouped, "lane": lane, "ids": run(ids) })
        }
        Head::Count { lane, ids, deliveries } => {
            json!({ "kind": "count", "lane": lane, "ids": run(ids), "deliveries": deliveries })
        }
        Head::Lane { lane, holder: Holder::Queue(queue) } => {
            json!({ "kind": "lane", "lane": lane, "queue": queue.name() })
        }
        Head::Lane { lane, holder: Holder::Durable(id) } => {
            json!({ "kind": "lane", "lane": lane, "durable_id": source(id) })
        }
        Head::Lane { lane, holder: Holder::Definitions } => {
            json!({ "kind": "lane", "lane": lane, "definitions": true })
        }
        Head::Receipts { source: id, sequences } => {
            json!({ "kind": "receipts", "source": source(id), "sequences": sequences.into_iter().map(run).collect::<Json>() })
        }
        Head::Prepare(transaction) => {
            json!({ "kind": "prepare", "transaction": receipt(transaction) })
        }
        Head::Commit(transaction) => {
            json!({ "kind": "commit", "transaction": transaction.map(receipt) })
        }
        Head::Abort => json!({ "kind": "abort" }),
    }
}
