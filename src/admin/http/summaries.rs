//! The server, its channels and its stores as JSON, from the configuration and the statistics.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Map, Value as Json, json};

use super::answer::Failure;
use super::listing::Parameters;
use super::metrics::Turns;
use super::survey::label;
use crate::admin::Hub;
use crate::config::Config;
use crate::wire::Statistic;

/// Of each channel.
const DEFAULT_RECEIVERS: usize = 100;
const MAX_RECEIVERS: usize = 10_000;

type Fields = Map<String, Json>;

/// The statistics called `{key}_…`, as fields, for each value of the label `key`.
fn grouped<'a>(
    rows: impl IntoIterator<Item = &'a Statistic>,
    key: &str,
) -> BTreeMap<&'a str, Fields> {
    let mut groups = BTreeMap::<_, Fields>::new();
    for row in rows {
        let field = row.name.strip_prefix(key).and_then(|rest| rest.strip_prefix('_'));
        if let Some((field, owner)) = field.zip(label(row, key)) {
            groups.entry(owner).or_default().insert(field.into(), row.value.into());
        }
    }
    groups
}

fn joined(mut object: Json, fields: Option<Fields>) -> Json {
    fields.into_iter().flatten().for_each(|(name, value)| object[name] = value);
    object
}

pub fn server(hub: &Hub, rows: &[Statistic]) -> Json {
    let mut totals = BTreeMap::<_, u64>::new();
    for row in rows.iter().filter(|row| row.labels.iter().all(|(key, _)| key == "reason")) {
        *totals.entry(&row.name).or_default() += row.value;
    }
    let (mut all, mut cores, figures) = (Turns::default(), Vec::new(), grouped(rows, "core"));
    for (core, turns) in Turns::by_core(rows) {
        turns.buckets.iter().for_each(|(&le, count)| *all.buckets.entry(le).or_default() += count);
        (all.count, all.sum_us) = (all.count + turns.count, all.sum_us + turns.sum_us);
        let figure = |name| figures.get(core.to_string().as_str())?.get(name);
        cores.push(
            json!({ "core": core, "busy_us": figure("busy_us"), "messages": figure("messages") }),
        );
    }
    let buckets = all.buckets.iter().map(|(le, count)| json!({ "le_us": le, "count": count }));
    let ms = |from, to: SystemTime| to.duration_since(from).unwrap_or_default().as_millis() as u64;
    let config = hub.config();
    json!({
        "name": config.server_name,
        "version": env!("CARGO_PKG_VERSION"),
        "started_ms": ms(UNIX_EPOCH, hub.started),
        "uptime_ms": ms(hub.started, SystemTime::now()),
        "is_ready": hub.is_ready(),
        "authorization": config.authorization,
        "totals": totals,
        "cores": cores,
        "turns": { "buckets": Json::from_iter(buckets), "count": all.count, "sum_us": all.sum_us },
    })
}

pub fn receiver_limit(parameters: &mut Parameters) -> Result<usize, Failure> {
    Ok(parameters.take_number("limit", MAX_RECEIVERS)?.unwrap_or(DEFAULT_RECEIVERS))
}

/// Each channel has up to `limit` of its receivers, those that have missed the most first.
pub fn channels(config: &Config, rows: &[Statistic], limit: usize) -> Json {
    let mut counters = grouped(rows, "channel");
    let channels = config.channels.iter().map(|channel| {
        let own = rows.iter().filter(|row| label(row, "channel") == Some(&channel.name));
        let mut receivers = Vec::from_iter(grouped(own, "receiver"));
        receivers.sort_by_key(|(_, fields)| {
            Reverse(fields.get("datagrams_asked").and_then(Json::as_u64))
        });
        let count = receivers.len();
        let receivers = receivers.into_iter().take(limit);
        let receivers =
            receivers.map(|(name, fields)| joined(json!({ "name": name }), Some(fields)));
        let object = json!({
            "name": channel.name,
            "group": channel.group,
            "interface": channel.interface,
            "ttl": channel.ttl,
            "receiver_count": count,
            "receivers": Json::from_iter(receivers),
        });
        joined(object, counters.remove(channel.name.as_str()))
    });
    json!({ "total": config.channels.len(), "rows": Json::from_iter(channels) })
}

pub fn stores(config: &Config, rows: &[Statistic]) -> Json {
    let mut counters = grouped(rows, "store");
    let stores = config.stores.iter().map(|store| {
        let object = json!({
            "name": store.name,
            "type": store.kind(),
            "file": store.file.to_string_lossy(),
            "mode": if store.is_failsafe { "sync" } else { "async" },
        });
        joined(object, counters.remove(store.name.as_str()))
    });
    json!({ "total": config.stores.len(), "rows": Json::from_iter(stores) })
}
