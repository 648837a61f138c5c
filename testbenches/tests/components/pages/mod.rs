//! Checks the tables of ports and the timing diagrams in `docs/components/` against the RTL.
//!
//! With `HEDDLE_BLESS=1` it rewrites them. A port's meaning is kept from the page.

mod diagram;
mod scenes;
mod tutorial;
pub mod units;

use std::fs;
use std::path::{Path, PathBuf};

use heddle_hdl::{Design, Direction, PortInfo};
use heddle_isa::Config;
use heddle_rtl::Component;

use crate::catalogue::port_families;

const BLESS: &str = "HEDDLE_BLESS=1 cargo test -p heddle-testbenches --test components pages";
/// The last has every port.
const PRESETS: [&str; 4] = ["tiny", "ulx3s", "fermi", "tensor"];

fn file(component: Component, extension: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/components");
    folder.join(component.name()).with_extension(extension)
}

fn check(path: &Path, expected: &str) {
    if std::env::var_os("HEDDLE_BLESS").is_some() {
        fs::write(path, expected).unwrap();
    }
    let is_current = fs::read_to_string(path).is_ok_and(|text| text == expected);
    assert!(is_current, "{} is out of date; run `{BLESS}`", path.display());
}

/// The table for the module `name` of each preset's GPU, with the meanings that `old` gives.
fn table(name: &str, gpus: &[Design], old: &str) -> String {
    let presets = Vec::from_iter(
        gpus.iter().map(|gpu| gpu.extract(name).as_ref().map(port_families).unwrap_or_default()),
    );
    let headings: String = PRESETS.iter().map(|preset| format!(" `{preset}` |")).collect();
    let rules = " ---: |".repeat(gpus.len());
    let mut table = format!("| Port | Way |{headings} Meaning |\n| --- | --- |{rules} --- |\n");
    for (port, _) in presets[PRESETS.len() - 1].iter().skip(["clk", "reset"].len()) {
        let start = format!("| `{}` |", port.name);
        let line = old.lines().find(|line| line.starts_with(&start)).unwrap_or_default();
        let meaning = line.rsplit('|').nth(1).unwrap_or_default().trim();
        let size = |families: &Vec<(PortInfo, _)>| match families
            .iter()
            .find(|(it, _)| it.name == port.name)
        {
            None => " – |".to_owned(),
            Some((port, 1)) => format!(" {} |", port.width),
            Some((port, count)) => format!(" {count} × {} |", port.width),
        };
        let sizes: String = presets.iter().map(size).collect();
        let way = if port.direction == Direction::Input { "in" } else { "out" };
        table += &format!("{start} {way} |{sizes} {meaning} |\n");
    }
    table
}

#[test]
fn each_page_lists_and_explains_every_port() {
    let build = |preset: &&str| heddle_rtl::gpu(&Config::preset(preset).unwrap()).unwrap();
    let gpus = Vec::from_iter(PRESETS.iter().map(build));
    let mut unexplained = Vec::new();
    for &component in Component::ALL {
        let path = file(component, "md");
        let mut page = fs::read_to_string(&path).unwrap();
        for (name, _) in component.sizes(&gpus[PRESETS.len() - 1]) {
            let mark =
                format!("<!-- The ports of {name}: a test writes all but their meanings. -->\n");
            let (before, rest) = page.split_once(&mark).unwrap_or_else(|| panic!("no {mark}"));
            let rows = rest.split_inclusive('\n').take_while(|line| line.starts_with('|'));
            let (old, after) = rest.split_at(rows.map(str::len).sum());
            page = [before, &mark, &table(&name, &gpus, old), after].concat();
        }
        check(&path, &page);
        unexplained.extend(page.lines().filter(|line| line.ends_with("|  |")).map(String::from));
    }
    assert!(unexplained.is_empty(), "give these ports a meaning: {unexplained:#?}");
}

#[test]
fn each_page_shows_a_diagram_of_a_simulation() {
    let folder = tempfile::tempdir().unwrap();
    for &component in Component::ALL {
        let diagram = scenes::play(component, &folder.path().join("scene.vcd"));
        check(&file(component, "svg"), &diagram);
        let page = fs::read_to_string(file(component, "md")).unwrap();
        assert!(page.contains(&format!("]({}.svg)", component.name())));
    }
}
