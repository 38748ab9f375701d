//! Reads and writes a plan as TOML. Later releases must still open these files: see
//! `docs/formats.md`.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use explore::PlannedFault;
use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use super::Plan;
use crate::scenario::Selection;

/// The version of the file format that is written. Older versions are still read.
const FORMAT: u32 = 3;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Contents<Fault> {
    faults: Vec<Fault>,
    #[serde(default, skip_serializing_if = "is_whole_test")]
    workload: Selection,
}

fn is_whole_test(selection: &Selection) -> bool {
    *selection == Selection::WholeTest
}

impl Plan {
    pub fn open(file: &Path) -> Result<Self> {
        let plan = Self::parse(&host::files::read(file)?);
        plan.with_context(|| format!("{} is not a plan that can be run", file.display()))
    }

    pub(super) fn parse(text: &str) -> Result<Self> {
        let mut table: Table = text.parse()?;
        let format: u32 =
            table.remove("format").context("it has no `format`")?.try_into().context("`format`")?;
        ensure!(
            format <= FORMAT,
            "it has format {format}, and this workbook reads up to {FORMAT}: update the workbook"
        );
        let contents = if format <= 1 { migrate_format_1(table) } else { table.try_into()? };
        let faults = contents.faults.into_iter().map(parse_fault).collect::<Result<Vec<_>>>()?;
        Ok(Self::new(&contents.workload, faults))
    }

    /// The contents of the plan's file.
    pub fn to_toml(&self) -> Result<String> {
        let description = trace::text::printable(&self.to_string());
        let contents =
            Contents { faults: self.fault_list().into(), workload: self.workload.clone() };
        Ok(format!("# {description}\nformat = {FORMAT}\n\n{}", toml::to_string(&contents)?))
    }
}

/// serde cannot refuse unknown keys in a flattened struct, so `step` is taken out by hand.
fn parse_fault(mut table: Table) -> Result<PlannedFault> {
    let step = table.remove("step").map(Value::try_into).transpose().context("`step`")?;
    let planned = PlannedFault { step, fault: table.try_into()? };
    ensure!(planned.fault.selectors().iter().all(|it| it.nth != Some(0)), "`nth` counts from 1");
    Ok(planned)
}

/// Format 1 has one fault, at the top level. It gives an eviction or a binding the effect of a
/// create, where the Pod is in fact deleted or changed.
fn migrate_format_1(mut fault: Table) -> Contents<Table> {
    if let Some(write) = fault.get_mut("write").filter(|write| write.get("effect").is_some()) {
        match write.get("resource").and_then(Value::as_str) {
            Some("pods/eviction") => write["effect"] = "deleted".into(),
            Some("pods/binding" | "bindings") => write["effect"] = "changed".into(),
            _ => {}
        }
    }
    Contents { faults: vec![fault], workload: Selection::WholeTest }
}
