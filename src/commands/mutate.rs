//! `heddle mutate`: plants faults in the RTL, and reports which of them the tests catch.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use heddle_gpu::InputError;
use heddle_gpu::table::Table;
use heddle_hdl::Mutation;
use heddle_verif::mutate::{Findings, Sample, Suite, Verdict};
use serde_json::{Value, json};

use super::machine::Machine;
use super::progress;
use super::reply::{Reply, Status};

#[derive(clap::Args)]
#[command(mut_arg("config", |config| config.help("The machine: a preset, such as tiny or fermi, or a TOML file [default: tiny]")))]
pub struct Arguments {
    /// How many faults to draw
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..))]
    count: u32,
    /// Seeds the draw
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Draw only from this module
    #[arg(long, value_name = "NAME")]
    module: Option<String>,
    /// Keep each verdict in this file, and skip the mutants that it holds already
    #[arg(long, value_name = "FILE")]
    journal: Option<PathBuf>,
    /// Judge only by what `heddle fuzz --seeds 0..200` runs
    #[arg(long)]
    fuzzer: bool,
    #[command(flatten)]
    machine: Machine,
}

pub fn run(arguments: &Arguments) -> Result<Reply, InputError> {
    let spinner = progress::spinner("testing the healthy design");
    let config = arguments.machine.or(Some(Path::new("tiny"))).config()?;
    Suite::check(&config)?;
    let design = heddle_gpu::design(&config)?;
    let sample = Sample {
        count: arguments.count as usize,
        seed: arguments.seed,
        module: arguments.module.clone(),
        journal: arguments.journal.clone(),
    };
    sample.check(&design)?;

    let suite = if arguments.fuzzer { Suite::of_the_fuzzer } else { Suite::new };
    let suite = match suite(&design, &config) {
        Ok(suite) => suite,
        Err(error) => {
            let mut reply = Reply::new(String::new(), json!({ "mutants": 0, "killed": 0 }));
            reply.fail(Status::Failure, error.to_string(), json!({ "kind": "unhealthy" }));
            return Ok(reply);
        }
    };
    let mut so_far = Counts::default();
    let findings = suite.sample(&sample, &mut |verdict, all| {
        so_far.add(verdict);
        spinner
            .set_message(format!("{} of {all} mutants, {} killed", so_far.mutants, so_far.killed));
    })?;
    Ok(reply(&findings))
}

#[derive(Clone, Copy, Default)]
struct Counts {
    mutants: usize,
    killed: usize,
    /// Those of the killed that reached a cycle limit.
    hung: usize,
    timing: usize,
    survived: usize,
}

impl Counts {
    fn add(&mut self, verdict: &Verdict) {
        self.mutants += 1;
        self.hung += usize::from(matches!(verdict, Verdict::Killed { hung: true, .. }));
        match verdict {
            Verdict::Killed { .. } => self.killed += 1,
            Verdict::Timing => self.timing += 1,
            _ => self.survived += 1,
        }
    }

    fn row(self, name: &str) -> impl Iterator<Item = String> {
        let counts = [self.mutants, self.killed, self.timing, self.survived];
        [name.to_owned()].into_iter().chain(counts.map(|count| count.to_string()))
    }

    fn json(self) -> Value {
        let Self { mutants, killed, hung, timing, survived } = self;
        json!({ "mutants": mutants, "killed": killed, "hung": hung, "timing": timing, "survived": survived })
    }
}

fn reply(Findings { faults, mutants, reused, stale, .. }: &Findings) -> Reply {
    let (mut all, mut modules) = (Counts::default(), BTreeMap::<&str, Counts>::new());
    let mut killers = BTreeMap::<&str, usize>::new();
    for (mutation, verdict) in mutants {
        all.add(verdict);
        modules.entry(&mutation.module).or_default().add(verdict);
        if let Verdict::Killed { test, .. } = verdict {
            *killers.entry(test).or_default() += 1;
        }
    }
    let mut left: Vec<_> =
        mutants.iter().filter(|it| !matches!(it.1, Verdict::Killed { .. })).collect();
    left.sort_by_key(|(mutation, _)| (&mutation.module, &mutation.signal));

    let mut table = Table::new(&["module", ">mutants", ">killed", ">timing", ">survived"]);
    modules.iter().for_each(|(name, counts)| table.row(counts.row(name)));
    table.row(all.row("all"));
    let mut text = table.to_string();
    for (kind, heading) in [
        (Verdict::Survived, "survived"),
        (Verdict::OutOfTime, "survived until their time ran out"),
        (Verdict::Timing, "changed only timing"),
    ] {
        let listed = left.iter().filter(|(_, verdict)| *verdict == kind);
        let lines: String = listed.map(|(mutation, _)| format!("  {mutation}\n")).collect();
        if !lines.is_empty() {
            write!(text, "\n{heading}:\n{lines}").expect("a string takes any text");
        }
    }
    let Counts { mutants, killed, hung, timing, .. } = all;
    let share = |of: usize| 100.0 * killed as f64 / of.max(1) as f64;
    text += &format!(
        "\nkilled {killed} of {mutants} mutants ({:.1}%), {hung} of them by a cycle limit; drawn \
         from {faults} faults\nwith the {timing} that changed only timing set aside: {:.1}%\n",
        share(mutants),
        share(mutants - timing),
    );
    if *reused > 0 {
        text += &format!("verdicts taken from the journal: {reused}\n");
    }
    if *stale > 0 {
        let why = "as they are of other hardware or another build of Heddle";
        text += &format!("verdicts in the journal that were not used, {why}: {stale}\n");
    }

    let module = |(name, counts): (&&str, &Counts)| {
        let mut json = counts.json();
        json["name"] = json!(name);
        json
    };
    let mut json = all.json();
    json["faults"] = json!(faults);
    (json["reused"], json["stale"]) = (json!(reused), json!(stale));
    json["killed_by"] = json!(killers);
    json["modules"] = modules.iter().map(module).collect();
    json["survivors"] = left.into_iter().map(survivor).collect();
    Reply::new(text, json)
}

fn survivor((mutation, verdict): &(Mutation, Verdict)) -> Value {
    let mut json = json!(verdict);
    json["fault"] = json!(mutation.to_string());
    json["module"] = json!(mutation.module);
    json["signal"] = json!(mutation.signal);
    json["file"] = json!(mutation.line.map(|line| line.file()));
    json["line"] = json!(mutation.line.map(|line| line.line()));
    json
}
