//! The links of the docs lead somewhere, both in the repository and in rustdoc.

use std::fs;
use std::path::{Path, PathBuf};

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn pages(folder: &str) -> Vec<PathBuf> {
    let files = fs::read_dir(root().join(folder))
        .unwrap()
        .map(|it| it.unwrap().path());
    files
        .filter(|path| path.extension().is_some_and(|it| it == "md"))
        .collect()
}

/// A page without its blocks of code.
fn prose(page: &Path) -> String {
    fs::read_to_string(page)
        .unwrap()
        .split("```")
        .step_by(2)
        .collect()
}

/// The targets of links such as `[text](target)`.
fn inline_links(text: &str) -> impl Iterator<Item = &str> {
    text.split("](")
        .skip(1)
        .filter_map(|rest| rest.split(')').next())
}

/// The labels and targets of lines such as `[label]: target`.
fn definitions(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines()
        .filter_map(|line| line.strip_prefix('[')?.split_once("]: "))
}

fn has_anchor(page: &Path, anchor: &str) -> bool {
    let is_it = |heading: &str| {
        let heading = heading
            .trim_start_matches('#')
            .trim()
            .to_lowercase()
            .replace(' ', "-");
        heading.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "") == anchor
    };
    prose(page)
        .lines()
        .any(|line| line.starts_with('#') && is_it(line))
}

#[test]
fn each_link_has_its_file_and_heading() {
    let folders = [
        ".",
        "docs",
        "crates/sluicegate",
        "crates/libraryd",
        "dev/bench",
        "dev/bench/results",
    ];
    let mut broken = Vec::new();
    for page in folders.into_iter().flat_map(pages) {
        let text = prose(&page);
        let links = inline_links(&text).chain(definitions(&text).map(|(_, target)| target));
        for link in links.filter(|it| !it.starts_with("http")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = match file {
                "" => page.clone(),
                _ => page.with_file_name(file),
            };
            if !target.exists() || !(anchor.is_empty() || has_anchor(&target, anchor)) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn the_pages_in_rustdoc_link_to_no_file() {
    let redirected = prose(&root().join("crates/sluicegate/manual/links.md"));
    let mut broken = Vec::new();
    for page in pages("crates/sluicegate/manual") {
        let text = prose(&page);
        let inline =
            inline_links(&text).filter(|it| !it.starts_with('#') && !it.starts_with("http"));
        let labels = definitions(&text).map(|(label, _)| label);
        let missing = labels.filter(|label| definitions(&redirected).all(|(it, _)| it != *label));
        broken.extend(
            inline
                .chain(missing)
                .map(|link| format!("{}: {link}", page.display())),
        );
    }
    assert_eq!(
        broken, [""; 0],
        "write these as `[text][label]`, and define each in links.md too"
    );
}
