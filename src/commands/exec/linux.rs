//! Runs the program, and reports on it. Standard output is the program's alone.

use std::os::unix::process::ExitStatusExt;
use std::time::Instant;

use heddle_cudart::{Event, Program};
use heddle_gpu::{Choice, End, Error, InputError, RanOn, Report, Simulation};
use indicatif::HumanCount;
use serde_json::json;
use signal_hook::consts::SIGSEGV;
use signal_hook::low_level::signal_name;

use super::Arguments;
use super::status_line::StatusLine;
use crate::commands::engine::preset_of;
use crate::commands::profile_outputs::Subject;
use crate::commands::reply::{Reply, Status};
use crate::commands::results::{self, Results};
use crate::commands::{progress, signals};

/// Tells the user what happens as the program runs, and keeps what the reply needs.
struct Watcher {
    reply: Reply,
    unit: &'static str,
    /// Whether a kernel's fault is Heddle's failure too.
    is_strict: bool,
    status_line: StatusLine,
    count: usize,
    /// How many of those the golden model has stood in for.
    skipped: usize,
    /// Whether no process has died in the middle of a launch.
    is_whole: bool,
    /// Only if they are to be shown, since a program may make millions.
    launches: Option<Vec<Report>>,
    warnings: Vec<String>,
}

impl Watcher {
    fn hear(&mut self, event: Event) {
        if !matches!(event, Event::Progress(..)) {
            self.status_line.clear();
        }
        match event {
            Event::Progress(kernel, cycles) => self.status_line.show(|elapsed| {
                let (number, cycles, unit) = (self.count + 1, HumanCount(cycles), self.unit);
                format!(
                    "[heddle, {} s] launch {number}, {cycles} {unit}: {kernel}",
                    elapsed.as_secs()
                )
            }),
            Event::Warning(warning) => self.warn(warning),
            Event::Refused(reason) => {
                self.reply.fail(Status::BadInput, reason.clone(), json!({ "kind": "refused" }));
                self.reply.say_errors();
                self.warnings.push(reason);
            }
            Event::Launched(result) => {
                self.count += usize::from(!matches!(result, Err(Error::Input(_))));
                let report = result.map_or_else(|error| self.explain(error), |it| Some(*it));
                self.skipped +=
                    usize::from(report.as_ref().is_some_and(|it| it.ran_on == RanOn::StandIn));
                self.launches.iter_mut().for_each(|launches| launches.extend(report.clone()));
            }
        }
    }

    fn warn(&mut self, warning: String) {
        Reply::say(&format!("heddle: {warning}\n"));
        self.warnings.push(warning);
    }

    /// Gives the launch's report, if it has one.
    fn explain(&mut self, error: Error) -> Option<Report> {
        // A GPU would fault too, or drop the launch of a dead process, so the rest is the program's affair.
        match &error {
            Error::Stopped(report) if report.was_interrupted() && signals::received().is_none() => {
                self.is_whole = false;
                self.warn(format!("the process of launch {} has ended: {error}", self.count));
            }
            _ if self.is_strict => results::explain(&mut self.reply, &error, self.count),
            // The program prints this itself.
            Error::Stopped(report) if report.printed.has_failed() => {}
            Error::Stopped(report) if matches!(report.outcome.end, End::Fault(_)) => {
                self.warn(format!("launch {}: {error}", self.count));
            }
            _ => results::explain(&mut self.reply, &error, self.count),
        }
        self.reply.say_errors();
        if let Error::Stopped(report) = error { Some(*report) } else { None }
    }
}

pub fn run(arguments: &Arguments, json: bool) -> Result<Reply, InputError> {
    let Arguments { program: path, options, outputs, .. } = arguments;
    let started = Instant::now();
    let config = options.config(&options.machine)?;
    let sources = arguments.nvcc.iter().map(AsRef::as_ref);
    let inputs: Vec<_> = options.inputs().chain([&**path]).chain(sources).collect();
    outputs.prepare(&inputs)?;
    let mut simulation = options.simulation(None);
    let awaited = options.wave.prepare(&mut simulation, None, &inputs)?;
    simulation.profile = arguments.profile || outputs.files().next().is_some();
    let spinner = progress::spinner("building the GPU");
    let mut device = options.open(&simulation, config.as_ref(), awaited.as_ref(), u64::MAX)?;
    drop(spinner);
    arguments.fmad.fmad.inspect(|&fmad| device.set_fmad(fmad));
    let capability = Some(device.config().capability());
    let program = Program::prepare(path, &arguments.nvcc, arguments.fmad.fmad, capability)?;
    let build = started.elapsed();

    let shows_launches =
        options.counters || simulation.choice.as_ref().is_some_and(Choice::is_made);
    let mut watcher = Watcher {
        reply: Reply::new(String::new(), json!({})),
        unit: options.unit(),
        is_strict: simulation.sanitize,
        status_line: StatusLine::new(),
        count: 0,
        skipped: 0,
        is_whole: true,
        launches: (json || shows_launches || simulation.profile).then(Vec::new),
        warnings: Vec::new(),
    };
    signals::stop_first(device.stop());
    let listener = &mut |event: Event| watcher.hear(event);
    let ended = program.run(&arguments.args, json, &mut device, listener, signals::received)?;
    if !ended.used_cuda && ended.status.success() {
        watcher
            .warn("the program made no call to a shared CUDA runtime, or to the driver".to_owned());
    }
    if watcher.skipped > 0 && !shows_launches {
        let Watcher { skipped, count, .. } = watcher;
        watcher.warn(format!(
            "after `cudaProfilerStop`, {skipped} of the {count} launches ran on the golden model"
        ));
    }
    if let Some(signal) = signals::received() {
        let message = format!("interrupted by {}", signal_name(signal).unwrap_or("a signal"));
        watcher.reply.fail(Status::Failure, message, json!({ "kind": "interrupted" }));
    } else if let Some(signal) = ended.status.signal() {
        let hint = "; the host cannot use a pointer from `cudaMalloc`, if that is what it did";
        let hint = if signal == SIGSEGV { hint } else { "" };
        watcher.warn(format!("the program was ended by {}{hint}", ended.status));
    }

    let Watcher { mut reply, launches, warnings, is_whole, .. } = watcher;
    let is_whole = is_whole && !reply.has_failed() && ended.status.signal().is_none();
    let launches = launches.unwrap_or_default();
    let machine = config.map_or(preset_of(device.config()).to_owned(), |_| options.machine.name());
    let results = Results {
        launches: launches.iter().collect(),
        job: None,
        config: device.config(),
        machine: machine.clone(),
        simulation: &simulation,
        times: Some([build, started.elapsed() - build]),
    };
    reply.absorb(results.reply(options.counters), shows_launches);
    if simulation.profile {
        let timed = Vec::from_iter(
            (1..).zip(&launches).filter_map(|(number, it)| Some((number, it.on_engine()?))),
        );
        let profiled = timed
            .iter()
            .zip(Simulation::profiles(&device))
            .map(|((number, it), profile)| (*number, (it, profile)));
        let subject = Subject { path, machine: &machine, config: device.config() };
        reply.absorb(outputs.report(&subject, profiled, "profiles"), true);
    }
    options.close(device, is_whole, &mut reply)?;
    awaited.inspect(|awaited| awaited.write(&simulation, &mut reply));

    let status = ended.status.code().or(ended.status.signal().map(|signal| 128 + signal));
    let status = status.unwrap_or(Status::Failure as i32) as u8;
    reply.preface("", "exit_status", json!(status));
    reply.preface("", "stdout", json!(String::from_utf8_lossy(&ended.output)));
    reply.preface("", "warnings", json!(warnings));
    reply.stand_behind_program(status);
    Ok(reply)
}
