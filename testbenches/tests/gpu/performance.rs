//! `fermi` shows the costs that CUDA's textbooks describe, and comes near its peak.

use std::sync::{Arc, Mutex};

use heddle_figures::{grouped, hold};
use heddle_isa::control::Counter;
use heddle_isa::{Config, Opcode};
use heddle_runtime::hardware::RtlOptions;
use heddle_runtime::trace::{Event, Mismatch, Observer};
use heddle_runtime::{Launch, Memory, Outcome, Report};

use crate::support::{Case, count, rtl};

const PAGE: &str = "docs/sm.md";

fn launches_with<const N: usize>(kernel: &str, options: RtlOptions) -> [Report; N] {
    let case = Case::read(&format!("kernels/{kernel}/job.toml"));
    let report = case.run(&mut rtl(&Config::fermi(), options));
    report.unwrap_or_else(|failure| panic!("{failure}")).launches.try_into().unwrap()
}

fn launches<const N: usize>(kernel: &str) -> [Report; N] {
    launches_with(kernel, RtlOptions::default())
}

#[test]
fn the_benchmarks_meet_their_targets_in_the_cycles_that_the_manual_says() {
    // Each makes so many operations that it would take this long at the peak.
    const AT_THE_PEAK: f64 = 65_536.0;
    for (kernel, target) in [("peak_fp32", 72_000), ("peak_fp64", 72_000), ("sgemm", 88_500)] {
        let [launch] = launches(kernel);
        let cycles = count(&launch, Counter::Cycles);
        assert!(cycles <= target, "{kernel} takes {cycles} cycles");
        let share = format!("{:.0}", 100.0 * AT_THE_PEAK / cycles as f64);
        hold(PAGE, &format!("| `{kernel}` | {{}} cycles: {{}}%"), &[grouped(cycles), share]);
    }
}

#[test]
fn a_branch_that_splits_each_warp_issues_nearly_twice_the_instructions_as_the_manual_says() {
    let [split, uniform] = launches("divergence");
    let issued = |launch| count(launch, Counter::WarpInstructions) as f64;
    let ratio = issued(&split) / issued(&uniform);
    assert!((1.7..=2.0).contains(&ratio), "the ratio is {ratio}");
    assert!(count(&split, Counter::DivergentBranches) >= 16);
    assert_eq!(count(&uniform, Counter::DivergentBranches), 0);
    let counts = [&split, &uniform].map(|launch| grouped(count(launch, Counter::WarpInstructions)));
    hold(PAGE, "{} warp instructions when the branch splits each warp, and {} when", &counts);
}

/// Keeps the instruction and the active threads of each issue.
#[derive(Clone, Default)]
struct Issues(Arc<Mutex<Vec<(u32, u32)>>>);

impl Observer for Issues {
    fn begin(&mut self, _: &Launch, _: &Memory) {}

    fn event(&mut self, _: u64, event: &Event) -> Result<(), Mismatch> {
        if let Event::Issue { pc, active, .. } = *event {
            self.0.lock().unwrap().push((pc, active));
        }
        Ok(())
    }

    fn end(&mut self, _: &Outcome, _: &Memory) -> Result<(), Mismatch> {
        Ok(())
    }
}

#[test]
fn tangled_control_flow_reconverges_before_its_last_store() {
    let issues = Issues::default();
    let mut options = RtlOptions::default();
    options.observers.push(Box::new(issues.clone()));
    let [launch] = launches_with("control_flow", options);

    let issues = issues.0.lock().unwrap();
    assert_eq!(issues.len() as u64, count(&launch, Counter::WarpInstructions));
    assert!(issues.iter().any(|&(_, active)| active != u32::MAX), "it never diverged");
    let store = launch.kernel.code.iter().rposition(|each| each.opcode() == Some(Opcode::St));
    let masks = issues.iter().filter(|&&(pc, _)| Some(pc as usize) == store);
    assert_eq!(masks.map(|&(_, active)| active).collect::<Vec<_>>(), [u32::MAX; 4]);
}

#[test]
fn a_column_of_an_unpadded_tile_takes_32_passes_as_the_manual_says() {
    let shared =
        |launch| [Counter::SharedAccesses, Counter::SharedPasses].map(|it| count(launch, it));
    let [conflicting, padded] = &launches("transpose");
    // A warp writes each row of the four tiles once, and reads each column once.
    let rows = 4 * 32;
    assert_eq!(shared(conflicting), [2 * rows, rows + 32 * rows]);
    assert_eq!(shared(padded), [2 * rows, 2 * rows]);
    let counts = [shared(conflicting)[1], shared(conflicting)[0], shared(padded)[1]].map(grouped);
    hold(PAGE, "{} passes for {} shared accesses, half of them 32-way conflicts; {} with", &counts);
}

#[test]
fn a_vector_load_asks_for_each_line_once() {
    let [sgemm] = launches("sgemm");
    // In each of 8 steps, 32 warps load from two matrices: two rows of 16 vectors, so four lines.
    let loads = 8 * 32 * 2;
    // Each also reloads one spilled register, which is one line.
    let reloads = 8 * 32;
    assert_eq!(count(&sgemm, Counter::LoadAccesses), 4 * loads + reloads);
    assert_eq!(count(&sgemm, Counter::LoadRequests), 4 * loads + reloads);
}

#[test]
fn a_warp_makes_one_request_for_each_line_that_it_touches() {
    let warps = 1024 / 32;
    for (launch, lines) in launches::<3>("strided_copy").iter().zip([1, 2, 32]) {
        assert_eq!(count(launch, Counter::LoadAccesses), warps);
        assert_eq!(count(launch, Counter::LoadRequests), warps * lines);
        assert_eq!(count(launch, Counter::StoreRequests), warps);
    }
}
