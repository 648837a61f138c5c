//! One thread of a campaign: runs a seed, and shrinks and saves it if it fails.

use std::path::PathBuf;

use heddle_hdl::Design;
use heddle_isa::Config;
use heddle_isa::control::Counter;
use heddle_runtime::InputError;
use heddle_runtime::hardware::RtlOptions;

use super::{Campaign, Elaborate, Finding, Results, SEEDS_PER_MACHINE};
use crate::coverage::{Coverage, Executed};
use crate::directed::Bench;
use crate::fuzz::{MAX_CYCLES, Trial, directed};
use crate::generate::random_config;
use crate::{ptx, shrink};

pub(super) struct Worker<'a> {
    campaign: &'a Campaign,
    elaborate: Elaborate<'a>,
    /// The machine of the last seed.
    built: Option<Built>,
}

struct Built {
    config: Config,
    design: Design,
    bench: Bench,
}

impl<'a> Worker<'a> {
    pub fn new(campaign: &'a Campaign, elaborate: Elaborate<'a>) -> Self {
        Self { campaign, elaborate, built: None }
    }

    /// The results of one seed. A failure that ends the campaign calls `stop` before it is shrunk.
    pub fn run(&mut self, seed: u64, stop: &dyn Fn()) -> Result<Results, InputError> {
        let Campaign { settings, folder, keep_going, .. } = self.campaign;
        let config = settings.config.clone();
        let config = config.unwrap_or_else(|| random_config(seed / SEEDS_PER_MACHINE));
        let mut results = Results::new(settings);
        results.seeds.insert(seed..seed + 1);

        let failed = || {
            if !keep_going {
                stop();
            }
            folder.join(format!("{}seed-{seed}", if settings.ptx { "ptx-" } else { "" }))
        };
        let finding = match settings.ptx {
            true => compile(seed, &config, &mut results, &failed)?,
            false => self.simulate(seed, config, &mut results, &failed)?,
        };
        results.failures.extend(finding.map(|finding| (seed, finding)));
        Ok(results)
    }

    fn simulate(
        &mut self,
        seed: u64,
        config: Config,
        results: &mut Results,
        failed: &dyn Fn() -> PathBuf,
    ) -> Result<Option<Finding>, InputError> {
        let mut built = match self.built.take().filter(|built| built.config == config) {
            Some(built) => built,
            None => self.build(config).map_err(|error| {
                InputError::new(format!("the machine of seed {seed} cannot be built: {error}"))
            })?,
        };
        let trial = Trial::new(seed, &built.config);
        let code = &trial.case.kernel.code;
        let executed = Executed::new(code);
        let outcome =
            built.bench.rig.run_watched(&trial, MAX_CYCLES, Some(Box::new(executed.clone())));
        let beside = outcome.is_ok().then(|| directed::run(&mut built.bench, seed));
        results.coverage = Coverage::of(&built.config, &built.bench.rig.covers(), code, &executed);
        if let Some(Err(failure)) = beside {
            let folder = failed();
            let report = failure.save(&folder, &built.design, &built.config, seed)?;
            return Ok(Some(Finding {
                kind: "directed".into(),
                report,
                folder: folder.display().to_string(),
            }));
        }
        match outcome {
            Ok(report) => {
                let count = |counter| report.outcome.counters.get(counter).unwrap_or(0);
                results.warp_instructions = count(Counter::WarpInstructions);
                results.cycles = count(Counter::Cycles);
                self.built = Some(built);
                Ok(None)
            }
            // The rig is not kept, since what shrinking covers is not the campaign's to count.
            Err(failure) => {
                let folder = failed();
                let (trial, failure) = shrink::shrink(&mut built.bench.rig, trial, failure);
                let replacements = &self.campaign.replacements;
                let report =
                    shrink::save_replaced(&folder, &built.design, replacements, &trial, &failure)?;
                let kind = failure.symptom().name().to_owned();
                Ok(Some(Finding { kind, report, folder: folder.display().to_string() }))
            }
        }
    }

    fn build(&self, config: Config) -> Result<Built, InputError> {
        let design = (self.elaborate)(&config)?;
        let mut options = RtlOptions::default();
        options.covers = true;
        let bench = Bench::new(&design, &config, options);
        Ok(Built {
            bench: bench.map_err(|error| InputError::new(error.to_string()))?,
            design,
            config,
        })
    }
}

fn compile(
    seed: u64,
    config: &Config,
    results: &mut Results,
    failed: &dyn Fn() -> PathBuf,
) -> Result<Option<Finding>, InputError> {
    match ptx::check(seed, config) {
        Ok(instructions) => {
            results.warp_instructions = instructions;
            Ok(None)
        }
        Err(mut failure) => {
            let folder = failed();
            failure.shrink();
            let report = format!("{failure}\nthe job is {}", failure.save(&folder)?.display());
            Ok(Some(Finding {
                kind: "compiler".into(),
                report,
                folder: folder.display().to_string(),
            }))
        }
    }
}
