//! A run as one page that needs no other file, and a scene as a figure for any page.

use std::collections::BTreeSet;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::{
    Details, Finding, Line, Scene, Topic, Trace,
    svg::{self, Layout},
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
pub fn figure(scene: &Scene, caption: &str, layout: Layout, details: &Details) -> Markup {
    let caption = printable(caption);
    html! {
        figure.run {
            figcaption { (caption) }
            div.picture { (svg::scene(scene, &caption, layout, details)) }
        }
    }
}

pub fn page(trace: &Trace) -> String {
    let header = &trace.header;
    let (word, title) = (header.verdict.word(), header.heading());
    let (details, scenes) = (Details::of(&trace.events), whole_scenes(&trace.events));
    let any_flag = scenes.iter().any(|scene| scene.first_flag().is_some());
    let about = format!("Probe: {}. Seed {}. {:.1} s.", header.probe, header.seed, header.seconds);
    let body = html! {
        h1 { span class=(word.to_lowercase()) { (word) } " " (printable(&title)) }
        p { (printable(&about)) }
        @for found in trace.findings() { (finding(found)) }
        @for warning in trace.warnings() {
            pre { @for line in &warning.output { (printable(line)) "\n" } }
        }
        @for observation in trace.observations() { p { (printable(observation)) } }
        (promises(trace))
        @if header.ran() { (sieve(&scenes, &details)) }
        @for scene in scenes.iter().filter(|_| header.ran()) {
            details open[!any_flag || scene.first_flag().is_some()] {
                summary { (printable(&scene.title)) }
                (figure(scene, &scene.title, Layout::WIDE, &details))
            }
        }
    };
    document(&format!("{word} {title}"), &body)
}

/// The controls that keep just some rows. `timeline.js` shows them, and makes them work.
fn sieve(scenes: &[Scene], details: &Details) -> Markup {
    let mut choices: [BTreeSet<String>; 3] = Default::default();
    for line in scenes.iter().flat_map(|scene| &scene.lines) {
        let Line::Row(row) = line else { continue };
        let Topic { name, kind, .. } = details.topic(row.event);
        for (all, choice) in choices.iter_mut().zip([name, kind, Some(row.who.clone())]) {
            all.extend(choice.as_deref().map(printable));
        }
    }
    html! {
        form.sieve hidden {
            @for (name, all) in ["object", "kind", "actor"].into_iter().zip(choices) {
                label {
                    "Only the " (name) " "
                    select name=(name) { option value="" { "(any)" } @for choice in all { option { (choice) } } }
                }
            }
        }
    }
}

/// A page that needs no other file.
pub fn document(title: &str, body: &Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            meta charset="utf-8";
            meta http-equiv="Content-Security-Policy" content=(POLICY);
            meta name="viewport" content="width=device-width, initial-scale=1";
            title { (printable(title)) }
            style { (PreEscaped(STYLE)) (PreEscaped(PAGE_STYLE)) }
            main { (body) }
            script { (PreEscaped(SCRIPT)) }
        }
    };
    page.into_string() + "\n"
}

/// Whether [`document`] made this page.
pub fn is_document(page: &str) -> bool {
    page.starts_with(DOCTYPE.0) && page.contains(&format!("content=\"{POLICY}\""))
}

pub fn finding(Finding { code, message, look, output, .. }: &Finding) -> Markup {
    let output: Vec<String> = output.iter().map(|line| printable(line)).collect();
    html! {
        section.finding {
            h2 { (printable(code)) }
            p { (printable(message)) }
            p { (printable(look)) }
            @if !output.is_empty() { pre { (output.join("\n")) } }
        }
    }
}

pub fn promises(trace: &Trace) -> Markup {
    html! {
        @if trace.promises().next().is_some() {
            table {
                @for promise in trace.promises() {
                    tr {
                        td class=(if promise.kept { "pass" } else { "fail" }) { (promise.outcome()) }
                        td { (promise.earned()) "/" (promise.points) }
                        td { (printable(&promise.text)) }
                    }
                }
            }
        }
    }
}
