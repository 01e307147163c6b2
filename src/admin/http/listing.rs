//! A request's parameters, and the page of rows that they pick.

use std::cmp::Ordering;

use serde::Serialize;
use serde_json::{Value as Json, json};

use super::answer::Failure;
use crate::destination::Pattern;
use crate::wire::Refusal;

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 10_000;

/// The query string. Each parameter is taken once, and one that nothing takes is a mistake.
#[derive(Debug)]
pub struct Parameters(Vec<(String, String)>);

impl Parameters {
    pub fn parse(query: &str) -> Self {
        Self(form_urlencoded::parse(query.as_bytes()).into_owned().collect())
    }

    pub fn take(&mut self, name: &str) -> Option<String> {
        let index = self.0.iter().position(|(key, _)| key == name)?;
        Some(self.0.remove(index).1)
    }

    pub fn take_pattern(&mut self) -> Result<Option<Pattern>, Refusal> {
        Ok(self.take("pattern").map(|text| Pattern::new(&text)).transpose()?)
    }

    pub fn take_number(&mut self, name: &str, most: usize) -> Result<Option<usize>, Failure> {
        let Some(text) = self.take(name) else { return Ok(None) };
        match text.parse() {
            Ok(number) if number <= most => Ok(Some(number)),
            _ => Err(Failure::bad_request(format!("{name} must be a number from 0 to {most}"))),
        }
    }

    pub fn finish(self) -> Result<(), Failure> {
        self.0.first().map_or(Ok(()), |(name, _)| {
            Err(Failure::bad_request(format!("the parameter {name:?} is unknown here or repeated")))
        })
    }
}

/// A field of a row, as it is sorted and searched.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cell<'a> {
    Number(u64),
    Text(&'a str),
}

pub type Column<R> = (&'static str, fn(&R) -> Cell<'_>);

pub trait Row: Serialize + Sized + 'static {
    /// They give the default order, and break ties in any other.
    const COLUMNS: &[Column<Self>];
}

/// Which rows to show, in what order.
#[derive(Debug)]
pub struct Page<R> {
    /// In lower case.
    contains: String,
    /// Each column, and whether it descends.
    order: Vec<(Column<R>, bool)>,
    offset: usize,
    limit: usize,
}

impl<R: Row> Page<R> {
    /// Takes the last of the parameters.
    pub fn new(mut parameters: Parameters) -> Result<Self, Failure> {
        let sort = parameters.take("sort");
        let wanted = sort.iter().flat_map(|sort| sort.split(',')).take(R::COLUMNS.len());
        let ties = R::COLUMNS.iter().map(|&column| Ok((column, false)));
        let page = Self {
            contains: parameters.take("contains").unwrap_or_default().to_lowercase(),
            order: wanted.map(Self::column).chain(ties).collect::<Result<_, _>>()?,
            offset: parameters.take_number("offset", u32::MAX as usize)?.unwrap_or(0),
            limit: parameters.take_number("limit", MAX_LIMIT)?.unwrap_or(DEFAULT_LIMIT),
        };
        parameters.finish().map(|()| page)
    }

    fn column(key: &str) -> Result<(Column<R>, bool), Failure> {
        let wanted = key.strip_prefix('-').unwrap_or(key);
        let Some(&column) = R::COLUMNS.iter().find(|(name, _)| *name == wanted) else {
            let names: Vec<_> = R::COLUMNS.iter().map(|(name, _)| *name).collect();
            return Err(Failure::bad_request(format!("sort by any of {}", names.join(", "))));
        };
        Ok((column, key.starts_with('-')))
    }

    /// The rows of this page, and how many there are on all pages.
    pub fn cut(&self, mut rows: Vec<R>) -> Json {
        rows.retain(|row| self.contains.is_empty() || self.is_found_in(row));
        let (total, end) = (rows.len(), self.offset.saturating_add(self.limit));
        if end < total {
            rows.select_nth_unstable_by(end, |a, b| self.compare(a, b));
            rows.truncate(end);
        }
        rows.sort_unstable_by(|a, b| self.compare(a, b));
        json!({ "total": total, "rows": rows.get(self.offset..).unwrap_or_default() })
    }

    fn is_found_in(&self, row: &R) -> bool {
        R::COLUMNS.iter().any(|(_, cell)| match cell(row) {
            Cell::Text(text) => text.to_lowercase().contains(&self.contains),
            Cell::Number(_) => false,
        })
    }

    fn compare(&self, a: &R, b: &R) -> Ordering {
        let mut orders = self.order.iter().map(|((_, cell), descends)| match descends {
            true => cell(b).cmp(&cell(a)),
            false => cell(a).cmp(&cell(b)),
        });
        orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    }
}
