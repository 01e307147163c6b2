//! `show`, for all but destinations.

use serde_json::{Map, Value as Json, json};

use super::clients::name_of;
use super::{Caller, Outcome, Reply, Rows, not_found, server};
use crate::admin::language::Listing;
use crate::config::{Config, Definition, Password};
use crate::peers::PeerKind;

impl Caller<'_> {
    /// With a `name`, just the rows that go by it.
    pub async fn show(&self, listing: Listing, name: Option<&str>) -> Outcome {
        let (config, remote) = (&*self.config, &self.hub.remote);
        let is_wanted = |candidate: &str| name.is_none_or(|name| name == candidate);
        let objects = |key: &str, mut rows: Vec<Json>| {
            rows.retain(|row| is_wanted(row[key].as_str().unwrap_or_default()));
            Rows::Objects(rows)
        };
        let named = |rows| objects("name", rows);
        let (title, rows) = match listing {
            Listing::Server => {
                ("server", named(vec![server::state(self.hub, &remote.statistics().await?)]))
            }
            Listing::Config => ("settings", named(server::settings(config))),
            Listing::Channels => {
                ("channels", named(server::channels(config, &remote.statistics().await?)))
            }
            Listing::Stores => {
                ("stores", named(server::stores(config, &remote.statistics().await?)))
            }
            Listing::Durables => {
                let mut rows = remote.durables().await?;
                rows.retain(|row| is_wanted(&row.name) || is_wanted(&name_of(row).to_string()));
                ("durables", Rows::Durables(rows))
            }
            Listing::Consumers => {
                let mut rows = remote.consumers().await?;
                rows.retain(|row| is_wanted(&row.destination));
                ("consumers", Rows::Consumers(rows))
            }
            Listing::Connections => {
                let mut rows = remote.connections().await?;
                rows.retain(|row| is_wanted(&row.connection_id.to_string()));
                ("connections", Rows::Connections(rows))
            }
            Listing::Users => ("users", named(users(config))),
            Listing::Groups => ("groups", named(groups(config))),
            Listing::Bridges => ("bridges", objects("source", bridges(config))),
            Listing::Routes => ("routes", named(self.peers(PeerKind::Route, &config.routes))),
            Listing::Factories => ("factories", named(definitions(&config.factories))),
            Listing::Transports => {
                ("transports", named(self.peers(PeerKind::Transport, &config.transports)))
            }
            Listing::JndiNames => ("jndinames", named(aliases(config))),
        };
        match name {
            Some(name) if rows.len() == 0 => {
                Err(not_found(format_args!("{name} among the {title}")))
            }
            _ => Ok(Reply::listing(title, rows)),
        }
    }

    /// Those that are defined, and then those that have connected with no definition here.
    fn peers(&self, kind: PeerKind, defined: &[Definition]) -> Vec<Json> {
        let mut live = self.hub.peers.rows();
        live.retain(|peer| peer.kind == kind);
        let names = live.iter().map(|peer| &peer.name);
        let others = names.filter(|&name| defined.iter().all(|it| it.name != *name));
        let all = defined.iter().map(|it| (&it.name, settings(it)));
        let rows = all.chain(others.map(|name| (name, Map::new()))).map(|(name, settings)| {
            let peer = live.iter().find(|peer| peer.name == *name);
            json!({
                "name": name,
                "is_up": peer.is_some_and(|peer| peer.condition.is_up),
                "problem": peer.and_then(|peer| peer.condition.problem.as_ref()),
                "messages_sent": peer.map_or(0, |peer| peer.messages_sent),
                "messages_received": peer.map_or(0, |peer| peer.messages_received),
                "messages_dropped": peer.map_or(0, |peer| peer.messages_dropped),
                "last_drop": peer.and_then(|peer| peer.last_drop.as_ref()),
                "settings": settings,
            })
        });
        rows.collect()
    }
}

fn users(config: &Config) -> Vec<Json> {
    let rows = config.access.users().map(|user| {
        let login = match user.password {
            Password::Empty => "no password",
            Password::Plain(_) => "plain text",
            Password::Argon2(_) => "hashed",
            Password::Locked => "locked",
        };
        let groups = Vec::from_iter(config.access.groups_of(&user.name));
        json!({ "name": user.name, "login": login, "groups": groups, "description": user.description })
    });
    rows.collect()
}

fn groups(config: &Config) -> Vec<Json> {
    let groups = config.access.groups();
    groups
        .map(|it| json!({ "name": it.name, "members": it.members, "description": it.description }))
        .collect()
}

fn bridges(config: &Config) -> Vec<Json> {
    let rows = config.catalog.all_bridges().map(|bridge| {
        json!({
            "source_kind": bridge.source_kind.to_string(),
            "source": bridge.source.as_str(),
            "target_kind": bridge.target.kind().to_string(),
            "target": bridge.target.name(),
            "selector": bridge.selector.map(|selector| selector.as_str()),
        })
    });
    rows.collect()
}

fn definitions(definitions: &[Definition]) -> Vec<Json> {
    definitions.iter().map(|it| json!({ "name": it.name, "settings": settings(it) })).collect()
}

fn settings(definition: &Definition) -> Map<String, Json> {
    definition.settings.iter().map(|(key, value)| (key.clone(), json!(value))).collect()
}

fn aliases(config: &Config) -> Vec<Json> {
    let rows = config.aliases.iter().map(|alias| {
        let (kind, destination) = (alias.destination.kind().to_string(), alias.destination.name());
        json!({ "name": alias.name, "kind": kind, "destination": destination })
    });
    rows.collect()
}
