//! The pool's modules import each other only in the order that ARCHITECTURE.md gives.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn is_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// The row of each module in the table, and of each item that `lib.rs` exports from one.
fn rows() -> HashMap<String, usize> {
    let page = fs::read_to_string(root().join("ARCHITECTURE.md")).unwrap();
    let table = page
        .lines()
        .skip_while(|line| !line.starts_with("| Module |"));
    let mut rows = HashMap::new();
    for (row, line) in table
        .take_while(|line| line.starts_with('|'))
        .enumerate()
        .skip(2)
    {
        let modules = line
            .split('|')
            .nth(1)
            .unwrap()
            .split('`')
            .skip(1)
            .step_by(2);
        rows.extend(modules.map(|module| (module.to_owned(), row)));
    }
    let lib = fs::read_to_string(root().join("crates/sluicegate/src/lib.rs")).unwrap();
    for export in lib.split("\npub use ").skip(1) {
        let (module, items) = export.split(';').next().unwrap().split_once("::").unwrap();
        let row = rows[module];
        let items = items.split(|c| !is_name(c)).filter(|item| !item.is_empty());
        rows.extend(items.map(|item| (item.to_owned(), row)));
    }
    rows
}

/// What `source` names directly under `crate::`, outside comments and its tests.
fn imports(source: &str) -> Vec<String> {
    let code = source.lines().take_while(|line| *line != "mod tests {");
    let code: String = code.filter(|line| !line.trim().starts_with("//")).collect();
    let first_name = |path: &str| path.trim().chars().take_while(|&c| is_name(c)).collect();
    let paths = code
        .split("crate::")
        .skip(1)
        .flat_map(|rest| match rest.strip_prefix('{') {
            Some(group) => group.split('}').next().unwrap().split(',').collect(),
            None => vec![rest],
        });
    paths
        .map(first_name)
        .filter(|name: &String| !name.is_empty())
        .collect()
}

fn source_files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries
            .flat_map(|it| source_files(&it.unwrap().path()))
            .collect(),
        Err(_) if path.extension().is_some_and(|it| it == "rs") && !path.ends_with("tests.rs") => {
            vec![path.to_owned()]
        }
        Err(_) => Vec::new(),
    }
}

/// The imports of `source`, a file of `module`, that go against the table.
fn violations(rows: &HashMap<String, usize>, module: &str, source: &str) -> Vec<String> {
    let own_row = rows
        .get(module)
        .unwrap_or_else(|| panic!("`{module}` is not in the table"));
    let is_wrong = |name: &String| rows.get(name).is_none_or(|row| row > own_row);
    imports(source).into_iter().filter(is_wrong).collect()
}

#[test]
fn imports_run_one_way() {
    let rows = rows();
    let src = root().join("crates/sluicegate/src");
    let mut wrong = Vec::new();
    for file in source_files(&src) {
        let path = file.strip_prefix(&src).unwrap();
        let module = Path::new(path.iter().next().unwrap()).file_stem().unwrap();
        if module != "lib" {
            let found = violations(
                &rows,
                module.to_str().unwrap(),
                &fs::read_to_string(&file).unwrap(),
            );
            wrong.extend(
                found
                    .iter()
                    .map(|name| format!("{} uses {name}", path.display())),
            );
        }
    }
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn an_import_against_the_order_is_found_however_it_is_spelt() {
    let source = "use crate::time::Nanos;\nuse crate::{Outcome, Pool};\n\
                  // crate::batch\nfn f() { crate::engine::g() }";
    assert_eq!(violations(&rows(), "task", source), ["Pool", "engine"]);
}
