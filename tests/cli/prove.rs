//! The proofs hold, and each fails when its unit is broken.

use std::time::Duration;

use heddle_gpu::Config;
use heddle_hdl::Change;
use heddle_rtl::{Harness, Proof};
use heddle_synth::{Reach, model_check, model_check_from_zero};
use heddle_tiers::full_test;
use serde_json::Value;

use crate::support::{Finished, Folder};

const SLOW: &[&str] =
    &["scoreboard", "divergence", "barrier", "l1-sets", "l1-ways", "l2-data", "l2-flow"];

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn prove_every_assertion_and_reach_every_cover(names: &[&str]) {
    // The limit is in seconds of the clock, and other tests share the cores.
    let command = [&["prove", "--json", "--time-limit", "3600"], names].concat();
    let report = Folder::new().heddle(&command).succeeds().json();

    assert_eq!(report["proved"], report["properties"]);
    assert_eq!(list(&report["proofs"]).len(), names.len());
    for proof in list(&report["proofs"]) {
        for (key, result) in [("assertions", "proved"), ("covers", "reached")] {
            let checks = list(&proof[key]);
            assert!(!checks.is_empty(), "{proof}");
            assert!(checks.iter().all(|check| check["result"] == result), "{proof}");
        }
    }
}

#[test]
fn the_quick_proofs_prove_every_assertion_and_reach_every_cover() {
    let names = Proof::ALL.iter().map(|proof| proof.name).filter(|name| !SLOW.contains(name));
    prove_every_assertion_and_reach_every_cover(&Vec::from_iter(names));
}

#[full_test]
fn the_slow_proofs_prove_every_assertion_and_reach_every_cover() {
    prove_every_assertion_and_reach_every_cover(SLOW);
}

#[test]
fn each_proof_but_those_of_the_l2_finds_a_fault_in_its_unit() {
    find_faults(|name| !name.starts_with("l2"));
}

#[full_test]
fn each_proof_of_the_l2_finds_a_fault_in_it() {
    find_faults(|name| name.starts_with("l2"));
}

fn find_faults(is_chosen: fn(&str) -> bool) {
    // The proof, and the module, signal and bit that is stuck low.
    let faults = [
        ("round-robin", "warp_scheduler", "last", 0),
        ("greedy-then-oldest", "warp_scheduler", "older_than_1", 0),
        ("two-level", "warp_scheduler", "current", 1),
        ("links", "proof", "there2_back1_link_under_way", 0),
        ("load-store", "proof", "served_before", 0),
        ("atomic", "atomic_unit", "runs_waiting", 1),
        ("l2-data", "l2_cache", "current_tags_0_dirty", 0),
        ("l2-flow", "l2_cache", "waiting_head", 0),
        ("issue", "issue", "memory_credit_0", 0),
        ("scoreboard", "instruction_buffers", "slot0_awaiting", 0),
        ("crossbar", "crossbar", "served", 1),
        ("queues", "proof", "queue4_buffer_head", 1),
        ("arbiter", "proof", "arbiter_stalled", 3),
        ("divergence", "divergence_unit", "scan_best_threads", 1),
        ("barrier", "barrier_unit", "block0_exited", 0),
        ("l1-sets", "l1_cache", "status_reserved", 0),
        ("l1-ways", "l1_cache", "status_reserved_ways", 1),
        ("axi-master", "axi_master", "address_sent", 0),
        ("axi-lite", "proof", "w_held", 0),
    ];
    for proof in Proof::ALL.iter().filter(|proof| is_chosen(proof.name)) {
        let fault = faults.iter().find(|fault| fault.0 == proof.name);
        let &(name, module, signal, bit) = fault.expect("every proof has a fault to find");
        let Harness { design, starts_at_zero, .. } = proof.harness(None).unwrap();
        let check = if starts_at_zero { model_check_from_zero } else { model_check };
        let broken = design.plant(module, signal, Change::Stuck { bit, value: false }).unwrap();
        let findings = check(&broken, Duration::from_secs(600)).unwrap();

        let failed = findings.assertions.iter().any(|check| check.reach == Reach::Reached);
        assert!(failed && !findings.hold(), "{name}: {findings:?}");
        assert!(findings.counterexample.unwrap().waveform.contains(" reset "), "{name}");
    }
}

#[test]
fn every_harness_builds_for_every_preset() {
    for config in Config::PRESETS.iter().map(|name| Config::preset(name).unwrap()) {
        for proof in Proof::ALL {
            proof.harness(Some(&config)).unwrap_or_else(|error| panic!("{}: {error}", proof.name));
        }
    }
}

#[test]
fn a_chosen_machine_gives_the_sizes() {
    let arguments = ["prove", "round-robin", "--verbose", "--config", "tiny", "--set", "warps=5"];
    let text = Folder::new().heddle(&arguments).succeeds().stdout;
    assert!(
        text.contains("warps 5") && text.contains("scheduler.grants_only_ready_warps"),
        "{text}"
    );
}

#[test]
fn a_cover_that_these_sizes_cannot_reach_is_a_failure() {
    let arguments = ["prove", "greedy-then-oldest", "--config", "tiny", "--set", "warps=1"];
    Folder::new().heddle(&arguments).fails(1, &["passed_an_older_warp", "cannot be reached"]);
}

#[test]
fn an_unknown_proof_or_a_missing_tool_is_named() {
    let folder = Folder::new();
    folder.heddle(&["prove", "barier"]).fails(2, &["barier", "`barrier`"]);
    folder.heddle(&["prove", "--time-limit", "0"]).fails(2, &["--time-limit"]);
    let mut command = folder.command(&["prove"]);
    command.env("PATH", "").env("XDG_CACHE_HOME", folder.path("cache"));
    Finished::of(&mut command).fails(2, &["yosys is needed"]);
}
