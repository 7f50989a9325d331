//! Lists, a page at a time.

use serde::Serialize;
use utoipa::ToSchema;

use super::{Invalid, field};

const DEFAULT_SIZE: u32 = 20;
const MAX_SIZE: u32 = 100;

/// Which page of a list is wanted. The default is the first 20 items.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Paging {
    page: u32,
    size: u32,
}

impl Default for Paging {
    fn default() -> Self {
        Self {
            page: 0,
            size: DEFAULT_SIZE,
        }
    }
}

impl Paging {
    /// Pages count from 0 and hold 1 to 100 items.
    pub fn new(page: Option<i64>, size: Option<i64>) -> Result<Self, Invalid> {
        Ok(Self {
            page: field::within("page", page.unwrap_or(0), 0..=u32::MAX)?,
            size: field::within("size", size.unwrap_or(DEFAULT_SIZE.into()), 1..=MAX_SIZE)?,
        })
    }

    /// How many items come before the page.
    pub fn offset(self) -> i64 {
        i64::from(self.page) * self.size()
    }

    /// How many items a full page holds.
    pub fn size(self) -> i64 {
        self.size.into()
    }

    /// The page that holds `items`, of a list of `total`.
    pub(crate) fn of<T>(self, items: Vec<T>, total: i64) -> Page<T> {
        Page {
            items,
            page: self.page,
            size: self.size,
            total,
            total_capped: false,
        }
    }
}

/// One page of a list.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Page<T> {
    /// What is on the page.
    pub items: Vec<T>,
    /// The page's number, from 0.
    pub page: u32,
    /// How many items a full page holds.
    pub size: u32,
    /// How many items the whole list holds.
    pub total: i64,
    /// Whether there are more than `total`. Only books stop being counted, at 10,000.
    pub total_capped: bool,
}
