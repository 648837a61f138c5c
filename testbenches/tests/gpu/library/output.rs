//! What a kernel has printed outlasts every way in which it can end.

use heddle_isa::Config;
use heddle_isa::control::FaultKind;
use heddle_runtime::{Device, End, Error, LoadedModule, Report, Shape};

use super::{load, load_released};
use crate::support::{golden, lockstep};

/// As `speak` numbers them.
#[derive(Clone, Copy, Debug)]
enum Ending {
    Exit,
    Trap,
    Address,
    Assertion,
    Loop,
}

/// Each of `threads` prints so many lines, and those from `first` on then end in this way.
fn speak(
    device: &mut Device,
    module: &LoadedModule,
    [threads, lines, first]: [u32; 3],
    ending: Ending,
) -> Report {
    let arguments = [lines, first, ending as u32].map(Into::into);
    match device.launch(module, "speak", Shape::linear(1, threads), &arguments) {
        Ok(report) => report,
        Err(Error::Stopped(report)) => *report,
        Err(error) => panic!("{ending:?}: {error}"),
    }
}

fn fault(report: &Report) -> Option<FaultKind> {
    if let End::Fault(fault) = report.outcome.end { Some(fault.kind) } else { None }
}

fn sorted_numbers(report: &Report) -> Vec<u32> {
    let text = str::from_utf8(&report.printed.output).unwrap();
    let mut numbers: Vec<u32> = text.lines().map(|line| line.parse().unwrap()).collect();
    numbers.sort_unstable();
    numbers
}

fn every_ending_keeps_what_was_printed(mut device: Device) {
    device.set_output_and_heap_bytes([4096, 0]).unwrap();
    let module = load(&mut device);
    for (ending, kind) in [
        (Ending::Trap, Some(FaultKind::Trap)),
        (Ending::Address, Some(FaultKind::IllegalAddress)),
        (Ending::Assertion, Some(FaultKind::Trap)),
        (Ending::Exit, None),
        (Ending::Loop, None),
    ] {
        device.set_max_cycles(if kind.is_some() { 1_000_000 } else { 30_000 });
        let report = speak(&mut device, &module, [3, 1, 2], ending);
        assert_eq!(
            (fault(&report), &*report.printed.output),
            (kind, &b"0\n1\n2\n"[..]),
            "{ending:?}"
        );
    }
}

#[test]
fn every_ending_keeps_what_was_printed_on_the_golden_model() {
    every_ending_keeps_what_was_printed(golden(&Config::tiny()));
}

#[test]
fn every_ending_keeps_what_was_printed_behind_an_l2() {
    let mut config = Config::tiny();
    config.memory_latency = 50;
    every_ending_keeps_what_was_printed(lockstep(&config, Some(1)));
}

#[test]
fn an_assertion_stops_threads_that_would_wait_for_ever_and_each_failure_is_told() {
    for mut device in [golden(&Config::tiny()), lockstep(&Config::tiny(), None)] {
        let module = load(&mut device);
        let report = speak(&mut device, &module, [66, 1, 62], Ending::Assertion);
        assert_eq!(fault(&report), Some(FaultKind::Trap));
        assert_eq!(sorted_numbers(&report), Vec::from_iter(0..66));
        let mut told = report.printed.assertions;
        told.sort();
        let line = |x| format!("x:7: x: block: [0,0,0], thread: [{x},0,0] Assertion `x` failed.");
        assert_eq!(told, Vec::from_iter((62..66).map(line)));
    }
}

#[test]
fn warps_that_print_and_then_fault_are_all_heard() {
    for mut device in [golden(&Config::tiny()), lockstep(&Config::tiny(), None)] {
        let module = load(&mut device);
        let report = speak(&mut device, &module, [96, 1, 0], Ending::Address);
        assert_eq!(fault(&report), Some(FaultKind::IllegalAddress));
        assert_eq!(sorted_numbers(&report), Vec::from_iter(0..96));
    }
}

#[test]
fn a_launch_that_is_stopped_in_mid_record_gives_only_whole_lines() {
    let mut device = golden(&Config::tiny());
    let module = load(&mut device);
    let mut lines = 0;
    for limit in (400..4000).step_by(70) {
        device.set_max_cycles(limit);
        let report = speak(&mut device, &module, [96, 9, 0], Ending::Exit);
        let numbers = sorted_numbers(&report);
        assert!(numbers.len().is_multiple_of(32) && numbers.iter().all(|&number| number < 96));
        assert!(std::mem::replace(&mut lines, numbers.len()) <= lines);
    }
    assert!((96..9 * 96).contains(&lines), "{lines}");
}

#[test]
fn a_full_buffer_is_reported_and_still_tells_an_assertion() {
    let mut device = golden(&Config::tiny());
    device.set_output_and_heap_bytes([100, 0]).unwrap();
    let module = load(&mut device);
    let printed = speak(&mut device, &module, [1, 20, 0], Ending::Assertion).printed;
    assert!(printed.is_cut_short && printed.output == b"0\n".repeat(7), "{printed:?}");
    assert_eq!(printed.assertions.len(), 1);
}

#[test]
fn a_released_image_still_prints_and_asserts() {
    let mut device = golden(&Config::tiny());
    let module = load_released(&mut device);
    let report = speak(&mut device, &module, [2, 1, 0], Ending::Assertion);
    assert_eq!((fault(&report), sorted_numbers(&report)), (Some(FaultKind::Trap), vec![0, 1]));
    assert_eq!(report.printed.assertions.len(), 2);
}
