//! Checks that every finding code has a test that produces it.
//!
//! A finding code, such as `missed-delete`, names one thing that the checker can report as wrong with
//! a program. Most are tested by a program that ships with an exercise and states the code that it
//! must get. `make test` runs the starters among those, and `make test-codes` the others.

use std::collections::BTreeSet;

use host::files::{entries, files_below};
use syn::{Expr, ExprCall, ExprLit, Lit, visit::Visit};

use crate::{
    bad_probes::BAD_PROBES,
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

fn declared_codes() -> BTreeSet<String> {
    let mut declarations = Declarations::default();
    for folder in entries(&root().join("crates")).unwrap() {
        for file in files_below(&folder.join("src")).unwrap() {
            if file.extension().is_some_and(|it| it == "rs") && !file.ends_with("tests.rs") {
                declarations.visit_file(&syn::parse_file(&read(file)).unwrap());
            }
        }
    }
    // A rule with an empty code only adds captions to the record of a run, and never fails.
    declarations.codes.remove("");
    declarations.codes
}

/// The codes that a starter, a patch to a solution, or a hunt in a starter must get.
fn stated_codes() -> BTreeSet<String> {
    let mut codes = BTreeSet::new();
    for file in
        ["exercises", "solutions"].iter().flat_map(|it| files_below(&root().join(it)).unwrap())
    {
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
    let mut covered = stated_codes();
    covered.extend(BAD_PROBES.map(|probe| probe.code.to_owned()));
    covered.extend(NOT_ABOUT_A_PROGRAM.map(str::to_owned));
    let declared = declared_codes();
    assert_eq!(&declared - &covered, BTreeSet::new(), "add a variant that gets each of these");
    // This also fails if codes come to be declared in a way that `Declarations` does not see.
    assert_eq!(&covered - &declared, BTreeSet::new(), "these are expected, and never declared");
}
