//! Holds the figures in the manual to what the tests measure, and the README's copies to the manual.
//!
//! A figure is found by a *phrase*: the text around it, with `{}` for each number. A phrase must match
//! its page in exactly one place, wherever the lines break. With `HEDDLE_BLESS=1`, a figure that
//! differs is rewritten instead of failing the test.

mod readme;

use std::fs::{self, File};
use std::ops::Range;
use std::path::{Path, PathBuf};

use regex::bytes::Regex;

const BLESS: &str = "HEDDLE_BLESS=1 cargo test --workspace -- --include-ignored the_manual_says";

/// A whole number as the manual writes it, such as `69,610`.
pub fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

/// Requires `page`, a path in the repository, to have these numbers in `phrase`.
#[track_caller]
pub fn hold(page: &str, phrase: &str, numbers: &[impl ToString]) {
    let _turn = take_turn();
    if settle(page, phrase, &Vec::from_iter(numbers.iter().map(ToString::to_string))) {
        readme::settle_copies();
    }
}

fn path(page: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(page)
}

/// Tests run side by side, so one must not read a page while another rewrites it.
fn take_turn() -> File {
    let file = File::open(path("testbenches/figures/Cargo.toml")).unwrap();
    file.lock().unwrap();
    file
}

/// Where in `text` the numbers of `phrase` are.
fn locate(text: &str, phrase: &str) -> Result<Vec<Range<usize>>, String> {
    let words = |part: &str| regex::escape(part).replace(' ', "[[:space:]]+");
    let pattern = Vec::from_iter(phrase.split("{}").map(words)).join("([0-9]+(?:[,.][0-9]+)*)");
    match &Vec::from_iter(Regex::new(&pattern).unwrap().captures_iter(text.as_bytes()))[..] {
        [only] => Ok(only.iter().skip(1).flatten().map(|number| number.range()).collect()),
        places => Err(format!("{phrase:?} is in {} places, and should be in one", places.len())),
    }
}

/// The text, with these numbers in `phrase`.
fn rewritten(text: &str, phrase: &str, numbers: &[String]) -> Result<String, String> {
    let places = locate(text, phrase)?;
    assert_eq!(places.len(), numbers.len(), "{phrase:?}");
    let mut text = text.to_owned();
    places.into_iter().zip(numbers).rev().for_each(|(at, number)| text.replace_range(at, number));
    Ok(text)
}

#[track_caller]
fn stated(page: &str, phrase: &str) -> Vec<String> {
    let text = fs::read_to_string(path(page)).unwrap();
    let places = locate(&text, phrase).unwrap_or_else(|error| panic!("{page}: {error}"));
    places.into_iter().map(|at| text[at].to_owned()).collect()
}

/// Tells whether it had to rewrite the page.
#[track_caller]
fn settle(page: &str, phrase: &str, numbers: &[String]) -> bool {
    let stated = stated(page, phrase);
    if stated == numbers {
        return false;
    }
    assert!(
        std::env::var_os("HEDDLE_BLESS").is_some(),
        "{page} has {stated:?} in {phrase:?}, but should have {numbers:?}; run `{BLESS}`"
    );
    let text = fs::read_to_string(path(page)).unwrap();
    fs::write(path(page), rewritten(&text, phrase, numbers).unwrap()).unwrap();
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_numbers_of_the_phrase_are_rewritten_wherever_the_lines_break() {
        let text = "In 2 runs (a+b) takes 69,610\ncycles, or 94.1%. So 7.";
        let numbers = [grouped(1_000_005), "9".to_owned()];
        assert_eq!(
            rewritten(text, "(a+b) takes {} cycles, or {}%.", &numbers).unwrap(),
            "In 2 runs (a+b) takes 1,000,005\ncycles, or 9%. So 7."
        );
    }

    #[test]
    fn a_phrase_that_is_absent_or_stands_twice_is_an_error() {
        assert!(locate("83 MHz", "{} GHz").unwrap_err().contains("in 0 places"));
        assert!(locate("83 MHz, and 84 MHz", "{} MHz").unwrap_err().contains("in 2 places"));
    }
}
