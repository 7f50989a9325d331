//! The `libraryd` command.

fn main() {}
