//! A pool's settings as they are read from a file.

mod value;

use crate::admission::limits::UNBOUNDED;
use crate::{Admission, Builder, Growth, WhenFull};
use serde::de::{self, Deserialize, Deserializer, MapAccess, Visitor};
use serde::ser::{Serialize, SerializeMap, Serializer};
use std::fmt;
use std::time::Duration;
use value::{Capacity, Named, Timeout, Value};

/// Makes the struct and everything that goes through its fields, from one list.
macro_rules! config {
    ($(#[$docs:meta])* $($name:ident: $type:ty => $apply:expr,)*) => {
        $(#[$docs])*
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct Config {
            $($name: Option<$type>,)*
        }

        const NAMES: &[&str] = &[$(stringify!($name)),*];

        impl Config {
            fn apply(&self, mut builder: Builder) -> Builder {
                $(if let Some(value) = self.$name {
                    builder = $apply(builder, value);
                })*
                builder
            }

            fn read<'de, M: MapAccess<'de>>(&mut self, name: &str, map: &mut M) -> Result<(), M::Error> {
                match name {
                    $(stringify!($name) => Named::read(stringify!($name), &mut self.$name, map),)*
                    _ => Err(de::Error::unknown_field(name, NAMES)),
                }
            }

            fn write<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
                $(if let Some(value) = self.$name {
                    value.write(stringify!($name), map)?;
                })*
                Ok(())
            }
        }
    };
}

config! {
    /// A pool's settings from a file, in any format that describes itself, for [`Builder::config`].
    /// Needs the `serde` feature.
    ///
    /// Each field is optional, and is named after its method of [`Builder`]. An unknown field or a
    /// bad value is an error that names the field. A number may be quoted, as it is in the environment.
    ///
    /// | Field | Value |
    /// |---|---|
    /// | `threads`, `max_threads`, `auto_threads`, `max_per_key`, `stack_size` | a whole number |
    /// | `queue_capacity` | a whole number, or `"unbounded"` |
    /// | `timeout` | a duration, or `"none"` |
    /// | `keep_alive`, `stuck_after` | a duration with its unit: `"250ms"`, `"1.5s"`, `"1m 30s"` |
    /// | `admission` | `"auto"`, `"fixed"`, `"adaptive"`, or such as `"watermark 0.8"` |
    /// | `when_full` | `"refuse"`, `"caller_runs"`, `"discard"`, `"evict_oldest"`, or such as `"wait 2s"` |
    /// | `growth` | `"queue_first"` or `"threads_first"` |
    /// | `prestart` | `true` or `false` |
    ///
    /// ```
    /// use sluicegate::{Config, Pool};
    ///
    /// let config: Config = serde_json::from_str(r#"{"threads": 4, "timeout": "1m 30s"}"#)?;
    /// let pool = Pool::builder("db").queue_capacity(50).config(&config).build()?;
    /// assert_eq!((pool.stats().max_threads, pool.stats().capacity), (4, 50));
    ///
    /// let error = serde_json::from_str::<Config>(r#"{"timeout": 30}"#).unwrap_err();
    /// assert!(error.to_string().contains("`timeout`"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    threads: usize => Builder::threads,
    max_threads: usize => Builder::max_threads,
    auto_threads: usize => Builder::auto_threads,
    growth: Growth => Builder::growth,
    keep_alive: Duration => Builder::keep_alive,
    prestart: bool => Builder::prestart_if,
    stack_size: usize => Builder::stack_size,
    queue_capacity: Capacity => |builder: Builder, Capacity(most)| builder.queue_capacity(most.unwrap_or(UNBOUNDED)),
    max_per_key: usize => Builder::max_per_key,
    admission: Admission => Builder::admission,
    when_full: WhenFull => Builder::when_full,
    timeout: Timeout => |builder: Builder, Timeout(limit)| builder.timeout_if_any(limit),
    stuck_after: Duration => Builder::stuck_after,
}

impl Builder {
    /// Applies the settings that `config` has, over those given so far. [`build`](Self::build)
    /// checks that they fit together.
    pub fn config(self, config: &Config) -> Self {
        config.apply(self)
    }
}

// Not derived, because in most formats a derived error does not say which field is bad.
impl<'de> Deserialize<'de> for Config {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_struct("Config", NAMES, Fields)
    }
}

struct Fields;

impl<'de> Visitor<'de> for Fields {
    type Value = Config;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a pool's settings")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Config, M::Error> {
        let mut config = Config::default();
        while let Some(name) = map.next_key::<String>()? {
            config.read(&name, &mut map)?;
        }
        if config.auto_threads.is_some() && config.max_threads.is_some() {
            let problem = "`auto_threads` is the most threads too: leave out `max_threads`";
            return Err(de::Error::custom(problem));
        }
        Ok(config)
    }
}

impl Serialize for Config {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        self.write(&mut map)?;
        map.end()
    }
}
