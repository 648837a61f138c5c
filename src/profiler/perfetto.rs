//! The timeline in the Trace Event format, which Perfetto opens.
//!
//! A launch is a process and a warp slot a thread. A cycle is written as a microsecond. A slice is a
//! run of instructions from one line of source, and holds a slice for each long wait.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::summary::Summary;
use crate::profile::Passage;

/// Shorter waits are the pipeline's ordinary rhythm.
const LONG_WAIT: u64 = 16;

fn events(launch: &Summary, start: u64, write: &mut impl FnMut(Value)) {
    let pid = launch.launch;
    let name = format!("launch {pid}: {}", launch.demangled);
    write(json!({ "ph": "M", "pid": pid, "name": "process_name", "args": { "name": name } }));
    let places = launch.line_of_each_pc();
    let line = |passage: &Passage| places.get(passage.pc as usize).map(|&it| &launch.lines[it]);

    let mut warps = BTreeMap::<u8, Vec<&Passage>>::new();
    for passage in &launch.profile.timeline {
        warps.entry(passage.warp).or_default().push(passage);
    }
    for (warp, passages) in warps {
        let (tid, args) = (u32::from(warp) + 1, json!({ "name": format!("warp slot {warp:02}") }));
        write(json!({ "ph": "M", "pid": pid, "tid": tid, "name": "thread_name", "args": args }));
        let mut slice = |name: String, from: u64, to: u64, args: Value| {
            let (ts, dur) = (start + from, to - from);
            write(
                json!({ "ph": "X", "pid": pid, "tid": tid, "name": name, "ts": ts, "dur": dur, "args": args }),
            );
        };
        let key = |passage: &Passage| (places.get(passage.pc as usize), passage.mask);
        for run in passages.chunk_by(|a, b| key(a) == key(b) && b.due == a.issued + 1) {
            let (first, last) = (run[0], run[run.len() - 1]);
            let mask = format!("{:08x}", first.mask);
            let args = json!({ "pc": first.pc, "instructions": run.len(), "lanes": mask });
            let name = line(first).map(|line| line.place.name()).unwrap_or_default();
            slice(name, first.due, last.issued + 1, args);
            for passage in run.iter().filter(|it| it.issued - it.due >= LONG_WAIT) {
                let name = format!("stall: {}", passage.stall.name());
                slice(name, passage.due, passage.issued, json!({ "pc": passage.pc }));
            }
        }
    }
}

pub fn render(launches: &[Summary]) -> String {
    let (mut lines, mut start) = (Vec::new(), 0);
    for launch in launches {
        events(launch, start, &mut |event| lines.push(event.to_string()));
        start += launch.cycles;
    }
    format!("{{\"traceEvents\":[\n{}\n]}}\n", lines.join(",\n"))
}
