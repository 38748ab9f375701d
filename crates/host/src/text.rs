//! Formats paths and the output of other programs for error messages.

/// [`last_lines`] leaves out the middle of a line that is longer than this.
const MAX_LINE_BYTES: usize = 4_000;

/// Quotes `word` for a POSIX shell, if it needs quoting.
pub fn shell_quote(word: impl AsRef<std::ffi::OsStr>) -> String {
    let word = word.as_ref().to_string_lossy();
    let plain = |c: char| c.is_ascii_alphanumeric() || "/._-=:,+@".contains(c);
    match !word.is_empty() && word.chars().all(plain) {
        true => word.into_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

/// Returns the last `count` non-blank lines of `text`, indented for an error message.
pub fn last_lines(text: &str, count: usize) -> String {
    let lines: Vec<&str> = text.lines().filter(|line| !line.trim().is_empty()).collect();
    let last = &lines[lines.len().saturating_sub(count)..];
    let indent = |line: &&str| match line.len() > MAX_LINE_BYTES {
        // A structured log line has its message near the start, and its error at the end.
        true => {
            let ends = [MAX_LINE_BYTES / 2, line.len() - MAX_LINE_BYTES / 2];
            let [head, tail] = ends.map(|at| line.floor_char_boundary(at));
            format!("    {}…{}", &line[..head], &line[tail..])
        }
        false => format!("    {line}"),
    };
    last.iter().map(indent).collect::<Vec<_>>().join("\n")
}
