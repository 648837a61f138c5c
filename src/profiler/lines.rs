//! A kernel's instructions, gathered by the line of source that they came from.

use std::collections::BTreeMap;

use heddle_isa::abi::LINE_BYTES;
use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};

use super::sources::{Place, Sources, is_toolkits};
use crate::Report;
use crate::profile::{Profile, Stall, Tally, Traffic};

/// A line, and all that its instructions did.
#[derive(Serialize)]
pub struct Line {
    #[serde(flatten)]
    pub place: Place,
    pub pcs: Vec<u32>,
    #[serde(flatten, serialize_with = "serialize_tally")]
    pub tally: Tally,
    /// For a line of an inlined function, its copies, with the one of most cycles first.
    pub inlined: Vec<Inlined>,
}

/// The copy of a line that one chain of calls reaches.
#[derive(Serialize)]
pub struct Inlined {
    /// The line that called its function, then the line that called that one's, and so on.
    pub callers: Vec<Place>,
    pub pcs: Vec<u32>,
    #[serde(flatten, serialize_with = "serialize_tally")]
    pub tally: Tally,
}

impl Inlined {
    /// Such as `called from blur.cuh:9, from kernel.cu:30`.
    pub fn name(&self) -> String {
        format!(
            "called from {}",
            Vec::from_iter(self.callers.iter().map(Place::name)).join(", from ")
        )
    }
}

pub fn lanes_active(tally: &Tally) -> Option<f64> {
    (tally.issues > 0).then(|| tally.threads as f64 / tally.issues as f64)
}

pub fn l1_hit_rate(tally: &Tally) -> Option<f64> {
    let requests = tally.l1_hits + tally.l1_merges + tally.l1_misses;
    (requests > 0).then(|| tally.l1_hits as f64 / requests as f64)
}

/// The reasons for which cycles are lost.
pub fn stalls() -> impl Iterator<Item = Stall> {
    Stall::ALL.iter().copied().filter(|&stall| stall != Stall::NotPicked)
}

pub fn tally_json(tally: &Tally) -> Value {
    let traffic = |it: Traffic| json!({ "accesses": it.accesses, "passes": it.passes });
    let stalls = stalls().map(|stall| (stall.name().to_owned(), json!(tally.stalled(stall))));
    json!({
        "cycles": tally.cycles(),
        "warp_instructions": tally.issues,
        "lanes_active": lanes_active(tally),
        "splits": tally.splits,
        "stalls": stalls.collect::<Map<_, _>>(),
        "shared": traffic(tally.shared),
        "global": traffic(tally.global),
        "local": traffic(tally.local),
        "constant": traffic(tally.constant),
        "atomics": tally.atomics,
        "awaited": tally.awaited,
        "l1_hit_rate": l1_hit_rate(tally),
        "fetched_bytes": tally.l1_misses * LINE_BYTES as u64,
    })
}

fn serialize_tally<S: Serializer>(tally: &Tally, serializer: S) -> Result<S::Ok, S::Error> {
    tally_json(tally).serialize(serializer)
}

/// An instruction's own line, and then its callers. The toolkit's functions, such as `atomicAdd`,
/// count as part of the line that called them.
fn users_chain(launch: &Report, pc: u32) -> Vec<(&str, u32)> {
    let chain = Vec::from_iter(launch.kernel.call_chain(pc).filter(|&(_, line)| line > 0));
    let kernels_file = chain.last().map(|&(file, _)| file);
    chain
        .into_iter()
        .filter(|&(file, _)| Some(file) == kernels_file || !is_toolkits(file))
        .collect()
}

/// In the order of the files and their lines.
pub fn gather(launch: &Report, profile: &Profile) -> Vec<Line> {
    let pcs = 0..launch.kernel.code.len() as u32;
    let has_source = pcs.clone().any(|pc| launch.source_line(pc).is_some());
    let module = pcs.clone().find_map(|pc| launch.module_line(pc)).map(|(path, _)| path);
    let module_name = module.map(|path| path.to_string_lossy()).unwrap_or_default();
    // For each line, and each chain of its callers, the pcs.
    let mut places = BTreeMap::<_, BTreeMap<_, Vec<u32>>>::new();
    for pc in pcs {
        let chain = match has_source {
            true => users_chain(launch, pc),
            false => Vec::from_iter(launch.module_line(pc).map(|(_, line)| (&*module_name, line))),
        };
        let (&own, callers) = chain.split_first().unwrap_or((&("", 0), &[]));
        places.entry(own).or_default().entry(callers.to_vec()).or_default().push(pc);
    }

    let sum = |pcs: &[u32]| {
        let mut tally = Tally::default();
        pcs.iter()
            .filter_map(|&pc| profile.instructions.get(pc as usize))
            .for_each(|it| tally += it);
        tally
    };
    let (mut sources, mut lines) = (Sources::new(module), Vec::new());
    for (own, copies) in places {
        let mut pcs = Vec::from_iter(copies.values().flatten().copied());
        pcs.sort_unstable();
        let copies = copies.into_iter().filter(|(callers, _)| !callers.is_empty());
        let mut inlined = Vec::from_iter(copies.map(|(callers, pcs)| Inlined {
            callers: callers.into_iter().map(|caller| sources.place(caller)).collect(),
            tally: sum(&pcs),
            pcs,
        }));
        inlined.sort_by(|a, b| b.tally.cycles().total_cmp(&a.tally.cycles()));
        lines.push(Line { place: sources.place(own), tally: sum(&pcs), pcs, inlined });
    }
    lines
}
