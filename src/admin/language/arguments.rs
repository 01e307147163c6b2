//! Reads what follows each form's keywords.

use super::command::{Acl, BridgeEnds, Command, DurableChoice, Listing, Login, Statement, Who};
use super::forms::Choice;
use super::keywords::Candidates;
use super::scanner::{Commas, Scanned, Scanner};
use crate::config::{AdminRight, DefinitionKind, DurableConfig, Edit, Right, Secret, Setting};
use crate::destination::{Destination, DestinationKind, Pattern};
use crate::selector::Selector;

pub const CLIENTS: [Listing; 3] = [Listing::Durables, Listing::Consumers, Listing::Connections];
pub const CONFIGURED: [Listing; 5] =
    [Listing::Users, Listing::Groups, Listing::Bridges, Listing::Channels, Listing::Stores];
pub const KEPT: [Listing; 4] =
    [Listing::Routes, Listing::Factories, Listing::Transports, Listing::JndiNames];

type Read = Scanned<Statement>;

pub fn pattern(s: &mut Scanner<'_>) -> Scanned<Pattern> {
    let is_quoted = s.is_at_quote();
    let name = s.text("the name")?;
    if !is_quoted && name.contains([',', ';', '=']) {
        return Err(s.fault("put a blank after the name, or quotes around one with `,` `;` or `=`"));
    }
    Pattern::new(&name).map_err(|error| s.fault(error))
}

pub fn filter(s: &mut Scanner<'_>) -> Scanned<Option<Pattern>> {
    (!s.is_done()).then(|| pattern(s)).transpose()
}

fn destination(s: &mut Scanner<'_>, kind: DestinationKind) -> Scanned<Destination> {
    Destination::new(kind, pattern(s)?.as_str()).map_err(|error| s.fault(error))
}

fn kind(word: &str) -> Option<DestinationKind> {
    let kinds = [DestinationKind::Queue, DestinationKind::Topic];
    kinds.into_iter().find(|kind| kind.to_string().eq_ignore_ascii_case(word))
}

fn number(s: &mut Scanner<'_>, what: &str) -> Scanned<u64> {
    s.text(what)?.parse().map_err(|_| s.fault(format_args!("{what} must be a whole number")))
}

fn selector(s: &Scanner<'_>, text: &str) -> Scanned<Option<Selector>> {
    Selector::parse(text).map_err(|error| s.fault(error))
}

/// A selector in quotes, with or without `selector=`, if one comes next.
fn quoted_selector(s: &mut Scanner<'_>) -> Scanned<Option<Selector>> {
    let text = if s.is_at_quote() { s.optional_text()? } else { s.keyed("selector")? };
    selector(s, &text.unwrap_or_default())
}

/// The same, or else the rest of the line.
pub fn trailing_selector(s: &mut Scanner<'_>) -> Scanned<Option<Selector>> {
    let mut ahead = s.clone();
    let is_keyed = matches!(s.clone().keyed("selector"), Ok(Some(_)) | Err(_));
    // A bare selector may open with a string.
    if is_keyed || (ahead.is_at_quote() && !ahead.remainder().starts_with('\'')) {
        return quoted_selector(s);
    }
    let text = s.remainder();
    selector(s, text)
}

fn some_properties(s: &mut Scanner<'_>, commas: Commas) -> Scanned<Vec<Setting>> {
    let properties = s.properties(commas)?;
    if properties.is_empty() { Err(s.missing("a property")) } else { Ok(properties) }
}

/// Properties that all have values.
fn settings(s: &mut Scanner<'_>) -> Scanned<Vec<Setting>> {
    let mut start = s.clone();
    let properties = s.properties(Commas::StayInValues)?;
    if properties.iter().any(|property| property.value.is_none()) {
        start.is_done();
        return Err(start.fault("write each as KEY=VALUE, with quotes around a value with blanks"));
    }
    Ok(properties)
}

fn some_settings(s: &mut Scanner<'_>) -> Scanned<Vec<Setting>> {
    let settings = settings(s)?;
    if settings.is_empty() { Err(s.missing("KEY=VALUE")) } else { Ok(settings) }
}

pub fn create(s: &mut Scanner<'_>, choice: Choice) -> Read {
    let (name, properties) = (pattern(s)?, s.properties(Commas::Separate)?);
    Ok(Command::Create { kind: choice.kind(), name, properties }.into())
}

pub fn edit(s: &mut Scanner<'_>, choice: Choice, edit: Edit) -> Read {
    let name = pattern(s)?;
    let properties = match edit {
        Edit::Set => s.properties(Commas::Separate)?,
        _ => some_properties(s, Commas::Separate)?,
    };
    Ok(Command::Edit { kind: choice.kind(), name, edit, properties }.into())
}

/// A name or a description. A misspelt `password=` must not pass for one, and so be listed.
fn plain_text(s: &mut Scanner<'_>) -> Scanned<Option<String>> {
    let is_quoted = s.is_at_quote();
    match s.optional_text()? {
        Some(text) if !is_quoted && text.contains('=') => {
            Err(s.fault("unknown key; put quotes around text that has `=`"))
        }
        text => Ok(text),
    }
}

pub fn create_user(s: &mut Scanner<'_>, _: Choice) -> Read {
    let name = plain_text(s)?.ok_or_else(|| s.missing("the name"))?;
    let password = s.keyed("password")?;
    if password.is_some() && !s.is_at_quote() {
        // Another word is more likely the rest of the password than a description.
        s.finish()?;
    }
    let description = plain_text(s)?.unwrap_or_default();
    let password = if password.is_some() { password } else { s.keyed("password")? };
    Ok(Command::CreateUser { name, description, password: password.as_deref().map(Secret::new) }
        .into())
}

pub fn set_password(s: &mut Scanner<'_>, _: Choice) -> Read {
    let user = s.text("the user")?;
    if s.is_at_end() {
        return Ok(Statement::AskPassword(user));
    }
    Ok(Command::SetPassword { user, password: Secret::new(&s.text("the password")?) }.into())
}

pub fn create_group(s: &mut Scanner<'_>, _: Choice) -> Read {
    let name = s.text("the name")?;
    Ok(Command::CreateGroup { name, description: s.optional_text()?.unwrap_or_default() }.into())
}

pub fn members(s: &mut Scanner<'_>, adds: bool) -> Read {
    let (group, users) = (s.text("the group")?, s.list("a user", |user| Ok(user.to_owned()))?);
    Ok(Command::Members { adds, group, users }.into())
}

fn who(s: &mut Scanner<'_>) -> Scanned<Who> {
    if let Some(user) = s.keyed("user")? {
        Ok(Who::User(user))
    } else if let Some(group) = s.keyed("group")? {
        Ok(Who::Group(group))
    } else {
        s.text("the user or group").map(Who::Either)
    }
}

pub fn rights(s: &mut Scanner<'_>, choice: Choice, grants: bool) -> Read {
    let (kind, name, who) = (choice.kind(), pattern(s)?, who(s)?);
    let rights = s.list("a right", |word| Right::parse(word, kind))?.concat();
    Ok(Command::Rights { grants, kind, name, who, rights }.into())
}

pub fn admin_rights(s: &mut Scanner<'_>, grants: bool) -> Read {
    let (who, rights) = (who(s)?, s.list("a right", AdminRight::parse)?);
    Ok(Command::AdminRights { grants, who, rights }.into())
}

pub fn bridge(s: &mut Scanner<'_>, creates: bool) -> Read {
    let end = |s: &Scanner<'_>, text: &str| {
        let end = text.split_once(':').and_then(|(word, name)| Some((kind(word)?, name)));
        let (kind, name) = end.ok_or_else(|| s.fault("write queue:NAME or topic:NAME"))?;
        Ok((kind, Pattern::new(name).map_err(|error| s.fault(error))?))
    };
    let (mut source, mut target, mut filter) = (None, None, None);
    while !s.is_done() {
        if let Some(text) = s.keyed("source")? {
            source = Some(end(s, &text)?);
        } else if let Some(text) = s.keyed("target")? {
            let (kind, name) = end(s, &text)?;
            target = Some(Destination::new(kind, name.as_str()).map_err(|error| s.fault(error))?);
        } else if let Some(text) = s.keyed("selector")? {
            filter = selector(s, &text)?;
        } else {
            return Err(s.fault("expected source=, target= or selector="));
        }
    }
    let (source_kind, source) = source.ok_or_else(|| s.missing("source="))?;
    let ends =
        BridgeEnds { source_kind, source, target: target.ok_or_else(|| s.missing("target="))? };
    Ok(match creates {
        true => Command::CreateBridge { ends, selector: filter }.into(),
        false => Command::DeleteBridge(ends).into(),
    })
}

pub fn create_durable(s: &mut Scanner<'_>, _: Choice) -> Read {
    let mut durable = DurableConfig {
        pattern: pattern(s)?,
        name: plain_text(s)?.ok_or_else(|| s.missing("the name"))?,
        client_id: String::new(),
        is_shared: false,
        selector: None,
        no_local: false,
    };
    s.is_done();
    let start = s.clone();
    for Setting { name, value } in s.properties(Commas::Separate)? {
        match (name.to_ascii_lowercase().as_str(), value) {
            ("clientid", Some(id)) => durable.client_id = id,
            ("selector", Some(text)) => durable.selector = selector(&start, &text)?,
            ("nolocal", None) => durable.no_local = true,
            ("shared", None) => durable.is_shared = true,
            _ => return Err(start.fault("expected clientid=, selector=, nolocal or shared")),
        }
    }
    Ok(Command::CreateDurable(durable).into())
}

pub fn durable(s: &mut Scanner<'_>) -> Scanned<DurableChoice> {
    let name = s.text("the name")?;
    let client_id = match s.keyed("clientid")? {
        None => s.optional_text()?,
        keyed => keyed,
    };
    Ok(DurableChoice { name, client_id })
}

pub fn delete_connection(s: &mut Scanner<'_>, _: Choice) -> Read {
    Ok(Command::DeleteConnection(number(s, "the connection's id")?).into())
}

pub fn browse(s: &mut Scanner<'_>, _: Choice) -> Read {
    let (queue, selector) = (destination(s, DestinationKind::Queue)?, quoted_selector(s)?);
    let limit = match s.keyed("limit")? {
        None => s.optional_text()?,
        keyed => keyed,
    };
    let fault = |_| s.fault("expected a selector in quotes, or a number of messages");
    let limit = limit.map(|text| text.parse().map_err(fault)).transpose()?;
    Ok(Command::Browse { queue, selector, limit }.into())
}

pub fn move_queue(s: &mut Scanner<'_>, _: Choice) -> Read {
    let from = destination(s, DestinationKind::Queue)?;
    let to = destination(s, DestinationKind::Queue)?;
    Ok(Command::Move { from, to, selector: trailing_selector(s)? }.into())
}

pub fn create_route(s: &mut Scanner<'_>, _: Choice) -> Read {
    let name = plain_text(s)?.ok_or_else(|| s.missing("the name"))?;
    let properties = some_settings(s)?;
    Ok(Command::CreateDefinition { kind: DefinitionKind::Route, name, properties }.into())
}

pub fn create_factory(s: &mut Scanner<'_>, _: Choice) -> Read {
    let name = plain_text(s)?.ok_or_else(|| s.missing("the name"))?;
    let value = Some(plain_text(s)?.ok_or_else(|| s.missing("the type"))?);
    let properties = [vec![Setting { name: "type".into(), value }], settings(s)?].concat();
    Ok(Command::CreateDefinition { kind: DefinitionKind::Factory, name, properties }.into())
}

pub fn edit_definition(s: &mut Scanner<'_>, choice: Choice, edit: Edit) -> Read {
    let name = s.text("the name")?;
    let properties = match edit {
        Edit::Remove => some_properties(s, Commas::Separate)?,
        _ => some_settings(s)?,
    };
    Ok(Command::EditDefinition { kind: choice.definition(), name, edit, properties }.into())
}

pub fn create_jndi_name(s: &mut Scanner<'_>, _: Choice) -> Read {
    let alias = s.text("the alias")?;
    let kind =
        kind(&s.text("queue or topic")?).ok_or_else(|| s.fault("expected queue or topic"))?;
    Ok(Command::CreateJndiName { alias, destination: destination(s, kind)? }.into())
}

pub fn set_server(s: &mut Scanner<'_>, _: Choice) -> Read {
    Ok(Command::SetServer(some_settings(s)?).into())
}

/// EMS's limit on the time is there because its compaction stops the broker. This one does not.
pub fn compact(s: &mut Scanner<'_>, _: Choice) -> Read {
    let store = s.text("the store")?;
    if !s.is_done() {
        number(s, "the time")?;
    }
    Ok(Command::Compact(store).into())
}

pub fn show_named(s: &mut Scanner<'_>, listing: Listing) -> Read {
    Ok(Command::Show(listing, Some(s.text("the name")?)).into())
}

pub fn acl_of_name(s: &mut Scanner<'_>, choice: Choice) -> Read {
    Ok(Command::ShowAcl(Acl::Destination(choice.kind(), pattern(s)?)).into())
}

pub fn acl_of_principal(s: &mut Scanner<'_>, choice: Choice) -> Read {
    Ok(Command::ShowAcl(choice.of([Acl::User, Acl::Group])(s.text("the name")?)).into())
}

pub fn acl_of_admins(_: &mut Scanner<'_>, _: Choice) -> Read {
    Ok(Command::ShowAcl(Acl::Admin).into())
}

pub fn connect(s: &mut Scanner<'_>, _: Choice) -> Read {
    let mut words = Vec::new();
    while words.len() < 3 && !s.is_done() {
        words.push(s.text("the URL")?);
    }
    let is_address = |word: &String| word.contains(':') || word.parse::<u16>().is_ok();
    let has_url = words.len() == 3 || words.first().is_some_and(is_address);
    let mut words = words.into_iter();
    let url = if has_url { words.next() } else { None };
    Ok(Statement::Connect(Login {
        url,
        user: words.next(),
        password: words.next().as_deref().map(Secret::new),
    }))
}

fn switch(word: &str) -> Option<bool> {
    ["off", "on"].iter().position(|name| name.eq_ignore_ascii_case(word)).map(|place| place == 1)
}

pub fn commit(_: &mut Scanner<'_>, _: Choice) -> Read {
    Ok(Statement::Say("Each change is saved as it is made".into()))
}

pub fn autocommit(s: &mut Scanner<'_>, choice: Choice) -> Read {
    match s.bare_word() {
        Some(word) if switch(word).is_none() => Err(s.fault("expected on or off")),
        _ => commit(s, choice),
    }
}

pub fn echo(s: &mut Scanner<'_>, _: Choice) -> Read {
    let mut words = Vec::new();
    while let Some(word) = s.optional_text()? {
        words.push(word);
    }
    let text = words.join(" ");
    Ok(switch(&text).map_or(Statement::Say(text), Statement::Echo))
}

pub fn help(s: &mut Scanner<'_>, _: Choice) -> Read {
    // EMS lists its commands with `help commands`.
    if s.clone().bare_word().is_some_and(|word| word.eq_ignore_ascii_case("commands")) {
        s.bare_word();
    }
    match Candidates::read(s) {
        (_, Some(fault)) => Err(fault),
        (candidates, None) => Ok(Statement::Say(candidates.help())),
    }
}
