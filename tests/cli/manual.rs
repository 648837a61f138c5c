//! The `heddle` commands in the manual's `sh` blocks are run, page by page, from a copy of `examples`.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use heddle_tiers::full_test;

use crate::support::{Folder, PTX, files, pages, repository};

/// Commands that need a board or the network, take many minutes, or follow a step by hand. Only their options are
/// checked here; other tests run them at a smaller size.
const PARSED_ONLY: [&str; 18] = [
    "install-tools",
    "./program",
    "python",
    "--port",
    "virtual-board",
    "bitstream",
    "mutate",
    "prove",
    "synth --config ulx3s",
    "synth --board",
    "cells.lib",
    "campaign",
    "--shard",
    "--merge",
    "--ptx",
    "crossbar.v",
    "scheduler.v",
    " mine/",
];
/// Commands that only the full tier runs. None needs a file that an earlier command writes.
const SLOW: [&str; 6] = ["fuzz", "synth", "--replace", "m2070", "--inject", "tensor_product"];
/// Commands that are shown because they fail.
const FAILING: [&str; 3] = ["--inject-bits 2", "--set ecc=false", "-DFORGET_BARRIER"];

/// Without the synopses, which have brackets or a name in capitals.
fn commands(page: &Path) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap().replace("\\\n", " ");
    let blocks = text.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next());
    let lines = blocks.flat_map(str::lines).filter_map(|line| line.split(['#', '>']).next());
    let mut mine = "";
    let commands = lines.map(str::trim).filter_map(|line| {
        mine = line.strip_prefix("MINE=").map_or(mine, |value| value.trim_matches('"'));
        Some(line.strip_prefix("heddle ")?.replace("$MINE", mine))
    });
    commands.filter(|it| !it.contains('[')).collect()
}

fn folder() -> Folder {
    let folder = Folder::new();
    let recorded = ["kernels", "matrix"].map(|it| format!("testbenches/silicon/{it}"));
    for inputs in ["examples", &recorded[0], &recorded[1]].map(repository) {
        for file in files(Path::new(&inputs)) {
            let copy = folder.path(file.strip_prefix(repository("")).unwrap());
            fs::create_dir_all(copy.parent().unwrap()).unwrap();
            fs::copy(file, copy).unwrap();
        }
    }
    folder.write("kernel.ptx", PTX);
    folder
}

fn has(command: &str, marks: &[&str]) -> bool {
    marks.iter().any(|mark| command.contains(mark))
}

/// Unless it `runs`, only its options are checked.
fn check(folder: &Folder, command: &str, runs: bool) {
    let mut words: Vec<_> = command.split_whitespace().collect();
    if !runs {
        words.insert(words.iter().position(|&word| word == "--").unwrap_or(words.len()), "--help");
    }
    let output = folder.command(&words).output().unwrap();
    let expected = i32::from(runs && has(command, &FAILING));
    assert_eq!(output.status.code(), Some(expected), "{command}: {output:?}");
}

#[test]
fn the_manuals_quick_commands_work_and_the_others_parse() {
    let mut ran = 0;
    for page in pages().into_iter().filter(|page| !commands(page).is_empty()) {
        let folder = folder();
        for command in commands(&page) {
            let runs = !has(&command, &PARSED_ONLY) && !has(&command, &SLOW);
            check(&folder, &command, runs);
            ran += usize::from(runs);
        }
    }
    assert!(ran >= 20, "only {ran} commands were found");
}

/// A command that several pages show is run once.
#[full_test]
fn the_manuals_slow_commands_work() {
    let all = pages().into_iter().flat_map(|page| commands(&page));
    let slow = all.filter(|command| has(command, &SLOW) && !has(command, &PARSED_ONLY));
    let slow = BTreeSet::from_iter(slow.map(|it| Vec::from_iter(it.split_whitespace()).join(" ")));
    assert!(slow.len() >= 10, "only {} commands were found", slow.len());
    let folder = folder();
    slow.iter().for_each(|command| check(&folder, command, true));
}
