//! Waveforms, read back.

use std::path::Path;

use heddle_hdl::prelude::*;
use heddle_hdl::{Options, Simulator, Trace};
use vcd::Command;

use crate::Bench;
use crate::builder::Colour;
use crate::simulator::counters;

/// The times and values at which a variable changes; none if the file lacks it.
fn changes(file: &Path, path: &[&str]) -> Option<Vec<(u64, String)>> {
    let bytes = std::fs::read(file).unwrap();
    let mut parser = vcd::Parser::new(&bytes[..]);
    let code = parser.parse_header().unwrap().find_var(path)?.code;
    let (mut time, mut changes) = (0, Vec::new());
    for command in parser {
        match command.unwrap() {
            Command::Timestamp(now) => time = now,
            Command::ChangeScalar(id, value) if id == code => {
                changes.push((time, value.to_string()))
            }
            Command::ChangeVector(id, value) if id == code => {
                changes.push((time, value.to_string()))
            }
            Command::ChangeString(id, value) if id == code => changes.push((time, value)),
            _ => {}
        }
    }
    Some(changes)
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
    let file = tempfile::NamedTempFile::new().unwrap();
    record(
        &counters(),
        Trace { cycles: 1..4, scope: "first".into(), ..Trace::new(file.path()) },
        "step_0",
    );
    let doubled = changes(file.path(), &["top", "first", "doubled"]).unwrap();
    assert_eq!(doubled, [(10, "0010".into()), (30, "0100".into())]);
    assert_eq!(changes(file.path(), &["top", "clk"]).unwrap().len(), 6);
    assert_eq!(changes(file.path(), &["top", "second", "doubled"]), None);
}

#[test]
fn enums_show_by_name_and_wide_values_in_full() {
    let design = elaborate("top", |m| {
        let go = m.input("go", Bits::zero(1));
        m.delay("colour", go.select(Enum::of(Colour::Blue), Enum::of(Colour::Green)));
        m.wire("wide", go.append(Bits::constant(69, 1)));
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    record(&design.unwrap(), Trace::new(file.path()), "go");
    let labels = changes(file.path(), &["top", "colour$label"]).unwrap();
    assert_eq!(labels.iter().map(|it| &it.1).collect::<Vec<_>>(), ["Red", "Blue", "Green", "Blue"]);
    assert_eq!(changes(file.path(), &["top", "wide"]).unwrap()[0].1, format!("1{:069b}", 1));
}

#[test]
fn unwritable_file_and_unknown_scope_are_named() {
    let folder = tempfile::tempdir().unwrap();
    let error = |trace| {
        let options = Options { trace: Some(trace), ..Options::default() };
        Simulator::new(&counters(), options).err().unwrap().to_string()
    };
    let trace = Trace::new(folder.path().join("missing").join("wave.vcd"));
    assert!(error(trace.clone()).contains("wave.vcd"));
    assert!(error(Trace { scope: "secnod".into(), ..trace }).ends_with("the nearest is `second`"));
}
