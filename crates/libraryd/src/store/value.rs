//! Values on their way into and out of SQL.

use std::borrow::Cow;

use jiff::Timestamp;

use crate::domain::Isbn;

/// A parameter or a column. A NULL keeps its type, because PostgreSQL needs one.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Value<'a> {
    Int(Option<i64>),
    Text(Option<Cow<'a, str>>),
    Bytes(Vec<u8>),
    /// A whole column of a batch, for PostgreSQL only.
    Ints(Vec<Option<i64>>),
    /// A whole column of a batch, for PostgreSQL only.
    Blobs(Vec<Vec<u8>>),
}

/// Makes a parameter list from values of mixed types.
macro_rules! params {
    ($($value:expr),* $(,)?) => { &[$($crate::store::value::Value::from($value)),*] };
}
pub(super) use params;

/// A type that is stored as an integer.
pub(super) trait Integer: Sized {
    fn encode(self) -> i64;
    fn decode(stored: i64) -> Option<Self>;
}

macro_rules! plain_integers {
    ($($type:ty),*) => {$(
        impl Integer for $type {
            fn encode(self) -> i64 {
                self.into()
            }

            fn decode(stored: i64) -> Option<Self> {
                stored.try_into().ok()
            }
        }
    )*};
}
plain_integers!(i64, i32, u32, bool);

/// Times are milliseconds since 1970, so both databases compare and return them alike.
impl Integer for Timestamp {
    fn encode(self) -> i64 {
        self.as_millisecond()
    }

    fn decode(stored: i64) -> Option<Self> {
        Self::from_millisecond(stored).ok()
    }
}

impl Integer for Isbn {
    fn encode(self) -> i64 {
        self.number()
    }

    fn decode(stored: i64) -> Option<Self> {
        stored.to_string().parse().ok()
    }
}

impl<T: Integer> From<T> for Value<'_> {
    fn from(value: T) -> Self {
        Some(value).into()
    }
}

impl<T: Integer> From<Option<T>> for Value<'_> {
    fn from(value: Option<T>) -> Self {
        Self::Int(value.map(T::encode))
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Some(text).into()
    }
}

impl<'a> From<Option<&'a str>> for Value<'a> {
    fn from(text: Option<&'a str>) -> Self {
        Self::Text(text.map(Cow::Borrowed))
    }
}

impl From<String> for Value<'_> {
    fn from(text: String) -> Self {
        Self::Text(Some(text.into()))
    }
}

/// A type that a column can be read as.
pub(super) trait Column: Sized {
    fn read(value: Value<'_>) -> Option<Self>;
}

impl<T: Integer> Column for T {
    fn read(value: Value<'_>) -> Option<Self> {
        let Value::Int(Some(stored)) = value else {
            return None;
        };
        T::decode(stored)
    }
}

impl Column for String {
    fn read(value: Value<'_>) -> Option<Self> {
        let Value::Text(Some(text)) = value else {
            return None;
        };
        Some(text.into_owned())
    }
}

impl Column for Vec<u8> {
    fn read(value: Value<'_>) -> Option<Self> {
        let Value::Bytes(bytes) = value else {
            return None;
        };
        Some(bytes)
    }
}

impl<T: Column> Column for Option<T> {
    fn read(value: Value<'_>) -> Option<Self> {
        match value {
            Value::Int(None) | Value::Text(None) => Some(None),
            value => T::read(value).map(Some),
        }
    }
}

/// The columns of one row, read from left to right.
pub(super) struct Row(std::vec::IntoIter<Value<'static>>);

impl Row {
    pub(super) fn values(self) -> impl Iterator<Item = Value<'static>> {
        self.0
    }

    /// The next column.
    ///
    /// # Panics
    ///
    /// If there is none or it is not a `T`, which means that the code and the schema disagree.
    #[track_caller]
    pub(super) fn take<T: Column>(&mut self) -> T {
        self.0
            .next()
            .and_then(T::read)
            .expect("the column holds what the schema promises")
    }
}

impl FromIterator<Value<'static>> for Row {
    fn from_iter<I: IntoIterator<Item = Value<'static>>>(columns: I) -> Self {
        Self(Vec::from_iter(columns).into_iter())
    }
}

/// A type that a whole row can be read as.
pub(super) trait FromRow {
    fn from_row(row: &mut Row) -> Self;
}

impl<T: Column> FromRow for T {
    fn from_row(row: &mut Row) -> Self {
        row.take()
    }
}

impl<A: Column, B: Column> FromRow for (A, B) {
    fn from_row(row: &mut Row) -> Self {
        (row.take(), row.take())
    }
}

impl<A: Column, B: Column, C: Column> FromRow for (A, B, C) {
    fn from_row(row: &mut Row) -> Self {
        (row.take(), row.take(), row.take())
    }
}
