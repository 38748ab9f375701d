//! Renders the `config` folder of a project with kustomize, as its `make deploy` does.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use host::{last_lines, process::ProcessGroup, tools::Tools};
use serde_json::Value;

use crate::scenario::documents;

pub struct Manifests<'a> {
    project: &'a Path,
    tools: &'a Tools,
    /// The objects of `config/default`.
    default: Vec<Value>,
    pub notes: Vec<String>,
}

impl<'a> Manifests<'a> {
    pub async fn read(project: &'a Path, tools: &'a Tools) -> Result<Self> {
        let mut manifests = Self { project, tools, default: Vec::new(), notes: Vec::new() };
        match manifests.render("default").await {
            Ok(objects) => manifests.default = objects,
            Err(error) => manifests.notes.push(format!(
                "The other folders of config were read without the patches of config/default. {error:#}"
            )),
        }
        Ok(manifests)
    }

    /// All of `config/default` if it has an object that is `wanted`, and otherwise all of
    /// `config/NAME`.
    pub async fn part(&mut self, name: &str, wanted: fn(&Value) -> bool) -> Result<Vec<Value>> {
        if self.default.iter().any(wanted) {
            Ok(self.default.clone())
        } else {
            self.render(name).await
        }
    }

    async fn render(&self, name: &str) -> Result<Vec<Value>> {
        let folder = self.project.join("config").join(name);
        if !folder.is_dir() {
            return Ok(Vec::new());
        }
        if !["kustomization.yaml", "kustomization.yml"].iter().any(|it| folder.join(it).exists()) {
            let objects = documents::read_file_or_folder(&folder, self.project)?;
            return Ok(objects.into_iter().map(|(_, object)| object).collect());
        }
        let mut kustomize = lab::isolated_command(self.tools.kubectl().await?);
        kustomize.arg("kustomize").arg(&folder).env("KUBECONFIG", "/dev/null");
        let output = ProcessGroup::new()?.output(&mut kustomize).await?;
        let errors = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.success(),
            "kustomize cannot build config/{name}. Has `make manifests` been run?\n{}",
            last_lines(errors.trim(), 1)
        );
        documents::parse(&String::from_utf8_lossy(&output.stdout))
            .with_context(|| format!("the output of kustomize for config/{name}"))
    }
}
