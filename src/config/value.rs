//! Reads one value of a given type and range. Knows nothing of files or lines.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use super::units::{format_size, parse_duration, parse_size};

pub(super) const DAY: Duration = Duration::from_secs(86_400);
const MAX_NAME_CHARS: usize = 64;

/// What is wrong with some text, and the remedy. The caller adds where it stands.
pub(super) type Fault = Box<dyn std::error::Error + Send + Sync>;

pub(super) fn boolean(text: &str) -> Result<bool, Fault> {
    match text.to_ascii_lowercase().as_str() {
        "enable" | "enabled" | "true" | "yes" | "on" => Ok(true),
        "disable" | "disabled" | "false" | "no" | "off" => Ok(false),
        _ => Err("write enabled or disabled (or true/false, yes/no, on/off)".into()),
    }
}

/// The option that `text` names, in any case.
pub(super) fn choice<T: Copy>(text: &str, options: &[(&str, T)]) -> Result<T, Fault> {
    let found = options.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
    found.map(|&(_, option)| option).ok_or_else(|| one_of(options.iter().map(|(name, _)| name)))
}

/// A value that a command-line flag takes too, by the same names.
pub(super) fn flag_choice<T: clap::ValueEnum>(text: &str) -> Result<T, Fault> {
    let values = T::value_variants().iter().filter_map(T::to_possible_value);
    T::from_str(text, true).map_err(|_| one_of(values.map(|value| value.get_name().to_owned())))
}

fn one_of(names: impl IntoIterator<Item = impl Display>) -> Fault {
    let names: Vec<_> = names.into_iter().map(|name| name.to_string()).collect();
    format!("write one of {}", names.join(", ")).into()
}

pub(super) fn integer<T>(text: &str, range: RangeInclusive<T>) -> Result<T, Fault>
where
    T: FromStr + PartialOrd + Display,
{
    let number = text.parse().ok().filter(|number| range.contains(number));
    let remedy = || format!("write a whole number from {} to {}", range.start(), range.end());
    number.ok_or_else(|| remedy().into())
}

/// That of a server or a zone.
pub(super) fn name(text: &str) -> Result<String, Fault> {
    if text.chars().count() > MAX_NAME_CHARS {
        return Err(format!("write at most {MAX_NAME_CHARS} characters").into());
    }
    Ok(text.into())
}

/// A number of things, where 0 means no limit.
pub(super) fn count(text: &str) -> Result<usize, Fault> {
    text.parse().map_err(|_| "write a whole number in plain digits, or 0 for no limit".into())
}

pub(super) fn size(text: &str, range: RangeInclusive<u64>) -> Result<u64, Fault> {
    match parse_size(text)? {
        bytes if bytes < *range.start() => {
            Err(format!("write at least {}", exact_size(*range.start())).into())
        }
        bytes if bytes > *range.end() => {
            Err(format!("write at most {}", exact_size(*range.end())).into())
        }
        bytes => Ok(bytes),
    }
}

/// A limit has to be shown as it can be written, not rounded.
pub(super) fn exact_size(bytes: u64) -> String {
    let text = format_size(bytes);
    if parse_size(&text) == Ok(bytes) { text } else { format!("{bytes} bytes") }
}

/// A duration in which a bare number is seconds.
pub(super) fn duration(text: &str, range: RangeInclusive<Duration>) -> Result<Duration, Fault> {
    let duration = parse_duration(text, Some(Duration::from_secs(1)))?;
    let remedy = || format!("write a time from {:?} to {:?}", range.start(), range.end());
    range.contains(&duration).then_some(duration).ok_or_else(|| remedy().into())
}

pub(super) fn is_windows_path(text: &str) -> bool {
    text.contains('\\') || text.get(1..3) == Some(":/")
}
