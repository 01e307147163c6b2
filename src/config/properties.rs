//! Destination properties: their names, where each applies, and the values that each takes.

use std::time::Duration;

use super::catalog::Prefetch;
use super::diagnostic::{quote, suggest};
use super::syntax::Property;
use super::units::parse_size;
use super::value::{self, Fault};
use crate::destination::DestinationKind::{self, Queue, Topic};
use crate::wire::MAX_PREFETCH;

const MAX_REDELIVERY_DELAY: Duration = Duration::from_secs(8 * 3_600);

/// What one property asks for.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Setting<'a> {
    Channel(&'a str),
    Exclusive(bool),
    Store(&'a str),
    /// `None` inherits.
    Prefetch(Option<Prefetch>),
    /// An empty value.
    Unset,
    /// Well formed, and of no effect in this version.
    Inert(&'static str),
    /// A property of the other kind of destination.
    Misplaced(&'static str, DestinationKind),
}

type Parse = fn(Option<&str>) -> Result<Option<Setting<'_>>, Fault>;

/// Name, the only kind that has it, and its reader, which gives `None` if it has no effect.
const PROPERTIES: &[(&str, Option<DestinationKind>, Parse)] = &[
    ("channel", Some(Topic), |text| Ok(Some(Setting::Channel(required(text)?)))),
    ("conflate", Some(Topic), |_| Ok(None)),
    ("exclusive", Some(Queue), |text| Ok(Some(Setting::Exclusive(flag(text)?)))),
    ("expiration", None, |text| {
        inert(value::duration(required(text)?, Duration::ZERO..=Duration::MAX))
    }),
    ("export", Some(Topic), |text| inert(required(text))),
    ("failsafe", None, |text| {
        Ok(Some(if flag(text)? { Setting::Store("$sys.failsafe") } else { Setting::Unset }))
    }),
    ("flowControl", None, |text| inert(Ok(text.map(parse_size).transpose()?))),
    ("global", None, |text| inert(flag(text))),
    ("import", None, |text| inert(required(text))),
    ("lastValue", Some(Topic), |_| Ok(None)),
    ("maxbytes", None, |text| inert(Ok(parse_size(required(text)?)?))),
    ("maxmsgs", None, |text| inert(value::count(required(text)?))),
    ("maxRedelivery", Some(Queue), |text| inert(max_redelivery(required(text)?))),
    ("overflowPolicy", None, |text| inert(overflow_policy(required(text)?))),
    ("prefetch", None, |text| Ok(Some(Setting::Prefetch(prefetch(required(text)?)?)))),
    ("preserveUndelivered", None, |text| inert(flag(text))),
    ("redeliveryDelay", Some(Queue), |text| {
        inert(value::duration(required(text)?, Duration::ZERO..=MAX_REDELIVERY_DELAY))
    }),
    ("secure", None, |text| inert(flag(text))),
    ("sender_name", None, |text| inert(flag(text))),
    ("sender_name_enforced", None, |text| inert(flag(text))),
    ("store", None, |text| Ok(Some(Setting::Store(required(text)?)))),
    ("trace", None, |text| {
        inert(value::choice(text.unwrap_or("basic"), &[("basic", ()), ("body", ())]))
    }),
];

pub(super) fn is_name(word: &str) -> bool {
    PROPERTIES.iter().any(|(name, ..)| name.eq_ignore_ascii_case(word))
}

/// Checks a property of a destination of `kind`.
pub(super) fn parse<'a>(
    property: &Property<'a>,
    kind: DestinationKind,
) -> Result<Setting<'a>, Fault> {
    let known = PROPERTIES.iter().find(|(name, ..)| name.eq_ignore_ascii_case(property.name));
    let Some(&(name, only_on, parse)) = known else {
        let names = PROPERTIES.iter().map(|&(name, ..)| name);
        let remedy = suggest(
            property.name,
            names,
            "remove it, or quote a name or value that has blanks or commas",
        );
        return Err(format!("unknown property {}; {remedy}", quote(property.name)).into());
    };
    if property.value == Some("") {
        return Ok(Setting::Unset);
    }
    let setting = parse(property.value).map_err(|fault| match property.value {
        Some(text) => format!("bad value {} for `{name}`: {fault}", quote(text)),
        None => format!("`{name}` {fault}"),
    })?;
    match (setting, only_on) {
        (_, Some(only_on)) if only_on != kind => Ok(Setting::Misplaced(name, only_on)),
        (Some(Setting::Prefetch(Some(Prefetch::OnDemand))), _) if kind == Topic => {
            Err("`prefetch=none` is for queues only; give a topic a number".into())
        }
        (setting, _) => Ok(setting.unwrap_or(Setting::Inert(name))),
    }
}

fn inert<T>(checked: Result<T, Fault>) -> Result<Option<Setting<'static>>, Fault> {
    checked.map(|_| None)
}

fn required(text: Option<&str>) -> Result<&str, Fault> {
    text.ok_or_else(|| "needs a value; add `=` and the value".into())
}

fn flag(text: Option<&str>) -> Result<bool, Fault> {
    text.map_or(Ok(true), value::boolean)
}

fn prefetch(text: &str) -> Result<Option<Prefetch>, Fault> {
    if text.eq_ignore_ascii_case("none") {
        return Ok(Some(Prefetch::OnDemand));
    }
    let count = value::integer(text, 0..=MAX_PREFETCH)
        .map_err(|fault| format!("{fault}, or `none` on a queue"))?;
    Ok((count > 0).then_some(Prefetch::Messages(count)))
}

fn max_redelivery(text: &str) -> Result<u8, Fault> {
    let count = text.parse().ok().filter(|&count| count != 1);
    count.ok_or_else(|| "write a whole number from 2 to 255, or 0 for no limit".into())
}

fn overflow_policy(text: &str) -> Result<(), Fault> {
    value::choice(text, &[("default", ()), ("discardOld", ()), ("rejectIncoming", ())])
}
