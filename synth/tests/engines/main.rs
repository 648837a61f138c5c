//! Both RTL engines, and the export, on a design that is quick to build.

mod collisions;
mod copier;
mod flow;

use std::fs;

use copier::{UNLUCKY, copier};
use heddle_isa::Config;
use heddle_isa::control::Counter;
use heddle_runtime::hardware::{RtlEngine, RtlOptions};
use heddle_runtime::{End, Engine, EngineError, Launch, Memory, Outcome};
use heddle_synth::{Error, FILE_LIST, VerilatorEngine, VerilatorOptions, export};

const BEATS: u32 = 5;
const TARGET: u32 = 1024;

fn engines(stress: Option<u64>) -> [Box<dyn Engine>; 2] {
    let config = Config::fermi();
    let design = copier(&config);
    let (mut rtl, mut verilator) = (RtlOptions::default(), VerilatorOptions::default());
    (rtl.initial_state, verilator.initial_state) = (stress, stress);
    (rtl.dram.stress, verilator.dram.stress) = (stress, stress);
    [
        Box::new(RtlEngine::new(&design, &config, rtl).unwrap()),
        Box::new(VerilatorEngine::new(&design, &config, verilator).unwrap()),
    ]
}

/// Launches a copy, and checks memory if it completes.
fn copy(engine: &mut dyn Engine, grid_y: u32, max_cycles: u64) -> Result<Outcome, EngineError> {
    let source: Vec<u8> = (0..BEATS * 128).map(|index| (index % 251) as u8).collect();
    let mut memory = Memory::new(TARGET + BEATS * 128);
    memory.write(0, &source);
    let launch = Launch { grid: [BEATS, grid_y, 1], local_address: TARGET, ..Launch::default() };
    let outcome = engine.launch(&launch, &mut memory, max_cycles, &mut |_| {})?;
    if outcome.end == End::Completed {
        assert!(memory.bytes()[TARGET as usize..].iter().map(|byte| !byte).eq(source));
    }
    Ok(outcome)
}

#[test]
fn both_engines_count_the_same_cycles_with_and_without_stress() {
    let cycles = |stress| {
        let [rtl, verilator] = engines(stress).map(|mut engine| {
            [(); 2].map(|()| copy(&mut *engine, 1, 100_000).unwrap().counters.get(Counter::Cycles))
        });
        assert_eq!(rtl, verilator);
        rtl[0].unwrap()
    };
    // Each beat takes a cycle to offer its read and one to offer its write, and both latencies.
    let calm = cycles(None);
    assert_eq!(calm, u64::from(BEATS) * (2 + 400 + 50));
    assert!(cycles(Some(7)) > calm);
}

#[test]
fn an_engine_is_usable_after_the_cycle_limit_and_after_a_failed_assertion() {
    for mut engine in engines(None) {
        let stopped = copy(&mut *engine, 1, 600).unwrap();
        assert_eq!(stopped.end, End::CycleLimit(Vec::new()));
        assert_eq!(copy(&mut *engine, 1, 100_000).unwrap().end, End::Completed);

        let message = copy(&mut *engine, UNLUCKY, 100_000).unwrap_err().to_string();
        assert!(message.contains("assertion") && message.contains("lucky"), "{message}");
        assert_eq!(copy(&mut *engine, 1, 100_000).unwrap().end, End::Completed);
    }
}

#[test]
fn an_export_replaces_an_earlier_one_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let folder = &folder.path().join("a folder with spaces");
    let other = heddle_hdl::elaborate("other", |_| {}).unwrap();
    let design = copier(&Config::tiny());
    assert_eq!(export(&other, folder).unwrap(), ["heddle_other.v"]);
    fs::write(folder.join("mine.v"), "// mine").unwrap();

    assert_eq!(export(&design, folder).unwrap(), ["heddle_gpu.v"]);
    assert_eq!(fs::read_to_string(folder.join(FILE_LIST)).unwrap(), "heddle_gpu.v\n");
    assert!(!folder.join("heddle_other.v").exists() && folder.join("mine.v").exists());

    for (name, text) in [(FILE_LIST, "mine.v\n"), ("heddle_gpu.v", "// mine too")] {
        fs::write(folder.join(name), text).unwrap();
        let refusal = export(&design, folder).unwrap_err();
        assert!(matches!(refusal, Error::Foreign(path) if path.ends_with(name)));
        assert_eq!(fs::read_to_string(folder.join(name)).unwrap(), text);
    }
}
