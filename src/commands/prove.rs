//! `heddle prove`: unbounded proofs about the RTL's units.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use heddle_gpu::table::Table;
use heddle_gpu::{Config, InputError};
use heddle_rtl::{Harness, Proof};
use heddle_synth::{Check, Counterexample, Findings, Reach, model_check, model_check_from_zero};
use rayon::prelude::*;
use serde_json::{Value, json};

use super::machine::Machine;
use super::progress;
use super::replace::Replace;
use super::reply::{Reply, Status};

#[derive(clap::Args)]
#[command(after_help = "Without --config or --set, each proof uses small sizes of its own.")]
pub struct Arguments {
    /// The proofs to run [default: all]
    #[arg(value_name = "PROOF")]
    names: Vec<String>,
    /// Say what each proof claims, and run none
    #[arg(long)]
    list: bool,
    /// Print every assertion and cover
    #[arg(long)]
    verbose: bool,
    /// Give up on a proof's assertions, or on its covers, after this long
    #[arg(long, value_name = "SECONDS", default_value_t = 900)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    time_limit: u32,
    /// The folder for counterexamples, as `PROOF.vcd`
    #[arg(long, value_name = "DIR", default_value = "counterexamples")]
    out: PathBuf,
    #[command(flatten)]
    machine: Machine,
    #[command(flatten)]
    replace: Replace,
}

struct Attempt {
    proof: Proof,
    sizes: String,
    findings: Findings,
    seconds: f64,
}

pub fn run(arguments: &Arguments) -> Result<Reply, InputError> {
    let proofs = chosen(&arguments.names)?;
    let machine = arguments.machine.is_chosen().then(|| arguments.machine.config()).transpose()?;
    if arguments.list {
        return Ok(list(&proofs));
    }

    let spinner = progress::spinner("proving");
    let proofs = harnesses(&proofs, machine.as_ref(), arguments)?;
    let limit = Duration::from_secs(arguments.time_limit.into());
    let attempts = proofs.par_iter().with_max_len(1).map(|(proof, harness)| {
        let attempt = attempt(*proof, harness, limit);
        spinner.inc(1);
        spinner.set_message(format!("proving: {} of {} done", spinner.position(), proofs.len()));
        attempt
    });
    Ok(report(&attempts.collect::<Result<Vec<_>, _>>()?, arguments))
}

fn chosen(names: &[String]) -> Result<Vec<Proof>, InputError> {
    let known = || Proof::ALL.iter().map(|proof| proof.name);
    if let Some(name) = names.iter().find(|name| known().all(|known| known != *name)) {
        return Err(InputError::unknown("proof", name, known()));
    }
    let wanted = |proof: &Proof| names.is_empty() || names.iter().any(|name| name == proof.name);
    Ok(Proof::ALL.iter().copied().filter(wanted).collect())
}

fn list(proofs: &[Proof]) -> Reply {
    let mut table = Table::new(&["proof", "claim"]);
    for proof in proofs {
        table.row([proof.name, proof.claim].map(str::to_owned));
    }
    let proofs = proofs.iter().map(|proof| json!({ "name": proof.name, "claim": proof.claim }));
    Reply::new(table.to_string(), json!({ "proofs": proofs.collect::<Vec<_>>() }))
}

/// With replacements, and no proof named, only those proofs that say something about them.
fn harnesses(
    proofs: &[Proof],
    machine: Option<&Config>,
    Arguments { names, replace, .. }: &Arguments,
) -> Result<Vec<(Proof, Harness)>, InputError> {
    if replace.is_given() && machine.is_none() {
        return Err(InputError::new(
            "--replace needs the --config that your Verilog has the ports of",
        ));
    }
    let (mut harnesses, mut unproved) = (Vec::new(), replace.replacements.clone());
    for &proof in proofs
        .iter()
        .filter(|it| !(it.is_of_one_policy() && replace.is_given() && names.is_empty()))
    {
        let mut harness =
            proof.harness(machine).map_err(|error| InputError::new(error.to_string()))?;
        let mut held = replace.replacements.clone();
        held.retain(|it| harness.design.extract(&it.module).is_some());
        if replace.is_given() && held.is_empty() && names.is_empty() {
            continue;
        }
        unproved.retain(|it| !held.contains(it));
        harness.design = heddle_synth::replace(&harness.design, &held)?;
        harnesses.push((proof, harness));
    }
    unproved.first().map_or(Ok(harnesses), |it| {
        let which = if names.is_empty() { "no proof" } else { "none of these proofs" };
        Err(InputError::new(format!(
            "{which} has a module `{}`; see `heddle prove --list`",
            it.module
        )))
    })
}

fn attempt(proof: Proof, harness: &Harness, limit: Duration) -> Result<Attempt, InputError> {
    let (start, sizes) = (Instant::now(), harness.sizes.clone());
    let check = if harness.starts_at_zero { model_check_from_zero } else { model_check };
    let mut findings = check(&harness.design, limit)?;
    findings.covers.retain(|cover| !harness.covers_left_out.contains(&&*cover.name));
    Ok(Attempt { proof, sizes, findings, seconds: start.elapsed().as_secs_f64() })
}

fn assertion_result(check: &Check) -> &'static str {
    match check.reach {
        Reach::Never => "proved",
        Reach::Reached => "failed",
        Reach::Undecided => "undecided",
    }
}

fn cover_result(check: &Check) -> &'static str {
    match check.reach {
        Reach::Never => "unreachable",
        Reach::Reached => "reached",
        Reach::Undecided => "undecided",
    }
}

impl Attempt {
    fn proved(&self) -> usize {
        self.findings.assertions.iter().filter(|check| check.reach == Reach::Never).count()
    }

    fn reached(&self) -> usize {
        self.findings.covers.iter().filter(|check| check.reach == Reach::Reached).count()
    }

    fn waveform(&self, folder: &Path) -> Option<PathBuf> {
        self.findings
            .counterexample
            .as_ref()
            .map(|_| folder.join(format!("{}.vcd", self.proof.name)))
    }

    /// Unless it holds: its result in a word, and the reason.
    fn problem(&self, folder: &Path) -> Option<(&'static str, String)> {
        let Findings { assertions, covers, counterexample, .. } = &self.findings;
        if let Some(failed) = assertions.iter().find(|check| check.reach == Reach::Reached)
            && let Some((Counterexample { cycle, .. }, path)) =
                counterexample.as_ref().zip(self.waveform(folder))
        {
            let (name, path) = (&failed.name, path.display());
            return Some(("failed", format!("`{name}` fails in cycle {cycle}; see {path}")));
        }
        if let Some(cover) = covers.iter().find(|check| check.reach == Reach::Never) {
            let name = &cover.name;
            return Some((
                "vacuous",
                format!("the cover `{name}` cannot be reached with {}", self.sizes),
            ));
        }
        let advice = "time ran out; raise --time-limit, or prove it at smaller sizes";
        (!self.findings.hold()).then(|| ("undecided", advice.to_owned()))
    }

    fn result(&self, folder: &Path) -> &'static str {
        self.problem(folder).map_or("proved", |(result, _)| result)
    }

    fn json(&self, folder: &Path) -> Value {
        let checks = |checks: &[Check], result: fn(&Check) -> &'static str| -> Vec<Value> {
            let json = |check| json!({ "result": result(check), "name": check.name });
            checks.iter().map(json).collect()
        };
        json!({
            "name": self.proof.name,
            "claim": self.proof.claim,
            "sizes": self.sizes,
            "result": self.result(folder),
            "seconds": self.seconds,
            "assertions": checks(&self.findings.assertions, assertion_result),
            "covers": checks(&self.findings.covers, cover_result),
            "waveform": self.waveform(folder).map(|path| path.to_string_lossy().into_owned()),
        })
    }
}

fn every_check(attempts: &[Attempt]) -> Table {
    let mut table = Table::new(&["proof", "check", "result"]);
    for Attempt { proof, findings, .. } in attempts {
        let assertions = findings.assertions.iter().map(|check| (check, assertion_result(check)));
        let covers = findings.covers.iter().map(|check| (check, cover_result(check)));
        for (check, result) in assertions.chain(covers) {
            table.row([proof.name, &check.name, result].map(str::to_owned));
        }
    }
    table
}

fn report(attempts: &[Attempt], Arguments { out, verbose, .. }: &Arguments) -> Reply {
    let mut table = Table::new(&["proof", "sizes", ">assertions", ">covers", ">seconds", "result"]);
    for attempt in attempts {
        table.row([
            attempt.proof.name.to_owned(),
            attempt.sizes.clone(),
            format!("{}/{}", attempt.proved(), attempt.findings.assertions.len()),
            format!("{}/{}", attempt.reached(), attempt.findings.covers.len()),
            format!("{:.1}", attempt.seconds),
            attempt.result(out).to_owned(),
        ]);
    }
    let proved: usize = attempts.iter().map(Attempt::proved).sum();
    let properties: usize = attempts.iter().map(|it| it.findings.assertions.len()).sum();
    let checks = if *verbose { format!("{}\n", every_check(attempts)) } else { String::new() };
    let text = format!("{checks}{table}\n{proved} of {properties} properties proved\n");
    let proofs: Vec<_> = attempts.iter().map(|attempt| attempt.json(out)).collect();
    let json = json!({ "proved": proved, "properties": properties, "proofs": proofs });

    let mut reply = Reply::new(text, json);
    for attempt in attempts {
        let name = attempt.proof.name;
        if let Some((kind, reason)) = attempt.problem(out) {
            reply.fail(Status::Failure, format!("{name}: {reason}"), json!({ "kind": kind }));
        }
        if let Some((path, example)) =
            attempt.waveform(out).zip(attempt.findings.counterexample.as_ref())
            && let Err(error) =
                fs::create_dir_all(out).and_then(|()| fs::write(&path, &example.waveform))
        {
            reply.refuse(&InputError::new(format!("cannot write {}: {error}", path.display())));
        }
    }
    reply
}
