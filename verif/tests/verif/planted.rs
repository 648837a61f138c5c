//! Bugs planted in the netlist are found, shrunk, and saved as jobs that show them.

use std::num::NonZeroUsize;
use std::path::Path;

use heddle_figures::hold;
use heddle_hdl::Change;
use heddle_isa::{Config, assemble};
use heddle_runtime::hardware::{RtlEngine, RtlOptions};
use heddle_runtime::{Device, Job, read_text};
use heddle_tiers::full_test;
use heddle_verif::Lockstep;
use heddle_verif::campaign::{Campaign, Settings};

/// What one core runs on `tiny` in well under a minute.
const SEEDS: u64 = 200;
const MOST_INSTRUCTIONS: usize = 15;

struct Bug {
    module: &'static str,
    signal: &'static str,
    change: Change,
    /// How it shows, and some of what its report must say.
    kind: &'static str,
    report: &'static [&'static str],
}

/// A store no longer waits for a fill of its line, which then brings the old data back.
const L1: Bug = Bug {
    module: "l1_cache",
    signal: "status_reserved",
    change: Change::Stuck { bit: 0, value: false },
    kind: "mismatch",
    report: &["at cycle", "warp", "`ld", "lane", "hardware", "model"],
};

/// The scheduler is one slot short, so the last warp never issues.
const SCHEDULER: Bug = Bug {
    module: "warp_scheduler",
    signal: "ready",
    change: Change::Stuck { bit: 7, value: false },
    kind: "hang",
    report: &["(slot 7)", "never issues"],
};

/// A load writes its last lane, whether or not that thread is among those that return.
const REGISTER_FILE: Bug = Bug {
    module: "register_file",
    signal: "write_1_mask",
    change: Change::Stuck { bit: 3, value: true },
    kind: "mismatch",
    report: &["lane"],
};

/// What falls off the end of the addend leaves no sticky bit.
const FMA: Bug = Bug {
    module: "fma32",
    signal: "terms_payload_value_addend",
    change: Change::Stuck { bit: 0, value: false },
    kind: "mismatch",
    report: &["`f", "differs"],
};

/// One requester's row is a bit too narrow, which shows only in the upper half of a bank.
const CROSSBAR: Bug = Bug {
    module: "crossbar",
    signal: "request_2_payload",
    change: Change::Stuck { bit: 8, value: false },
    kind: "mismatch",
    report: &["from 0xfe00", "lane"],
};

/// The scheduler drops its pick of one warp, which its own assertion notices.
const LOST_GRANT: Bug = Bug {
    module: "warp_scheduler",
    signal: "picked",
    change: Change::Stuck { bit: 2, value: false },
    kind: "assertion",
    report: &["never_idles_with_a_ready_warp", "scheduler/mod.rs"],
};

/// Gives the first seed that fails, and the instructions that are left of its kernel.
fn hunt(bug: &Bug) -> [u64; 2] {
    let folder = tempfile::tempdir().unwrap();
    let settings = Settings { ptx: false, config: Some(Config::tiny()), build: String::new() };
    let mut campaign = Campaign::new(settings, 0..SEEDS, folder.path());
    campaign.threads = NonZeroUsize::MIN;
    let faulty = |config: &Config| {
        Ok(heddle_rtl::gpu(config).unwrap().plant(bug.module, bug.signal, bug.change).unwrap())
    };
    let results = campaign.run(&faulty, &mut |_| {}).unwrap();

    let (&seed, finding) = results.failures.first_key_value().expect(bug.signal);
    let (saved, report) = (Path::new(&finding.folder), &finding.report);
    assert_eq!(results.kernels(), seed + 1, "the campaign stops at its first failure");
    assert_eq!(finding.kind, bug.kind, "{report}");
    assert!(bug.report.iter().all(|part| report.contains(part)), "{report}");
    assert!(saved.join("failure.fst").metadata().unwrap().len() > 0);

    let listing = read_text(&saved.join("kernel.hasm")).unwrap();
    let instructions = assemble(&listing).unwrap().kernels[0].code.len();
    println!("seed {seed}, {instructions} instructions: {report}\n{listing}");
    assert!(instructions <= MOST_INSTRUCTIONS, "{listing}");

    let job = Job::read(&saved.join("job.toml")).unwrap();
    let config = Config::from_toml(&read_text(job.config().unwrap()).unwrap()).unwrap();
    let [mended, broken] =
        [heddle_rtl::gpu(&config).unwrap(), faulty(&config).unwrap()].map(|design| {
            let mut options = RtlOptions::default();
            options.observers.push(Box::new(Lockstep::new(&config)));
            (options.initial_state, options.dram.stress) = (job.stress(), job.stress());
            let mut device =
                Device::new(Box::new(RtlEngine::new(&design, &config, options).unwrap()));
            job.run(&mut device, &mut |_| {}).unwrap().failure.map(|failure| failure.to_string())
        });
    assert_eq!(mended, None);
    assert!(report.starts_with(&broken.expect("the job shows the bug")), "{report}");
    [seed, instructions as u64]
}

/// `row` is the end of the bug's description in the manual.
fn hunt_as_listed(bug: &Bug, row: &str) {
    hold("docs/fuzzing.md", &format!("{row} | {} | {{}} | {{}} |", bug.kind), &hunt(bug));
}

#[test]
fn a_bug_in_the_fma_is_found_and_shrunk_as_the_manual_says() {
    hunt_as_listed(&FMA, "sticky bit is lost");
}

#[full_test]
fn a_bug_in_each_of_four_other_units_is_found_and_shrunk_as_the_manual_says() {
    hunt_as_listed(&SCHEDULER, "is never ready");
    hunt_as_listed(&REGISTER_FILE, "writes its last lane");
    hunt_as_listed(&CROSSBAR, "a bit too narrow");
    hunt_as_listed(&L1, "a fill of its line");
}

#[test]
fn a_failed_assertion_is_shrunk_too() {
    hunt(&LOST_GRANT);
}
