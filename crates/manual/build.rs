//! Lists the pages, so that a new one is tested without being registered.

use std::path::Path;
use std::{env, error::Error, fs};

fn main() -> Result<(), Box<dyn Error>> {
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../..");
    let (readme, docs) = (root.join("README.md"), root.join("docs"));
    println!("cargo::rerun-if-changed={}", readme.display());
    println!("cargo::rerun-if-changed={}", docs.display());

    let mut pages = vec![readme];
    for entry in fs::read_dir(docs)? {
        pages.push(entry?.path());
    }
    pages.retain(|page| page.is_file() && page.extension().is_some_and(|ext| ext == "md"));
    pages.sort();

    let modules = pages.iter().map(|page| {
        let name = page.file_stem().unwrap_or_default().to_string_lossy();
        let name = name.to_lowercase().replace('-', "_");
        format!("#[doc = include_str!({page:?})]\nmod r#{name} {{}}\n")
    });
    let listing = Path::new(&env::var("OUT_DIR")?).join("pages.rs");
    Ok(fs::write(listing, modules.collect::<String>())?)
}
