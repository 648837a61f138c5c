//! `docs/ptx.md` says what the compiler takes, and nothing else.

use std::collections::BTreeSet;

use heddle_compiler::Options;

use crate::{compile, file};

const MANUAL: &str = include_str!("../../../docs/ptx.md");

/// What stands between backticks in one column of the table under a heading, row by row.
fn column(heading: &str, index: usize) -> Vec<Vec<String>> {
    let section = MANUAL.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    let rows = section.lines().filter(|line| line.starts_with('|')).skip(2);
    let quoted = |row: &str| {
        let row = row.replace("\\|", "\0");
        let cell = row.split('|').nth(index + 1).unwrap();
        cell.split('`').skip(1).step_by(2).map(|text| text.replace('\0', "|")).collect()
    };
    let rows: Vec<Vec<String>> = rows.map(quoted).collect();
    assert!(rows.len() >= 5, "the table under {heading} is missing");
    rows
}

fn refusal(body: &str) -> Option<String> {
    let text = file(body) + ".func (.reg .b32 r) f(.reg .b32 v) {}";
    compile(&text, &Options::default()).err().map(|error| error.message)
}

/// Whether some form of the instruction compiles.
fn is_known(opcode: &str) -> bool {
    let refusal = refusal(&format!("{opcode}.f32;")).unwrap_or_default();
    !refusal.contains("is not a supported instruction")
}

/// The strings in a file of the compiler.
fn strings(source: &str) -> impl Iterator<Item = &str> {
    source.split('"').skip(1).step_by(2)
}

#[test]
fn the_instructions_listed_are_those_that_the_compiler_knows() {
    let listed: BTreeSet<String> = column("Instructions", 1).concat().into_iter().collect();
    let words = strings(include_str!("../../src/lower/mod.rs"));
    let words = words.filter(|word| !word.is_empty() && word.chars().all(char::is_alphanumeric));
    let known = words.filter(|word| is_known(word)).map(str::to_owned).collect();
    assert_eq!(listed, known);
}

#[test]
fn every_example_compiles() {
    for example in column("Instructions", 3).concat() {
        assert_eq!(refusal(&format!("{example}; next:")), None, "{example}");
    }
}

#[test]
fn what_is_listed_as_not_supported_is_refused_as_such() {
    for opcode in column("Not supported", 1).concat() {
        assert!(!is_known(&opcode), "`{opcode}` is supported");
    }
    for example in column("Not supported", 2).concat() {
        let refusal = refusal(&format!("{example};")).unwrap_or_default();
        assert!(refusal.contains("supported"), "{example}: {refusal}");
    }
}

#[test]
fn the_special_registers_listed_are_those_that_the_compiler_knows() {
    let reads = |name: &str| {
        ["", ".x", "0"].iter().any(|end| refusal(&format!("mov.u32 a, {name}{end};")).is_none())
    };
    let listed = column("Special registers", 0).concat();
    let listed: BTreeSet<&str> = listed.iter().map(|name| name.trim_end_matches('N')).collect();
    let names = strings(include_str!("../../src/lower/special.rs"));
    let known = names.filter(|name| name.starts_with('%') && reads(name)).collect();
    assert_eq!(listed, known);
}
