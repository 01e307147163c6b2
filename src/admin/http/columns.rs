//! The fields by which each kind of row can be sorted and searched.

use super::listing::{Cell, Column, Row};
use crate::broker::rows::{ConnectionRow, ConsumerRow, DestinationRow, DurableRow};

trait Field {
    fn cell(&self) -> Cell<'_>;
}

impl Field for String {
    fn cell(&self) -> Cell<'_> {
        Cell::Text(self)
    }
}

impl Field for Option<String> {
    fn cell(&self) -> Cell<'_> {
        Cell::Text(self.as_deref().unwrap_or_default())
    }
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Field for $number {
            fn cell(&self) -> Cell<'_> {
                Cell::Number(*self as u64)
            }
        }
    )*};
}

numbers!(bool, u64, usize);

macro_rules! columns {
    ($row:ty: $($field:ident),*) => {
        impl Row for $row {
            const COLUMNS: &[Column<Self>] = &[$((stringify!($field), |row| row.$field.cell())),*];
        }
    };
}

columns!(DestinationRow:
    name, is_static, producers, consumers, durables, messages, bytes, unacknowledged);
columns!(DurableRow:
    name, client_id, topic, selector, is_shared, consumers, messages, bytes, unacknowledged);
columns!(ConsumerRow:
    destination, connection_id, kind, subscription, user, client_id, peer,
    backlog_bytes, missed, unacknowledged);
columns!(ConnectionRow:
    connected_ms, connection_id, user, client_id, peer, core, producers, consumers);
