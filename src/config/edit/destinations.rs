//! Changes to queues.conf and topics.conf, and to the bridges, durables and aliases that name them.

use foldhash::HashSet;

use super::spelling::{header, property, shown, word};
use super::{Editor, Outcome, already_exists, invalid, not_found};
use crate::config::diagnostic::Report;
use crate::config::files::Role;
use crate::config::source::Line;
use crate::config::syntax::{self, Property};
use crate::config::{
    Alias, ChangeError, DurableConfig, Edit, Permission, Setting, aliases_file, bridges_file,
    durables_file, properties,
};
use crate::destination::{Destination, DestinationKind, Pattern, is_system};

impl Editor {
    pub(super) fn create_destination(
        &mut self,
        kind: DestinationKind,
        name: &Pattern,
        given: &[Setting],
    ) -> Outcome {
        self.edit(role(kind), |lines, patch| {
            if lines.iter().any(|line| name_on(kind, line) == plain(kind, name.as_str())) {
                return Err(already_exists(kind, name.as_str()));
            }
            patch.append(entry(
                word("a name", name.as_str())? + " ",
                given.iter().map(as_property),
            )?);
            Ok(())
        })?;
        if is_system(name.as_str()) && !self.state.config.catalog.has_entry(kind, name) {
            return Err(invalid("a name that starts with `$` is the broker's; choose another"));
        }
        Ok(())
    }

    pub(super) fn edit_destination(
        &mut self,
        kind: DestinationKind,
        name: &Pattern,
        edit: Edit,
        given: &[Setting],
    ) -> Outcome {
        if let Some(odd) = given.iter().find(|setting| !properties::is_name(&setting.name)) {
            super::spelling::key(&odd.name)?;
            properties::parse(&as_property(odd), kind).map_err(|flaw| invalid(flaw.fault))?;
        }
        let mut absent = Vec::new();
        self.edit(role(kind), |lines, patch| {
            let line = lines
                .iter()
                .rfind(|line| name_on(kind, line) == plain(kind, name.as_str()))
                .ok_or_else(|| no_entry(kind, name.as_str()))?;
            let (_, rest) = syntax::split_name(line.text).map_err(|flaw| invalid(flaw.fault))?;
            let mut kept = syntax::properties(rest, properties::is_name)
                .map_err(|flaw| invalid(flaw.fault))?;
            if edit == Edit::Remove {
                absent.extend(
                    given.iter().filter(|it| !kept.iter().any(|own| is_same(own.name, &it.name))),
                );
            }
            kept.retain(|own| {
                edit != Edit::Set && !given.iter().any(|it| is_same(own.name, &it.name))
            });
            kept.extend(given.iter().filter(|_| edit != Edit::Remove).map(as_property));
            // The blanks after the name keep the columns of the file.
            let head = &line.text[..line.text.len() - rest.trim_start().len()];
            let gap = if head.ends_with(char::is_whitespace) { "" } else { " " };
            patch.replace(line, entry(format!("{head}{gap}"), kept)?);
            Ok(())
        })?;
        for Setting { name, .. } in absent {
            self.notices.push(format!(
                "`{name}` is not set on this {kind} itself; if it is inherited, it still applies"
            ));
        }
        Ok(())
    }

    pub(super) fn delete_destinations(
        &mut self,
        kind: DestinationKind,
        names: &HashSet<&str>,
    ) -> Outcome {
        let is_deleted = |its_kind, name: &str| its_kind == kind && names.contains(name);
        let is_gone = |it: &Destination| is_deleted(it.kind(), it.name());
        self.remove_bridges(|kind, source, target| {
            is_deleted(kind, source.as_str()) || is_gone(target)
        })?;
        self.remove_grants(|grant| {
            matches!(&grant.permission, Permission::Destination { kind, pattern, .. } if is_deleted(*kind, pattern.as_str()))
        })?;
        self.remove_aliases(|alias| is_gone(&alias.destination))?;
        self.edit(role(kind), |lines, patch| {
            let mut missing = names.clone();
            for line in lines.iter().filter(|line| names.contains(name_on(kind, line))) {
                missing.remove(name_on(kind, line));
                patch.remove(line);
            }
            missing.into_iter().min().map_or(Ok(()), |name| Err(no_entry(kind, name)))
        })
    }

    pub(super) fn create_bridge(
        &mut self,
        kind: DestinationKind,
        source: &Pattern,
        target: &Destination,
        selector: Option<&str>,
    ) -> Outcome {
        let catalog = &self.state.config.catalog;
        if catalog
            .bridges
            .arriving(target)
            .any(|span| span.source_kind == kind && span.source == *source)
        {
            return Err(ChangeError::AlreadyExists(format!(
                "{} already exists",
                bridge(source, target)
            )));
        } else if !catalog.allows_some(kind, source) {
            return Err(not_found(kind, source.as_str()));
        } else if catalog.resolve(target).is_none() {
            return Err(not_found(target.kind(), target.name()));
        }
        let mut text = format!("  {}", property(&target.kind().to_string(), Some(target.name()))?);
        if let Some(selector) = selector {
            text = format!("{text} selector={}", word("a selector", selector)?);
        }
        self.edit(Role::Bridges, |lines, patch| {
            let is_same =
                |name| bridges_file::source(name).is_ok_and(|it| it == (kind, source.clone()));
            match syntax::sections(lines, &mut Report::default())
                .iter()
                .rfind(|it| is_same(it.name))
            {
                Some(section) => {
                    patch.insert_after(section.body.last().unwrap_or(&section.header), text)
                }
                None => {
                    patch.append(header(&format!("{kind}:"), source.as_str())?);
                    patch.append(text);
                }
            }
            Ok(())
        })
    }

    pub(super) fn delete_bridge(
        &mut self,
        kind: DestinationKind,
        source: &Pattern,
        target: &Destination,
    ) -> Outcome {
        match self
            .remove_bridges(|its_kind, from, to| (its_kind, from, to) == (kind, source, target))?
        {
            true => Ok(()),
            false => {
                Err(ChangeError::NotFound(format!("{} does not exist", bridge(source, target))))
            }
        }
    }

    /// Whether there were any. A section goes with its last target.
    fn remove_bridges(
        &mut self,
        goes: impl Fn(DestinationKind, &Pattern, &Destination) -> bool,
    ) -> Outcome<bool> {
        if !self
            .state
            .config
            .catalog
            .all_bridges()
            .any(|it| goes(it.source_kind, it.source, it.target))
        {
            return Ok(false);
        }
        self.edit(Role::Bridges, |lines, patch| {
            for section in syntax::sections(lines, &mut Report::default()) {
                let Ok((kind, source)) = bridges_file::source(section.name) else { continue };
                let going = Vec::from_iter(section.body.iter().filter(|line| {
                    bridges_file::span(line.text, kind, &source)
                        .is_ok_and(|it| goes(kind, &source, &it.target))
                }));
                if !going.is_empty() && going.len() == section.body.len() {
                    patch.remove(&section.header);
                }
                going.into_iter().for_each(|line| patch.remove(line));
            }
            Ok(())
        })?;
        Ok(true)
    }

    pub(super) fn create_durable(&mut self, durable: &DurableConfig) -> Outcome {
        let DurableConfig { pattern, name, client_id, is_shared, selector, no_local } = durable;
        if self.has_durable(name, client_id) {
            return Err(already_exists("durable", name));
        }
        let properties = [
            (!client_id.is_empty()).then_some(("clientid", Some(client_id.as_str()))),
            is_shared.then_some(("shared", None)),
            no_local.then_some(("nolocal", None)),
            selector.as_ref().map(|selector| ("selector", Some(selector.as_str()))),
        ];
        let head = format!("{} {} ", word("a name", pattern.as_str())?, word("a name", name)?);
        let properties =
            properties.into_iter().flatten().map(|(name, value)| Property { name, value });
        self.append(Role::Durables, entry(head, properties)?)
    }

    pub(super) fn delete_durable(&mut self, name: &str, client_id: &str) -> Outcome {
        if !self.has_durable(name, client_id) {
            return Err(not_found("durable", name));
        }
        self.remove_lines(Role::Durables, |line| {
            durables_file::entry(*line)
                .is_ok_and(|(it, _)| it.name == name && it.client_id == client_id)
        })
    }

    fn has_durable(&self, name: &str, client_id: &str) -> bool {
        self.state.config.durables.iter().any(|it| it.name == name && it.client_id == client_id)
    }

    pub(super) fn create_alias(&mut self, Alias { name, destination }: &Alias) -> Outcome {
        let (config, kind) = (&self.state.config, destination.kind());
        if config.aliases.iter().any(|alias| alias.name == *name) {
            return Err(already_exists("JNDI name", name));
        } else if config.catalog.resolve(destination).is_none() {
            return Err(not_found(kind, destination.name()));
        }
        let target = property(&kind.to_string(), Some(destination.name()))?;
        self.append(Role::Aliases, format!("{} {target}", word("a name", name)?))
    }

    pub(super) fn delete_alias(&mut self, name: &str) -> Outcome {
        let was_there = self.remove_aliases(|alias| alias.name == name)?;
        was_there.then_some(()).ok_or_else(|| not_found("JNDI name", name))
    }

    /// Whether there were any.
    fn remove_aliases(&mut self, goes: impl Fn(&Alias) -> bool) -> Outcome<bool> {
        if !self.state.config.aliases.iter().any(&goes) {
            return Ok(false);
        }
        self.remove_lines(Role::Aliases, |line| {
            aliases_file::alias(line.text).is_ok_and(|it| goes(&it))
        })?;
        Ok(true)
    }
}

fn role(kind: DestinationKind) -> Role {
    match kind {
        DestinationKind::Queue => Role::Queues,
        DestinationKind::Topic => Role::Topics,
    }
}

fn name_on<'a>(kind: DestinationKind, line: &Line<'a>) -> &'a str {
    syntax::split_name(line.text).map_or("", |(name, _)| plain(kind, name))
}

/// A routed queue goes by its name without its owner's.
fn plain(kind: DestinationKind, name: &str) -> &str {
    let parts = name.rsplit_once('@').filter(|_| kind == DestinationKind::Queue);
    parts.map_or(name, |(queue, _)| queue)
}

fn entry<'a>(head: String, properties: impl IntoIterator<Item = Property<'a>>) -> Outcome<String> {
    let words = properties.into_iter().map(|it| property(it.name, it.value));
    Ok((head + &words.collect::<Outcome<Vec<_>>>()?.join(",")).trim_end().into())
}

fn as_property(setting: &Setting) -> Property<'_> {
    Property { name: &setting.name, value: setting.value.as_deref() }
}

/// Whether two names set the same property.
fn is_same(left: &str, right: &str) -> bool {
    let is_store =
        |name: &str| ["store", "failsafe"].iter().any(|it| it.eq_ignore_ascii_case(name));
    left.eq_ignore_ascii_case(right) || (is_store(left) && is_store(right))
}

fn no_entry(kind: DestinationKind, name: &str) -> ChangeError {
    ChangeError::NotFound(format!("{kind} {} has no entry of its own in {kind}s.conf", shown(name)))
}

fn bridge(source: &Pattern, target: &Destination) -> String {
    format!("the bridge from {} to {}", shown(source.as_str()), shown(target.name()))
}
