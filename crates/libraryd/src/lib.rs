//! A lending service whose blocking SQL runs on [`sluicegate`].
