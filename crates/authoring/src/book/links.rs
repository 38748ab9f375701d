//! Checks the built HTML for mistakes that mdBook does not report: broken links, and includes that
//! turned out empty.

use std::{fs::read_to_string, path::Path};

use anyhow::Result;
use host::files::{file_name, files_below};

/// Links to other sites are not followed, because building the book needs no network.
pub fn problems(book: &Path) -> Result<Vec<String>> {
    let mut problems = Vec::new();
    for page in files_below(book)? {
        let name = file_name(&page);
        // mdBook generates these two pages, and rewrites their links.
        if !name.ends_with(".html") || ["print.html", "404.html"].contains(&name.as_str()) {
            continue;
        }
        let html = read_to_string(&page)?;
        for link in attribute_values(&html, "href").chain(attribute_values(&html, "src")) {
            if !is_valid_link(&page, &html, link) {
                problems.push(format!("{name}: the link to {link} leads nowhere"));
            }
        }
        let blocks = html.split("<pre").skip(1).filter_map(|rest| rest.split_once("</code>"));
        if blocks.into_iter().any(|(code, _)| code.trim_end().ends_with("\">")) {
            problems.push(format!("{name}: a code block is empty. Is its anchor misspelt?"));
        }
    }
    Ok(problems)
}

/// mdBook writes every attribute in double quotes.
fn attribute_values<'a>(html: &'a str, attribute: &str) -> impl Iterator<Item = &'a str> {
    let opening = format!(" {attribute}=\"");
    let tags = html.split('<').filter_map(|rest| rest.split('>').next());
    tags.filter_map(move |tag| tag.split_once(&opening)?.1.split('"').next())
}

fn is_valid_link(page: &Path, html: &str, link: &str) -> bool {
    if ["https://", "http://", "data:"].iter().any(|scheme| link.starts_with(scheme)) {
        return true;
    }
    let (file, fragment) = link.split_once('#').unwrap_or((link, ""));
    let has_fragment =
        |html: &str| fragment.is_empty() || attribute_values(html, "id").any(|id| id == fragment);
    if file.is_empty() {
        return has_fragment(html);
    }
    // A link from the root, or out of the book, would break where the book is published.
    let target = page.with_file_name(file);
    let inside = !file.starts_with('/') && !file.starts_with("../");
    inside
        && target.is_file()
        && (fragment.is_empty() || read_to_string(&target).is_ok_and(|html| has_fragment(&html)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn problems_of(page: &str) -> Vec<String> {
        let book = tempfile::tempdir().unwrap();
        std::fs::write(book.path().join("a.html"), page).unwrap();
        std::fs::write(book.path().join("b.html"), r#"<h2 id="claim">Claim</h2>"#).unwrap();
        problems(book.path()).unwrap()
    }

    #[test]
    fn valid_links_and_code_pass() {
        let page = r##"<a id="top" href="b.html#claim">x</a><a href="#top">y</a>
            <a href="https://example.com/">z</a><pre><code class="x"> href="no"</code></pre>"##;
        assert_eq!(problems_of(page), [""; 0]);
    }

    #[test]
    fn each_kind_of_broken_link_is_reported() {
        for link in ["c.html", "b.html#gone", "#gone", "/b.html", "../b.html"] {
            let found = problems_of(&format!(r#"<a href="{link}">x</a>"#));
            assert_eq!(found, [format!("a.html: the link to {link} leads nowhere")]);
        }
        assert!(
            problems_of("<pre><code class=\"language-rust\">\n</code></pre>")[0].contains("empty")
        );
    }
}
