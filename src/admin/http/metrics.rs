//! The broker's statistics in Prometheus's text format.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Write};
use std::time::{SystemTime, UNIX_EPOCH};

use super::families::{self, Kind};
use super::survey::label;
use crate::wire::Statistic;

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";
/// Of one metric that has a series for each queue, subscription or receiver.
const MAX_SERIES: usize = 1000;
const UNBOUNDED_LABELS: [&str; 4] = ["queue", "durable", "shared", "receiver"];
/// The parts of the one histogram, which counts in microseconds.
const TURN_PREFIX: &str = "core_turn_us_";

const ACTIVE_HELP: &str = "1 while the broker serves, and 0 while it stands by.";

/// The text of a scrape of a broker that stands by.
#[derive(Debug)]
pub struct OfStandby;

impl Display for OfStandby {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_head(out, "active", "gauge", ACTIVE_HELP)?;
        writeln!(out, "ringcast_active 0")
    }
}

/// The text of a scrape.
#[derive(Debug)]
pub struct Exposition<'a> {
    pub rows: &'a [Statistic],
    pub started: SystemTime,
}

impl Display for Exposition<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut by_name = BTreeMap::<_, Vec<_>>::new();
        for row in self.rows.iter().filter(|row| !row.name.starts_with(TURN_PREFIX)) {
            by_name.entry(row.name.as_str()).or_default().push(row);
        }
        let mut omitted = 0;
        for (name, mut rows) in by_name {
            if UNBOUNDED_LABELS.iter().any(|key| label(rows[0], key).is_some()) {
                omitted += rows.len().saturating_sub(MAX_SERIES);
                rows.truncate(MAX_SERIES);
            }
            write_family(out, name, &rows)?;
        }
        self.write_turns(out)?;
        let started = self.started.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let version = concat!("{version=\"", env!("CARGO_PKG_VERSION"), "\"}");
        for (name, labels, value, help) in [
            ("series_omitted", "", omitted as u64, "Series left out of this scrape at the cap."),
            ("start_time_seconds", "", started, "When the broker started, since 1970."),
            ("active", "", 1, ACTIVE_HELP),
            ("build_info", version, 1, "The broker's version."),
        ] {
            write_head(out, name, "gauge", help)?;
            writeln!(out, "ringcast_{name}{labels} {value}")?;
        }
        Ok(())
    }
}

impl Exposition<'_> {
    /// Each core's buckets must rise, and be followed by its sum and count.
    fn write_turns(&self, out: &mut impl Write) -> fmt::Result {
        let name = "core_turn_seconds";
        write_head(out, name, "histogram", "The length of turns in which messages moved.")?;
        for (core, turns) in Turns::by_core(self.rows) {
            let bounds = turns.buckets.iter().map(|(&le, &count)| (seconds(le).to_string(), count));
            for (le, count) in bounds.chain([("+Inf".into(), turns.count)]) {
                writeln!(out, "ringcast_{name}_bucket{{core=\"{core}\",le=\"{le}\"}} {count}")?;
            }
            writeln!(out, "ringcast_{name}_sum{{core=\"{core}\"}} {}", seconds(turns.sum_us))?;
            writeln!(out, "ringcast_{name}_count{{core=\"{core}\"}} {}", turns.count)?;
        }
        Ok(())
    }
}

/// One core's histogram of the turns in which messages moved.
#[derive(Debug, Default)]
pub struct Turns {
    /// Cumulative counts, by their finite bounds in microseconds.
    pub buckets: BTreeMap<u64, u64>,
    pub sum_us: u64,
    pub count: u64,
}

impl Turns {
    pub fn by_core(rows: &[Statistic]) -> BTreeMap<u64, Self> {
        let mut cores = BTreeMap::<_, Self>::new();
        for row in rows {
            let number = |key| label(row, key)?.parse::<u64>().ok();
            let Some(part) = row.name.strip_prefix(TURN_PREFIX) else { continue };
            let turns = cores.entry(number("core").unwrap_or_default()).or_default();
            match part {
                "sum" => turns.sum_us = row.value,
                "count" => turns.count = row.value,
                _ => turns.buckets.extend(number("le").map(|le| (le, row.value))),
            }
        }
        cores
    }
}

fn write_family(out: &mut impl Write, statistic: &str, rows: &[&Statistic]) -> fmt::Result {
    let (kind, help) = families::describe(statistic);
    let in_seconds = statistic.strip_suffix("_us").map(|stem| format!("{stem}_seconds"));
    let stem = in_seconds.as_deref().unwrap_or(statistic);
    let (name, kind) = match kind {
        Kind::Counter => (format!("{stem}_total"), "counter"),
        Kind::Gauge => (stem.into(), "gauge"),
        Kind::Unknown => (stem.into(), "untyped"),
    };
    write_head(out, &name, kind, help)?;
    for row in rows {
        write!(out, "ringcast_{name}")?;
        write_labels(out, &row.labels)?;
        match in_seconds {
            Some(_) => writeln!(out, " {}", seconds(row.value))?,
            None => writeln!(out, " {}", row.value)?,
        }
    }
    Ok(())
}

fn write_head(out: &mut impl Write, name: &str, kind: &str, help: &str) -> fmt::Result {
    writeln!(out, "# HELP ringcast_{name} {help}\n# TYPE ringcast_{name} {kind}")
}

fn write_labels(out: &mut impl Write, labels: &[(String, String)]) -> fmt::Result {
    for (index, (key, value)) in labels.iter().enumerate() {
        write!(out, "{}{key}=\"", if index == 0 { '{' } else { ',' })?;
        for character in value.chars() {
            match character {
                '\\' | '"' => write!(out, "\\{character}")?,
                '\n' => out.write_str("\\n")?,
                // The format has no escape for other control characters, so the value spells them.
                _ if character.is_control() => write!(out, "\\{}", character.escape_unicode())?,
                _ => out.write_char(character)?,
            }
        }
        out.write_char('"')?;
    }
    if labels.is_empty() { Ok(()) } else { out.write_char('}') }
}

fn seconds(microseconds: u64) -> f64 {
    microseconds as f64 / 1e6
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scrape(rows: &[Statistic]) -> String {
        Exposition { rows, started: UNIX_EPOCH }.to_string()
    }

    #[test]
    fn a_label_cannot_end_its_quotes_or_its_line() {
        let text = scrape(&[Statistic::new("durable_bytes", &[("durable", "a\"} 1\nb\\\r")], 7)]);
        assert!(
            text.contains(r#"ringcast_durable_bytes{durable="a\"} 1\nb\\\\u{d}"} 7"#),
            "{text}"
        );
    }

    #[test]
    fn series_past_the_cap_are_counted_and_left_out() {
        let row = |n: usize| Statistic::new("queue_bytes", &[("queue", &n.to_string())], 1);
        let text = scrape(&(0..MAX_SERIES + 3).map(row).collect::<Vec<_>>());
        assert_eq!(text.matches("ringcast_queue_bytes{").count(), MAX_SERIES);
        assert!(text.contains("\nringcast_series_omitted 3\n"));
    }
}
