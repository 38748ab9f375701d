//! Variables in commands and in settings.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::{Captures, Regex};

/// `text` with each `$NAME` and `${NAME}` replaced, as kuttl does. `$$` is a dollar sign.
pub fn expand(text: &str, variables: &BTreeMap<String, String>) -> String {
    static VARIABLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$(\$|[A-Za-z0-9_]+|\{[^}]*\})").expect("it is valid"));
    let value = |found: &Captures| match found[1].trim_matches(['{', '}']) {
        "$" => "$".to_owned(),
        name => variables.get(name).cloned().unwrap_or_default(),
    };
    VARIABLE.replace_all(text, value).into_owned()
}
