//! A page for each box of the block diagram that has none as a component, written from its Rust.

use std::fs;
use std::path::Path;

use heddle_hdl::{Design, Direction};
use heddle_isa::Config;
use heddle_rtl::{Component, Protocol};

use super::check;

/// The modules in the table of boxes.
pub fn boxes() -> Vec<String> {
    let page = include_str!("../../../../docs/architecture.md");
    let (_, table) = page.split_once("| Box | Module |").unwrap();
    let rows = table.lines().take_while(|line| !line.is_empty());
    rows.flat_map(|row| row.split('`').skip(1).step_by(2)).map(str::to_owned).collect()
}

/// `tiny`, with the units that it leaves out.
pub fn with_every_box() -> Config {
    let mut config = Config::tiny();
    (config.custom_lanes, config.tensor_lanes, config.prefetcher) = (1, 1, true);
    config
}

/// Rust's links lead nowhere from a page, so only their text is kept.
fn without_links(text: &str) -> String {
    let parts = text.split("```").enumerate().map(|(n, part)| {
        let events = pulldown_cmark::Parser::new(part).into_offset_iter();
        let mut part = part.to_owned();
        let links = events.filter(|(it, _)| {
            matches!(it, pulldown_cmark::Event::Start(pulldown_cmark::Tag::Link { .. }))
        });
        for span in
            Vec::from_iter(links.map(|(_, span)| span).filter(|_| n % 2 == 0)).into_iter().rev()
        {
            let label = part[span.clone()][1..].split(']').next().unwrap().to_owned();
            part.replace_range(span, &label);
        }
        if n % 2 == 0 { part.replace("[`", "`").replace("`]", "`") } else { part }
    });
    Vec::from_iter(parts).join("```")
}

fn page(name: &str, unit: &Design) -> String {
    let Protocol { ports, rules, .. } = Protocol::of(unit).unwrap();
    let mut page =
        format!("<!-- A test writes this page from the unit's Rust. -->\n# `{name}`\n\n");
    page.extend(unit.comments().iter().map(|it| format!("{}\n\n", it.trim())));
    page += "## Checked rules\n\n";
    page += match rules.is_empty() {
        true => "It has no handshake. Lockstep checks what it computes.\n",
        false => {
            "A run stops, and [names your module](../replacing.md#when-it-is-wrong), if that breaks one of these.\n\n"
        }
    };
    page.extend(rules.iter().map(|rule| format!("- {rule}\n")));
    page += "\n## Ports\n\n| Port | Way | Bits on `tiny` | Meaning |\n| --- | --- | ---: | --- |\n";
    let mut last = Vec::new();
    for (port, meaning) in ports {
        let parts = port.name.split('_').map(|it| if it.parse::<u32>().is_ok() { "N" } else { it });
        let way = if port.direction == Direction::Input { "in" } else { "out" };
        let row = format!(
            "| `{}` | {way} | {} | {} |\n",
            Vec::from_iter(parts).join("_"),
            port.width,
            meaning.replace('|', "\\|")
        );
        if !last.contains(&row) {
            page += &row;
            last.push(row);
        }
    }
    without_links(&page)
}

#[test]
fn every_box_has_a_page_and_a_meaning_for_each_port() {
    let gpu = heddle_rtl::gpu(&with_every_box()).unwrap();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/components");
    let (index, mut unexplained) =
        (fs::read_to_string(folder.join("README.md")).unwrap(), Vec::new());
    for name in boxes() {
        let unit = gpu.extract(&name).unwrap();
        let ports = Protocol::of(&unit).unwrap().ports.into_iter();
        unexplained
            .extend(ports.filter(|it| it.1.is_empty()).map(|it| format!("{name}.{}", it.0.name)));
        if Component::named(&name).is_none() {
            check(&folder.join(format!("units/{name}.md")), &page(&name, &unit));
            assert!(index.contains(&format!("(units/{name}.md)")), "the index lacks {name}");
        }
    }
    assert!(unexplained.is_empty(), "give these ports a comment: {unexplained:?}");
}
