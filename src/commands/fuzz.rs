//! `heddle fuzz`: random kernels, checked against the golden model.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::path::PathBuf;
use std::time::Instant;

use heddle_gpu::{Config, InputError};
use heddle_verif::campaign::{Campaign, Results, Settings, Shard};
use heddle_verif::coverage::Points;
use heddle_verif::store::Key;
use indicatif::HumanCount;
use serde_json::{Value, json};

use super::machine::Machine;
use super::replace::Replace;
use super::reply::{Reply, Status};
use super::{progress, stored};

/// Where failures go without `--out`.
const FAILURES: &str = "fuzz-failures";
const MAX_THREADS: i64 = 1024;

#[derive(clap::Args)]
#[command(mut_arg("config", |config| config.help(
    "The machine: a preset, such as tiny or fermi, or a TOML file [default: a random one for each 200 seeds]"
)))]
pub struct Arguments {
    /// The seeds from A up to, but not including, B
    #[arg(long, value_name = "A..B", value_parser = seeds, required_unless_present = "merge")]
    seeds: Option<Range<u64>>,
    #[command(flatten)]
    machine: Machine,
    #[command(flatten)]
    replace: Replace,
    /// Test the compiler with random PTX, instead of the RTL with random machine code
    #[arg(long, conflicts_with = "replacements")]
    ptx: bool,
    /// Keep results and failures in this folder, and skip the seeds that it already has
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Run only shard K of N, counting from 0
    #[arg(long, value_name = "K/N")]
    shard: Option<Shard>,
    /// Go on after a failure
    #[arg(long)]
    keep_going: bool,
    /// Seeds to run at once [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=MAX_THREADS))]
    threads: Option<u16>,
    /// Run nothing, and report the results in these folders or files as one campaign
    #[arg(
        long,
        value_name = "DIR|FILE",
        num_args = 1..,
        conflicts_with_all = ["seeds", "config", "settings", "replacements", "ptx", "out", "shard", "keep_going", "threads"],
    )]
    merge: Vec<PathBuf>,
}

fn seeds(text: &str) -> Result<Range<u64>, String> {
    let number = |text: &str| text.trim().replace('_', "").parse::<u64>().ok();
    match text.split_once("..").and_then(|(start, end)| Some(number(start)?..number(end)?)) {
        Some(seeds) if !seeds.is_empty() => Ok(seeds),
        Some(_) => Err("it has no seeds: B is left out, so seed 7 alone is `7..8`".into()),
        None => Err("write two whole numbers with `..` between them, like `0..1000`".into()),
    }
}

pub fn run(arguments: &Arguments) -> Result<Reply, InputError> {
    let build = Key::of_build()?.to_string();
    let Some(seeds) = arguments.seeds.clone() else {
        let results = Results::merge(&arguments.merge)?;
        let mut reply = reply(&results, None);
        stored::name_build(&mut reply, results.settings.build == build);
        return Ok(reply);
    };
    let (spinner, started) = (progress::spinner("building the GPU"), Instant::now());
    let machine = &arguments.machine;
    let config = machine.is_chosen().then(|| machine.config()).transpose()?;
    let replace = &arguments.replace;
    let replaced = match &config {
        _ if !replace.is_given() => None,
        Some(config) => Some(replace.monitored(config)?),
        None => {
            let why = "a module's ports depend on the machine";
            return Err(InputError::new(format!("--replace needs --config, since {why}")));
        }
    };
    let settings = Settings { ptx: arguments.ptx, config: config.clone(), build };
    let mut campaign =
        Campaign::new(settings, seeds, arguments.out.clone().unwrap_or(FAILURES.into()));
    campaign.keep_results = arguments.out.is_some();
    campaign.replacements.clone_from(&replace.replacements);
    campaign.keep_going = arguments.keep_going;
    campaign.shard = arguments.shard.unwrap_or(Shard::WHOLE);
    if let Some(threads) = arguments.threads.and_then(|count| NonZeroUsize::new(count.into())) {
        campaign.threads = threads;
    }
    let elaborate =
        |config: &Config| replaced.clone().map_or_else(|| heddle_gpu::design(config), Ok);
    let results = campaign.run(&elaborate, &mut |so_far| spinner.set_message(totals(so_far)))?;
    let mut reply = reply(&results, Some(started.elapsed().as_secs_f64()));
    config.iter().try_for_each(|config| replace.report(config, &mut reply))?;
    Ok(reply)
}

fn totals(results: &Results) -> String {
    format!(
        "kernels: {}, warp instructions: {}, configurations: {}, failures: {}",
        HumanCount(results.kernels()),
        HumanCount(results.warp_instructions),
        HumanCount(results.configurations()),
        results.failures.len(),
    )
}

fn reply(results: &Results, seconds: Option<f64>) -> Reply {
    const LISTED: usize = 40;
    let seeds: Vec<String> = results.seeds().map(|run| format!("{run:?}")).collect();
    let mut text = format!("{}\nseeds: {}\n", totals(results), abridged(&seeds, 8, " "));
    let coverage = &results.coverage;
    for (title, points) in [
        ("cover points", &coverage.covers),
        ("opcodes", &coverage.opcodes),
        ("modifiers", &coverage.modifiers),
    ] {
        if points.total() > 0 {
            text += &format!("{title}: {} of {} hit\n", points.hit(), points.total());
        }
        let holes: Vec<String> = points.holes().map(|hole| format!("  never {hole}")).collect();
        // Holes mean little in a run that a failure has cut short.
        if !holes.is_empty() && results.failures.is_empty() {
            text += &(abridged(&holes, LISTED, "\n") + "\n");
        }
    }

    let points = |points: &Points| -> Value {
        json!({ "hit": points.hit(), "total": points.total(), "holes": Vec::from_iter(points.holes()) })
    };
    let failed = results.failures.iter().map(|(seed, finding)| {
        json!({ "seed": seed, "kind": finding.kind, "report": finding.report, "folder": finding.folder })
    });
    let json = json!({
        "kernels": results.kernels(),
        "warp_instructions": results.warp_instructions,
        "cycles": results.cycles,
        "configurations": results.configurations(),
        "seeds": seeds,
        "failures": results.failures.len(),
        "failed": Vec::from_iter(failed),
        "covered": coverage.covers.hit(),
        "cover_points": coverage.covers.total(),
        "coverage": {
            "cover_points": points(&coverage.covers),
            "opcodes": points(&coverage.opcodes),
            "modifiers": points(&coverage.modifiers),
        },
        "seconds": seconds,
    });
    let mut reply = Reply::new(text, json);
    for (seed, finding) in &results.failures {
        let details = json!({ "kind": finding.kind, "seed": seed });
        reply.fail(Status::Failure, format!("seed {seed}: {}", finding.report), details);
    }
    reply
}

fn abridged(items: &[String], most: usize, separator: &str) -> String {
    let (shown, rest) = items.split_at(most.min(items.len()));
    match rest.len() {
        0 => shown.join(separator),
        more => format!("{}{separator}and {more} more, which --json lists", shown.join(separator)),
    }
}
