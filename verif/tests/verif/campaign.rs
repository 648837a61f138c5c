//! Campaigns on the RTL: a seed always means the same run, so results shard, merge and resume.

use std::fs;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::path::Path;

use heddle_hdl::Change;
use heddle_isa::Config;
use heddle_runtime::InputError;
use heddle_tiers::full_test;
use heddle_verif::campaign::{Campaign, Results, Settings};
use heddle_verif::fuzz::Rig;

fn campaign(seeds: Range<u64>, folder: &Path) -> Campaign {
    let settings = Settings { ptx: false, config: Some(Config::tiny()), build: "one".into() };
    let mut campaign = Campaign::new(settings, seeds, folder);
    campaign.keep_results = true;
    campaign
}

fn run(campaign: &Campaign) -> Result<Results, InputError> {
    campaign.run(&|config| Ok(heddle_rtl::gpu(config).unwrap()), &mut |_| {})
}

#[track_caller]
fn refused(result: Result<Results, InputError>, why: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(why), "{message}");
}

#[test]
fn a_slice_of_the_campaign_finds_nothing_wrong() {
    let folder = tempfile::tempdir().unwrap();
    let mut slice = campaign(0..1200, folder.path());
    slice.settings.config = None;
    let results = run(&slice).unwrap();
    if let Some((seed, finding)) = results.failures.first_key_value() {
        panic!("seed {seed}: {}", finding.report);
    }
    assert_eq!((results.kernels(), results.configurations()), (1200, 6));
    let coverage = &results.coverage;
    assert_eq!(coverage.opcodes.holes().chain(coverage.modifiers.holes()).next(), None);
    assert!(10 * coverage.covers.hit() >= 9 * coverage.covers.total(), "{:?}", coverage.covers);
}

#[full_test]
fn the_directed_tests_raise_no_false_alarm_on_the_smallest_machines() {
    for settings in
        ["warps=1", "warps=2 registers=1536 shared_bytes=1024 blocks=1 link_latency=300"]
    {
        let (folder, mut config) = (tempfile::tempdir().unwrap(), Config::tiny());
        for (key, value) in settings.split(' ').filter_map(|setting| setting.split_once('=')) {
            config.set(key, value).unwrap();
        }
        let mut directed = campaign(100..200, folder.path());
        directed.settings.config = Some(config);
        let failures = run(&directed).unwrap().failures;
        assert_eq!(failures.values().next().map(|it| &it.report), None, "{settings}");
    }
}

#[test]
fn the_directed_tests_raise_no_false_alarm_on_odd_machines() {
    // A texture where code might lie; few rows of shared memory; a block on a later SM; more pcs than addresses;
    // warps that starve; few pcs.
    for seed in [1399, 3370, 3553, 5525, 8709, 9648] {
        let folder = tempfile::tempdir().unwrap();
        let failures = run(&campaign(seed..seed + 1, folder.path())).unwrap().failures;
        assert_eq!(failures.values().next().map(|it| &it.report), None);
    }
}

#[test]
fn a_seed_runs_the_same_whatever_ran_before_it() {
    let config = Config::tiny();
    let mut rig = Rig::new(&heddle_rtl::gpu(&config).unwrap(), &config).unwrap();
    let [first, other, again] = [3, 4, 3].map(|seed| rig.run_seed(seed).unwrap().outcome);
    assert_eq!(first, again);
    assert_ne!(first, other);
}

#[test]
fn shards_threads_and_resumption_all_give_the_results_of_one_run() {
    let folders = [(); 3].map(|()| tempfile::tempdir().unwrap());
    let [whole, sharded, resumed] = folders.each_ref().map(|folder| folder.path());
    let mut plain = campaign(197..203, whole);
    plain.threads = NonZeroUsize::MIN;
    let expected = run(&plain).unwrap();
    assert_eq!(expected.kernels(), 6);

    for shard in ["1/3", "0/3", "2/3"] {
        let mut part = campaign(197..203, sharded);
        (part.shard, part.threads) = (shard.parse().unwrap(), NonZeroUsize::new(2).unwrap());
        run(&part).unwrap();
    }
    assert_eq!(Results::merge(&[sharded.into()]).unwrap(), expected);

    run(&campaign(199..201, resumed)).unwrap();
    assert_eq!(run(&campaign(197..203, resumed)).unwrap(), expected);
    refused(Results::merge(&[whole.into(), resumed.into()]), "would count twice");
}

#[test]
fn results_of_other_settings_or_hardware_and_damaged_files_are_refused_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let first = campaign(0..1, folder.path());
    run(&first).unwrap();
    let file = folder.path().join("results-0-1-shard-0-of-1.jsonl");
    let text = fs::read_to_string(&file).unwrap();

    let Settings { config, build, .. } = first.settings.clone();
    for (settings, why) in [
        (Settings { ptx: true, ..first.settings.clone() }, "--ptx"),
        (Settings { ptx: false, config: None, build }, "--config"),
        (Settings { ptx: false, config, build: "two".into() }, "another build"),
    ] {
        for seeds in [0..1, 1..2] {
            let mut other = campaign(seeds, folder.path());
            other.settings = settings.clone();
            refused(run(&other), why);
        }
    }
    let slower = |config: &Config| {
        let stuck = Change::Stuck { bit: 0, value: false };
        Ok(heddle_rtl::gpu(config).unwrap().plant("read_only_cache", "try_ahead", stuck).unwrap())
    };
    refused(first.run(&slower, &mut |_| {}), "on other hardware");
    assert_eq!(fs::read_to_string(&file).unwrap(), text);

    for (damaged, why) in [
        (text.replace("\"cycles\"", "\"cycels\""), "jsonl:2: this is not a results line"),
        (text.replace("[[0,1]]", "[[5,2]]"), "seeds 5..2 are no range"),
    ] {
        fs::write(&file, &damaged).unwrap();
        refused(run(&first), why);
        assert_eq!(fs::read_to_string(&file).unwrap(), damaged);
    }
}

#[test]
fn a_batch_that_was_cut_short_runs_again_and_counts_once() {
    let folder = tempfile::tempdir().unwrap();
    let first = campaign(0..1, folder.path());
    let expected = run(&first).unwrap();
    let file = folder.path().join("results-0-1-shard-0-of-1.jsonl");
    let text = fs::read_to_string(&file).unwrap();
    fs::write(&file, &text[..text.len() - 100]).unwrap();
    assert_eq!(Results::merge(&[folder.path().into()]).unwrap().kernels(), 0);
    assert_eq!(run(&first).unwrap(), expected);
    assert_eq!(Results::merge(&[file]).unwrap(), expected);
}
