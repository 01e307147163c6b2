//! Prints a reply for people: its rows as an aligned table, or one row as a list of fields.

use std::borrow::Cow;
use std::io::{self, Write};

use serde_json::Value;
use unicode_width::UnicodeWidthStr;

use crate::admin::commands::{QUEUE_FLAGS, TOPIC_FLAGS};
use crate::cli::is_unprintable;

/// A longer cell pushes the rest of its own line aside, and no other line.
const MAX_COLUMN_WIDTH: usize = 60;
/// The listings that describe one thing.
const SINGLE: [&str; 3] = ["queue", "topic", "server"];

/// A heading, and the key of the field beneath it.
type Column<'a> = (Cow<'a, str>, &'a str);

pub fn write(reply: &Value, out: &mut impl Write) -> io::Result<()> {
    let listing = reply["listing"].as_str().unwrap_or_default();
    match reply["rows"].as_array().map(Vec::as_slice) {
        Some([Value::Object(fields)]) if SINGLE.contains(&listing) => {
            let line = |(key, value): (&String, _)| vec![heading(key) + ":", cell(key, value)];
            write_aligned(&Vec::from_iter(fields.iter().map(line)), &[false, false], out)
        }
        Some(rows @ [first, ..]) => write_rows(rows, &columns(listing, first), out),
        _ => {
            let mut lines = reply["message"].as_str().unwrap_or_default().lines();
            lines.try_for_each(|line| writeln!(out, "{}", printable(line)))
        }
    }
}

fn columns<'a>(listing: &str, first: &'a Value) -> Vec<Column<'a>> {
    let named: &[_] = match listing {
        "queues" => &[
            ("  Queue Name", "name"),
            (QUEUE_FLAGS, "flags"),
            ("Pre", "prefetch"),
            ("Rcvrs", "consumers"),
            ("Msgs", "messages"),
            ("Size", "bytes"),
        ],
        "topics" => &[
            ("  Topic Name", "name"),
            (TOPIC_FLAGS, "flags"),
            ("Subs", "consumers"),
            ("Durs", "durables"),
            ("Msgs", "messages"),
            ("Size", "bytes"),
        ],
        "messages" => &[
            ("Message Id", "message_id"),
            ("Pri", "priority"),
            ("Size", "bytes"),
            ("Properties", "properties"),
            ("Body", "body"),
        ],
        _ => {
            let keys = first.as_object().into_iter().flat_map(|fields| fields.keys());
            return keys.map(|key| (heading(key).into(), key.as_str())).collect();
        }
    };
    named.iter().map(|&(heading, key)| (heading.into(), key)).collect()
}

fn write_rows(rows: &[Value], columns: &[Column<'_>], out: &mut impl Write) -> io::Result<()> {
    let marked = |row: &Value, key: &str| {
        let text = cell(key, &row[key]);
        let mark = |flag: &str| row[flag].as_bool().map(|is_own| if is_own { ' ' } else { '*' });
        match (key, mark("is_static"), mark("has_own_prefetch")) {
            ("name", Some(mark), _) if row.get("flags").is_some() => format!("{mark} {text}"),
            ("prefetch", _, Some(mark)) => format!("{text}{mark}"),
            _ => text,
        }
    };
    let mut lines = vec![Vec::from_iter(columns.iter().map(|(heading, _)| heading.to_string()))];
    lines.extend(rows.iter().map(|row| columns.iter().map(|(_, key)| marked(row, key)).collect()));
    let is_numeric = columns.iter().map(|(_, key)| rows.iter().any(|row| row[*key].is_number()));
    write_aligned(&lines, &Vec::from_iter(is_numeric), out)
}

fn write_aligned(lines: &[Vec<String>], is_right: &[bool], out: &mut impl Write) -> io::Result<()> {
    let widest = |column: usize| lines.iter().map(|cells| cells[column].width()).max().unwrap_or(0);
    let widths = Vec::from_iter((0..is_right.len()).map(|at| widest(at).min(MAX_COLUMN_WIDTH)));
    for cells in lines {
        let mut line = String::new();
        for ((cell, width), &is_right) in cells.iter().zip(&widths).zip(is_right) {
            let padding = &" ".repeat(width.saturating_sub(cell.width()));
            line.extend(
                if is_right { [padding, cell] } else { [cell, padding] }.map(String::as_str),
            );
            line += "  ";
        }
        writeln!(out, "{}", line.trim_end())?;
    }
    Ok(())
}

/// `is_shared` becomes `Shared`, and `client_id` becomes `Client Id`.
fn heading(key: &str) -> String {
    let capitalised = key.trim_start_matches("is_").split('_').map(|word| {
        let mut chars = word.chars();
        chars.next().into_iter().flat_map(char::to_uppercase).chain(chars).collect::<String>()
    });
    printable(&Vec::from_iter(capitalised).join(" "))
}

fn cell(key: &str, value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::Bool(is_so) => if *is_so { "yes" } else { "no" }.into(),
        Value::Number(number) => match number.as_u64() {
            Some(bytes) if key.ends_with("bytes") => size(bytes),
            _ => number.to_string(),
        },
        Value::String(text) => printable(text),
        Value::Array(items) => Vec::from_iter(items.iter().map(|item| cell("", item))).join(", "),
        Value::Object(fields) => {
            let field = |(name, value)| format!("{}={}", printable(name), cell("", value));
            Vec::from_iter(fields.iter().map(|(name, value)| field((name, value)))).join(", ")
        }
    }
}

fn size(bytes: u64) -> String {
    let (unit, name) = [(1u64 << 30, "GB"), (1 << 20, "MB")]
        .into_iter()
        .find(|&(unit, _)| bytes >= unit)
        .unwrap_or((1 << 10, "KB"));
    format!("{:.1} {name}", bytes as f64 / unit as f64)
}

/// `text` with whatever could steer a terminal, or reorder or break a line, spelled out.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unprintable(c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn shown(reply: Value) -> String {
        let mut out = Vec::new();
        write(&reply, &mut out).unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn queues_have_the_columns_and_marks_of_ems() {
        let row = |name, is_static, bytes| {
            json!({ "name": name, "is_static": is_static, "flags": "+--------", "prefetch": 5,
                "has_own_prefetch": is_static, "consumers": 1, "messages": 20, "bytes": bytes })
        };
        let rows = [row("注文", true, 512), row("orders.dynamic", false, 3 << 20)];
        let expected = "  Queue Name      SNFGXIBCT  Pre  Rcvrs  Msgs    Size\n  \
                        注文            +--------   5       1    20  0.5 KB\n\
                        * orders.dynamic  +--------   5*      1    20  3.0 MB\n";
        assert_eq!(shown(json!({ "listing": "queues", "rows": rows })), expected);
    }

    #[test]
    fn control_characters_are_spelled_out() {
        let rows = [json!({ "description": "a\nb\u{1b}[2J\u{202e}" })];
        let expected = "Description\na\\nb\\u{1b}[2J\\u{202e}\n";
        assert_eq!(shown(json!({ "listing": "users", "rows": rows })), expected);
    }
}
