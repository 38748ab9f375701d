//! Markdown that several of the book's generated fragments need.

/// A code block, without the comments that mark its anchors.
pub fn block(language: &str, text: &str) -> String {
    let lines = text.trim_end().lines().filter(|line| !line.contains("// ANCHOR"));
    format!("````{language}\n{}\n````\n", lines.collect::<Vec<_>>().join("\n"))
}

/// Collapses `body`, which is Markdown, under a line that the reader clicks.
pub fn fold(summary: &str, body: &str) -> String {
    format!("<details><summary>{summary}</summary>\n\n{body}\n</details>\n\n")
}
