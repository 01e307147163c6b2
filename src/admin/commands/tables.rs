//! `show queues`, `show topics`, and `show` of one of them.

use foldhash::HashSet;
use serde::Serialize;
use serde_json::{Map, Value as Json, json};

use super::{Caller, Outcome, Reply, Rows, not_found, stopping};
use crate::broker::rows::DestinationRow;
use crate::config::{Config, PropertyRow, Right};
use crate::destination::DestinationKind::{self, Queue};
use crate::destination::{Destination, Pattern};

/// Secure, sender name, failsafe, global, exclusive or export, import, bridge, flow control,
/// trace, and multicast.
pub const QUEUE_FLAGS: &str = "SNFGXIBCT";
pub const TOPIC_FLAGS: &str = "SNFGEIBCTM";

#[derive(Debug, Serialize)]
pub struct DestinationListing {
    #[serde(flatten)]
    pub row: DestinationRow,
    /// For each letter of the kind's flags: `+` if it is set, `*` if inherited, and `-` if off.
    pub flags: String,
    /// 0 for `none`.
    pub prefetch: u32,
    pub has_own_prefetch: bool,
}

impl Caller<'_> {
    pub async fn show_destinations(
        &self,
        kind: DestinationKind,
        pattern: Option<Pattern>,
    ) -> Outcome {
        let mut rows = self.hub.remote.destinations(kind, pattern.clone()).await?;
        let (config, user) = (self.config.clone(), self.user.to_owned());
        let list = move || {
            let is_wanted = |entry: &&Pattern| pattern.as_ref().is_none_or(|it| it.overlaps(entry));
            rows.extend(config.catalog.patterns(kind).filter(is_wanted).map(unused));
            // The sort is stable, so a live row outlasts its entry's.
            rows.sort_by(|a, b| a.name.cmp(&b.name));
            rows.dedup_by(|a, b| a.name == b.name);
            let sources = bridge_sources(&config, kind);
            let listings = rows.into_iter().filter_map(|row| {
                let name = Pattern::new(&row.name).ok()?;
                let may_view = config.access.allows_all(&user, Right::View, kind, &name);
                may_view.then(|| describe(&config, kind, &name, row, &sources))
            });
            listings.collect()
        };
        let rows = Rows::Destinations(tokio::task::spawn_blocking(list).await.map_err(stopping)?);
        Ok(Reply::listing(if kind == Queue { "queues" } else { "topics" }, rows))
    }

    pub async fn show_destination(&self, kind: DestinationKind, name: Pattern) -> Outcome {
        let config = &self.config;
        let entry = config.catalog.has_entry(kind, &name).then(|| unused(&name));
        let row = self.find(kind, &name).await?.or(entry);
        let row = row.ok_or_else(|| not_found(format_args!("{kind} {name}")))?;
        let mut object = json!(describe(config, kind, &name, row, &bridge_sources(config, kind)));

        let properties = config.properties_of(kind, &name);
        for (key, is_inherited) in [("properties", false), ("inherited", true)] {
            let chosen = properties.iter().filter(|row| row.is_inherited == is_inherited);
            let field = |row: &PropertyRow| {
                (row.name.into(), row.value.clone().map_or(true.into(), Json::from))
            };
            object[key] = Map::from_iter(chosen.map(field)).into();
        }
        let bridges = config.catalog.all_bridges();
        let bridges = bridges.filter(|it| it.source_kind == kind && it.source.overlaps(&name));
        object["bridges"] =
            bridges.map(|it| format!("{}:{}", it.target.kind(), it.target.name())).collect();
        Ok(Reply::listing(
            if kind == Queue { "queue" } else { "topic" },
            Rows::Objects(vec![object]),
        ))
    }
}

fn unused(entry: &Pattern) -> DestinationRow {
    DestinationRow { name: entry.to_string(), is_static: true, ..DestinationRow::default() }
}

fn bridge_sources(config: &Config, kind: DestinationKind) -> HashSet<&Pattern> {
    config.catalog.all_bridges().filter(|it| it.source_kind == kind).map(|it| it.source).collect()
}

fn describe(
    config: &Config,
    kind: DestinationKind,
    name: &Pattern,
    row: DestinationRow,
    bridge_sources: &HashSet<&Pattern>,
) -> DestinationListing {
    let properties = config.properties_of(kind, name);
    let find = |name: &str| properties.iter().find(|row| row.name == name);
    let is_failsafe = |row: &&PropertyRow| {
        config
            .stores
            .iter()
            .any(|store| store.is_failsafe && Some(&store.name) == row.value.as_ref())
    };
    let is_bridged = || {
        Destination::new(kind, name.as_str())
            .is_ok_and(|it| !config.catalog.bridges(&it).is_empty())
    };
    let flag = |letter| {
        let property = match letter {
            'B' if bridge_sources.contains(name) => return '+',
            'B' if !bridge_sources.is_empty() && is_bridged() => return '*',
            'S' => find("secure"),
            'N' => find("sender_name").or(find("sender_name_enforced")),
            'F' => find("store").filter(is_failsafe),
            'G' => find("global"),
            'X' => find("exclusive"),
            'E' => find("export"),
            'I' => find("import"),
            'C' => find("flowControl"),
            'T' => find("trace"),
            'M' => find("channel"),
            _ => None,
        };
        property.map_or('-', |row| if row.is_inherited { '*' } else { '+' })
    };
    let (letters, usual_prefetch) =
        if kind == Queue { (QUEUE_FLAGS, 5) } else { (TOPIC_FLAGS, 64) };
    let prefetch = find("prefetch");
    DestinationListing {
        row,
        flags: letters.chars().map(flag).collect(),
        prefetch: prefetch
            .and_then(|row| row.value.as_ref())
            .map_or(usual_prefetch, |it| it.parse().unwrap_or(0)),
        has_own_prefetch: prefetch.is_some_and(|row| !row.is_inherited),
    }
}
