//! A profile for the terminal.

use indicatif::{BinaryBytes, HumanCount};

use super::lines::{self, Line};
use super::sources::Place;
use super::summary::{Named, Summary};
use crate::profile::{Tally, Traffic};
use crate::table::Table;

/// The lines of most cycles. The JSON and the page have them all.
const MOST_LINES: usize = 10;
/// The copies of an inlined line that are listed below it.
const MOST_COPIES: usize = 3;
const LONGEST_QUOTE: usize = 48;

pub fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

fn or_dash(figure: Option<String>) -> String {
    figure.unwrap_or_else(|| "-".to_owned())
}

fn decimal(figure: Option<f64>) -> String {
    or_dash(figure.map(|it| format!("{it:.1}")))
}

fn shares(Named(all): &Named<f64>, hide_zeros: bool) -> String {
    let each = all
        .iter()
        .filter(|it| it.1 > 0.0 || !hide_zeros)
        .map(|&(name, share)| format!("{name} {}", percent(share)));
    or_dash(each.reduce(|list, next| format!("{list}, {next}")))
}

fn each_access(ratio: Option<f64>, unit: &str) -> String {
    ratio.map_or("not used".to_owned(), |it| format!("{it:.1} {unit} an access"))
}

fn atomics(launch: &Summary) -> String {
    let Tally { atomics, shared_atomics, .. } = launch.total;
    let [shared, global] = [shared_atomics, atomics - shared_atomics].map(HumanCount);
    match atomics {
        0 => "not used".to_owned(),
        _ => format!("{global} in global memory, {shared} in shared"),
    }
}

fn l1_size(launch: &Summary) -> String {
    let [own, lent] = [launch.config.l1_bytes, launch.lent_bytes].map(|it| it as u64);
    match (own, lent) {
        (0, _) => "none".to_owned(),
        (_, 0) => BinaryBytes(own).to_string(),
        _ => format!(
            "{}, of which shared memory lent {}",
            BinaryBytes(own + lent),
            BinaryBytes(lent)
        ),
    }
}

/// Each with its name.
pub fn figures(launch: &Summary) -> [(&'static str, String); 11] {
    let [allowed, achieved] = [launch.occupancy, launch.achieved_occupancy].map(percent);
    let [read, written] = [launch.dram_read_bytes, launch.dram_written_bytes].map(BinaryBytes);
    let limit = launch.report.occupancy.limit;
    [
        ("cycles", HumanCount(launch.cycles).to_string()),
        (
            "IPC",
            format!("{:.2}, of at most {:.2} for these instructions", launch.ipc, launch.peak_ipc),
        ),
        ("occupancy", format!("{achieved} achieved; {limit} would allow {allowed}")),
        ("active lanes", format!("{} of 32", decimal(launch.lanes_active))),
        ("unit use", shares(&launch.units, true)),
        ("shared memory", each_access(launch.shared_passes_per_access, "passes")),
        ("global memory", each_access(launch.requests_per_access, "requests")),
        ("atomics", atomics(launch)),
        ("L1", l1_size(launch)),
        ("hit rates", shares(&launch.hit_rates, false)),
        ("DRAM", format!("{read} read, {written} written")),
    ]
}

fn stall_table(launch: &Summary) -> Table {
    let mut table = Table::new(&["schedulers' time", ">cycles", ">share", ""]);
    for &(name, cycles) in &launch.stalls.0 {
        let share = launch.share(cycles as f64);
        let bar = "#".repeat((40.0 * share).round() as usize);
        table.row([name.replace('_', " "), HumanCount(cycles).to_string(), percent(share), bar]);
    }
    table
}

fn line_table(launch: &Summary) -> Table {
    let mut table = Table::new(&[
        "line",
        ">cycles",
        "most stalled by",
        ">lanes",
        ">passes",
        ">requests",
        ">L1 hits",
        "source",
    ]);
    let mut slowest: Vec<&Line> = launch.lines.iter().filter(|it| it.tally.issues > 0).collect();
    slowest.sort_by(|a, b| b.tally.cycles().total_cmp(&a.tally.cycles()));
    slowest.truncate(MOST_LINES);
    slowest.sort_by_key(|it| (&it.place.file, it.place.line));
    for Line { place, tally, inlined, .. } in slowest {
        table.row(line_cells(launch, place.name(), place, Some(tally)));
        for copy in inlined.iter().filter(|it| it.tally.issues > 0).take(MOST_COPIES) {
            // A line's only copy has the line's own figures.
            let mut figures = Some(&copy.tally).filter(|it| it.issues != tally.issues);
            for (depth, caller) in (1..).zip(&copy.callers) {
                let name = format!("{}from {}", "  ".repeat(depth), caller.name());
                table.row(line_cells(launch, name, caller, figures.take()));
            }
        }
    }
    table
}

fn line_cells(launch: &Summary, name: String, place: &Place, tally: Option<&Tally>) -> Vec<String> {
    let figures = tally.map(|tally| {
        let stall = lines::stalls().max_by(|&a, &b| tally.stalled(a).total_cmp(&tally.stalled(b)));
        let stall = stall.filter(|&it| tally.stalled(it) > 0.0);
        let [passes, requests] = [tally.shared, tally.global].map(Traffic::ratio).map(decimal);
        [
            percent(launch.share(tally.cycles())),
            or_dash(stall.map(|it| it.name().replace('_', " "))),
            decimal(lines::lanes_active(tally)),
            passes,
            requests,
            or_dash(lines::l1_hit_rate(tally).map(percent)),
        ]
    });
    let quote =
        place.text.trim().replace(char::is_control, " ").chars().take(LONGEST_QUOTE).collect();
    [name].into_iter().chain(figures.unwrap_or_default()).chain([quote]).collect()
}

pub fn render(machine: &str, launches: &[Summary]) -> String {
    let render = |launch: &Summary| {
        let mut text = format!("{}, on {machine}\n\n", launch.heading());
        text.extend(figures(launch).map(|(name, figure)| format!("{name:<15}{figure}\n")));
        text += &format!("\n{}\n{}\n", stall_table(launch), line_table(launch));
        for (number, advice) in launch.advice.iter().enumerate() {
            match number {
                0 => text += &format!("bottleneck: {}\n", advice.title),
                1 => text += "also:\n",
                _ => {}
            }
            text += &format!("  {}\n", advice.message);
        }
        text
    };
    launches.iter().map(render).collect::<Vec<_>>().join("\n")
}
