//! The crate's modules depend on each other one way, in the order of docs/architecture.md.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

const PAGE: &str = include_str!("../docs/architecture.md");
const ROOT: &str = include_str!("../src/lib.rs");

/// The names in the first column of the table of modules.
fn modules() -> Vec<&'static str> {
    let (_, section) = PAGE.split_once("## Modules").unwrap();
    let rows = section.lines().skip_while(|line| !line.starts_with('|'));
    let rows = rows.take_while(|line| line.starts_with('|'));
    rows.flat_map(|row| row.split('|').nth(1).unwrap().split('`').skip(1).step_by(2)).collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The module behind each name at the crate's root.
fn homes() -> BTreeMap<&'static str, &'static str> {
    let exports = ROOT.split("\npub use ").skip(1).flat_map(|rest| {
        let (module, path) = rest.split_once("::").unwrap();
        words(path.split_once(';').unwrap().0).map(move |name| (name, module))
    });
    exports.chain(modules().into_iter().map(|module| (module, module))).collect()
}

/// The first name of each path in `code` that starts at the crate's root.
fn imports(code: &str) -> Vec<&str> {
    let mut names = Vec::new();
    for rest in code.split("crate::").skip(1) {
        let Some(group) = rest.strip_prefix('{') else {
            names.extend(words(rest).next());
            continue;
        };
        let mut depth = 0;
        let paths = group.split_once(';').unwrap().0.split(|c| {
            depth += i32::from(c == '{') - i32::from(c == '}');
            c == ',' && depth == 0
        });
        names.extend(paths.filter_map(|path| words(path).next()));
    }
    names
}

fn sources(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| sources(entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.extension().is_some_and(|it| it == "rs").then_some(path)),
    }
}

#[test]
fn an_import_is_found_in_every_form() {
    let code = "use crate::{A, b::{c, d}, e};\nuse crate::f::{g, h};\nfn i() { crate::j::k() }";
    assert_eq!(imports(code), ["A", "b", "e", "f", "j"]);
}

#[test]
fn no_module_imports_one_that_the_architecture_lists_after_it() {
    let (modules, homes) = (modules(), homes());
    let place = |module: &str| {
        let found = modules.iter().position(|&listed| listed == module);
        found.unwrap_or_else(|| panic!("docs/architecture.md does not list `{module}`"))
    };
    let (folder, mut faults) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), Vec::new());
    for path in sources(folder.clone()) {
        let file = path.strip_prefix(&folder).unwrap();
        let module = words(file.to_str().unwrap()).next().unwrap();
        if matches!(module, "lib" | "bin") {
            continue;
        }
        let (own, text) = (place(module), fs::read_to_string(&path).unwrap());
        let code = Vec::from_iter(text.lines().filter(|it| !it.trim_start().starts_with("//")));
        for name in imports(&code.join("\n")) {
            if place(homes.get(name).unwrap_or(&name)) > own {
                faults.push(format!("{} imports `{name}`", file.display()));
            }
        }
    }
    assert_eq!(faults, [""; 0]);
}
