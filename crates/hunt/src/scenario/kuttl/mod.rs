//! Puts together the steps of a kuttl test case from their files. A hunt runs these steps against a
//! controller while it injects faults.

mod directives;
mod layout;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, path::Path};

use anyhow::{Context, Result, bail, ensure};
use lab::name_of;
use serde_json::Value;

pub use self::layout::is_in;
use self::{
    directives::{Diagnostics, Fields, TestAssert, TestStep},
    layout::{Role, StepFile},
};
use super::{
    documents,
    step::{Action, Expectation, Step},
    variables,
};

/// The steps in order, and notes on the files and fields that are ignored. `env` is the `[env]`
/// table of the settings file `hunt.toml`.
pub fn read(folder: &Path, env: &BTreeMap<String, String>) -> Result<(Vec<Step>, Vec<String>)> {
    let (mut steps, mut diagnostics) = (Vec::new(), Diagnostics::default());
    for (number, layout::StepFiles { name, files }) in layout::steps(folder, &mut diagnostics)? {
        let mut builder = Builder {
            step: Step { number, name, ..Step::default() },
            applied: Vec::new(),
            folder,
            env,
            diagnostics: &mut diagnostics,
            named: None,
            test_assert_in: None,
        };
        for file in files {
            let name = documents::relative_path(&file.path, folder);
            if let Err(error) = builder.load(&file, &name) {
                builder.diagnostics.errors.push(format!("{name}: {error:#}"));
            }
        }
        builder.step.actions.extend(builder.applied.into_iter().map(Action::Apply));
        steps.push(builder.step);
    }
    ensure!(diagnostics.errors.is_empty(), "\n  {}", diagnostics.errors.join("\n  "));
    if steps.is_empty() {
        let advice = match layout::cases_in(folder)?.join(", ") {
            none if none.is_empty() => {
                String::from_iter(diagnostics.notes.iter().map(|it| format!("\n  {it}")))
            }
            cases => format!(" A hunt takes one test case. Name one of its folders: {cases}."),
        };
        bail!("it has no step, such as 00-create.yaml.{advice}");
    }
    Ok((steps, diagnostics.notes))
}

struct Builder<'a> {
    step: Step,
    /// The objects to apply, which kuttl does after the step's deletes and commands.
    applied: Vec<Value>,
    folder: &'a Path,
    env: &'a BTreeMap<String, String>,
    diagnostics: &'a mut Diagnostics,
    /// The objects that the `TestStep` names under `apply`. `None` until there is a `TestStep`.
    named: Option<Vec<Value>>,
    /// The file of the latest `TestAssert`.
    test_assert_in: Option<String>,
}

impl Builder<'_> {
    fn add(&mut self, role: Role, file: &str, object: Value) {
        if role == Role::Apply {
            self.applied.push(object);
        } else {
            let (file, must_match) = (file.to_owned(), role == Role::Assert);
            self.step.expectations.push(Expectation { file, object, must_match });
        }
    }

    fn load(&mut self, StepFile { path, role }: &StepFile, file: &str) -> Result<()> {
        let (first, mut test_step) = (self.applied.len(), None);
        for object in documents::read_file(path)? {
            match (kuttl_kind(&object), role) {
                (None, _) => self.add(*role, file, object),
                (Some("TestStep"), Role::Apply) => {
                    ensure!(
                        test_step.is_none() && self.named.is_none(),
                        "step {} has a TestStep already, and kuttl allows only one",
                        self.step.number
                    );
                    test_step =
                        Some(Fields::of(object, file, self.env, self.diagnostics).test_step());
                }
                (Some("TestAssert"), Role::Assert) => self.set_test_assert(object, file),
                (Some(kind), _) => bail!(self.misplaced(kind)),
            }
        }
        // kuttl applies the named objects after the file with the TestStep, and again after each
        // later file. The repeat matters only for an object that the later file has too.
        let is_in_this_file = |named: &&Value| {
            let is_it = |it: &Value| it["kind"] == named["kind"] && name_of(it) == name_of(named);
            !name_of(named).is_empty() && self.applied[first..].iter().any(is_it)
        };
        let again = Vec::from_iter(self.named.iter().flatten().filter(is_in_this_file).cloned());
        self.applied.extend(again);
        test_step.map_or(Ok(()), |it| self.set_test_step(it))
    }

    fn set_test_step(&mut self, test_step: TestStep) -> Result<()> {
        let TestStep { name, delete, commands, apply, assert, error } = test_step;
        self.step.actions.push(Action::Delete(delete));
        self.step.actions.extend(commands.into_iter().map(Action::Run));
        if let Some(name) = name {
            self.step.name = name;
        }
        let first = self.applied.len();
        for (role, paths) in [(Role::Apply, apply), (Role::Assert, assert), (Role::Errors, error)] {
            for path in paths {
                self.load_named(role, &path)?;
            }
        }
        self.named = Some(self.applied[first..].to_vec());
        Ok(())
    }

    fn load_named(&mut self, role: Role, path: &str) -> Result<()> {
        let path = variables::expand_as_kuttl(path, variables::from_user_environment);
        ensure!(!path.contains("://"), "a hunt does not fetch URLs: save it as a file");
        for path in layout::files_at(self.folder.join(path), self.folder, self.diagnostics)? {
            let file = documents::relative_path(&path, self.folder);
            for object in documents::read_file(&path).context(file.clone())? {
                if let Some(kind) = kuttl_kind(&object) {
                    bail!("{file}: {}", self.misplaced(kind));
                }
                self.add(role, &file, object);
            }
        }
        Ok(())
    }

    fn set_test_assert(&mut self, object: Value, file: &str) {
        let TestAssert { timeout, commands } =
            Fields::of(object, file, self.env, self.diagnostics).test_assert();
        (self.step.timeout, self.step.checks) = (timeout, commands);
        if let Some(earlier) = self.test_assert_in.replace(file.to_owned()) {
            self.diagnostics.notes.push(format!(
                "{earlier}: as in kuttl, a TestAssert is ignored, because {file} has a later one."
            ));
        }
    }

    fn misplaced(&self, kind: &str) -> String {
        let number = self.step.number;
        match kind {
            "TestStep" => format!("a TestStep belongs in a file such as {number:02}-step.yaml"),
            "TestAssert" => format!("a TestAssert belongs in {number:02}-assert.yaml"),
            other => format!("a hunt does not support {other}"),
        }
    }
}

/// The kind of `object`, if it is one of kuttl's own. `kudo.dev` is their former group.
fn kuttl_kind(object: &Value) -> Option<&str> {
    let (group, _) = object["apiVersion"].as_str()?.split_once('/')?;
    let kind = object["kind"].as_str()?;
    (matches!(group, "kuttl.dev" | "kudo.dev") && kind.starts_with("Test")).then_some(kind)
}
