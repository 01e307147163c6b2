//! Typed values: what properties, map bodies and stream bodies are made of.
//!
//! ```text
//! value   u8 type | payload        list   value…        map   (text name | value)…
//! ```

use crate::wire::codec::{Malformed, Put, Reader};

const NULL: u8 = 0;
const BOOL: u8 = 1;
const BYTE: u8 = 2;
const SHORT: u8 = 3;
const INT: u8 = 4;
const LONG: u8 = 5;
const FLOAT: u8 = 6;
const DOUBLE: u8 = 7;
const CHAR: u8 = 8;
const STRING: u8 = 9;
const BYTES: u8 = 10;
const LIST: u8 = 11;
const MAP: u8 = 12;

/// How deep lists and maps may nest, which bounds the reader's recursion.
pub(super) const MAX_DEPTH: usize = 32;

/// A property, or an element of a map or stream body. The types are those of Jakarta Messaging,
/// which has `Char`, `Bytes`, `List` and `Map` in bodies only.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// Present, with no value.
    Null,
    /// `boolean`
    Bool(bool),
    /// `byte`
    Byte(i8),
    /// `short`
    Short(i16),
    /// `int`
    Int(i32),
    /// `long`
    Long(i64),
    /// `float`
    Float(f32),
    /// `double`
    Double(f64),
    /// `char`: one UTF-16 code unit.
    Char(u16),
    /// `String`
    String(String),
    /// `byte[]`
    Bytes(Vec<u8>),
    /// An array or a nested stream. Values nest up to 32 deep.
    List(Vec<Value>),
    /// A nested map.
    Map(Vec<(String, Value)>),
}

macro_rules! value_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

value_from!(bool => Bool, i8 => Byte, i16 => Short, i32 => Int, i64 => Long, f32 => Float);
value_from!(f64 => Double, &str => String, String => String, &[u8] => Bytes, Vec<u8> => Bytes);

impl Value {
    pub(super) fn nests(&self) -> bool {
        matches!(self, Self::List(_) | Self::Map(_))
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) {
        let mut fixed = |value_type, payload: &[u8]| {
            out.put_u8(value_type);
            out.put(payload);
        };
        let mut nested = Vec::new();
        let (value_type, payload) = match self {
            Self::Null => return fixed(NULL, &[]),
            Self::Bool(value) => return fixed(BOOL, &[u8::from(*value)]),
            Self::Byte(value) => return fixed(BYTE, &value.to_le_bytes()),
            Self::Short(value) => return fixed(SHORT, &value.to_le_bytes()),
            Self::Int(value) => return fixed(INT, &value.to_le_bytes()),
            Self::Long(value) => return fixed(LONG, &value.to_le_bytes()),
            Self::Float(value) => return fixed(FLOAT, &value.to_le_bytes()),
            Self::Double(value) => return fixed(DOUBLE, &value.to_le_bytes()),
            Self::Char(value) => return fixed(CHAR, &value.to_le_bytes()),
            Self::String(text) => (STRING, text.as_bytes()),
            Self::Bytes(bytes) => (BYTES, bytes.as_slice()),
            Self::List(values) => {
                values.iter().for_each(|value| value.write(&mut nested));
                (LIST, nested.as_slice())
            }
            Self::Map(entries) => {
                entries.iter().for_each(|(name, value)| write_entry(&mut nested, name, value));
                (MAP, nested.as_slice())
            }
        };
        out.put_u8(value_type);
        out.put_bytes(payload);
    }

    fn read(reader: &mut Reader<'_>, depth: usize) -> Result<Self, Malformed> {
        Ok(match reader.u8()? {
            NULL => Self::Null,
            BOOL => Self::Bool(reader.u8()? != 0),
            BYTE => Self::Byte(i8::from_le_bytes(reader.array()?)),
            SHORT => Self::Short(i16::from_le_bytes(reader.array()?)),
            INT => Self::Int(i32::from_le_bytes(reader.array()?)),
            LONG => Self::Long(i64::from_le_bytes(reader.array()?)),
            FLOAT => Self::Float(f32::from_le_bytes(reader.array()?)),
            DOUBLE => Self::Double(f64::from_le_bytes(reader.array()?)),
            CHAR => Self::Char(reader.u16()?),
            STRING => Self::String(reader.text()?.to_owned()),
            BYTES => Self::Bytes(reader.bytes()?.to_owned()),
            LIST | MAP if depth == MAX_DEPTH => {
                return Err(Malformed("values nest more than 32 deep"));
            }
            LIST => Self::List(read_all(reader.bytes()?, |reader| Self::read(reader, depth + 1))?),
            MAP => Self::Map(read_all(reader.bytes()?, |reader| read_entry(reader, depth + 1))?),
            _ => return Err(Malformed("a value has an unknown type")),
        })
    }
}

fn read_all<T>(
    bytes: &[u8],
    mut read: impl FnMut(&mut Reader<'_>) -> Result<T, Malformed>,
) -> Result<Vec<T>, Malformed> {
    let mut reader = Reader::new(bytes);
    std::iter::from_fn(|| (!reader.is_empty()).then(|| read(&mut reader))).collect()
}

fn read_entry(reader: &mut Reader<'_>, depth: usize) -> Result<(String, Value), Malformed> {
    Ok((reader.text()?.to_owned(), Value::read(reader, depth)?))
}

pub fn write_entry(out: &mut Vec<u8>, name: &str, value: &Value) {
    out.put_text(name);
    value.write(out);
}

pub(super) fn read_list(bytes: &[u8]) -> Result<Vec<Value>, Malformed> {
    read_all(bytes, |reader| Value::read(reader, 0))
}

pub(super) fn read_map(bytes: &[u8]) -> Result<Vec<(String, Value)>, Malformed> {
    read_all(bytes, |reader| read_entry(reader, 0))
}

pub(super) fn find_entry(map: &[u8], wanted: &str) -> Result<Option<Value>, Malformed> {
    let mut reader = Reader::new(map);
    while !reader.is_empty() {
        if reader.bytes()? == wanted.as_bytes() {
            return Value::read(&mut reader, 0).map(Some);
        }
        skip_value(&mut reader)?;
    }
    Ok(None)
}

/// `map` without its entry called `unwanted`. What cannot be read is kept as it is.
pub(super) fn without_entry(map: &[u8], unwanted: &str) -> Vec<u8> {
    let mut reader = Reader::new(map);
    loop {
        let before = &map[..map.len() - reader.rest().len()];
        match (reader.bytes(), skip_value(&mut reader)) {
            (Ok(name), Ok(())) if name == unwanted.as_bytes() => {
                return [before, reader.rest()].concat();
            }
            (Ok(_), Ok(())) => {}
            _ => return map.to_vec(),
        }
    }
}

#[inline]
fn skip_value(reader: &mut Reader<'_>) -> Result<(), Malformed> {
    let length = match reader.u8()? {
        NULL => 0,
        BOOL | BYTE => 1,
        SHORT | CHAR => 2,
        INT | FLOAT => 4,
        LONG | DOUBLE => 8,
        STRING..=MAP => reader.varint32()? as usize,
        _ => return Err(Malformed("a value has an unknown type")),
    };
    reader.take(length).map(drop)
}

/// A value that is still encoded.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RawValue<'a>(&'a [u8]);

/// A value as Java's arithmetic sees it, borrowed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Scalar<'a> {
    Null,
    Bool(bool),
    /// A `byte`, a `short` or an `int`.
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    /// Declared as UTF-8, and not checked.
    Text(&'a [u8]),
    /// Of a type that a property should not have.
    Other,
}

impl<'a> RawValue<'a> {
    /// The type and the payload.
    pub fn bytes(self) -> &'a [u8] {
        self.0
    }

    #[inline]
    pub fn scalar(self) -> Scalar<'a> {
        let read = |reader: &mut Reader<'a>| -> Result<_, Malformed> {
            Ok(match reader.u8()? {
                NULL => Scalar::Null,
                BOOL => Scalar::Bool(reader.u8()? != 0),
                BYTE => Scalar::Int(i8::from_le_bytes(reader.array()?).into()),
                SHORT => Scalar::Int(i16::from_le_bytes(reader.array()?).into()),
                INT => Scalar::Int(i32::from_le_bytes(reader.array()?)),
                LONG => Scalar::Long(i64::from_le_bytes(reader.array()?)),
                FLOAT => Scalar::Float(f32::from_le_bytes(reader.array()?)),
                DOUBLE => Scalar::Double(f64::from_le_bytes(reader.array()?)),
                STRING => Scalar::Text(reader.bytes()?),
                _ => Scalar::Other,
            })
        };
        read(&mut Reader::new(self.0)).unwrap_or(Scalar::Other)
    }

    /// As `getBooleanProperty` reads it: a string counts too.
    pub fn is_true(self) -> bool {
        match self.scalar() {
            Scalar::Bool(value) => value,
            Scalar::Text(text) => text.eq_ignore_ascii_case(b"true"),
            _ => false,
        }
    }

    pub fn as_text(self) -> Option<&'a str> {
        if let Scalar::Text(text) = self.scalar() { str::from_utf8(text).ok() } else { None }
    }
}

/// The names and values of an encoded map, up to the first entry that is malformed.
#[derive(Debug, Clone)]
pub struct Entries<'a>(Reader<'a>);

impl<'a> Entries<'a> {
    #[inline]
    pub fn new(map: &'a [u8]) -> Self {
        Self(Reader::new(map))
    }
}

impl<'a> Iterator for Entries<'a> {
    type Item = (&'a [u8], RawValue<'a>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let mut reader = Reader::new(self.0.take_rest());
        let name = reader.bytes().ok()?;
        let start = reader.rest();
        skip_value(&mut reader).ok()?;
        self.0 = reader;
        Some((name, RawValue(&start[..start.len() - reader.rest().len()])))
    }
}
