//! No file of the engine imports itself by way of others.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use syn::visit::{self, Visit};
use syn::{Item, ItemMod, ItemUse, Type, UseTree, Visibility};

/// A path from the crate's root, such as `["engine", "parts", "timer"]`.
type Module = Vec<String>;
type Files = BTreeMap<Module, syn::File>;

fn read(path: &Path, module: &[String], files: &mut Files) {
    for entry in fs::read_dir(path).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        let own = match name {
            "tests" => continue,
            "mod" => module.to_vec(),
            _ => [module, &[name.to_owned()]].concat(),
        };
        if path.is_dir() {
            read(&path, &own, files);
        } else {
            files.insert(
                own,
                syn::parse_file(&fs::read_to_string(&path).unwrap()).unwrap(),
            );
        }
    }
}

fn engine() -> Files {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../crates/sluicegate/src/engine");
    let mut files = Files::new();
    read(&folder, &["engine".to_owned()], &mut files);
    files
}

/// Every path that a file names, as it is written.
#[derive(Default)]
struct Paths(Vec<Vec<String>>);

impl Paths {
    fn add_tree(&mut self, prefix: &[String], tree: &UseTree) {
        let with = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
        match tree {
            UseTree::Path(it) => self.add_tree(&with(&it.ident), &it.tree),
            UseTree::Name(it) => self.0.push(with(&it.ident)),
            UseTree::Rename(it) => self.0.push(with(&it.ident)),
            UseTree::Glob(_) => self.0.push(prefix.to_vec()),
            UseTree::Group(it) => it.items.iter().for_each(|it| self.add_tree(prefix, it)),
        }
    }
}

impl Visit<'_> for Paths {
    fn visit_item_use(&mut self, item: &ItemUse) {
        self.add_tree(&[], &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.0.push(
                path.segments
                    .iter()
                    .map(|it| it.ident.to_string())
                    .collect(),
            );
        }
        visit::visit_path(self, path);
    }

    // The only inline modules are tests, and a visibility imports nothing.
    fn visit_item_mod(&mut self, _: &ItemMod) {}
    fn visit_visibility(&mut self, _: &Visibility) {}
}

/// The other files that the one of `module` names.
fn imports(module: &Module, files: &Files) -> BTreeSet<Module> {
    let mut paths = Paths::default();
    paths.visit_file(&files[module]);
    let file_of = |path: &Vec<String>| {
        let mut target = module.clone();
        for segment in path {
            match segment.as_str() {
                "crate" => target.clear(),
                "super" => _ = target.pop(),
                "self" => {}
                _ => target.push(segment.clone()),
            }
        }
        while !files.contains_key(&target) {
            target.pop()?;
        }
        Some(target)
    };
    let targets = paths.0.iter().filter_map(file_of);
    targets.filter(|target| target != module).collect()
}

/// The files that are in a circle, or import one. It strikes out each that imports none of the rest.
fn in_circles(files: &Files) -> Vec<String> {
    let imports_of = |module: &Module| (module.clone(), imports(module, files));
    let mut left: BTreeMap<_, _> = files.keys().map(imports_of).collect();
    while let Some(free) = left
        .keys()
        .find(|it| left[*it].iter().all(|to| !left.contains_key(to)))
    {
        left.remove(&free.clone());
    }
    left.keys().map(|module| module.join("::")).collect()
}

#[test]
fn the_engine_has_no_import_circle() {
    assert_eq!(in_circles(&engine()), [""; 0]);
}

#[test]
fn a_circle_is_found_however_it_is_spelt() {
    for line in [
        "use crate::engine::{guard::lock};",
        "fn f() { super::super::submit::check() }",
    ] {
        let mut files = engine();
        let module = ["engine", "parts", "lost"].map(String::from).to_vec();
        files.insert(module, syn::parse_file(line).unwrap());
        assert!(
            in_circles(&files).contains(&"engine::guard".to_owned()),
            "{line}"
        );
    }
}

/// A method that another file adds could be called with no import, and so hide a circle.
#[test]
fn each_type_has_its_methods_in_its_own_file() {
    for (module, file) in engine() {
        let defines = |name: &syn::Ident| {
            file.items.iter().any(|item| match item {
                Item::Struct(it) => it.ident == *name,
                Item::Enum(it) => it.ident == *name,
                _ => false,
            })
        };
        for item in &file.items {
            if let Item::Impl(block) = item
                && block.trait_.is_none()
                && let Type::Path(path) = &*block.self_ty
            {
                let name = &path.path.segments.last().unwrap().ident;
                assert!(defines(name), "{module:?} adds methods to {name}");
            }
        }
    }
}
