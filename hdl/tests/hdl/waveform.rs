//! Waveforms in both formats, read back with the library that Surfer uses.

use std::path::{Path, PathBuf};

use heddle_hdl::prelude::*;
use heddle_hdl::{Formatter, Options, Simulator, Trace};

use crate::Bench;
use crate::builder::Colour;
use crate::simulator::counters;

fn in_each_format(test: impl Fn(PathBuf)) {
    let folder = tempfile::tempdir().unwrap();
    ["wave.vcd", "wave.fst"].into_iter().for_each(|name| test(folder.path().join(name)));
}

/// The times and values at which a variable below `top` changes; none if the file lacks it.
fn changes(file: &Path, path: &str) -> Option<Vec<(u64, String)>> {
    let mut wave = wellen::simple::read(file).unwrap();
    let mut scopes: Vec<_> = ["top"].into_iter().chain(path.split('.')).collect();
    let name = scopes.pop().unwrap();
    let signal = wave.hierarchy()[wave.hierarchy().lookup_var(&scopes, name)?].signal_ref();
    wave.load_signals(&[signal]);
    let changes = wave.get_signal(signal).unwrap().iter_changes();
    let changes = changes.map(|(at, value)| (wave.time_table()[at as usize], value.to_string()));
    // FST has every variable unknown until the window opens.
    Some(changes.filter(|(_, value)| !value.starts_with('x')).collect())
}

fn numbers(file: &Path, path: &str) -> Vec<(u64, u64)> {
    let number = |(time, digits): (u64, String)| (time, u64::from_str_radix(&digits, 2).unwrap());
    changes(file, path).unwrap().into_iter().map(number).collect()
}

fn texts(file: &Path, path: &str) -> Vec<String> {
    let byte = |digits: &[u8]| digits.iter().fold(0, |byte, digit| byte << 1 | digit & 1) as char;
    let text = |(_, value): (u64, String)| match Trace::new(file).is_fst() {
        true => value.as_bytes().chunks(8).map(byte).collect::<String>().trim_end().to_owned(),
        false => value.replace('_', " "),
    };
    changes(file, &format!("{path}$label")).unwrap().into_iter().map(text).collect()
}

fn record(design: &Design, trace: Trace, input: &str) {
    let mut bench = Bench::with(design, Options { trace: Some(trace), ..Options::default() });
    for cycle in 0..5 {
        bench.set(input, cycle != 1);
        bench.step();
    }
    bench.0.finish_trace().unwrap();
}

#[test]
fn waveform_keeps_the_hierarchy_within_its_scope_and_window() {
    in_each_format(|file| {
        let trace = Trace { cycles: 1..4, scope: "first".into(), ..Trace::new(&file) };
        record(&counters(), trace, "step_0");
        assert_eq!(numbers(&file, "first.doubled"), [(10, 2), (30, 4)]);
        assert_eq!(numbers(&file, "clk$cycle"), [(10, 1), (20, 2), (30, 3)]);
        assert_eq!(numbers(&file, "clk").len(), 6);
        assert_eq!(changes(&file, "second.doubled"), None);
    });
}

#[test]
fn state_that_only_the_waveform_reads_is_right_when_a_late_window_opens() {
    in_each_format(|file| {
        record(&counters(), Trace { cycles: 4..5, ..Trace::new(&file) }, "step_0");
        assert_eq!(numbers(&file, "first.unused"), [(40, 2)]);
    });
}

#[test]
fn window_that_never_opens_leaves_a_readable_file() {
    in_each_format(|file| {
        record(&counters(), Trace { cycles: 9..12, ..Trace::new(&file) }, "step_0");
        assert_eq!(numbers(&file, "first.count"), []);
    });
}

#[test]
fn window_follows_the_callers_count_of_cycles_while_time_goes_on() {
    in_each_format(|file| {
        let trace = Some(Trace { cycles: 100..101, ..Trace::new(&file) });
        let mut bench = Bench::with(&counters(), Options { trace, ..Options::default() });
        for _ in 0..2 {
            bench.0.set_trace_cycle(99);
            (0..3).for_each(|_| bench.step());
        }
        bench.0.finish_trace().unwrap();
        assert_eq!(numbers(&file, "clk"), [(10, 1), (15, 0), (40, 1), (45, 0)]);
    });
}

#[test]
fn memory_is_shown_as_it_is_before_the_edge_writes_it() {
    let design = elaborate("top", |m| {
        let table = m.table("table", 2, Bits::zero(4));
        let word = m.wire("word", table.read(Bits::zero(1)));
        table.write(m.input("go", Bits::zero(1)), Bits::zero(1), word + 1);
    });
    in_each_format(|file| {
        record(design.as_ref().unwrap(), Trace::new(&file), "go");
        assert_eq!(numbers(&file, "word"), [(0, 0), (10, 1), (30, 2), (40, 3)]);
    });
}

#[test]
fn enums_and_formatted_signals_show_as_text_and_wide_values_in_full() {
    let design = elaborate("top", |m| {
        let go = m.input("go", Bits::zero(1));
        m.delay("colour", go.select(Enum::of(Colour::Blue), Enum::of(Colour::Green)));
        m.wire("wide", go.append(Bits::constant(69, 1)));
        m.wire("widest", go.append(Bits::constant(128, 1)));
    });
    let formatter = Formatter {
        applies: |name, _| ["go", "wide", "widest"].contains(&name),
        text: |value| format!("{value} to go, or so"),
        length: 14,
    };
    in_each_format(|file| {
        let trace = Trace { formatters: vec![formatter], ..Trace::new(&file) };
        record(design.as_ref().unwrap(), trace, "go");
        assert_eq!(texts(&file, "colour"), ["Red", "Blue", "Green", "Blue"]);
        assert_eq!(texts(&file, "go"), ["1 to go, or so", "0 to go, or so", "1 to go, or so"]);
        assert_eq!(changes(&file, "wide").unwrap()[0].1, format!("1{:069b}", 1));
        assert_eq!(texts(&file, "wide")[1], "1 to go, or so");
        assert_eq!(changes(&file, "widest$label"), None);
    });
}

#[test]
fn unwritable_file_and_unknown_scope_are_named() {
    let error = |trace| {
        let options = Options { trace: Some(trace), ..Options::default() };
        Simulator::new(&counters(), options).err().unwrap().to_string()
    };
    in_each_format(|file| {
        let trace = Trace::new(file.with_file_name("missing").join(file.file_name().unwrap()));
        assert!(error(trace.clone()).contains("wave."));
        let message = error(Trace { scope: "secnod".into(), ..trace });
        assert!(message.ends_with("the nearest is `second`"));
    });
}
