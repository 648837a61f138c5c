//! A profile as one page that needs nothing else. Its script draws everything from one block of
//! JSON, and puts the user's text only into text nodes.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::lines::Line;
use super::sources::Place;
use super::summary::Summary;
use super::{legend, lines, text};
use crate::profile::{Passage, Stall};

const PAGE: &str = include_str!("page/page.html");
const STYLE: &str = include_str!("page/page.css");
const SCRIPTS: [&str; 4] = [
    include_str!("page/elements.js"),
    include_str!("page/summary.js"),
    include_str!("page/timeline.js"),
    include_str!("page/page.js"),
];

/// Columns of 32-bit numbers, deflated, in the order in which `timeline.js` reads them. Times are
/// differences, which are small and so take little room.
fn pack(timeline: &[Passage]) -> String {
    let mut sorted: Vec<_> = timeline.iter().collect();
    sorted.sort_by_key(|it| it.warp);
    let columns: [fn(&Passage, u64) -> u64; 9] = [
        |it, _| it.warp.into(),
        |it, _| it.pc.into(),
        |it, _| it.mask.into(),
        |it, _| it.stall as u64,
        |it, before| it.issued - before,
        |it, _| it.issued - it.due,
        |it, _| it.issued - it.decoded,
        |it, _| it.collected - it.issued,
        |it, _| it.completed - it.collected,
    ];
    let mut bytes = Vec::new();
    for column in columns {
        for warp in sorted.chunk_by(|a, b| a.warp == b.warp) {
            let before = [0].into_iter().chain(warp.iter().map(|it| it.issued));
            let numbers = warp.iter().zip(before).map(|(it, before)| column(it, before) as u32);
            bytes.extend(numbers.flat_map(u32::to_le_bytes));
        }
    }
    BASE64_STANDARD.encode(miniz_oxide::deflate::compress_to_vec_zlib(&bytes, 3))
}

/// For each copy of the line, the names of its callers.
fn callers(line: &Line) -> Value {
    let names = |callers: &[Place]| callers.iter().map(Place::name).collect::<Value>();
    line.inlined.iter().map(|copy| names(&copy.callers)).collect()
}

fn launch(launch: &Summary) -> Value {
    let code = launch.report.kernel.code.iter().zip(launch.line_of_each_pc()).enumerate();
    let code = code.map(|(pc, (word, line))| {
        let tally = launch.profile.instructions.get(pc).cloned().unwrap_or_default();
        json!({ "text": word.to_string(), "line": line, "tally": lines::tally_json(&tally) })
    });
    json!({
        "summary": launch,
        "heading": launch.heading(),
        "timeline_cycles": launch.timeline_cycles,
        "figures": text::figures(launch),
        "time": launch.stalls.0,
        "places": launch.lines.iter().map(|line| line.place.name()).collect::<Value>(),
        "callers": launch.lines.iter().map(callers).collect::<Value>(),
        "code": code.collect::<Value>(),
        "timeline": pack(&launch.profile.timeline),
        "truncated": launch.profile.truncated,
    })
}

pub fn render(title: &str, launches: &[Summary]) -> String {
    let data = json!({
        "title": title,
        "stalls": Stall::ALL.iter().map(|it| it.name()).collect::<Value>(),
        "legend": { "states": legend::STATES, "stages": legend::STAGES },
        "launches": launches.iter().map(launch).collect::<Value>(),
    });
    // Without a `<`, nothing in it can end its element. It goes in last, so it is never searched.
    let data = data.to_string().replace('<', "\\u003c");
    PAGE.replace("/*STYLE*/", STYLE)
        .replace("/*SCRIPT*/", &SCRIPTS.concat())
        .replace("/*DATA*/", &data)
}
