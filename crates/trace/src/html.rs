//! A run as one page that needs no other file, and a scene as a figure for any page.

use crate::{
    Details, Finding, Promise, Scene, Trace,
    svg::{self, Layout, escape},
    text::printable,
    whole_scenes,
};

/// The book loads these two as well.
pub const STYLE: &str = include_str!("../assets/timeline.css");
const SCRIPT: &str = include_str!("../assets/timeline.js");
const PAGE_STYLE: &str = include_str!("../assets/page.css");

/// The page may load nothing, whatever a probe has printed into it.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

/// A picture, which `timeline.js` turns into something to step through.
pub fn figure(scene: &Scene, caption: &str, layout: Layout, details: &Details) -> String {
    format!(
        "<figure class=\"run\">\n<figcaption>{}</figcaption>\n<div class=\"picture\">\n{}</div>\n</figure>\n",
        text(caption),
        svg::scene(scene, &printable(caption), layout, details),
    )
}

pub fn page(trace: &Trace) -> String {
    let header = &trace.header;
    let word = header.verdict.word();
    let title = text(&format!("{}. {}", header.exercise, header.title));
    let mut body = format!(
        "<h1><span class=\"{}\">{word}</span> {title}</h1>\n<p>Probe: {}. Seed {}. {:.1} s.</p>\n",
        word.to_lowercase(),
        text(&header.probe),
        header.seed,
        header.seconds,
    );
    body.extend(trace.findings().map(finding));
    body.extend(trace.observations().map(|it| format!("<p>{}</p>\n", text(it))));
    body += &promises(trace);

    let (details, scenes) = (Details::of(&trace.events), whole_scenes(&trace.events));
    let any_flag = scenes.iter().any(|scene| scene.first_flag().is_some());
    for scene in scenes.iter().filter(|_| header.ran()) {
        let open = if !any_flag || scene.first_flag().is_some() { " open" } else { "" };
        body += &format!(
            "<details{open}><summary>{}</summary>\n{}</details>\n",
            text(&scene.title),
            figure(scene, &scene.title, Layout::WIDE, &details),
        );
    }
    document(&format!("{word} {}. {}", header.exercise, header.title), &body)
}

/// A page that needs no other file. `title` is text, and `body` is markup.
pub fn document(title: &str, body: &str) -> String {
    let title = text(title);
    format!(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>{title}</title>\n<style>\n{STYLE}{PAGE_STYLE}</style>\n\
         <main>\n{body}</main>\n<script>\n{SCRIPT}</script>\n</html>\n"
    )
}

/// Somebody's words, as markup that shows just those words.
pub fn text(words: &str) -> String {
    escape(&printable(words))
}

pub fn finding(Finding { code, message, look, output, .. }: &Finding) -> String {
    let output: Vec<String> = output.iter().map(|line| text(line)).collect();
    let output = (!output.is_empty()).then(|| format!("<pre>{}</pre>", output.join("\n")));
    format!(
        "<section class=\"finding\"><h2>{}</h2><p>{}</p><p>{}</p>{}</section>\n",
        text(code),
        text(message),
        text(look),
        output.unwrap_or_default(),
    )
}

pub fn promises(trace: &Trace) -> String {
    let row = |promise: &Promise| {
        let (word, class) = (promise.outcome(), if promise.kept { "pass" } else { "fail" });
        let (earned, points, text) = (promise.earned(), promise.points, text(&promise.text));
        format!("<tr><td class=\"{class}\">{word}<td>{earned}/{points}<td>{text}\n")
    };
    let rows: String = trace.promises().map(row).collect();
    if rows.is_empty() { rows } else { format!("<table>\n{rows}</table>\n") }
}
