//! Lists the pages, so that a new one is tested without being registered.

use std::path::{Path, PathBuf};
use std::{env, error::Error, fs};

fn main() -> Result<(), Box<dyn Error>> {
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../..");
    let mut pages =
        Vec::from(["README.md", "crates/sluicegate/README.md", "docs"].map(PathBuf::from));
    for page in &pages {
        println!("cargo::rerun-if-changed={}", root.join(page).display());
    }
    for entry in fs::read_dir(root.join("docs"))? {
        pages.push(Path::new("docs").join(entry?.file_name()));
    }
    pages.retain(|page| page.extension().is_some_and(|ext| ext == "md"));
    // The `recipes` crate tests that one, as it needs crates that are slow to build.
    pages.retain(|page| !page.ends_with("integrations.md"));
    pages.sort();

    let modules = pages.iter().map(|page| {
        let name = page.with_extension("").to_string_lossy().to_lowercase();
        let name = name.replace(|c: char| !c.is_alphanumeric(), "_");
        format!(
            "#[doc = include_str!({:?})]\nmod {name} {{}}\n",
            root.join(page)
        )
    });
    let listing = Path::new(&env::var("OUT_DIR")?).join("pages.rs");
    Ok(fs::write(listing, modules.collect::<String>())?)
}
