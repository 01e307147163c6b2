//! Answers RESOLVE: which destination or connection factory a name stands for.

use crate::config::{Config, Definition};
use crate::destination::{Destination, DestinationKind, MAX_NAME_CHARS};
use crate::message::value::write_entry;
use crate::wire::{ErrorCode, Refusal};

/// The encoded map that describes what is called `name`.
pub fn resolve(name: &str, config: &Config) -> Result<Vec<u8>, Refusal> {
    let allowed = |kind, name| {
        let destination = Destination::new(kind, name).ok()?;
        Some((config.catalog.resolve(&destination)?.is_static, describe(&destination)))
    };
    let factory = |name| config.factories.iter().find(|it| it.name == name).map(describe_factory);
    let found = match name.split_once(':') {
        Some(("$queues", name)) => allowed(DestinationKind::Queue, name).map(|(_, map)| map),
        Some(("$topics", name)) => allowed(DestinationKind::Topic, name).map(|(_, map)| map),
        Some(("$factories", name)) => factory(name),
        _ => {
            let alias = config.aliases.iter().find(|alias| alias.name == name);
            let given = alias.map(|alias| describe(&alias.destination)).or_else(|| factory(name));
            let listed = [DestinationKind::Queue, DestinationKind::Topic].map(|kind| {
                allowed(kind, name).filter(|&(is_static, _)| is_static).map(|(_, map)| map)
            });
            match (given, listed) {
                (None, [Some(_), Some(_)]) => {
                    let reason = format!(
                        "{name} is a queue and a topic; put $queues: or $topics: before it"
                    );
                    return Err(Refusal::new(ErrorCode::INVALID_NAME, reason));
                }
                (given, [queue, topic]) => given.or(queue).or(topic),
            }
        }
    };
    found.ok_or_else(|| {
        let name: String = name.chars().take(MAX_NAME_CHARS).collect();
        let reason = format!("no factory, look-up name or static destination is called {name:?}");
        Refusal::new(ErrorCode::NOT_FOUND, reason)
    })
}

fn describe(destination: &Destination) -> Vec<u8> {
    let mut map = Vec::new();
    write_entry(&mut map, "type", &destination.kind().to_string().into());
    write_entry(&mut map, "name", &destination.name().into());
    map
}

fn describe_factory(factory: &Definition) -> Vec<u8> {
    let mut settings =
        std::collections::BTreeMap::from_iter(factory.public_settings().map(|(key, value)| {
            let key = key.to_ascii_lowercase();
            (if key == "type" { "factory_type".into() } else { key }, value)
        }));
    settings.extend([("type".into(), "factory"), ("name".into(), factory.name.as_str())]);
    let mut map = Vec::new();
    settings.into_iter().for_each(|(key, value)| write_entry(&mut map, &key, &value.into()));
    map
}
