//! The figures of one launch. Its fields are the keys of the JSON.

use heddle_isa::abi::LINE_BYTES;
use heddle_isa::field::{self, Product};
use heddle_isa::{Instruction, Opcode, Unit, WARP_SIZE, tensor};
use serde::{Serialize, Serializer};
use serde_json::json;

use super::advice::{self, Advice};
use super::lines::{self, Line};
use super::units::{self, Lanes, Memory};
use crate::names::demangled;
use crate::profile::{Profile, Tally};
use crate::{Config, Counter, Report};

/// Numbers by name, in order.
pub struct Named<T>(pub Vec<(&'static str, T)>);

impl<T: Serialize> Serialize for Named<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

#[derive(Serialize)]
pub struct Roofline {
    /// A multiply-add counts two. FP64 counts as FP32 does.
    pub flop: u64,
    pub peak_flop_per_cycle: f64,
    pub peak_bytes_per_cycle: f64,
    /// The tensor units' peak with FP16, if the machine has them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peak_tensor_flop_per_cycle: Option<f64>,
}

#[derive(Serialize)]
pub struct Summary<'a> {
    pub launch: u32,
    pub kernel: &'a str,
    pub demangled: String,
    pub cycles: u64,
    pub warp_instructions: u64,
    pub ipc: f64,
    /// For this launch's mix of instructions.
    pub peak_ipc: f64,
    pub occupancy: f64,
    pub achieved_occupancy: f64,
    pub lanes_active: Option<f64>,
    /// They add up to `cycles`.
    pub stalls: Named<u64>,
    /// The share of each unit's time that it was at work.
    pub units: Named<f64>,
    pub shared_passes_per_access: Option<f64>,
    pub requests_per_access: Option<f64>,
    pub atomics: u64,
    pub hit_rates: Named<f64>,
    /// What shared memory lent to the L1.
    pub lent_bytes: usize,
    pub dram_read_bytes: u64,
    pub dram_written_bytes: u64,
    pub roofline: Roofline,
    pub lines: Vec<Line>,
    /// The first is the bottleneck.
    #[serde(flatten, serialize_with = "serialize_advice")]
    pub advice: Vec<Advice>,
    /// How many launches it is the sum of. The timeline is that of the one with its number, and has so many cycles.
    #[serde(skip)]
    pub launches: usize,
    #[serde(skip)]
    pub timeline_cycles: u64,
    #[serde(skip)]
    pub report: &'a Report,
    #[serde(skip)]
    pub profile: &'a Profile,
    #[serde(skip)]
    pub config: &'a Config,
    #[serde(skip)]
    pub total: Tally,
}

fn serialize_advice<S: Serializer>(advice: &[Advice], serializer: S) -> Result<S::Ok, S::Error> {
    json!({ "bottleneck": advice.first(), "advice": advice }).serialize(serializer)
}

/// Whole numbers near `parts` that add up to their rounded sum.
fn round_together(parts: impl Iterator<Item = (&'static str, f64)>) -> Named<u64> {
    let mut sum = 0.0;
    let round = |(name, part)| {
        let before = f64::round(sum);
        sum += part;
        (name, (f64::round(sum) - before) as u64)
    };
    Named(parts.map(round).collect())
}

/// The sum over a launch's instructions.
fn sum(report: &Report, profile: &Profile, each: impl Fn(Instruction, &Tally) -> f64) -> f64 {
    let instructions = report.kernel.code.iter().zip(&profile.instructions);
    instructions.fold(0.0, |sum, (&word, tally)| sum + each(word, tally))
}

/// The flop of one dot product that has so many words.
fn dot_flop(product: Product, words: usize) -> u64 {
    if product.signs().is_some() { 0 } else { (2 * words * product.factors()) as u64 }
}

/// For each thread that executes an instruction.
fn flop(word: Instruction) -> u64 {
    match word.opcode() {
        Some(Opcode::Ffma | Opcode::Dfma) => 2,
        Some(Opcode::Fadd | Opcode::Fmul | Opcode::Dadd | Opcode::Dmul) => 1,
        Some(Opcode::Mma) => {
            let words = tensor::DEPTH >> usize::from(word.get(field::SHORT));
            dot_flop(word.get(field::PRODUCT), words) * (tensor::SUMS / WARP_SIZE) as u64
        }
        _ => 0,
    }
}

impl<'a> Summary<'a> {
    pub fn new(launch: u32, report: &'a Report, profile: &'a Profile, config: &'a Config) -> Self {
        let count = |counter| report.outcome.counters.get(counter).unwrap_or(0);
        let mut total = Tally::default();
        profile.instructions.iter().for_each(|it| total += it);
        let lost = lines::stalls().map(|stall| (stall.name(), total.stalled(stall)));
        let uses = [("issuing", total.issuing)].into_iter().chain(lost);
        let stalls = round_together(uses.chain([("no_warp", profile.empty)]));
        let cycles: u64 = stalls.0.iter().map(|(_, cycles)| cycles).sum();
        let per_cycle = |amount: f64| amount / cycles.max(1) as f64;

        let dram_read_bytes = count(Counter::MemoryReads) * LINE_BYTES as u64;
        let dram_written_bytes = count(Counter::MemoryWrites) * 4 * config.banks as u64;
        let lanes = Lanes::ALL.into_iter().filter(|it| it.is_listed(config)).map(|it| {
            (it.name(), sum(report, profile, |word, tally| it.cycles(config, word, tally)))
        });
        let memory =
            |it: Memory| sum(report, profile, |word, tally| it.cycles(config, word, tally));
        let at_work = lanes.chain([
            ("load_store", Memory::ALL.map(memory).iter().sum()),
            ("atomic", memory(Memory::Atomics)),
            ("texture", memory(Memory::Textures)),
            ("dram", units::dram_cycles(config, dram_read_bytes, dram_written_bytes)),
        ]);
        let units = at_work.map(|(name, cycles)| (name, per_cycle(cycles).min(1.0))).collect();
        let collector =
            sum(report, profile, |word, tally| units::collector_cycles(config, word, tally));
        let narrow = Lanes::NARROW
            .map(|it| sum(report, profile, |word, tally| it.cycles(config, word, tally)));
        let tensor = sum(report, profile, |word, tally| Lanes::Tensor.cycles(config, word, tally));
        // Only a launch that was stopped has issued more than it had time for.
        let arithmetic = collector.max(narrow.iter().sum()).max(tensor).min(cycles as f64);
        let peak_ipc = units::schedulers(config).min(total.issues as f64 / arithmetic);

        let rate = |hits, misses| {
            let all = count(hits) + count(misses);
            (all > 0).then(|| count(hits) as f64 / all as f64)
        };
        let hit_rates = [
            ("l1", lines::l1_hit_rate(&total)),
            ("l2", rate(Counter::L2Hits, Counter::L2Misses)),
            ("texture", rate(Counter::TextureHits, Counter::TextureMisses)),
        ];
        let lanes = (config.sms * config.partitions * config.lanes) as f64;
        let dots = units::schedulers(config) * config.lanes_of(Unit::Tensor) as f64;
        let all_flop = sum(report, profile, |word, it| (flop(word) * it.executed) as f64);
        let slots = (config.sms * config.warps) as f64;
        let mut summary = Self {
            launch,
            kernel: &report.kernel.name,
            demangled: demangled(&report.kernel.name),
            cycles,
            warp_instructions: total.issues,
            ipc: per_cycle(total.issues as f64),
            peak_ipc,
            occupancy: f64::from(report.occupancy.warps) / config.warps as f64,
            achieved_occupancy: per_cycle(count(Counter::WarpCycles) as f64) / slots,
            lanes_active: lines::lanes_active(&total),
            stalls,
            units: Named(units),
            shared_passes_per_access: total.shared.ratio(),
            requests_per_access: total.global.ratio(),
            atomics: total.atomics,
            lent_bytes: report.lent_bytes,
            hit_rates: Named(hit_rates.into_iter().filter_map(|it| Some((it.0, it.1?))).collect()),
            dram_read_bytes,
            dram_written_bytes,
            roofline: Roofline {
                flop: all_flop as u64,
                peak_flop_per_cycle: 2.0 * lanes,
                peak_bytes_per_cycle: config.memory_bytes_per_cycle(),
                peak_tensor_flop_per_cycle: (dots > 0.0)
                    .then_some(dots * dot_flop(Product::F16, tensor::DEPTH) as f64),
            },
            lines: lines::gather(report, profile),
            advice: Vec::new(),
            launches: 1,
            timeline_cycles: cycles,
            report,
            profile,
            config,
            total,
        };
        summary.advice = advice::advise(&summary);
        summary
    }

    /// What it is the figures of.
    pub fn heading(&self) -> String {
        let Self { launch, launches, demangled, report, .. } = self;
        let part = if report.sample().is_some() { " (only the sampled blocks)" } else { "" };
        match launches {
            1 => format!("launch {launch}: {demangled}{part}"),
            _ => format!(
                "{launches} launches of {demangled}{part}, of which launch {launch} is the longest"
            ),
        }
    }

    /// So many cycles, as a share of the launch's.
    pub fn share(&self, cycles: f64) -> f64 {
        cycles / self.cycles.max(1) as f64
    }

    /// The sum of what `each` gives for the instructions.
    pub fn sum(&self, each: impl Fn(Instruction, &Tally) -> f64) -> f64 {
        sum(self.report, self.profile, each)
    }

    /// The cycles that `each` gives for the instructions, as a share of the launch's.
    pub fn share_of(&self, each: impl Fn(Instruction, &Tally) -> f64) -> f64 {
        self.share(self.sum(each))
    }

    pub fn count(&self, counter: Counter) -> u64 {
        self.report.outcome.counters.get(counter).unwrap_or(0)
    }

    /// For each pc, the place of its line in `lines`.
    pub fn line_of_each_pc(&self) -> Vec<usize> {
        let mut places = vec![0; self.report.kernel.code.len()];
        for (place, line) in self.lines.iter().enumerate() {
            line.pcs.iter().for_each(|&pc| places[pc as usize] = place);
        }
        places
    }
}
