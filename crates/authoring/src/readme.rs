//! Copies the recorded output of exercise 9 into the README, and draws `docs/timeline.svg` from it,
//! so that both show what the checker really prints.
//!
//! The output comes from traces, the records of checks, which are divided into titled scenes. The
//! README shows the verdict of the starter, the code that a learner begins with.

use anyhow::{Context, Result};
use course::{Course, report};
use host::files::{read, write};
use trace::{
    Details, Trace, html,
    svg::{self, Layout},
};

const OPENING: &str = "<!-- `make record` writes this block. -->\n```text\n";

pub fn refresh(course: &Course) -> Result<()> {
    let open = |name| Trace::open(&course.root.join(format!("src/recorded/09-{name}.jsonl")));
    let (file, verdict) = (course.root.join("README.md"), report::verdict(&open("starter")?, 90));
    let readme = read(&file)?;
    let (before, rest) = readme.split_once(OPENING).context("the README has no block to fill")?;
    let (_, after) = rest.split_once("```").context("the README's block has no end")?;
    let verdict = anstream::adapter::strip_str(&verdict).to_string();
    write(&file, &format!("{before}{OPENING}{}\n```{after}", verdict.trim_end()))?;

    let solution = open("solution")?;
    let scene = trace::scenes(&solution.events).into_iter().find(|it| !it.faults.is_empty());
    let scene = scene.context("the recording has no scene with a fault")?;
    let picture =
        svg::scene(&scene, &scene.title, Layout::FULL, &Details::of(&[])).into_string() + "\n";
    // A standalone SVG inherits no styles, and may be shown on a dark page.
    let style = format!("{}svg {{ --mono-font: monospace; background: #fff; }}\n", html::STYLE);
    let picture = picture.replacen("<title>", &format!("<style>\n{style}</style>\n<title>"), 1);
    write(&course.root.join("docs/timeline.svg"), &picture)
}
