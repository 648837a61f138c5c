//! A kernel's instructions, gathered by the line of source that they came from.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use heddle_isa::abi::LINE_BYTES;
use heddle_runtime::read_text;
use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};

use crate::Report;
use crate::profile::{Profile, Stall, Tally, Traffic};

/// The only files whose lines are quoted, since PTX may name any file at all.
const SOURCE_TYPES: [&str; 10] = ["cu", "cuh", "c", "cc", "cpp", "h", "hpp", "py", "ptx", "hasm"];

/// A line of CUDA; or of PTX or assembly, for a kernel that names none.
#[derive(Serialize)]
pub struct Line {
    pub file: String,
    /// From 1, or 0 for instructions that come from no line.
    pub line: u32,
    /// Empty if the file was not found.
    pub text: String,
    pub pcs: Vec<u32>,
    #[serde(flatten, serialize_with = "serialize_tally")]
    pub tally: Tally,
    #[serde(skip)]
    pub path: Option<PathBuf>,
}

impl Line {
    /// Such as `kernel.cu:7`.
    pub fn place(&self) -> String {
        let name = self.file.rsplit(['/', '\\']).next().unwrap_or_default();
        if self.line == 0 { "(no line)".to_owned() } else { format!("{name}:{}", self.line) }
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
        "l1_hit_rate": l1_hit_rate(tally),
        "fetched_bytes": tally.l1_misses * LINE_BYTES as u64,
    })
}

fn serialize_tally<S: Serializer>(tally: &Tally, serializer: S) -> Result<S::Ok, S::Error> {
    tally_json(tally).serialize(serializer)
}

/// PTX names a file as its compiler saw it, which may have been in another folder.
fn find(file: &str, module: Option<&Path>) -> Option<PathBuf> {
    let (file, folder) = (Path::new(file), module.and_then(Path::parent)?);
    let candidates = [folder.join(file), file.to_owned(), folder.join(file.file_name()?)];
    let is_source = SOURCE_TYPES.contains(&file.extension()?.to_str()?.to_lowercase().as_str());
    candidates.into_iter().find(|path| is_source && path.is_file())
}

/// In the order of the files and their lines.
pub fn gather(launch: &Report, profile: &Profile) -> Vec<Line> {
    let pcs = 0..launch.kernel.code.len() as u32;
    let has_source = pcs.clone().any(|pc| launch.source_line(pc).is_some());
    let module = pcs.clone().find_map(|pc| launch.module_line(pc)).map(|(path, _)| path);
    let place = |pc| match has_source {
        true => launch.source_line(pc).map(|(file, line)| (file.to_owned(), line)),
        false => launch.module_line(pc).map(|(path, line)| (path.display().to_string(), line)),
    };
    let mut places = BTreeMap::<_, Vec<u32>>::new();
    for pc in pcs {
        places.entry(place(pc).filter(|it| it.1 > 0).unwrap_or_default()).or_default().push(pc);
    }

    let mut files = HashMap::new();
    let line = |((file, line), pcs): ((String, u32), Vec<u32>)| {
        let (path, lines): &(_, Vec<String>) = files.entry(file.clone()).or_insert_with(|| {
            let path = find(&file, module);
            let text = path.as_deref().and_then(|path| read_text(path).ok()).unwrap_or_default();
            (path, text.lines().map(str::to_owned).collect())
        });
        let text = lines.get((line as usize).wrapping_sub(1)).cloned().unwrap_or_default();
        let mut tally = Tally::default();
        pcs.iter()
            .filter_map(|&pc| profile.instructions.get(pc as usize))
            .for_each(|it| tally += it);
        Line { file, line, text, pcs, tally, path: path.clone() }
    };
    places.into_iter().map(line).collect()
}
