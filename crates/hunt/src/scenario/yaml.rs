//! Reads YAML as kubectl and kuttl do, with the YAML 1.1 rules of sigs.k8s.io/yaml.
//!
//! The values are built from the parser's events. serde-saphyr's own deserializer has no options
//! that give those rules (for keys, whole floats and merge keys), and its errors quote the input.

use std::{collections::HashMap, sync::LazyLock};

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use regex::Regex;
use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{
    ErrorKind, Event, Marker, Options, Parser, ScalarStyle, StrInput, Tag,
};

/// serde_json reads the server's replies to a depth of 128.
const MAX_DEPTH: usize = 100;
/// A few lines of aliases can stand for gigabytes, so what they copy in one file is limited.
const MAX_COPIED_VALUES: usize = 1_000_000;
const MAX_COPIED_MEGABYTES: usize = 64;

/// The documents in `text`. An error has a line, a column and a cause, and none of the text.
pub fn documents(text: &str) -> Result<Vec<Value>> {
    let mut options = Options::default();
    options.set_emit_comments(false);
    let mut reader = Reader {
        parser: Parser::new_from_str_with_options(text, options),
        position: Marker::default(),
        anchors: HashMap::new(),
        copied_values: 0,
        copied_bytes: 0,
    };
    reader.documents().with_context(|| {
        format!("line {}, column {}", reader.position.line(), reader.position.col() + 1)
    })
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    /// Where the latest event or error is.
    position: Marker,
    anchors: HashMap<usize, Value>,
    copied_values: usize,
    copied_bytes: usize,
}

impl<'a> Reader<'a> {
    fn documents(&mut self) -> Result<Vec<Value>> {
        let mut documents = Vec::new();
        loop {
            match self.next()? {
                Event::StreamEnd => return Ok(documents),
                event if event.is_node() => documents.push(self.node(event, 0)?),
                _ => {}
            }
        }
    }

    fn next(&mut self) -> Result<Event<'a>> {
        match self.parser.next_event().context("the file ends too soon")? {
            Ok((event, span)) => {
                self.position = span.start;
                Ok(event)
            }
            Err(error) => {
                self.position = *error.marker();
                Err(match error.kind() {
                    ErrorKind::UnexpectedCharacter { .. } => anyhow!("unexpected character"),
                    _ => anyhow!(error.info()),
                })
            }
        }
    }

    fn node(&mut self, event: Event<'a>, depth: usize) -> Result<Value> {
        check_depth(depth)?;
        let anchor = event.anchor_id();
        let value = match event {
            Event::Scalar(text, style, _, tag) => scalar(&text, style, tag.as_deref())?,
            Event::SequenceStart(..) => self.sequence(depth + 1)?,
            Event::MappingStart(..) => self.mapping(depth + 1)?,
            Event::Alias(id) => {
                let value = self.anchors.get(&id).context("an alias is inside its own anchor")?;
                let value = value.clone();
                self.count_copy(&value, depth)?;
                value
            }
            _ => bail!("expected a value"),
        };
        if let Some(id) = anchor {
            self.count_copy(&value, depth)?;
            self.anchors.insert(id, value.clone());
        }
        Ok(value)
    }

    fn sequence(&mut self, depth: usize) -> Result<Value> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd => return Ok(items.into()),
                event => items.push(self.node(event, depth)?),
            }
        }
    }

    /// A later entry replaces an earlier one with the same key, even if it comes from `<<`.
    fn mapping(&mut self, depth: usize) -> Result<Value> {
        let mut map = Map::new();
        loop {
            let key = match self.next()? {
                Event::MappingEnd => return Ok(map.into()),
                Event::Scalar(text, ScalarStyle::Plain, _, None) if text == "<<" => None,
                event => Some(match self.node(event, depth)? {
                    Value::String(text) => text,
                    key @ (Value::Bool(_) | Value::Number(_)) => key.to_string(),
                    _ => bail!("a key must be a string, a number or a boolean"),
                }),
            };
            let event = self.next()?;
            match (key, self.node(event, depth)?) {
                (Some(key), value) => drop(map.insert(key, value)),
                (None, Value::Array(sources)) => {
                    sources.into_iter().rev().try_for_each(|source| merge(&mut map, source))?;
                }
                (None, source) => merge(&mut map, source)?,
            }
        }
    }

    fn count_copy(&mut self, value: &Value, depth: usize) -> Result<()> {
        check_depth(depth)?;
        self.copied_values += 1;
        self.copied_bytes += value.as_str().map_or(0, str::len);
        for item in value.as_array().into_iter().flatten() {
            self.count_copy(item, depth + 1)?;
        }
        for (key, item) in value.as_object().into_iter().flatten() {
            self.copied_bytes += key.len();
            self.count_copy(item, depth + 1)?;
        }
        ensure!(
            self.copied_values <= MAX_COPIED_VALUES
                && self.copied_bytes <= MAX_COPIED_MEGABYTES << 20,
            "anchors and aliases expand to more than {MAX_COPIED_VALUES} values or \
             {MAX_COPIED_MEGABYTES} MB"
        );
        Ok(())
    }
}

fn check_depth(depth: usize) -> Result<()> {
    ensure!(depth <= MAX_DEPTH, "values are nested more than {MAX_DEPTH} deep");
    Ok(())
}

fn merge(map: &mut Map<String, Value>, source: Value) -> Result<()> {
    let Value::Object(source) = source else { bail!("`<<` takes a map or a list of maps") };
    map.extend(source);
    Ok(())
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value> {
    let Some(tag) = tag else {
        return if style == ScalarStyle::Plain { plain(text) } else { Ok(text.into()) };
    };
    let has_the_type = match tag.suffix_in_namespace("tag:yaml.org,2002:").as_deref() {
        Some("null") => Value::is_null,
        Some("bool") => Value::is_boolean,
        Some("int") => Value::is_i64,
        Some("float") => Value::is_number,
        Some("binary") => {
            let bytes = BASE64.decode(String::from_iter(text.split_whitespace())).ok();
            return Ok(String::from_utf8_lossy(&bytes.context("the value is not base64")?).into());
        }
        _ => return Ok(text.into()),
    };
    Some(plain(text)?).filter(has_the_type).context("the value does not have its tag's type")
}

/// A scalar with no quotes and no tag. Dates and numbers in base 60 stay strings.
fn plain(text: &str) -> Result<Value> {
    Ok(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
            true.into()
        }
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            false.into()
        }
        _ if matches!(text, ".nan" | ".NaN" | ".NAN")
            || matches!(unsigned(text), ".inf" | ".Inf" | ".INF") =>
        {
            bail!("JSON has no infinity or NaN. If this is a string, put it in quotes")
        }
        _ => number(text).unwrap_or_else(|| text.into()),
    })
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['+', '-']).unwrap_or(text)
}

fn number(text: &str) -> Option<Value> {
    if !text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) {
        return None;
    }
    static INTEGER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new("^([-+]?)(0[xob]?|)([0-9a-f]+)$").expect("the pattern is valid")
    });
    let text = text.replace('_', "").to_ascii_lowercase();
    let integer = INTEGER.captures(&text).and_then(|parts| {
        let (_, [sign, prefix, digits]) = parts.extract();
        let radix = match prefix {
            "" => 10,
            "0x" => 16,
            "0b" => 2,
            _ => 8,
        };
        serde_json::Number::from_i128(i128::from_str_radix(&[sign, digits].concat(), radix).ok()?)
    });
    if let Some(integer) = integer {
        return Some(integer.into());
    }
    // Go writes a whole float as JSON with no fraction, so `replicas: 2.0` is an integer.
    let float = text.parse::<f64>().ok().filter(|it| it.is_finite())?;
    let is_whole = float.fract() == 0.0 && float.abs() < i64::MAX as f64;
    Some(if is_whole { (float as i64).into() } else { float.into() })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// `crates/workbook/tests/cli/scenarios.rs` checks the same file against kubectl itself.
    #[test]
    fn scalars_keys_and_merges_are_read_as_kubectl_reads_them() {
        let read = documents(include_str!("../../tests/fixtures/yaml-1.1.yaml")).unwrap();
        let spec = &read[0]["spec"];
        assert_eq!(spec["octal"], json!([420, -420, 420, 0, 0, 89]));
        assert_eq!(spec["integers"], json!([255, 255, 5, 1000, 10, 12, 9007199254740993_i64]));
        assert_eq!(spec["floats"], json!([2, 1000, 1.1, 0.5, -0.5, 5, 1000.5]));
        assert_eq!(spec["booleans"], json!([true, true, true, false, false, false]));
        assert!(spec["strings"].as_array().unwrap().iter().all(Value::is_string), "{spec}");
        assert_eq!(spec["tagged"], json!(["0644", 420, 1, true, "hello", "12"]));
        assert_eq!(spec["keys"], json!({ "true": 1, "420": 2, "1.1": 3, "on": 4, "twice": 6 }));
        assert_eq!(spec["merged"], json!({ "a": 1, "b": 3, "c": 2 }));
    }

    fn error(text: &str) -> String {
        format!("{:#}", documents(text).unwrap_err())
    }

    #[test]
    fn an_error_has_a_position_and_a_cause_and_none_of_the_text() {
        for (text, expected) in [
            ("a: 1\npassword: hunter2: x", "line 2, column 18: mapping values are not allowed"),
            ("password: @hunter2", "line 1, column 11: unexpected character"),
            ("password: *hunter2", "line 1, column 11: "),
            ("password: !!int hunter2", "does not have its tag's type"),
            ("password: !!binary hunter2", "not base64"),
            ("password: \"hunter2", "line 1, column 11: "),
            ("[hunter2]: 1", "a key must be"),
            ("<<: hunter2", "`<<` takes a map"),
            ("hunter2: -.inf", "line 1, column 10: JSON has no infinity"),
            ("hunter2: &a [*a]", "inside its own anchor"),
        ] {
            let error = error(text);
            assert!(error.contains(expected) && !error.contains("hunter2"), "{error}");
        }
    }

    #[test]
    fn a_file_past_a_limit_is_refused() {
        let nested = |depth| format!("{}1{}", "[".repeat(depth), "]".repeat(depth));
        assert!(documents(&nested(MAX_DEPTH)).is_ok());
        assert!(error(&nested(MAX_DEPTH + 1)).contains("more than 100 deep"));
        let through_an_alias = format!("- &a {}\n- [[*a]]", nested(MAX_DEPTH - 1));
        assert!(error(&through_an_alias).contains("more than 100 deep"));

        let level = |n: usize| format!("- &a{n} [{}]\n", format!("*a{},", n - 1).repeat(10));
        for first in ["1".to_owned(), "x".repeat(1 << 20)] {
            let text = format!("- &a0 {first}\n{}", String::from_iter((1..12).map(level)));
            assert!(error(&text).contains("expand to more than 1000000 values or 64 MB"));
        }
    }
}
