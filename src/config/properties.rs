//! Destination properties: their names, where each applies, and the values that each takes.

use std::sync::Arc;
use std::time::Duration;

use super::diagnostic::{quote, suggest};
use super::entry::Prefetch;
use super::policy::{DeclaredPolicy, Overflow, SenderName, Trace, ValueKey};
use super::source::Flaw;
use super::syntax::Property;
use super::units::{KB, parse_size};
use super::value::{self, DAY, Fault};
use crate::destination::DestinationKind::{self, Queue, Topic};
use crate::selector::Selector;
use crate::wire::MAX_PREFETCH;

const MAX_REDELIVERY_DELAY: Duration = Duration::from_secs(8 * 3_600);
/// A century, so that adding it to any clock is safe.
const MAX_EXPIRATION: Duration = DAY.saturating_mul(36_500);
const DEFAULT_FLOW_CONTROL_BYTES: u64 = 256 * KB;

/// What one property asks for.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Setting<'a> {
    Channel(&'a str),
    Exclusive(bool),
    Secure(bool),
    Global(bool),
    /// The names of transports, with commas between them.
    Import(&'a str),
    Export(&'a str),
    Store(&'a str),
    /// `None` inherits.
    Prefetch(Option<Prefetch>),
    /// Sets just the one property.
    Policy(DeclaredPolicy),
    /// An empty value.
    Unset,
    /// A property of the other kind of destination.
    Misplaced(&'static str, DestinationKind),
}

type Parsed<'a> = Result<Setting<'a>, Fault>;
type Parse = fn(Option<&str>) -> Parsed<'_>;

/// Name, the only kind that has it, and its reader.
const PROPERTIES: &[(&str, Option<DestinationKind>, Parse)] = &[
    ("channel", Some(Topic), |text| Ok(Setting::Channel(required(text)?))),
    ("conflate", Some(Topic), |text| {
        policy(value_key(text)?, |policy, key| {
            policy.conflates = key.is_some();
            if let Some(ValueKey::Property(name)) = key {
                policy.conflate_by = Some(name);
            }
        })
    }),
    ("exclusive", Some(Queue), |text| Ok(Setting::Exclusive(flag(text)?))),
    ("expiration", None, |text| {
        policy(time(text, MAX_EXPIRATION)?, |policy, time| policy.expiration = Some(time))
    }),
    ("export", Some(Topic), |text| Ok(Setting::Export(required(text)?))),
    ("failsafe", None, |text| {
        Ok(if flag(text)? { Setting::Store("$sys.failsafe") } else { Setting::Unset })
    }),
    ("flowControl", None, |text| {
        let bytes = text.map_or(Ok(DEFAULT_FLOW_CONTROL_BYTES), parse_size)?;
        policy(bytes, |policy, bytes| policy.flow_control = Some(bytes))
    }),
    ("global", None, |text| Ok(Setting::Global(flag(text)?))),
    ("import", None, |text| Ok(Setting::Import(required(text)?))),
    ("lastValue", Some(Topic), |text| {
        policy(value_key(text)?, |policy, key| policy.last_value = key)
    }),
    ("maxbytes", None, |text| {
        policy(parse_size(required(text)?)?, |policy, bytes| policy.max_bytes = Some(bytes))
    }),
    ("maxmsgs", None, |text| {
        let count = value::count(required(text)?)? as u64;
        policy(count, |policy, count| policy.max_messages = Some(count))
    }),
    ("maxRedelivery", Some(Queue), |text| {
        policy(max_redelivery(text)?, |policy, count| policy.max_redelivery = Some(count))
    }),
    ("overflowPolicy", None, |text| {
        policy(overflow(text)?, |policy, overflow| policy.overflow = Some(overflow))
    }),
    ("prefetch", None, |text| Ok(Setting::Prefetch(prefetch(required(text)?)?))),
    ("preserveUndelivered", None, |text| {
        policy(flag(text)?, |policy, is_on| policy.preserve_undelivered = is_on)
    }),
    ("redeliveryDelay", Some(Queue), |text| {
        let delay = time(text, MAX_REDELIVERY_DELAY)?;
        policy(delay, |policy, delay| policy.redelivery_delay = Some(delay))
    }),
    ("secure", None, |text| Ok(Setting::Secure(flag(text)?))),
    ("sender_name", None, |text| sender_name(text, SenderName::On)),
    ("sender_name_enforced", None, |text| sender_name(text, SenderName::Enforced)),
    ("store", None, |text| Ok(Setting::Store(required(text)?))),
    ("trace", None, |text| {
        let levels = [("basic", Trace::Basic), ("body", Trace::Body)];
        let trace = value::choice(text.unwrap_or("basic"), &levels)?;
        policy(trace, |policy, trace| policy.trace = Some(trace))
    }),
];

pub(super) fn is_name(word: &str) -> bool {
    PROPERTIES.iter().any(|(name, ..)| name.eq_ignore_ascii_case(word))
}

/// Checks a property of a destination of `kind`.
pub(super) fn parse<'a>(
    property: &Property<'a>,
    kind: DestinationKind,
) -> Result<Setting<'a>, Flaw<'a>> {
    let known = PROPERTIES.iter().find(|(name, ..)| name.eq_ignore_ascii_case(property.name));
    let Some(&(name, only_on, parse)) = known else {
        return Err(unknown(property, PROPERTIES.iter().map(|&(name, ..)| name)));
    };
    if property.value == Some("") {
        return Ok(Setting::Unset);
    }
    let setting = parse(property.value).map_err(|fault| property.flaw(name, fault))?;
    match (setting, only_on) {
        (_, Some(only_on)) if only_on != kind => Ok(Setting::Misplaced(name, only_on)),
        (Setting::Prefetch(Some(Prefetch::OnDemand)), _) if kind == Topic => {
            Err(property.flaw(name, "it is for queues only; give a topic a number".into()))
        }
        (setting, _) => Ok(setting),
    }
}

/// The error for a property that is not among `known`.
pub(super) fn unknown<'a>(
    property: &Property<'a>,
    known: impl IntoIterator<Item = &'static str>,
) -> Flaw<'a> {
    let otherwise = "remove it, or quote a name or value that has blanks or commas";
    let remedy = suggest(property.name, known, otherwise);
    Flaw::new(property.name, format!("unknown property {}; {remedy}", quote(property.name)))
}

/// The `selector` of a bridge or a durable. `None` if it is empty.
pub(super) fn selector<'a>(property: &Property<'a>) -> Result<Option<Selector>, Flaw<'a>> {
    let text = required(property.value).map_err(|fault| property.flaw("selector", fault))?;
    Selector::parse(text).map_err(|error| {
        let remedy = "correct it, and keep the whole of it in double quotes";
        Flaw::within(text, error.position(), format!("{error}; {remedy}"))
    })
}

fn policy<T>(value: T, set: impl FnOnce(&mut DeclaredPolicy, T)) -> Parsed<'static> {
    let mut policy = DeclaredPolicy::default();
    set(&mut policy, value);
    Ok(Setting::Policy(policy))
}

pub(super) fn required(text: Option<&str>) -> Result<&str, Fault> {
    text.ok_or_else(|| "needs a value; add `=` and the value".into())
}

pub(super) fn flag(text: Option<&str>) -> Result<bool, Fault> {
    text.map_or(Ok(true), value::boolean)
}

/// Rounded up to the milliseconds that messages count in, so that a short time never becomes 0.
fn time(text: Option<&str>, most: Duration) -> Result<Duration, Fault> {
    let time = value::duration(required(text)?, Duration::ZERO..=most)?;
    Ok(Duration::from_millis(time.as_nanos().div_ceil(1_000_000) as u64))
}

fn prefetch(text: &str) -> Result<Option<Prefetch>, Fault> {
    if text.eq_ignore_ascii_case("none") {
        return Ok(Some(Prefetch::OnDemand));
    }
    let count = value::integer(text, 0..=MAX_PREFETCH)
        .map_err(|fault| format!("{fault}, or `none` on a queue"))?;
    Ok((count > 0).then_some(Prefetch::Messages(count)))
}

fn max_redelivery(text: Option<&str>) -> Result<u8, Fault> {
    let count = required(text)?.parse().ok().filter(|&count| count != 1);
    count.ok_or_else(|| "write a whole number from 2 to 255, or 0 for no limit".into())
}

fn overflow(text: Option<&str>) -> Result<Overflow, Fault> {
    let options = [
        ("default", Overflow::Default),
        ("discardOld", Overflow::DiscardOld),
        ("rejectIncoming", Overflow::RejectIncoming),
    ];
    value::choice(required(text)?, &options)
}

fn sender_name(text: Option<&str>, level: SenderName) -> Parsed<'static> {
    let level = if flag(text)? { level } else { SenderName::Off };
    policy(level, |policy, level| policy.sender_name = level)
}

/// The value of `lastValue` or `conflate`. A switch is read as one, as on every other flag, and
/// not as the name of a property that no message has.
fn value_key(text: Option<&str>) -> Result<Option<ValueKey>, Fault> {
    match (flag(text), text) {
        (Ok(is_on), _) => Ok(is_on.then_some(ValueKey::Topic)),
        (_, Some(name)) if is_property_name(name) => Ok(Some(ValueKey::Property(Arc::from(name)))),
        _ => Err("write the name of one message property, such as `symbol`; \
                  a header cannot be the key"
            .into()),
    }
}

/// Names that start with `JMS` are headers, but for the `JMSX` and `JMS_` properties.
fn is_property_name(name: &str) -> bool {
    let is_header = name.strip_prefix("JMS").is_some_and(|rest| !rest.starts_with(['X', '_']));
    !is_header && !name.contains(|c: char| c.is_whitespace() || matches!(c, ',' | ';' | '='))
}
