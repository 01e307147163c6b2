//! A counter or a gauge, as STATISTIC carries it and applications see it.

use std::fmt;

use super::codec::{Malformed, Put, Reader};

/// One of the broker's counters or gauges.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Statistic {
    /// What is counted, such as `messages_received`.
    pub name: String,
    /// What it is counted for, such as `("queue", "orders")`.
    pub labels: Vec<(String, String)>,
    /// The count.
    pub value: u64,
}

impl Statistic {
    pub(crate) fn new(name: impl Into<String>, labels: &[(&str, &str)], value: u64) -> Self {
        let labels = labels.iter().map(|&(key, text)| (key.to_owned(), text.to_owned())).collect();
        Self { name: name.into(), labels, value }
    }

    pub(super) fn read(fields: &mut Reader<'_>) -> Result<Self, Malformed> {
        let (name, value) = (fields.text()?.to_owned(), fields.varint()?);
        let labels = (0..fields.u8()?)
            .map(|_| Ok((fields.text()?.to_owned(), fields.text()?.to_owned())))
            .collect::<Result<_, Malformed>>()?;
        Ok(Self { name, labels, value })
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) {
        out.put_text(&self.name);
        out.put_varint(self.value);
        out.put_u8(self.labels.len() as u8);
        for (key, text) in &self.labels {
            out.put_text(key);
            out.put_text(text);
        }
    }
}

/// `name{label="text",…} value`
impl fmt::Display for Statistic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let labels: Vec<_> =
            self.labels.iter().map(|(key, text)| format!("{key}={text:?}")).collect();
        if labels.is_empty() {
            write!(f, "{} {}", self.name, self.value)
        } else {
            write!(f, "{}{{{}}} {}", self.name, labels.join(","), self.value)
        }
    }
}
