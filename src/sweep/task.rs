//! One piece of a sweep's work: a job to run on a machine, or hardware to synthesize.

use heddle_synth::{Sources, Target, in_temporary_folder, synthesize};
use heddle_verif::store::Key;

use super::folder::{ESTIMATED, LENT, Point};
use super::{Measured, Runnable, Sweep};
use crate::{Config, Device, EngineKind, Error, InputError, Job, RanOn, Report, Simulation};

pub enum Work<'a> {
    Run(&'a Runnable),
    Synthesize(Measured<'a>),
}

pub struct Task<'a> {
    pub key: Key,
    pub config: Config,
    pub work: Work<'a>,
}

impl Task<'_> {
    pub fn carry_out(&self, sweep: &Sweep) -> Result<Point, InputError> {
        let point = self.point(sweep)?;
        let is_empty = point.figures.is_empty() && matches!(&*point.result, "pass" | "done");
        Ok(if is_empty {
            Point::new("refused", "no launch was chosen, so none ran on the RTL".into(), [])
        } else {
            point
        })
    }

    fn point(&self, sweep: &Sweep) -> Result<Point, InputError> {
        match self.work {
            Work::Run(Runnable::Job(job)) => Ok(run(job, &self.config, sweep)),
            // Programs run one at a time, so each may have every thread.
            #[cfg(target_os = "linux")]
            Work::Run(Runnable::Program(program)) => {
                match open(&self.config, sweep, None, sweep.threads()) {
                    Ok(mut device) => program.run(&mut device),
                    Err(error) => Ok(Point::new("refused", error.to_string(), [])),
                }
            }
            Work::Synthesize(measured) => area(&sources(measured, &self.config)?),
        }
    }
}

/// The Verilog of the GPU or of one module, to be synthesized as a whole.
pub fn sources(measured: Measured, config: &Config) -> Result<Sources, InputError> {
    let mut sources = Sources::of(&measured(config)?);
    sources.units.clear();
    Ok(sources)
}

fn area(sources: &Sources) -> Result<Point, InputError> {
    let found = in_temporary_folder(|it| synthesize(sources, Target::Ecp5, it, &mut |_| {}));
    let cells = found?.cells;
    Ok(Point::new("done", String::new(), Target::Ecp5.figures(&cells)))
}

/// Each run has a new GPU, so that its cycles are those of `heddle run` or `exec`.
fn open(
    config: &Config,
    sweep: &Sweep,
    stress: Option<u64>,
    threads: usize,
) -> Result<Device, InputError> {
    let mut simulation = Simulation::new(EngineKind::Rtl);
    (simulation.stress, simulation.replacements) = (stress, sweep.replacements.to_vec());
    (simulation.choice, simulation.threads) = (Some(sweep.choice.clone()), threads);
    let mut device = simulation.open(config)?;
    device.set_max_cycles(sweep.max_cycles);
    Ok(device)
}

/// What a launch adds to its run's figures.
pub fn figures(launch: &Report) -> Vec<(&'static str, u64)> {
    let counts = launch.outcome.counters.iter().map(|(counter, count)| (counter.name(), count));
    match &launch.ran_on {
        RanOn::Engine => counts.chain([(LENT, launch.lent_bytes as u64)]).collect(),
        RanOn::Both(sample) => {
            let estimate =
                [(ESTIMATED, sample.estimated_cycles), ("estimated_spread", sample.spread)];
            counts.chain(estimate).chain([(LENT, launch.lent_bytes as u64)]).collect()
        }
        _ => Vec::new(),
    }
}

fn run(job: &Job, config: &Config, sweep: &Sweep) -> Point {
    let report = job
        .check(config)
        .and_then(|()| job.run(&mut open(config, sweep, job.stress(), 1)?, &mut |_| {}));
    let report = match report {
        Ok(report) => report,
        Err(error) => return Point::new("refused", error.to_string(), []),
    };
    let wrong = report.comparisons().find(|it| !it.passed());
    let (result, message) = match (&report.failure, wrong) {
        (Some(Error::Input(error)), _) => ("refused", error.to_string()),
        (Some(failure), _) => ("stopped", failure.to_string()),
        (None, Some(wrong)) => ("wrong", wrong.to_string()),
        (None, None) if report.comparisons().next().is_none() => ("done", String::new()),
        (None, None) => ("pass", String::new()),
    };
    Point::new(result, message, report.started().flat_map(figures))
}
