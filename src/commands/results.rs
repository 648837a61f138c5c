//! What `run` and `exec` print: a row for each launch, the buffers, and what went wrong.

use std::borrow::Cow;
use std::time::Duration;

use heddle_gpu::profiler::MOST_LISTED;
use heddle_gpu::table::Table;
use heddle_gpu::{
    BufferReport, Comparison, Config, End, EngineError, Error, JobReport, RanOn, Report, Simulation,
};
use serde_json::{Value, json};

use super::reply::{Reply, Status};
use super::row::{Row, by_kernel};

/// The launches of a job or a program, and how they were run.
pub struct Results<'a> {
    pub launches: Vec<&'a Report>,
    pub job: Option<&'a JobReport>,
    pub config: &'a Config,
    pub machine: String,
    pub simulation: &'a Simulation,
    /// How long the machine took to build, and to run. None under the debugger, where the user sets the pace.
    pub times: Option<[Duration; 2]>,
}

impl Results<'_> {
    pub fn reply(&self, show_counters: bool) -> Reply {
        let rows = self.rows();
        let mut json = json!({
            "engine": self.simulation.engine.name(),
            "lockstep": self.simulation.lockstep,
            "config": self.config,
            "build_seconds": self.times.map(|[build, _]| build.as_secs_f64()),
            "simulate_seconds": self.times.map(|[_, run]| run.as_secs_f64()),
            "launches": rows.iter().map(Row::json).collect::<Value>(),
            "kernels": by_kernel(&rows).iter().map(Row::sum_json).collect::<Value>(),
        });
        if let Some(job) = self.job {
            json["buffers"] = job.buffers.iter().map(buffer_json).collect();
        }
        let mut reply = Reply::new(self.text(&rows, show_counters), json);
        self.job.inspect(|job| add_failures(&mut reply, job));
        reply
    }

    fn comparisons(&self) -> impl Iterator<Item = &Comparison> {
        self.job.into_iter().flat_map(JobReport::comparisons)
    }

    fn rows(&self) -> Vec<Row<'_>> {
        let row = |(index, launch)| {
            let Report { outcome, .. }: &Report = launch;
            let result = match outcome.end {
                End::Fault(_) => "fault",
                End::CycleLimit(_) => early_end(launch),
                _ if self.comparisons().any(|each| each.suspects.contains(&index)) => "wrong",
                _ if self.comparisons().next().is_some() => "pass",
                End::Completed => "done",
            };
            let engine = match launch.ran_on {
                RanOn::Engine => self.simulation.engine.name(),
                RanOn::StandIn => "golden",
                _ => "sampled",
            };
            Row {
                number: index + 1,
                launch: Cow::Borrowed(launch),
                engine,
                result,
                sms: self.config.sms as f64,
                warp_slots: self.config.warps as f64,
            }
        };
        self.launches.iter().copied().enumerate().map(row).collect()
    }

    fn text(&self, rows: &[Row], show_counters: bool) -> String {
        let lockstep = if self.simulation.lockstep { " in lockstep" } else { "" };
        let seconds = self.times.map(|times| times.map(|it| it.as_secs_f64()));
        let times =
            seconds.map(|[build, run]| format!(": built in {build:.1} s, ran in {run:.1} s"));
        let engine = self.simulation.engine.name();
        let mut text =
            format!("{} on {engine}{lockstep}{}\n", self.machine, times.unwrap_or_default());
        for comparison in self.comparisons().filter(|each| each.passed()) {
            text += &format!("{comparison}\n");
        }
        let mut jobs = self.launches.iter().filter_map(|launch| launch.job.as_ref());
        if let Some(first) = jobs.next() {
            let others =
                Some(jobs.count()).filter(|&it| it > 0).map(|count| format!(" and {count} more"));
            text += &format!("captured {}{}\n", first.display(), others.unwrap_or_default());
        }
        if !rows.is_empty() && self.launches.iter().all(|launch| !launch.is_chosen) {
            text += "no launch was chosen; check the kernel's name and the number to skip against these\n";
        }
        let sums = (rows.len() > MOST_LISTED).then(|| by_kernel(rows));
        let is_mixed = rows.iter().any(|row| row.engine != engine);
        let first = if sums.is_some() { ">launches" } else { ">#" };
        let headings = [
            first,
            "kernel",
            ">cycles",
            ">instructions",
            ">IPC",
            ">registers",
            ">occupancy",
            ">achieved",
            "result",
        ];
        let mut table =
            Table::new(&Vec::from_iter(headings.into_iter().chain(is_mixed.then_some("engine"))));
        for row in sums.as_deref().unwrap_or(rows) {
            table.row(row.cells().into_iter().chain(is_mixed.then(|| row.engine.to_owned())));
            let which = match (&sums, row.number) {
                (None, number) => format!("launch {number}"),
                (Some(_), 1) => "1 launch".to_owned(),
                (Some(_), count) => format!("{count} launches"),
            };
            text.extend(
                show_counters.then(|| format!("\n{}", row.sampled().counter_table(&which))),
            );
        }
        if rows.is_empty() { text } else { format!("{text}\n{table}") }
    }
}

fn buffer_json(BufferReport { name, array, comparison, .. }: &BufferReport) -> Value {
    json!({
        "name": name,
        "type": array.element_type().name(),
        "shape": array.shape(),
        "wrong": comparison.as_ref().map(|comparison| comparison.wrong),
    })
}

/// Puts what a job's kernels printed before the rest.
pub fn add_printed(reply: &mut Reply, report: &JobReport) {
    let mut text = String::new();
    for Report { kernel, printed, .. } in report.started() {
        text += &String::from_utf8_lossy(&printed.output);
        if printed.is_cut_short {
            text += &format!("(kernel `{}` printed more than its buffer holds)\n", kernel.name);
        }
    }
    reply.preface(&text, "printed", json!(text));
}

/// Adds what stopped a job, and each buffer that is wrong.
pub fn add_failures(reply: &mut Reply, report: &JobReport) {
    if let Some(failure) = &report.failure {
        explain(reply, failure, report.launches.len() + 1);
    }
    for comparison in report.comparisons().filter(|each| !each.passed()) {
        let details = json!({ "kind": "wrong_result", "buffer": comparison.buffer });
        reply.fail(Status::Failure, comparison.to_string(), details);
    }
}

/// Adds what stopped launch `number` to the reply.
pub fn explain(reply: &mut Reply, failure: &Error, number: usize) {
    let mut message = format!("launch {number}: {failure}");
    let mut details = match failure {
        Error::Input(error) => return reply.refuse(error),
        Error::Stopped(launch) => {
            if matches!(launch.outcome.end, End::CycleLimit(_)) && !launch.was_interrupted() {
                message += "\nif the kernel is only slow, raise the limit with --max-cycles";
            }
            stop_json(launch)
        }
        Error::Engine { error: EngineError::Host(_), .. } => {
            return reply.fail(Status::BadInput, message, json!({ "kind": "bad_input" }));
        }
        Error::Engine { error: EngineError::Mismatch { cycle, .. }, kernel, .. } => {
            json!({ "kind": "mismatch", "kernel": kernel, "cycle": cycle })
        }
        Error::Engine { error: EngineError::Hang { cycle, .. }, kernel, .. } => {
            json!({ "kind": "hang", "kernel": kernel, "cycle": cycle })
        }
        _ => json!({ "kind": "hardware_error" }),
    };
    details["launch"] = json!(number);
    reply.fail(Status::Failure, message, details);
}

fn early_end(launch: &Report) -> &'static str {
    if launch.was_interrupted() { "interrupted" } else { "cycle_limit" }
}

fn stop_json(launch: &Report) -> Value {
    let at = |pc: u32, mut object: Value| {
        let (module, source) = (launch.module_line(pc), launch.source_line(pc));
        object["pc"] = json!(pc);
        object["file"] = json!(module.map(|(path, _)| path.to_string_lossy()));
        object["line"] = json!(module.map(|(_, line)| line));
        object["source_file"] = json!(source.map(|(file, _)| file));
        object["source_line"] = json!(source.map(|(_, line)| line));
        object
    };
    let mut details = match &launch.outcome.end {
        End::Fault(fault) => {
            let thread = launch.shape.thread_index(fault.thread);
            let kind = fault.kind.name();
            let (block, address) = (fault.block, fault.address);
            at(
                fault.pc,
                json!({ "kind": kind, "block": block, "thread": thread, "address": address }),
            )
        }
        End::CycleLimit(warps) => {
            let warps = warps.iter().map(|warp| {
                let (block, index, state) = (warp.block, warp.index, warp.state.name());
                at(
                    warp.pc,
                    json!({ "block": block, "warp": index, "state": state, "mask": warp.mask }),
                )
            });
            json!({ "kind": early_end(launch), "warps": warps.collect::<Value>() })
        }
        End::Completed => json!({}),
    };
    details["kernel"] = json!(launch.kernel.name);
    details
}
