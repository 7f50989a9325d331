//! Whose a task is, and how much it matters.

use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::net::{IpAddr, Ipv6Addr};
use std::sync::{Arc, LazyLock};

/// Whose work a task is: a tenant, a client or a kind of request.
///
/// Under overload, keys share the workers' time equally. So a key should be something that callers
/// cannot make up, such as an account or an address: each new key gets a share of its own.
/// Equal numbers are one key whatever their type, as are equal texts.
///
/// ```
/// use sluicegate::Key;
///
/// assert_eq!(Key::from("acme"), Key::from(String::from("acme")));
/// assert_ne!(Key::from("7"), Key::from(7));
/// assert_eq!(Key::from(7_u32), Key::from(7_i64));
/// assert_eq!(Key::from(7).to_string(), "7");
/// ```
#[derive(Clone)]
pub struct Key {
    value: Value,
    /// Computed once, so that no text is hashed under a pool's lock.
    hash: u64,
}

#[derive(Clone, PartialEq, Hash)]
enum Value {
    /// The high half and the low one. A `u128` would make every key larger, by its alignment.
    Number([u64; 2]),
    Negative(i64),
    Address(IpAddr),
    Text(Arc<str>),
}

impl Key {
    #[inline]
    fn new(value: Value) -> Self {
        // Seeded at random, so that callers cannot choose keys that collide.
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        let hash = HASHER.hash_one(&value);
        Self { value, hash }
    }
}

impl From<u128> for Key {
    #[inline]
    fn from(number: u128) -> Self {
        Self::new(Value::Number([(number >> 64) as u64, number as u64]))
    }
}

impl From<i64> for Key {
    #[inline]
    fn from(number: i64) -> Self {
        u128::try_from(number).map_or_else(|_| Self::new(Value::Negative(number)), Self::from)
    }
}

macro_rules! from_narrower {
    ($wide:ty: $($narrow:ty),*) => {$(
        impl From<$narrow> for Key {
            #[inline]
            fn from(number: $narrow) -> Self {
                Self::from(number as $wide)
            }
        }
    )*};
}

from_narrower!(u128: u16, u32, u64, usize);
from_narrower!(i64: i32);

impl From<Arc<str>> for Key {
    fn from(text: Arc<str>) -> Self {
        Self::new(Value::Text(text))
    }
}

impl From<&str> for Key {
    fn from(text: &str) -> Self {
        Arc::<str>::from(text).into()
    }
}

impl From<&String> for Key {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl From<String> for Key {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

/// An IPv4 address is one key, whether or not it is mapped into IPv6. An IPv6 address is cut to its
/// /64, as one client has all of that to choose from.
impl From<IpAddr> for Key {
    fn from(address: IpAddr) -> Self {
        Self::new(Value::Address(match address.to_canonical() {
            IpAddr::V6(address) => (address & Ipv6Addr::from(u128::MAX << 64)).into(),
            address => address,
        }))
    }
}

impl PartialEq for Key {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.hash == other.hash && self.value == other.value
    }
}

impl Eq for Key {}

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.hash);
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.value {
            &Value::Number([high, low]) => (u128::from(high) << 64 | u128::from(low)).fmt(f),
            Value::Negative(number) => number.fmt(f),
            Value::Address(IpAddr::V6(network)) => f.pad(&format!("{network}/64")),
            Value::Address(address) => address.fmt(f),
            Value::Text(text) => text.fmt(f),
        }
    }
}

/// Text is quoted and escaped, which makes this the form to log.
impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.value {
            Value::Text(text) => write!(f, "{text:?}"),
            _ => write!(f, "{self}"),
        }
    }
}

/// How much of the workers' time a task's kind gets when there is not enough for all.
///
/// `High`, `Normal` and `Low` share it as 16 : 4 : 1, so none starves. What one leaves unused goes
/// to the others.
///
/// ```
/// use sluicegate::Priority;
///
/// assert_eq!(Priority::default(), Priority::Normal);
/// assert_eq!(Priority::ALL.map(Priority::as_str), ["high", "normal", "low"]);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Priority {
    /// Four times the share of `Normal`.
    High,
    /// The priority of a task that names none.
    #[default]
    Normal,
    /// A quarter of the share of `Normal`.
    Low,
}

impl Priority {
    /// Every priority, the highest first.
    pub const ALL: [Self; 3] = [Self::High, Self::Normal, Self::Low];

    /// The name in lower case.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::High => "high",
            Self::Normal => "normal",
            Self::Low => "low",
        }
    }
}

impl fmt::Display for Priority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// The index of the tasks that have no key.
pub(crate) const NO_KEY: u32 = 0;

/// Names a flow: the tasks of one key at one priority. It is valid while its key has a task or a
/// reservation, and otherwise until the fair queue names another. The default is that of plain tasks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Flow {
    pub(crate) key_index: u32,
    pub(crate) priority: Priority,
}

impl Flow {
    /// The index of its priority, the highest being 0.
    pub(crate) fn rank(self) -> usize {
        self.priority as usize
    }

    /// Whether both have a key, and the same one.
    pub(crate) fn shares_key_with(self, other: Self) -> bool {
        self.key_index == other.key_index && self.key_index != NO_KEY
    }
}
