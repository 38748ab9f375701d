//! Checks the direction of imports: a crate depends only on crates in lower layers, and the modules
//! of a crate form no cycle. `docs/architecture.md` shows the layers.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use host::files::{entries, file_name, files_below};
use syn::{Item, UseTree, visit::Visit};

use crate::test_env::root;

/// Top first. A crate may depend only on crates in the rows below its own.
const ROWS: &[&[&str]] = &[
    &["workbook", "bench"],
    &["learner", "classroom", "authoring"],
    &["editions"],
    &["course", "submissions"],
    &["drills", "hunt"],
    &["explore", "probe"],
    &["lab"],
    &["proxy", "cluster"],
    &["trace", "host"],
];

#[test]
fn a_crate_depends_only_on_those_below_it() {
    let row = |name: &str| ROWS.iter().position(|row| row.contains(&name));
    for folder in entries(&root().join("crates")).unwrap() {
        let manifest: toml::Table =
            fs::read_to_string(folder.join("Cargo.toml")).unwrap().parse().unwrap();
        let needs = manifest.get("dependencies").and_then(toml::Value::as_table).into_iter();
        let names = needs.flat_map(toml::Table::keys);
        for ours in names.filter(|name| root().join("crates").join(name).exists()) {
            let name = file_name(&folder);
            // A crate that is in no row stands alone.
            let is_down = row(&name).zip(row(ours)).is_some_and(|(from, to)| from < to);
            assert!(is_down, "{name} may not depend on {ours}");
        }
    }
}

/// The modules of the crate in `folder` that are part of a cycle. `skip` is a file to leave out.
fn cycles_in(folder: &Path, skip: &str) -> Vec<String> {
    let source = folder.join("src");
    let files = files_below(&source).unwrap().into_iter().filter_map(|file| {
        let path = file.strip_prefix(&source).unwrap().to_str().unwrap().to_owned();
        (path.ends_with(".rs") && path != skip).then(|| (path, fs::read_to_string(&file).unwrap()))
    });
    modules_in_cycles(files)
}

#[test]
fn the_modules_of_a_crate_form_no_cycle() {
    for folder in entries(&root().join("crates")).unwrap() {
        assert_eq!(cycles_in(&folder, ""), [""; 0], "{}", folder.display());
    }
}

/// Learners copy what they see. An exercise's modules may use the items of its `main.rs`.
#[test]
fn the_modules_of_an_exercise_form_no_cycle() {
    for solution in entries(&root().join("solutions")).unwrap() {
        let starter = root().join("exercises").join(file_name(&solution)).join(".starter");
        for folder in [solution, starter] {
            assert_eq!(cycles_in(&folder, "main.rs"), [""; 0], "{}", folder.display());
        }
    }
}

#[test]
fn a_cycle_is_seen_through_a_re_export() {
    let files = [
        ("lib.rs", "mod a; mod b; mod c; pub use a::A;"),
        ("a.rs", "pub struct A(crate::b::inner::B);"),
        ("b/inner.rs", "use crate::{A as Other}; pub struct B;"),
        ("c.rs", "use super::A;"),
    ];
    let files = files.map(|(path, text)| (path.to_owned(), text.to_owned()));
    assert_eq!(modules_in_cycles(files.into_iter()), ["a", "b::inner"]);
}

/// A Rust path, such as `crate::a::B`.
type Segments = Vec<String>;

/// The paths that one file names outside its tests.
#[derive(Default)]
struct Module {
    paths: Vec<Segments>,
    /// What each name that a `use` brings in stands for.
    names: BTreeMap<String, Segments>,
}

impl Module {
    fn add(&mut self, mut path: Segments, tree: &UseTree) {
        let (last, name) = match tree {
            UseTree::Path(it) => {
                path.push(it.ident.to_string());
                return self.add(path, &it.tree);
            }
            UseTree::Group(it) => return it.items.iter().for_each(|it| self.add(path.clone(), it)),
            UseTree::Glob(_) => return self.paths.push(path),
            UseTree::Name(it) => (&it.ident, &it.ident),
            UseTree::Rename(it) => (&it.ident, &it.rename),
        };
        path.push(last.to_string());
        self.names.insert(name.to_string(), path.clone());
        self.paths.push(path);
    }
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &Item) {
        match item {
            Item::Mod(inner) if inner.ident == "tests" || inner.ident == "properties" => {}
            Item::Use(used) => self.add(Segments::new(), &used.tree),
            _ => syn::visit::visit_item(self, item),
        }
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.paths.push(path.segments.iter().map(|it| it.ident.to_string()).collect());
        }
        syn::visit::visit_path(self, path);
    }
}

/// The module that defines what `path` names, if it is one of `modules`.
fn resolve(
    modules: &BTreeMap<Segments, Module>,
    from: &Segments,
    path: &[String],
) -> Option<Segments> {
    let mut at = from.clone();
    for (nth, segment) in path.iter().enumerate() {
        let child = [&at[..], std::slice::from_ref(segment)].concat();
        match segment.as_str() {
            "crate" => at.clear(),
            "super" => drop(at.pop()),
            "self" => {}
            _ if modules.keys().any(|it| it.starts_with(&child)) => at = child,
            _ if nth == 0 => return None,
            _ => {
                let source = modules.get(&at)?.names.get(segment);
                return source.map_or(Some(at.clone()), |source| resolve(modules, &at, source));
            }
        }
    }
    Some(at)
}

/// `files` has the text of each file by its path in `src`. Returns the modules from which
/// imports lead back to themselves.
fn modules_in_cycles(files: impl Iterator<Item = (String, String)>) -> Vec<String> {
    let parse = |(path, text): (String, String)| {
        let parts = path.trim_end_matches(".rs").split('/');
        let name = parts.filter(|it| !["lib", "main", "mod"].contains(it)).map(str::to_owned);
        let mut module = Module::default();
        module.visit_file(&syn::parse_file(&text).unwrap());
        (name.collect(), module)
    };
    let modules: BTreeMap<Segments, Module> = files.map(parse).collect();
    let imports = |name: &Segments| -> BTreeSet<Segments> {
        let paths = modules.get(name).into_iter().flat_map(|module| &module.paths);
        paths.filter_map(|path| resolve(&modules, name, path)).filter(|it| it != name).collect()
    };
    let leads_back = |start: &&Segments| {
        let (mut reached, mut next) = (BTreeSet::new(), Vec::from_iter(imports(start)));
        while let Some(name) = next.pop() {
            if reached.insert(name.clone()) {
                next.extend(imports(&name));
            }
        }
        reached.contains(*start)
    };
    modules.keys().filter(leads_back).map(|name| name.join("::")).collect()
}
