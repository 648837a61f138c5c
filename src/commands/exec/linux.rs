//! Runs the program, and reports on it. Standard output is the program's alone.

use std::os::unix::process::ExitStatusExt;
use std::time::Instant;

use heddle_cudart::{Event, Program};
use heddle_gpu::{End, Error, InputError, Report, Simulation};
use indicatif::{HumanCount, ProgressBar};
use serde_json::json;

use super::Arguments;
use crate::commands::engine::preset_of;
use crate::commands::profile::Subject;
use crate::commands::progress;
use crate::commands::reply::{Reply, Status};
use crate::commands::results::{self, Results};

const SIGSEGV: i32 = 11;

pub fn install_nvcc() -> Result<Reply, InputError> {
    let nvcc = heddle_cudart::nvcc::install()?;
    let text = format!("nvcc is at {}, where Heddle finds it\n", nvcc.display());
    Ok(Reply::new(text, json!({ "nvcc": nvcc.to_string_lossy() })))
}

/// Tells the user what happens as the program runs, and keeps what the reply needs.
struct Watcher {
    reply: Reply,
    unit: &'static str,
    /// Whether a kernel's fault is Heddle's failure too.
    is_strict: bool,
    spinner: Option<ProgressBar>,
    count: usize,
    /// Only if they are to be shown, since a program may make millions.
    launches: Option<Vec<Report>>,
    warnings: Vec<String>,
}

impl Watcher {
    fn hear(&mut self, event: Event) {
        match event {
            Event::Progress(kernel, cycles) => {
                let (number, cycles, unit) = (self.count + 1, HumanCount(cycles), self.unit);
                let spinner = self.spinner.get_or_insert_with(|| progress::spinner(""));
                spinner.set_message(format!("launch {number}, {cycles} {unit}: {kernel}"));
            }
            Event::Warning(warning) => self.warn(warning),
            Event::Launched(result) => {
                self.spinner = None;
                self.count += usize::from(!matches!(result, Err(Error::Input(_))));
                let report = result.map_or_else(|error| self.explain(error), |it| Some(*it));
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
        // A GPU would fault too, so what follows is the program's affair.
        match &error {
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
    simulation.wave = options.wave.prepare(None, &inputs)?;
    simulation.profile = arguments.profile || outputs.files().next().is_some();
    let mut device = options.open(&simulation, config.as_ref())?;
    arguments.fmad.fmad.inspect(|&fmad| device.set_fmad(fmad));
    let program = Program::prepare(path, &arguments.nvcc, arguments.fmad.fmad)?;
    let build = started.elapsed();

    let mut watcher = Watcher {
        reply: Reply::new(String::new(), json!({})),
        unit: options.unit(),
        is_strict: simulation.sanitize,
        spinner: None,
        count: 0,
        launches: (json || options.counters || simulation.profile).then(Vec::new),
        warnings: Vec::new(),
    };
    let ended = program.run(&arguments.args, json, &mut device, &mut |it| watcher.hear(it))?;
    if !ended.used_cuda && ended.status.success() {
        watcher.warn("the program made no call to a shared CUDA runtime".to_owned());
    }
    if let Some(signal) = ended.status.signal() {
        let hint = "; the host cannot use a pointer from `cudaMalloc`, if that is what it did";
        let hint = if signal == SIGSEGV { hint } else { "" };
        watcher.warn(format!("the program was ended by {}{hint}", ended.status));
    }

    let Watcher { mut reply, launches, warnings, .. } = watcher;
    let launches = launches.unwrap_or_default();
    let machine = config.map_or(preset_of(device.config()).to_owned(), |_| options.machine.name());
    let results = Results {
        launches: launches.iter().collect(),
        job: None,
        config: device.config(),
        machine: machine.clone(),
        simulation: &simulation,
        build,
        simulate: started.elapsed() - build,
    };
    reply.absorb(results.reply(options.counters), options.counters);
    if simulation.profile {
        let profiled = (1..).zip(launches.iter().zip(Simulation::profiles(&device)));
        let subject = Subject { path, machine: &machine, config: device.config() };
        reply.absorb(outputs.report(&subject, profiled, "profiles"), true);
    }
    options.close(device, &mut reply)?;

    let status = ended.status.code().or(ended.status.signal().map(|signal| 128 + signal));
    let status = status.unwrap_or(Status::Failure as i32) as u8;
    reply.preface("", "exit_status", json!(status));
    reply.preface("", "stdout", json!(String::from_utf8_lossy(&ended.output)));
    reply.preface("", "warnings", json!(warnings));
    reply.stand_behind_program(status);
    Ok(reply)
}
