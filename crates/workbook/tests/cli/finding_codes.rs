//! Checks that every finding code has a test that produces it, and that each chapter lists the codes
//! of its exercise.
//!
//! A finding code, such as `missed-delete`, names one thing that the checker can report as wrong with
//! a program. Most are tested by a program that ships with an exercise and states the code that it
//! must get. `make test` runs the starters among those, and `make test-codes` the others.

use std::{collections::BTreeSet, path::PathBuf};

use host::files::{entries, file_name, files_below};
use syn::{Expr, ExprCall, ExprLit, Lit, visit::Visit};

use crate::{
    bad_probes::BAD_PROBES,
    course_files::section,
    test_env::{read, root},
};

/// These are never reported of a user's program.
const NOT_ABOUT_A_PROGRAM: [&str; 2] = [
    // The benchmark's larger version of exercise 9 ran out of time.
    "unfinished",
    // In `make replay-upstream`, kube-controller-manager did not send the expected request.
    "off-schedule",
];

/// The codes in the source. A drill, which is the test script of an exercise, declares each with a
/// call. Those of `workbook hunt` are the one-word strings in the methods of the enum `Code`.
#[derive(Default)]
struct Declarations {
    codes: BTreeSet<String>,
    is_in_code_enum: bool,
}

impl Visit<'_> for Declarations {
    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        if module.ident != "tests" {
            syn::visit::visit_item_mod(self, module);
        }
    }

    fn visit_item_impl(&mut self, block: &syn::ItemImpl) {
        self.is_in_code_enum =
            matches!(&*block.self_ty, syn::Type::Path(it) if it.path.is_ident("Code"));
        syn::visit::visit_item_impl(self, block);
        self.is_in_code_enum = false;
    }

    fn visit_lit_str(&mut self, text: &syn::LitStr) {
        if self.is_in_code_enum && !text.value().contains(' ') {
            self.codes.insert(text.value());
        }
    }

    fn visit_expr_call(&mut self, call: &ExprCall) {
        if let Expr::Path(function) = &*call.func
            && let Some(Expr::Lit(ExprLit { lit: Lit::Str(code), .. })) = call.args.first()
        {
            let path = Vec::from_iter(function.path.segments.iter().map(|it| it.ident.to_string()));
            if ["FindingType::new", "symptom"].iter().any(|name| path.join("::").ends_with(name)) {
                self.codes.insert(code.value());
            }
        }
        syn::visit::visit_expr_call(self, call);
    }
}

fn files_in(folders: &[&str]) -> Vec<PathBuf> {
    folders.iter().flat_map(|it| files_below(&root().join(it)).unwrap()).collect()
}

fn source_files() -> Vec<PathBuf> {
    let crates = entries(&root().join("crates")).unwrap();
    crates.iter().flat_map(|it| files_below(&it.join("src")).unwrap()).collect()
}

fn declared_codes(files: &[PathBuf]) -> BTreeSet<String> {
    let mut declarations = Declarations::default();
    for file in files {
        if file.extension().is_some_and(|it| it == "rs") && !file.ends_with("tests.rs") {
            declarations.visit_file(&syn::parse_file(&read(file)).unwrap());
        }
    }
    // A rule with an empty code only adds captions to the record of a run, and never fails.
    declarations.codes.remove("");
    declarations.codes
}

/// The codes that a starter, a patch to a solution, or a hunt in a starter must get.
fn stated_codes(files: &[PathBuf]) -> BTreeSet<String> {
    let mut codes = BTreeSet::new();
    for file in files {
        let prefix = match file.extension().and_then(|it| it.to_str()) {
            Some("patch") => "expect:",
            _ if file.ends_with("exercise.toml") => "starter-earns =",
            _ if file.ends_with("tests.toml") => "starter.finding =",
            _ => continue,
        };
        let text = read(file);
        let code = text.lines().find_map(|line| line.strip_prefix(prefix));
        codes.extend(code.map(|code| code.trim().trim_matches('"').to_owned()));
    }
    codes.remove("pass");
    codes
}

#[test]
fn every_finding_code_has_a_test_that_produces_it() {
    let mut covered = stated_codes(&files_in(&["exercises", "solutions"]));
    // The operators of `make test-hunt` list each planted bug with its code, as in `("bug", "code", None)`.
    let planted = read("crates/authoring/src/hunts/targets.rs");
    let planted =
        planted.lines().filter_map(|line| line.strip_suffix("\", None),")?.rsplit('"').next());
    covered.extend(planted.map(str::to_owned));
    covered.extend(BAD_PROBES.map(|probe| probe.code.to_owned()));
    covered.extend(NOT_ABOUT_A_PROGRAM.map(str::to_owned));
    let declared = declared_codes(&source_files());
    assert_eq!(&declared - &covered, BTreeSet::new(), "add a variant that gets each of these");
    // This also fails if codes come to be declared in a way that `Declarations` does not see.
    assert_eq!(&covered - &declared, BTreeSet::new(), "these are expected, and never declared");
}

#[test]
fn each_chapter_lists_the_codes_of_its_drill_and_variants_and_no_unknown_code() {
    let (declared, drills) =
        (declared_codes(&source_files()), files_in(&["crates/drills/src/exercises"]));
    let of_every_drill = declared_codes(&files_in(&["crates/lab/src"]));
    for name in entries(&root().join("solutions")).unwrap().iter().map(|it| file_name(it)) {
        let module = format!("/exercises/e{}_", &name[..2]);
        let mut own_files = drills.clone();
        own_files.retain(|file| file.to_string_lossy().contains(&module));
        let mut programs = files_in(&[&format!("exercises/{name}"), &format!("solutions/{name}")]);
        let of_hunts =
            ["hunt", "tests.toml"].map(|it| root().join("solutions").join(&name).join(it));
        programs.retain(|file| !of_hunts.iter().any(|it| file.starts_with(it)));
        let mut codes = &declared_codes(&own_files) | &stated_codes(&programs);
        codes.retain(|it| !of_every_drill.contains(it) && !NOT_ABOUT_A_PROGRAM.contains(&&**it));

        // An item of the list ends with its codes, as in (`a`, `b`).
        let chapter = read(format!("src/{name}.md"));
        let (_, list) = section(&chapter, "Do").split_once("What the checker requires").unwrap();
        let brackets = list.split("(`").skip(1).filter_map(|it| it.split_once("`)"));
        let cited = brackets.flat_map(|(inside, _)| inside.split('`').step_by(2));
        let is_code = |word: &&str| {
            word.bytes().all(|it| it == b'-' || it.is_ascii_lowercase() || it.is_ascii_digit())
        };
        let cited: BTreeSet<String> = cited.filter(is_code).map(str::to_owned).collect();
        assert_eq!(&codes - &cited, BTreeSet::new(), "{name} states no rule for these");
        assert_eq!(&cited - &declared, BTreeSet::new(), "{name} cites codes that do not exist");
    }
}
