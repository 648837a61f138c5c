//! Draws the pictures of `docs/tutorial.md` from a run of its job, and holds its cycles to that run.

use std::fs;
use std::path::Path;

use heddle_figures::hold;
use heddle_isa::Config;
use heddle_runtime::hardware::{RtlEngine, RtlOptions, Wave};
use heddle_runtime::{Device, Job, Report};

use super::check;
use super::diagram::Show::{Decimal, Float, Level};
use super::diagram::When::{Always, With};
use super::diagram::{Row, Samples};

const PAGE: &str = "docs/tutorial.md";
const LOAD_PC: usize = 4;
const FMA_PC: usize = 5;

/// The only warp is in slot 0, so this is 1 in exactly the cycles in which it issues.
const GRANT: &str = "sm0.partition0.issue.scheduler.grant";
const LOADED: &str = "sm0.partition0.trace_load_valid";
const OPERANDS: &str = "sm0.partition0.arithmetic.fma0.operands_valid";
const RESULT: &str = "sm0.partition0.arithmetic.fma0.result_valid";

const LOAD: &[Row] = &[
    (GRANT, Level, Always),
    ("sm0.partition0.access_valid", Level, Always),
    ("sm0.load_store_unit.l1.request_valid", Level, Always),
    ("sm0.load_store_unit.l1.event_miss", Level, Always),
    ("sm0.load_store_unit.l1.memory_valid", Level, Always),
    ("m_axi_arvalid", Level, Always),
    ("m_axi_rvalid", Level, Always),
    ("sm0.load_store_unit.l1.fill_valid", Level, Always),
    ("sm0.load_store_unit.l1.response_valid", Level, Always),
    (LOADED, Level, Always),
    ("sm0.partition0.trace_load_beat", Decimal, With(LOADED)),
];

const FMA: &[Row] = &[
    (LOADED, Level, Always),
    ("sm0.partition0.trace_load_data_0", Float, With(LOADED)),
    (GRANT, Level, Always),
    (OPERANDS, Level, Always),
    ("sm0.partition0.arithmetic.fma0.operands_a", Float, With(OPERANDS)),
    ("sm0.partition0.arithmetic.fma0.operands_b", Float, With(OPERANDS)),
    ("sm0.partition0.arithmetic.fma0.operands_c", Float, With(OPERANDS)),
    ("sm0.partition0.arithmetic.fma0.factors_valid", Level, Always),
    ("sm0.partition0.arithmetic.fma0.terms_valid", Level, Always),
    ("sm0.partition0.arithmetic.fma0.sum_valid", Level, Always),
    ("sm0.partition0.arithmetic.fma0.measured_valid", Level, Always),
    ("sm0.partition0.arithmetic.fma0.normalised_valid", Level, Always),
    (RESULT, Level, Always),
    ("sm0.partition0.arithmetic.fma0.result", Float, With(RESULT)),
];

fn run(repository: &Path, wave: &Path) -> Report {
    let job = Job::read(&repository.join("examples/tutorial/job.toml")).unwrap();
    let config = Config::from_toml(&fs::read_to_string(job.config().unwrap()).unwrap()).unwrap();
    let mut options = RtlOptions::default();
    options.wave = Some(Wave::new(wave));
    let engine = RtlEngine::new(&heddle_rtl::gpu(&config).unwrap(), &config, options);
    let mut device = Device::new(Box::new(engine.unwrap()));
    let mut report = job.run(&mut device, &mut |_| {}).unwrap();
    device.close().unwrap();
    assert!(report.passed());
    report.launches.remove(0)
}

#[test]
fn the_load_and_the_fma_of_the_tutorial_run_as_the_manual_says() {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let folder = tempfile::tempdir().unwrap();
    let wave = folder.path().join("tutorial.vcd");
    let report = run(&repository, &wave);
    let read = |rows| Samples::read(&wave, &["gpu"], rows);
    let (load, fma) = (read(LOAD), read(FMA));
    // The launch counts its cycles from its own start, as a viewer shows them.
    let start = read(&[("clk$cycle", Decimal, Always)]).find(0, "clk$cycle", 1) - 1;

    let mut issues = Vec::new();
    for (pc, word) in report.kernel.code.iter().enumerate() {
        let issue = load.find(issues.last().map_or(start, |last| last + 1), GRANT, 1);
        hold(PAGE, &format!("| {pc} | `{word}` | {{}} |"), &[issue - start]);
        issues.push(issue);
    }

    // Each step is the first cycle, from the step before on, in which its signal is high.
    let follow = |samples: &Samples, from: usize, steps: &[(&str, &str)]| {
        steps.iter().fold(from, |before, (signal, shown)| {
            let cycle = samples.find(before, signal, 1);
            hold(PAGE, &format!("| {{}} | `{shown}` |"), &[cycle - start]);
            cycle
        })
    };
    let steps = |rows: &'static [Row]| {
        let levels = rows.iter().filter(|row| matches!(row.1, Level) && row.0 != GRANT);
        Vec::from_iter(levels.map(|row| (row.0, row.0.rsplit('.').next().unwrap())))
    };
    let loaded = follow(&load, issues[LOAD_PC], &steps(LOAD));
    follow(&fma, issues[FMA_PC], &steps(&FMA[1..]));
    hold(PAGE, "| {} | `grant` | The load issues", &[issues[LOAD_PC] - start]);
    hold(PAGE, "| {} | `grant` | The FMA issues", &[issues[FMA_PC] - start]);
    hold(PAGE, "The FMA waits {} cycles", &[issues[FMA_PC] - issues[LOAD_PC]]);

    for (name, samples, window) in [
        ("load", load, issues[LOAD_PC]..issues[FMA_PC] + 1),
        ("fma", fma, loaded..issues[FMA_PC + 1] + 1),
    ] {
        let picture = samples.draw_numbered(window.start - start, window);
        check(&repository.join(format!("docs/tutorial-{name}.svg")), &picture);
    }
}
