//! A lending service whose blocking SQL runs on [`sluicegate`].

pub mod domain;
pub mod import;
pub mod settings;
pub mod store;
