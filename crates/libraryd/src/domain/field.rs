//! Checks that every kind of input shares.

use std::fmt::Display;
use std::ops::RangeInclusive;

/// A value that cannot be accepted.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {reason}")]
pub struct Invalid {
    /// The name under which the value was given.
    pub field: String,
    /// What is wrong with it.
    pub reason: String,
}

impl Invalid {
    /// Blames `field`.
    pub(crate) fn new(field: impl Into<String>, reason: impl Display) -> Self {
        Self {
            field: field.into(),
            reason: reason.to_string(),
        }
    }
}

/// Trims `text`, which may then be absent, and checks its length and characters.
pub(super) fn optional_text(
    field: &str,
    text: &str,
    max_chars: usize,
) -> Result<Option<String>, Invalid> {
    let text = text.trim();
    if text.chars().count() > max_chars {
        return Err(Invalid::new(
            field,
            format!("must be at most {max_chars} characters"),
        ));
    }
    if text.chars().any(|c| c.is_control() && !c.is_whitespace()) {
        return Err(Invalid::new(field, "must not contain control characters"));
    }
    Ok((!text.is_empty()).then(|| text.to_owned()))
}

pub(super) fn required_text(field: &str, text: &str, max_chars: usize) -> Result<String, Invalid> {
    optional_text(field, text, max_chars)?.ok_or_else(|| Invalid::new(field, "must not be blank"))
}

pub(super) fn within<T>(field: &str, value: i64, range: RangeInclusive<T>) -> Result<T, Invalid>
where
    T: TryFrom<i64> + PartialOrd + Display,
{
    T::try_from(value)
        .ok()
        .filter(|value| range.contains(value))
        .ok_or_else(|| {
            Invalid::new(
                field,
                format!("must be from {} to {}", range.start(), range.end()),
            )
        })
}
