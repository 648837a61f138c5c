//! What `run` and `exec` print: a row for each launch, the buffers, and what went wrong.

use std::time::Duration;

use heddle_gpu::names::demangled;
use heddle_gpu::table::Table;
use heddle_gpu::{
    BufferReport, Comparison, Config, Counter, End, EngineError, Error, JobReport, Report,
    Simulation,
};
use indicatif::HumanCount;
use serde_json::{Map, Value, json};

use super::reply::{Reply, Status};

/// Ratios that show how well a kernel suits the machine.
const RATIOS: [(&str, Counter, Counter); 5] = [
    ("threads_per_instruction", Counter::ThreadInstructions, Counter::WarpInstructions),
    ("shared_passes_per_access", Counter::SharedPasses, Counter::SharedAccesses),
    ("load_requests_per_access", Counter::LoadRequests, Counter::LoadAccesses),
    ("store_requests_per_access", Counter::StoreRequests, Counter::StoreAccesses),
    ("l1_hit_rate", Counter::L1Hits, Counter::LoadRequests),
];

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

/// A launch that has counters, and the word for its result.
struct Row<'a> {
    launch: &'a Report,
    result: &'static str,
    sms: f64,
    warp_slots: f64,
}

impl Row<'_> {
    fn count(&self, counter: Counter) -> Option<u64> {
        self.launch.outcome.counters.get(counter)
    }

    fn per_cycle(&self, counter: Counter) -> Option<f64> {
        self.launch.outcome.counters.ratio(counter, Counter::Cycles)
    }

    fn occupancy(&self) -> f64 {
        f64::from(self.launch.occupancy.warps) / self.warp_slots
    }

    fn achieved_occupancy(&self) -> Option<f64> {
        Some(self.per_cycle(Counter::WarpCycles)? / (self.sms * self.warp_slots))
    }

    fn ratios(&self) -> impl Iterator<Item = (&'static str, f64)> {
        let counters = &self.launch.outcome.counters;
        RATIOS
            .into_iter()
            .filter_map(|(name, above, below)| Some((name, counters.ratio(above, below)?)))
    }

    fn cells(&self, number: usize) -> [String; 9] {
        let count = |counter| self.count(counter).map(|count| HumanCount(count).to_string());
        let percent = |share: f64| format!("{:.0}%", 100.0 * share);
        [
            Some(number.to_string()),
            Some(demangled(&self.launch.kernel.name)),
            count(Counter::Cycles),
            count(Counter::WarpInstructions),
            self.per_cycle(Counter::WarpInstructions).map(|ipc| format!("{ipc:.2}")),
            Some(self.launch.kernel.registers.to_string()),
            Some(percent(self.occupancy())),
            self.achieved_occupancy().map(percent),
            Some(self.result.replace('_', " ")),
        ]
        .map(|cell| cell.unwrap_or_else(|| "-".to_owned()))
    }

    fn counter_table(&self, number: usize) -> Table {
        let heading = format!("launch {number}: {}", demangled(&self.launch.kernel.name));
        let mut table = Table::new(&[&heading, ">"]);
        for (counter, count) in self.launch.outcome.counters.iter() {
            table.row([format!("  {}", counter.name()), HumanCount(count).to_string()]);
        }
        table.row([
            "  lent_bytes".to_owned(),
            HumanCount(self.launch.lent_bytes as u64).to_string(),
        ]);
        for (name, ratio) in self.ratios() {
            table.row([format!("  {name}"), format!("{ratio:.2}")]);
        }
        table
    }

    fn json(&self) -> Value {
        let Report { kernel, shape, occupancy, outcome, .. } = self.launch;
        let counts = outcome.counters.iter().map(|(counter, count)| (counter.name(), json!(count)));
        let ratios = self.ratios().map(|(name, ratio)| (name, json!(ratio)));
        let counters: Map<_, _> =
            counts.chain(ratios).map(|(name, value)| (name.to_owned(), value)).collect();
        json!({
            "kernel": kernel.name,
            "demangled": demangled(&kernel.name),
            "grid": shape.grid,
            "block": shape.block,
            "result": self.result,
            "cycles": self.count(Counter::Cycles),
            "warp_instructions": self.count(Counter::WarpInstructions),
            "thread_instructions": self.count(Counter::ThreadInstructions),
            "ipc": self.per_cycle(Counter::WarpInstructions),
            "registers": kernel.registers,
            "spill_bytes": kernel.spill_bytes,
            "occupancy": self.occupancy(),
            "occupancy_limit": occupancy.limit.key(),
            "achieved_occupancy": self.achieved_occupancy(),
            "lent_bytes": self.launch.lent_bytes,
            "counters": counters,
        })
    }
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
            Row {
                launch,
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
        let mut table = Table::new(&[
            ">#",
            "kernel",
            ">cycles",
            ">instructions",
            ">IPC",
            ">registers",
            ">occupancy",
            ">achieved",
            "result",
        ]);
        for (number, row) in (1..).zip(rows) {
            table.row(row.cells(number));
            if show_counters {
                text += &format!("\n{}", row.counter_table(number));
            }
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
