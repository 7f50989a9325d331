//! Takes the code out of the manual, so that what is tested is what people copy.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, error::Error, fs};

/// Its blocks are parts of programs, which `src/recipes` completes.
const RECIPES: &str = "docs/integrations.md";

fn main() -> Result<(), Box<dyn Error>> {
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../..");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    list_pages(&root, &out)?;
    cut_recipes(&root, &out)
}

/// Writes a module for each page, so that a new one is tested without being registered.
fn list_pages(root: &Path, out: &Path) -> Result<(), Box<dyn Error>> {
    let mut pages =
        Vec::from(["README.md", "crates/sluicegate/README.md", "docs"].map(PathBuf::from));
    for page in &pages {
        println!("cargo::rerun-if-changed={}", root.join(page).display());
    }
    for entry in fs::read_dir(root.join("docs"))? {
        pages.push(Path::new("docs").join(entry?.file_name()));
    }
    pages.retain(|page| page.extension().is_some_and(|ext| ext == "md") && page != RECIPES);
    pages.sort();

    let modules = pages.iter().map(|page| {
        let name = page.with_extension("").to_string_lossy().to_lowercase();
        let name = name.replace(|c: char| !c.is_alphanumeric(), "_");
        format!(
            "#[doc = include_str!({:?})]\nmod {name} {{}}\n",
            root.join(page)
        )
    });
    Ok(fs::write(
        out.join("pages.rs"),
        modules.collect::<String>(),
    )?)
}

/// The `rust` blocks under the heading "actix-web" become the file `actix-web.rust`, and so on.
fn cut_recipes(root: &Path, out: &Path) -> Result<(), Box<dyn Error>> {
    let mut files = BTreeMap::<String, String>::new();
    for section in fs::read_to_string(root.join(RECIPES))?
        .split("\n## ")
        .skip(1)
    {
        let heading = section.lines().next().unwrap_or_default().to_lowercase();
        for block in section.split("```").skip(1).step_by(2) {
            let (language, code) = block.split_once('\n').ok_or("an empty block")?;
            let file = files.entry(format!("{heading}.{language}"));
            file.or_default().push_str(code);
        }
    }
    for (name, code) in files {
        fs::write(out.join(name), code)?;
    }
    Ok(())
}
