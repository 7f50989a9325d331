//! International Standard Book Numbers.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::is_invisible;

/// An ISBN whose check digit holds. It is shown as 13 digits, whichever length it was read in.
///
/// ```
/// use libraryd::domain::Isbn;
///
/// let isbn: Isbn = "0-441-01359-7".parse()?;
/// assert_eq!(isbn.to_string(), "9780441013593");
/// assert_eq!(isbn, "978 0 441 01359 3".parse()?);
/// # Ok::<(), libraryd::domain::IsbnError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Isbn(u64);

/// Why a text is not an ISBN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum IsbnError {
    /// It holds something besides digits, separators and the final `X` of the short form.
    #[error("an ISBN holds only digits and hyphens, and a final X if it has 10 digits")]
    Character,
    /// It has neither 10 nor 13 digits.
    #[error("an ISBN has 10 or 13 digits")]
    Length,
    /// It is a 13-digit bar code for something other than a book.
    #[error("a 13-digit ISBN starts with 978 or 979")]
    Prefix,
    /// A digit is wrong.
    #[error("the ISBN's check digit does not match")]
    Checksum,
    /// It is all zeros, which people type for "none". Its checksum holds, but taking it would make
    /// all such books one book.
    #[error("all zeros is a placeholder, not an ISBN")]
    Placeholder,
}

/// The value of the check digit `X`.
const X: u8 = 10;

impl FromStr for Isbn {
    type Err = IsbnError;

    fn from_str(text: &str) -> Result<Self, IsbnError> {
        let mut digits = [0; 13];
        let mut len = 0;
        for c in text.chars().filter(|&c| !is_separator(c)) {
            *digits.get_mut(len).ok_or(IsbnError::Length)? = match c {
                '0'..='9' => c as u8 - b'0',
                'X' | 'x' => X,
                _ => return Err(IsbnError::Character),
            };
            len += 1;
        }
        let isbn = match &digits[..len] {
            short @ [body @ .., _] if len == 10 => {
                if body.contains(&X) {
                    return Err(IsbnError::Character);
                }
                if weighted_sum(short, (1..=10).rev()) % 11 != 0 {
                    return Err(IsbnError::Checksum);
                }
                Self::complete([9, 7, 8], body)
            }
            long if len == 13 && long.contains(&X) => return Err(IsbnError::Character),
            [9, 7, third @ (8 | 9), body @ .., check] if len == 13 => {
                let isbn = Self::complete([9, 7, *third], body);
                if isbn.0 % 10 != u64::from(*check) {
                    return Err(IsbnError::Checksum);
                }
                isbn
            }
            _ if len == 13 => return Err(IsbnError::Prefix),
            _ => return Err(IsbnError::Length),
        };
        if isbn.0 / 10 % 1_000_000_000 == 0 {
            return Err(IsbnError::Placeholder);
        }
        Ok(isbn)
    }
}

impl Isbn {
    /// The 13 digits as one number.
    pub(crate) fn number(self) -> i64 {
        self.0 as i64
    }

    /// Appends the 13-digit form's check digit to a prefix and nine digits.
    fn complete(prefix: [u8; 3], body: &[u8]) -> Self {
        let digits = || prefix.iter().chain(body);
        let sum = weighted_sum(digits(), [1, 3].into_iter().cycle());
        let number = digits().fold(0, |number, &digit| number * 10 + u64::from(digit));
        Self(number * 10 + (10 - sum % 10) % 10)
    }
}

/// Word processors and web pages turn an ISBN's hyphens into dashes, and wrap it in direction marks.
fn is_separator(c: char) -> bool {
    c.is_whitespace() || is_invisible(c) || matches!(c, '-' | '\u{2010}'..='\u{2015}' | '\u{2212}')
}

fn weighted_sum<'a>(
    digits: impl IntoIterator<Item = &'a u8>,
    weights: impl Iterator<Item = u64>,
) -> u64 {
    let terms = digits.into_iter().zip(weights);
    terms
        .map(|(&digit, weight)| u64::from(digit) * weight)
        .sum()
}

impl fmt::Display for Isbn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Serialize for Isbn {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Isbn {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        text.parse().map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_the_13_digit_form() {
        for (text, expected) in [
            ("0441013597", "9780441013593"),
            (" 978-0-441-01359-3 ", "9780441013593"),
            ("\u{200e}978\u{2013}0441013593", "9780441013593"),
            ("\u{202a}9780441013593\u{202c}", "9780441013593"),
            ("\u{2066}0441013597\u{2069}\u{61c}", "9780441013593"),
            ("0-8044-2957-X", "9780804429573"),
            ("080442957x", "9780804429573"),
            ("979-10-90636-07-1", "9791090636071"),
        ] {
            assert_eq!(text.parse::<Isbn>().unwrap().to_string(), expected);
        }
    }

    #[test]
    fn damage_is_named() {
        for (text, expected) in [
            ("", IsbnError::Length),
            ("441013597", IsbnError::Length),
            ("97804410135930", IsbnError::Length),
            ("0441013598", IsbnError::Checksum),
            ("9780441013594", IsbnError::Checksum),
            ("9.78044E+12", IsbnError::Character),
            ("04410X3597", IsbnError::Character),
            ("978044101359X", IsbnError::Character),
            ("4006381333931", IsbnError::Prefix),
            ("0000000000", IsbnError::Placeholder),
        ] {
            assert_eq!(text.parse::<Isbn>(), Err(expected), "{text}");
        }
    }
}
