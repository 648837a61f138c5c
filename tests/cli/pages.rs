//! The manual's links lead somewhere, and the code that it quotes is the code of today.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::support::{Folder, pages, repository};

/// In the mark of a quotation, the folder that stands for the export of the tutorial's machine.
const EXPORT: &str = "verilog/";

fn events(text: &str) -> Parser<'_> {
    Parser::new_ext(text, Options::ENABLE_TABLES)
}

/// The anchors that GitHub gives to the page's headings.
fn anchors(text: &str) -> BTreeSet<String> {
    let (mut anchors, mut words) = (BTreeSet::new(), String::new());
    for event in events(text) {
        match event {
            Event::Start(Tag::Heading { .. }) => words.clear(),
            Event::Text(more) | Event::Code(more) => words += &more,
            Event::End(TagEnd::Heading(_)) => {
                words.retain(|it| it.is_alphanumeric() || " -_".contains(it));
                let plain = words.to_lowercase().replace(' ', "-");
                let repeats = (1..).map(|number| format!("{plain}-{number}"));
                let free =
                    [plain.clone()].into_iter().chain(repeats).find(|it| !anchors.contains(it));
                anchors.extend(free);
            }
            _ => {}
        }
    }
    anchors
}

/// The links and images of a page that stay in the repository, each with its file and its anchor.
fn links(page: &Path) -> Vec<(String, PathBuf, Option<String>)> {
    let text = fs::read_to_string(page).unwrap();
    let link = |event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => Some(dest_url),
        _ => None,
    };
    let resolve = |link: &str| {
        let (file, anchor) = link.split_once('#').map_or((link, None), |it| (it.0, Some(it.1)));
        let file = if file.is_empty() { page.to_owned() } else { page.with_file_name(file) };
        (link.to_owned(), file, anchor.map(str::to_owned))
    };
    events(&text).filter_map(link).filter(|it| !it.contains("://")).map(|it| resolve(&it)).collect()
}

fn broken_links(page: &Path) -> Vec<String> {
    let resolves = |file: &Path, anchor: &Option<String>| match anchor {
        Some(anchor) => fs::read_to_string(file).is_ok_and(|text| anchors(&text).contains(anchor)),
        None => file.exists(),
    };
    let broken = links(page).into_iter().filter(|(_, file, anchor)| !resolves(file, anchor));
    broken.map(|(link, ..)| link).collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let broken = pages().into_iter().map(|page| (broken_links(&page), page));
    let broken = Vec::from_iter(broken.filter(|(links, _)| !links.is_empty()));
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn a_link_to_a_missing_file_or_heading_is_noticed() {
    let folder = Folder::new();
    folder.write("other.md", "# The `L1`'s sets\n\n## Limits\n\n## Limits\n").write(
        "page.md",
        "# Top\n\n[a](#top) [b](other.md#the-l1s-sets) [c](other.md#limits-1) `[d](code.md)`\n\
         [e](#bottom) [f](other.md#top) ![g](lost.svg)\n",
    );
    assert_eq!(broken_links(&folder.path("page.md")), ["#bottom", "other.md#top", "lost.svg"]);
}

#[test]
fn the_readme_links_to_every_page_of_the_manual() {
    let linked = links(Path::new(&repository("README.md")));
    let docs = PathBuf::from(repository("docs"));
    for page in pages().into_iter().filter(|page| page.parent() == Some(&docs)) {
        assert!(linked.iter().any(|(_, file, _)| *file == page), "{}", page.display());
    }
}

/// The text without its spaces, and without the line numbers in `fetch.rs:12`, so that an edit
/// elsewhere in a file does not outdate a quotation.
fn essence(text: &str) -> String {
    let parts = text.split(".rs:").map(|part| part.trim_start_matches(char::is_numeric));
    parts.flat_map(str::split_whitespace).collect()
}

/// A block of code after `<!-- From PATH -->` quotes that file. A line `// ...` stands for a gap.
#[test]
fn every_quotation_is_in_its_source() {
    let folder = Folder::new();
    let machine = repository("examples/tutorial/machine.toml");
    folder.heddle(&["export", "--config", &machine, "--out", EXPORT]).succeeds();
    let (mut count, mut outdated) = (0, Vec::new());
    for page in pages() {
        for marked in fs::read_to_string(&page).unwrap().split("<!-- From ").skip(1) {
            let (name, rest) = marked.split_once(" -->\n```").unwrap();
            let quoted = rest.split_once('\n').unwrap().1.split_once("```").unwrap().0;
            let is_exported = name.starts_with(EXPORT);
            let path = if is_exported { folder.path(name) } else { repository(name).into() };
            let source = essence(&fs::read_to_string(path).unwrap_or_default());
            let mut rest = source.as_str();
            for part in quoted.split("// ...\n") {
                match rest.split_once(&essence(part)) {
                    Some((_, after)) => rest = after,
                    None => outdated.push(format!("{}: {name} has no\n{part}", page.display())),
                }
            }
            count += 1;
        }
    }
    assert!(count > 0 && outdated.is_empty(), "{}", outdated.join("\n"));
}
