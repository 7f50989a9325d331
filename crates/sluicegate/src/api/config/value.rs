//! How each type of setting is written in a file.

use crate::{Admission, Growth, WhenFull};
use humantime::format_duration;
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, Unexpected, Visitor};
use serde::ser::SerializeMap;
use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

pub(super) trait Value: Copy {
    /// The forms that it takes, for an error.
    const EXPECTED: &str;

    fn parse(text: &str) -> Option<Self>;

    fn write<M: SerializeMap>(self, name: &str, map: &mut M) -> Result<(), M::Error>;
}

impl Value for usize {
    const EXPECTED: &str = "a whole number";

    fn parse(text: &str) -> Option<Self> {
        text.parse().ok()
    }

    fn write<M: SerializeMap>(self, name: &str, map: &mut M) -> Result<(), M::Error> {
        map.serialize_entry(name, &self)
    }
}

impl Value for bool {
    const EXPECTED: &str = "true or false";

    fn parse(text: &str) -> Option<Self> {
        text.parse().ok()
    }

    fn write<M: SerializeMap>(self, name: &str, map: &mut M) -> Result<(), M::Error> {
        map.serialize_entry(name, &self)
    }
}

impl Value for Duration {
    const EXPECTED: &str = r#"a duration with its unit, such as "250ms" or "1m 30s""#;

    fn parse(text: &str) -> Option<Self> {
        humantime::parse_duration(text).ok()
    }

    fn write<M: SerializeMap>(self, name: &str, map: &mut M) -> Result<(), M::Error> {
        map.serialize_entry(name, &format_duration(self).to_string())
    }
}

/// A pool's time-out, if it has one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Timeout(pub(super) Option<Duration>);

impl Value for Timeout {
    const EXPECTED: &str = r#"a duration with its unit, such as "250ms" or "1m 30s", or "none""#;

    fn parse(text: &str) -> Option<Self> {
        match text {
            "none" => Some(Self(None)),
            _ => Some(Self(Some(Duration::parse(text)?))),
        }
    }

    fn write<M: SerializeMap>(self, name: &str, map: &mut M) -> Result<(), M::Error> {
        match self.0 {
            Some(limit) => limit.write(name, map),
            None => map.serialize_entry(name, "none"),
        }
    }
}

/// A queue's capacity; `None` if it is unbounded.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Capacity(pub(super) Option<usize>);

impl Value for Capacity {
    const EXPECTED: &str = r#"a whole number or "unbounded""#;

    fn parse(text: &str) -> Option<Self> {
        match text {
            "unbounded" => Some(Self(None)),
            _ => Some(Self(Some(text.parse().ok()?))),
        }
    }

    fn write<M: SerializeMap>(self, name: &str, map: &mut M) -> Result<(), M::Error> {
        match self.0 {
            Some(most) => most.write(name, map),
            None => map.serialize_entry(name, "unbounded"),
        }
    }
}

impl Value for Growth {
    const EXPECTED: &str = r#""queue_first" or "threads_first""#;

    fn parse(text: &str) -> Option<Self> {
        match text {
            "queue_first" => Some(Self::QueueFirst),
            "threads_first" => Some(Self::ThreadsFirst),
            _ => None,
        }
    }

    fn write<M: SerializeMap>(self, name: &str, map: &mut M) -> Result<(), M::Error> {
        let text = match self {
            Self::QueueFirst => "queue_first",
            Self::ThreadsFirst => "threads_first",
        };
        map.serialize_entry(name, text)
    }
}

impl Value for Admission {
    const EXPECTED: &str = r#""auto", "fixed", "adaptive" or such as "watermark 0.8""#;

    fn parse(text: &str) -> Option<Self> {
        Some(match text {
            "auto" => Self::Auto,
            "fixed" => Self::Fixed,
            "adaptive" => Self::Adaptive,
            _ => Self::Watermark(text.strip_prefix("watermark ")?.parse().ok()?),
        })
    }

    fn write<M: SerializeMap>(self, name: &str, map: &mut M) -> Result<(), M::Error> {
        let text = match self {
            Self::Auto => "auto",
            Self::Fixed => "fixed",
            Self::Adaptive => "adaptive",
            Self::Watermark(share) => &format!("watermark {share}"),
        };
        map.serialize_entry(name, text)
    }
}

impl Value for WhenFull {
    const EXPECTED: &str =
        r#""refuse", "caller_runs", "discard", "evict_oldest" or such as "wait 2s""#;

    fn parse(text: &str) -> Option<Self> {
        Some(match text {
            "refuse" => Self::Refuse,
            "caller_runs" => Self::CallerRuns,
            "discard" => Self::Discard,
            "evict_oldest" => Self::EvictOldest,
            _ => Self::Wait(Duration::parse(text.strip_prefix("wait ")?)?),
        })
    }

    fn write<M: SerializeMap>(self, name: &str, map: &mut M) -> Result<(), M::Error> {
        let text = match self {
            Self::Refuse => "refuse",
            Self::CallerRuns => "caller_runs",
            Self::Discard => "discard",
            Self::EvictOldest => "evict_oldest",
            Self::Wait(limit) => &format!("wait {}", format_duration(limit)),
        };
        map.serialize_entry(name, text)
    }
}

/// Reads the value of one field, which its errors name. A null is no value.
pub(super) struct Named<T>(&'static str, PhantomData<T>);

impl<T: Value> Named<T> {
    pub(super) fn read<'de, M: MapAccess<'de>>(
        name: &'static str,
        field: &mut Option<T>,
        map: &mut M,
    ) -> Result<(), M::Error> {
        if field.is_some() {
            return Err(de::Error::duplicate_field(name));
        }
        *field = map.next_value_seed(Self(name, PhantomData))?;
        Ok(())
    }

    fn parse<E: de::Error>(self, text: &str, found: Unexpected<'_>) -> Result<Option<T>, E> {
        let value = T::parse(text.trim());
        value
            .map(Some)
            .ok_or_else(|| E::invalid_value(found, &self))
    }
}

impl<'de, T: Value> DeserializeSeed<'de> for Named<T> {
    type Value = Option<T>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Option<T>, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<T: Value> Visitor<'_> for Named<T> {
    type Value = Option<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` to be {}", self.0, T::EXPECTED)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Option<T>, E> {
        self.parse(text, Unexpected::Str(text))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Option<T>, E> {
        self.parse(&number.to_string(), Unexpected::Unsigned(number))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Option<T>, E> {
        self.parse(&number.to_string(), Unexpected::Signed(number))
    }

    fn visit_bool<E: de::Error>(self, flag: bool) -> Result<Option<T>, E> {
        self.parse(&flag.to_string(), Unexpected::Bool(flag))
    }

    fn visit_unit<E: de::Error>(self) -> Result<Option<T>, E> {
        Ok(None)
    }

    fn visit_none<E: de::Error>(self) -> Result<Option<T>, E> {
        Ok(None)
    }
}
