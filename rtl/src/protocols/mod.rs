//! What a replacement of each unit must keep to: the meanings of its ports, and rules that a monitor checks.
//!
//! A monitor is no part of the GPU. It is added beside a replaced unit for a simulation, and sees only the ports.

mod meanings;
mod monitor;

use heddle_hdl::{Design, Error, PortInfo};

use self::monitor::Monitor;
use crate::common::*;

/// The ports and the rules of one module.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Protocol {
    /// Each port beside the clock and reset, with what it means. Those of a bundle are together.
    pub ports: Vec<(PortInfo, String)>,
    /// What the monitor checks, in a sentence each.
    pub rules: Vec<String>,
    /// It has an input for each port that it looks at.
    pub monitor: Design,
}

impl Protocol {
    /// That of a design's top module, which must be one of Heddle's own.
    pub fn of(unit: &Design) -> Result<Self, Error> {
        let mut sentences = Vec::new();
        let monitor = elaborate("protocol", |m| {
            let monitor = Monitor::new(m, unit);
            rules(&monitor, unit.name());
            sentences = monitor.sentences();
        })?;
        let explain = |(port, docs): (PortInfo, Vec<&str>)| {
            let meaning = meanings::meaning(unit.name(), &port, &docs);
            (port, meaning)
        };
        Ok(Self {
            ports: unit.documented_ports().into_iter().map(explain).collect(),
            rules: sentences,
            monitor,
        })
    }
}

/// `design` with a monitor at each instance of these modules. `original` is the same GPU with nothing replaced.
pub fn monitored(design: &Design, original: &Design, modules: &[String]) -> Result<Design, Error> {
    let units = modules.iter().filter_map(|name| Some((name, original.extract(name)?)));
    units.into_iter().try_fold(design.clone(), |design, (name, unit)| {
        let Protocol { rules, monitor, .. } = Protocol::of(&unit)?;
        if rules.is_empty() { Ok(design) } else { design.watch(name, &monitor) }
    })
}

/// The streams whose offers may change before they are taken, by module.
const FICKLE: &[(&str, &str)] = &[("prefetcher", "prefetch")];

fn rules(monitor: &Monitor, unit: &str) {
    monitor.starts_silent(&["next_slot_valid"]);
    for stream in monitor.output_streams() {
        if !FICKLE.contains(&(unit, &stream)) {
            monitor.holds(&stream);
        }
    }
    let loads = || monitor.fires("request") & !monitor.port("request_write");
    match unit {
        "fma32" | "custom_lane" | "dot_product" => {
            let waiting = monitor.answers("`operands`", monitor.fires("operands"), "result");
            monitor.is_prompt(waiting, "result");
        }
        "integer_lane" => {
            let waiting = monitor.answers("`input`", monitor.fires("input"), "result");
            monitor.is_prompt(waiting, "result");
        }
        "shared_memory" => {
            // An atomic operation is answered before it is taken.
            let atomics =
                monitor.optional("request_atomic_valid").map(|it| it & monitor.begins("request"));
            let asked = loads() | atomics.unwrap_or(low());
            let waiting = monitor.answers("load or atomic operation", asked, "response");
            monitor.is_prompt(waiting, "response");
        }
        "l1_cache" => {
            let waiting = monitor.answers("load", loads(), "response");
            monitor.is_busy_while(waiting);
            monitor.has_distinct_ids("memory");
        }
        "texture_unit" => {
            monitor.answers("`request`", monitor.fires("request"), "response");
            monitor.has_distinct_ids("read");
        }
        "read_only_cache" => monitor.has_distinct_ids("read"),
        "register_file" => {
            monitor.grants("`reply_N_granted`", "read", |n| {
                monitor.port(&format!("reply_{n}_granted"))
            });
            monitor.grants("Bit N of `written`", "write", |n| monitor.port("written").bit(n));
        }
        "crossbar" => {
            monitor.grants("Bit N of `granted`", "request", |n| monitor.port("granted").bit(n))
        }
        _ => {}
    }
}
