//! Cuts the code out of the page, so that what is tested is what people copy. The `rust` blocks
//! under the heading "actix-web" become `actix-web.rust` in `OUT_DIR`, and so on.

use std::collections::BTreeMap;
use std::path::Path;
use std::{env, error::Error, fs};

const PAGE: &str = "../../docs/integrations.md";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={PAGE}");
    let mut files = BTreeMap::<String, String>::new();
    for section in fs::read_to_string(PAGE)?.split("\n## ").skip(1) {
        let heading = section.lines().next().unwrap_or_default().to_lowercase();
        for block in section.split("```").skip(1).step_by(2) {
            let (language, code) = block.split_once('\n').ok_or("an empty block")?;
            let file = files.entry(format!("{heading}.{language}"));
            file.or_default().push_str(code);
        }
    }
    for (name, code) in files {
        fs::write(Path::new(&env::var("OUT_DIR")?).join(name), code)?;
    }
    Ok(())
}
