//! Sizes and durations as people write them, in files and on the command line.

use std::time::Duration;

pub const KB: u64 = 1 << 10;
pub const MB: u64 = 1 << 20;
pub const GB: u64 = 1 << 30;
const TB: u64 = 1 << 40;

const SIZE_FORM: &str = "write bytes, or a number with KB, MB or GB, such as 64 or 512MB";
const DURATION_FORM: &str = "write a number with ms, s, min, hour or day, such as 500ms or 1.5s";

/// Text that is not the size or duration that was asked for.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{fault}; {form}")]
pub struct UnitError {
    fault: &'static str,
    form: &'static str,
}

/// Reads a number of bytes, such as `64`, `4KB` or `1.5 gb`. Units are powers of 1024.
pub fn parse_size(text: &str) -> Result<u64, UnitError> {
    let fail = |fault| UnitError { fault, form: SIZE_FORM };
    let (number, unit) = split_unit(text).map_err(fail)?;
    let unit_bytes = match unit.as_str() {
        "" | "b" if number.contains('.') => return Err(fail("bytes come in whole numbers")),
        "" | "b" => 1,
        "k" | "kb" | "kib" => KB,
        "m" | "mb" | "mib" => MB,
        "g" | "gb" | "gib" => GB,
        "t" | "tb" | "tib" => TB,
        _ => return Err(fail("unknown unit")),
    };
    scale(number, unit_bytes.into()).map_err(fail)
}

/// Reads a duration, such as `500ms`, `1.5s` or `12hour`. A number alone counts in `bare_unit`;
/// without one, only `0` may stand alone.
pub fn parse_duration(text: &str, bare_unit: Option<Duration>) -> Result<Duration, UnitError> {
    let fail = |fault| UnitError { fault, form: DURATION_FORM };
    let (number, unit) = split_unit(text).map_err(fail)?;
    let unit = match unit.as_str() {
        "" if number == "0" => Duration::ZERO,
        "" => bare_unit.ok_or(fail("the unit is missing"))?,
        "us" | "µs" | "usec" => Duration::from_micros(1),
        "ms" | "msec" | "msecs" | "millisecond" | "milliseconds" => Duration::from_millis(1),
        "s" | "sec" | "secs" | "second" | "seconds" => Duration::from_secs(1),
        "m" | "min" | "mins" | "minute" | "minutes" => Duration::from_secs(60),
        "h" | "hr" | "hour" | "hours" => Duration::from_secs(3_600),
        "d" | "day" | "days" => Duration::from_secs(86_400),
        _ => return Err(fail("unknown unit")),
    };
    scale(number, unit.as_nanos()).map(Duration::from_nanos).map_err(fail)
}

/// Writes `bytes` in the largest unit that it fills, with one decimal unless it is exact.
pub fn format_size(bytes: u64) -> String {
    let units = [(TB, "TB"), (GB, "GB"), (MB, "MB"), (KB, "KB")];
    match units.into_iter().find(|&(unit_bytes, _)| bytes >= unit_bytes) {
        None => format!("{bytes}B"),
        Some((unit_bytes, unit)) if bytes.is_multiple_of(unit_bytes) => {
            format!("{}{unit}", bytes / unit_bytes)
        }
        Some((unit_bytes, unit)) => format!("{:.1}{unit}", bytes as f64 / unit_bytes as f64),
    }
}

/// The leading decimal number, and what follows it in lower case.
fn split_unit(text: &str) -> Result<(&str, String), &'static str> {
    let text = text.trim();
    let end = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    let (number, unit) = (&text[..end], text[end..].trim_start());
    if text.starts_with('-') {
        Err("it cannot be negative")
    } else if number.matches('.').count() > 1 || !number.contains(|c: char| c.is_ascii_digit()) {
        Err("not a number")
    } else if unit.contains(|c: char| c.is_ascii_digit()) {
        Err("not one plain number and one unit")
    } else {
        Ok((number, unit.to_lowercase()))
    }
}

/// `number` times `unit`, in integers so that `0.1s` is exact. Rounds up, since zero often
/// means no limit.
fn scale(number: &str, unit: u128) -> Result<u64, &'static str> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let product = || {
        let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
        let divisor = 10_u128.checked_pow(fraction.len().try_into().ok()?)?;
        digits.checked_mul(unit)?.div_ceil(divisor).try_into().ok()
    };
    product().ok_or("the number is too large")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_powers_of_1024_in_any_case() {
        for (text, bytes) in
            [("0", 0), ("64", 64), ("4KB", 4096), (" 512 mb ", 512 << 20), ("1.5GiB", 3 << 29)]
        {
            assert_eq!(parse_size(text), Ok(bytes), "{text}");
        }
    }

    #[test]
    fn a_bad_size_is_refused_with_its_fault() {
        for (text, fault) in [
            ("", "not a number"),
            ("MB", "not a number"),
            ("1.000.000", "not a number"),
            ("-1", "negative"),
            ("1.5", "whole"),
            ("1,5MB", "plain number"),
            ("4XB", "unknown unit"),
            ("18446744073709551616", "too large"),
            ("16777216TB", "too large"),
        ] {
            assert!(parse_size(text).unwrap_err().to_string().contains(fault), "{text}");
        }
    }

    #[test]
    fn durations_take_short_and_long_units() {
        for (text, millis) in [
            ("0", 0),
            ("500ms", 500),
            ("500msec", 500),
            ("0.1s", 100),
            ("1.5 SEC", 1_500),
            ("1min", 60_000),
            ("12hour", 43_200_000),
            ("2day", 172_800_000),
        ] {
            assert_eq!(parse_duration(text, None), Ok(Duration::from_millis(millis)), "{text}");
        }
    }

    #[test]
    fn a_bare_duration_needs_a_unit_from_the_caller() {
        assert_eq!(parse_duration("7", Some(Duration::from_secs(1))), Ok(Duration::from_secs(7)));
        assert!(parse_duration("7", None).unwrap_err().to_string().contains("unit is missing"));
    }

    #[test]
    fn sizes_are_written_in_the_largest_unit_that_they_fill() {
        for (bytes, text) in [(0, "0B"), (1023, "1023B"), (4096, "4KB"), (3 << 19, "1.5MB")] {
            assert_eq!(format_size(bytes), text);
            assert_eq!(parse_size(text), Ok(bytes));
        }
    }
}
