//! A launch, or all those of a kernel, as a row of a table and as JSON.

use std::borrow::Cow;
use std::collections::HashMap;

use heddle_gpu::names::demangled;
use heddle_gpu::table::Table;
use heddle_gpu::{Counter, Report};
use indicatif::HumanCount;
use serde_json::{Map, Value, json};

/// Ratios that show how well a kernel suits the machine.
const RATIOS: [(&str, Counter, Counter); 5] = [
    ("threads_per_instruction", Counter::ThreadInstructions, Counter::WarpInstructions),
    ("shared_passes_per_access", Counter::SharedPasses, Counter::SharedAccesses),
    ("load_requests_per_access", Counter::LoadRequests, Counter::LoadAccesses),
    ("store_requests_per_access", Counter::StoreRequests, Counter::StoreAccesses),
    ("l1_hit_rate", Counter::L1Hits, Counter::LoadRequests),
];

#[derive(Clone)]
pub struct Row<'a> {
    /// The launch's number, or how many launches the row sums.
    pub number: usize,
    pub launch: Cow<'a, Report>,
    /// The words for what ran it, and for its result.
    pub engine: &'static str,
    pub result: &'static str,
    pub sms: f64,
    pub warp_slots: f64,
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

    pub fn cells(&self) -> [String; 9] {
        let count = |counter| self.count(counter).map(|count| HumanCount(count).to_string());
        let percent = |share: f64| format!("{:.0}%", 100.0 * share);
        [
            Some(self.number.to_string()),
            Some(demangled(&self.launch.kernel.name)),
            count(Counter::Cycles).or(self.launch.estimate().map(|sample| {
                let spread = 100.0 * sample.spread as f64 / sample.estimated_cycles as f64;
                format!("about {} ± {spread:.0}%", HumanCount(sample.estimated_cycles))
            })),
            count(Counter::WarpInstructions),
            self.per_cycle(Counter::WarpInstructions).map(|ipc| format!("{ipc:.2}")),
            Some(self.launch.kernel.registers.to_string()),
            Some(percent(self.occupancy())),
            self.achieved_occupancy().map(percent),
            Some(self.result.replace('_', " ")),
        ]
        .map(|cell| cell.unwrap_or_else(|| "-".to_owned()))
    }

    /// Only its sample, if it has one.
    pub fn sampled(&self) -> Self {
        let own = self.launch.sample().and_then(|_| self.launch.on_engine());
        Self { launch: own.map_or_else(|| self.launch.clone(), Cow::Owned), ..self.clone() }
    }

    fn counters_json(&self) -> Map<String, Value> {
        let counts = self
            .launch
            .outcome
            .counters
            .iter()
            .map(|(counter, count)| (counter.name(), json!(count)));
        let ratios = self.ratios().map(|(name, ratio)| (name, json!(ratio)));
        counts.chain(ratios).map(|(name, value)| (name.to_owned(), value)).collect()
    }

    pub fn counter_table(&self, which: &str) -> Table {
        let part = self
            .launch
            .sample()
            .map(|it| format!(", in the {} sampled blocks", HumanCount(it.blocks)));
        let heading =
            format!("{which}: {}{}", demangled(&self.launch.kernel.name), part.unwrap_or_default());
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

    /// For a sum of launches.
    pub fn sum_json(&self) -> Value {
        let mut launch = self.json();
        let keys = [
            "kernel",
            "demangled",
            "engine",
            "result",
            "cycles",
            "estimated_cycles",
            "estimated_spread",
            "warp_instructions",
            "thread_instructions",
            "ipc",
            "counters",
        ];
        let kept = keys.into_iter().map(|key| (key, launch[key].take()));
        Value::from_iter(kept.chain([("launches", json!(self.number))]))
    }

    pub fn json(&self) -> Value {
        let (Report { kernel, shape, occupancy, job, .. }, sample) =
            (&*self.launch, self.launch.sample());
        json!({
            "kernel": kernel.name,
            "demangled": demangled(&kernel.name),
            "grid": shape.grid,
            "block": shape.block,
            "result": self.result,
            "engine": self.engine,
            "cycles": self.count(Counter::Cycles),
            "estimated_cycles": self.launch.estimate().map(|it| it.estimated_cycles),
            "estimated_spread": self.launch.estimate().map(|it| it.spread),
            "sampled_blocks": sample.map(|it| it.blocks),
            "sampled_counters": sample.map(|_| self.sampled().counters_json()),
            "job": job.as_ref().map(|path| path.to_string_lossy()),
            "warp_instructions": self.count(Counter::WarpInstructions),
            "thread_instructions": self.count(Counter::ThreadInstructions),
            "ipc": self.per_cycle(Counter::WarpInstructions),
            "registers": kernel.registers,
            "spill_bytes": kernel.spill_bytes,
            "occupancy": self.occupancy(),
            "occupancy_limit": occupancy.limit.key(),
            "achieved_occupancy": self.achieved_occupancy(),
            "lent_bytes": self.launch.lent_bytes,
            "counters": self.counters_json(),
        })
    }
}

/// A row for each kernel, engine and result, in the order of their first launches.
pub fn by_kernel<'a>(rows: &[Row<'a>]) -> Vec<Row<'a>> {
    let (mut sums, mut places) = (Vec::<Row>::new(), HashMap::new());
    for row in rows {
        let place =
            *places.entry((&row.launch.kernel.name, row.engine, row.result)).or_insert(sums.len());
        match sums.get_mut(place) {
            Some(sum) => {
                sum.launch.to_mut().include(&row.launch);
                sum.number += 1;
            }
            None => sums.push(Row { number: 1, ..row.clone() }),
        }
    }
    sums
}
