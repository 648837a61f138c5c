//! One piece of a sweep's work: a job to run on a machine, or hardware to synthesize.

use heddle_synth::{Sources, Target, in_temporary_folder, synthesize};
use heddle_verif::store::Key;

use super::folder::{LENT, Point};
use super::{Measured, Sweep};
use crate::{Config, EngineKind, Error, InputError, Job, Simulation};

pub enum Work<'a> {
    Run(&'a Job),
    Synthesize(Measured<'a>),
}

pub struct Task<'a> {
    pub key: Key,
    pub config: Config,
    pub work: Work<'a>,
}

impl Task<'_> {
    pub fn carry_out(&self, sweep: &Sweep) -> Result<Point, InputError> {
        match self.work {
            Work::Run(job) => Ok(run(job, &self.config, sweep)),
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

fn run(job: &Job, config: &Config, sweep: &Sweep) -> Point {
    // Each run has a new GPU, so that its cycles are those of `heddle run`.
    let mut simulation = Simulation::new(EngineKind::Rtl);
    (simulation.stress, simulation.replacements) = (job.stress(), sweep.replacements.to_vec());
    let report = job.check(config).and_then(|()| {
        let mut device = simulation.open(config)?;
        device.set_max_cycles(sweep.max_cycles);
        job.run(&mut device, &mut |_| {})
    });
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
    let counts = report.started().flat_map(|launch| launch.outcome.counters.iter());
    let lent = report.started().map(|launch| (LENT, launch.lent_bytes as u64)).max();
    Point::new(result, message, counts.map(|(counter, count)| (counter.name(), count)).chain(lent))
}
