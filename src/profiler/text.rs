//! A profile for the terminal.

use indicatif::{BinaryBytes, HumanCount};

use super::lines::{self, Line};
use super::summary::{Named, Summary};
use crate::profile::Traffic;
use crate::table::Table;

/// The lines of most cycles. The JSON and the page have them all.
const MOST_LINES: usize = 10;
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

/// Each with its name.
pub fn figures(launch: &Summary) -> [(&'static str, String); 9] {
    let [allowed, achieved] = [launch.occupancy, launch.achieved_occupancy].map(percent);
    let [read, written] = [launch.dram_read_bytes, launch.dram_written_bytes].map(BinaryBytes);
    let limit = launch.report.occupancy.limit;
    [
        ("cycles", HumanCount(launch.cycles).to_string()),
        ("IPC", format!("{:.2}, where the lanes allow {:.2}", launch.ipc, launch.peak_ipc)),
        ("occupancy", format!("{achieved} achieved; {limit} would allow {allowed}")),
        ("active lanes", format!("{} of 32", decimal(launch.lanes_active))),
        ("unit use", shares(&launch.units, true)),
        ("shared memory", each_access(launch.shared_passes_per_access, "passes")),
        ("global memory", each_access(launch.requests_per_access, "requests")),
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
    slowest.sort_by_key(|it| (&it.file, it.line));
    for line @ Line { tally, text, .. } in slowest {
        let stall = lines::stalls().max_by(|&a, &b| tally.stalled(a).total_cmp(&tally.stalled(b)));
        let stall = stall.filter(|&it| tally.stalled(it) > 0.0);
        let [passes, requests] = [tally.shared, tally.global].map(Traffic::ratio).map(decimal);
        table.row([
            line.place(),
            percent(launch.share(tally.cycles())),
            or_dash(stall.map(|it| it.name().replace('_', " "))),
            decimal(lines::lanes_active(tally)),
            passes,
            requests,
            or_dash(lines::l1_hit_rate(tally).map(percent)),
            text.trim().replace(char::is_control, " ").chars().take(LONGEST_QUOTE).collect(),
        ]);
    }
    table
}

pub fn render(machine: &str, launches: &[Summary]) -> String {
    let render = |launch: &Summary| {
        let mut text = format!("launch {}: {}, on {machine}\n\n", launch.launch, launch.kernel);
        text.extend(figures(launch).map(|(name, figure)| format!("{name:<15}{figure}\n")));
        text += &format!("\n{}\n{}\n", stall_table(launch), line_table(launch));
        text.extend(launch.advice.iter().map(|advice| format!("{}\n", advice.message)));
        text
    };
    launches.iter().map(render).collect::<Vec<_>>().join("\n")
}
