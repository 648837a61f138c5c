//! The `heddle` commands in the manual's `sh` blocks are run, page by page, from a copy of `examples`.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{Folder, PTX, full, repository};

/// Commands that need a board, take many minutes, or follow a step by hand. Only their options are
/// checked here; other tests run them at a smaller size.
const PARSED_ONLY: [&str; 13] = [
    "--port",
    "virtual-board",
    "bitstream",
    "mutate",
    "prove",
    "synth --config ulx3s",
    "campaign",
    "--shard",
    "--merge",
    "--ptx",
    "crossbar.v",
    "scheduler.v",
    " mine/",
];
/// Commands that are run only with `HEDDLE_FULL`.
const SLOW: [&str; 5] = ["fuzz", "synth", "--replace", "m2070", "--inject"];
/// Commands that are shown because they fail.
const FAILING: [&str; 3] = ["--inject-bits 2", "--set ecc=false", "-DFORGET_BARRIER"];

fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

/// Without the synopses, which have brackets or a name in capitals.
fn commands(page: &Path) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap().replace("\\\n", " ");
    let blocks = text.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next());
    let lines = blocks.flat_map(str::lines).filter_map(|line| line.split(['#', '>']).next());
    let commands = lines.filter_map(|line| line.trim().strip_prefix("heddle "));
    let example = "warp_scheduler=examples/replace/least_recently_issued.v";
    commands.filter(|it| !it.contains('[')).map(|it| it.replace("$MINE", example)).collect()
}

fn folder() -> Folder {
    let folder = Folder::new();
    for inputs in ["examples", "testbenches/silicon/kernels"].map(repository) {
        for file in files(Path::new(&inputs)) {
            let copy = folder.path(file.strip_prefix(repository("")).unwrap());
            fs::create_dir_all(copy.parent().unwrap()).unwrap();
            fs::copy(file, copy).unwrap();
        }
    }
    folder.write("kernel.ptx", PTX);
    folder
}

#[test]
fn the_manuals_commands_work() {
    let full = full();
    let mut pages = ["docs", "labs"].map(|it| files(Path::new(&repository(it)))).concat();
    pages.retain(|page| page.extension().is_some_and(|extension| extension == "md"));
    pages.push(repository("README.md").into());
    let mut ran = 0;
    for page in pages.iter().filter(|page| !commands(page).is_empty()) {
        let folder = folder();
        for command in commands(page) {
            let mut words: Vec<_> = command.split_whitespace().collect();
            let has = |marks: &[&str]| marks.iter().any(|mark| command.contains(mark));
            let runs = !(has(&PARSED_ONLY) || has(&SLOW) && !full);
            words.extend((!runs).then_some("--help"));
            let status = folder.command(&words).output().unwrap();
            let expected = i32::from(runs && has(&FAILING));
            assert_eq!(status.status.code(), Some(expected), "{page:?}: {command}: {status:?}");
            ran += usize::from(runs);
        }
    }
    assert!(ran >= 20, "only {ran} commands were found");
}
