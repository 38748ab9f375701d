//! Decides whether a submission to the grading service Gradescope was late, from the metadata file
//! that Gradescope puts next to it.

use std::path::Path;

use anyhow::{Context, Result};
use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

pub fn is_late(submission: &Path) -> Result<bool> {
    let file = std::path::absolute(submission)?.with_file_name("submission_metadata.json");
    let read = || is_late_by(&serde_json::from_str(&host::files::read(&file)?)?);
    if file.exists() {
        read().with_context(|| format!("cannot use {}", file.display()))
    } else {
        Ok(false)
    }
}

/// Whether `metadata` shows a submission after the due date. A student may have an extended due
/// date, and a group has the latest date of its members.
fn is_late_by(metadata: &Value) -> Result<bool> {
    let time = |value: &Value| value.as_str().map(str::parse::<Timestamp>).transpose();
    let users = metadata["users"].as_array().into_iter().flatten();
    let dates = users.chain([metadata]).map(|it| time(&it["assignment"]["due_date"]));
    let due = dates.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().max();
    Ok(due.is_some() && time(&metadata["created_at"])? > due)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn offsets_and_extensions_count() {
        let is_late = |created: &str, own: Value| {
            let due = json!({ "due_date": "2026-07-01T14:00:00.000000-07:00" });
            let users = json!([{ "assignment": { "due_date": own } }]);
            is_late_by(&json!({ "created_at": created, "assignment": due, "users": users }))
                .unwrap()
        };
        assert!(!is_late("2026-07-01T20:59:59.5Z", Value::Null));
        assert!(is_late("2026-07-01T13:30:00-08:00", Value::Null));
        assert!(!is_late("2026-07-01T13:30:00-08:00", json!("2026-07-03T00:00:00-07:00")));
    }
}
