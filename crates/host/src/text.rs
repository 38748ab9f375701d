//! Text on its way from a command line, or into a message.

/// In bytes. A message leaves out the middle of a longer line.
const LONGEST_LINE: usize = 4_000;

/// `word` as a shell would need it, for commands that a message asks the user to run.
pub fn shell_quote(word: impl AsRef<std::ffi::OsStr>) -> String {
    let word = word.as_ref().to_string_lossy();
    let plain = |c: char| c.is_ascii_alphanumeric() || "/._-=:,+@".contains(c);
    match !word.is_empty() && word.chars().all(plain) {
        true => word.into_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

/// The last `count` lines of `text`, indented for a message.
pub fn last_lines(text: &str, count: usize) -> String {
    let lines: Vec<&str> = text.lines().filter(|line| !line.trim().is_empty()).collect();
    let last = &lines[lines.len().saturating_sub(count)..];
    let indent = |line: &&str| match line.len() > LONGEST_LINE {
        // A structured log line has its message near the start, and its error at the end.
        true => {
            let ends = [LONGEST_LINE / 2, line.len() - LONGEST_LINE / 2];
            let [head, tail] = ends.map(|at| line.floor_char_boundary(at));
            format!("    {}…{}", &line[..head], &line[tail..])
        }
        false => format!("    {line}"),
    };
    last.iter().map(indent).collect::<Vec<_>>().join("\n")
}

/// Reads `K/N`.
pub fn shard(text: &str) -> Result<(usize, usize), &'static str> {
    let numbers = text.split_once('/').and_then(|(k, n)| Some((k.parse().ok()?, n.parse().ok()?)));
    numbers.filter(|(k, n)| (1..=*n).contains(k)).ok_or("write it as 2/4, with K from 1 to N")
}
