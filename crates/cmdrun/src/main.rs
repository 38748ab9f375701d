//! An mdBook preprocessor that replaces each `<!-- cmdrun … -->` with its command's output, and
//! fails the build if a command fails. It wraps mdbook-cmdrun, which was written for mdBook 0.4 and
//! cannot read the input that mdBook 0.5 sends.

use std::{io, path::Path};

use anyhow::{Context, Result, bail};
use mdbook_cmdrun::CmdRun;
use mdbook_preprocessor::book::Chapter;

/// The text that mdbook-cmdrun puts into the page when a command fails. It reports the failure in
/// no other way.
const FAILURE: &str = "**cmdrun error**";

fn main() -> Result<()> {
    // mdBook first asks `supports RENDERER`, and takes success for yes.
    if std::env::args().len() > 1 {
        return Ok(());
    }
    let (context, mut book) = mdbook_preprocessor::parse_input(io::stdin())?;
    let sources = context.root.join(&context.config.book.src);
    let mut outcomes = Vec::new();
    book.for_each_chapter_mut(|chapter| {
        outcomes.push(expand(chapter, &sources).with_context(|| format!("in {:?}", chapter.name)));
    });
    outcomes.into_iter().collect::<Result<()>>()?;
    Ok(serde_json::to_writer(io::stdout(), &book)?)
}

fn expand(chapter: &mut Chapter, sources: &Path) -> Result<()> {
    let mut directives =
        chapter.content.split("cmdrun ").skip(1).zip(chapter.content.split("cmdrun "));
    if directives
        .any(|(after, before)| before.trim_end().ends_with("<!--") && !after.starts_with('-'))
    {
        bail!("a cmdrun directive lacks --strict, so its failure would go unseen");
    }
    chapter.content = CmdRun::run_on_content(&chapter.content, &sources.to_string_lossy())?;
    if let Some((_, after)) = chapter.content.split_once(FAILURE) {
        bail!("a command failed{}", after.lines().take(4).collect::<Vec<_>>().join("\n"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expanded(content: &str) -> Result<String> {
        let mut chapter = Chapter::new("A", content.to_owned(), "a.md", Vec::new());
        expand(&mut chapter, Path::new(".")).map(|()| chapter.content)
    }

    #[test]
    fn a_command_is_replaced_by_its_output() {
        assert_eq!(expanded("a\n<!-- cmdrun --strict echo b -->\nc").unwrap(), "a\nb\nc");
    }

    #[test]
    fn a_command_that_fails_or_could_fail_unseen_stops_the_build() {
        let why = |content| expanded(content).unwrap_err().to_string();
        assert!(why("<!-- cmdrun --strict echo oops >&2; exit 3 -->\n").contains("oops"));
        assert!(why("<!-- cmdrun false -->\n").contains("lacks --strict"));
    }
}
