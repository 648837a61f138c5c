//! Follows nextpnr's log: how far it has come, what the part lacks, and whether to give up.

use std::ops::ControlFlow;

/// The router is given at least so many rounds to better its best.
const PATIENCE: u64 = 40;
/// The router always gets a little worse now and then. It counts as worse only with 1.5 times the work of its
/// best round, plus this much.
const NOISE: u64 = 100;

/// Pairs of a round and a number of connections. From that round on, a router that still has more connections
/// than that on paths that are too slow will not reach the clock rate.
const MOST_LATE: [(u64, u64); 2] = [(6, 5000), (300, 0)];

/// What the lines so far have said.
#[derive(Default)]
pub(super) struct RouterLog {
    /// A line for each resource that the part has too few of.
    pub shortages: String,
    pub hold_violations: u64,
    /// Whether the router was told to give up.
    pub stopped: bool,
    rounds: u64,
    /// The least work that the router has had left, and the round in which it did.
    best: Option<(u64, u64)>,
}

impl RouterLog {
    /// Reads a line, and tells `progress` of it. Breaks, with the reason, if routing has no hope.
    pub fn follow(&mut self, line: &str, progress: &mut dyn FnMut(&str)) -> ControlFlow<String> {
        let Some(line) = line.strip_prefix("Info:").map(str::trim) else {
            return ControlFlow::Continue(());
        };
        self.shortages.extend(shortage(line));
        if let Some((count, _)) = line.split_once(" Hold/min time violations") {
            self.hold_violations = count.parse().unwrap_or(1);
        }
        if let Some((left, what)) = work_left(line) {
            progress(&format!("nextpnr: routing, {left} {what}"));
            let late = figure(line, "tmgfail=").unwrap_or(0);
            let verdict = match MOST_LATE
                .iter()
                .any(|&(round, most)| self.rounds >= round && late > most)
            {
                true => ControlFlow::Break("the router could not reach the clock rate".to_owned()),
                false => self.judge(left, what),
            };
            self.stopped |= verdict.is_break();
            return verdict;
        }
        if let Some(round) = placing(line) {
            progress(&format!("nextpnr: {round}"));
        }
        ControlFlow::Continue(())
    }

    fn judge(&mut self, left: u64, what: &str) -> ControlFlow<String> {
        self.rounds += 1;
        let now = (left, self.rounds);
        let (least, round) = *self.best.insert(self.best.map_or(now, |best| best.min(now)));
        if self.rounds - round < PATIENCE.max(round) || left < least + least / 2 + NOISE {
            return ControlFlow::Continue(());
        }
        ControlFlow::Break(format!(
            "the router was getting worse, so it was stopped: it had {least} {what} in round {round}, \
             and {left} in round {}. The design's wires are too crowded for this part; try another \
             --seed, or a machine with fewer banks or lanes",
            self.rounds
        ))
    }
}

/// What a line such as `DP16KD: 300/ 208 144%` says that the part has too few of.
fn shortage(line: &str) -> Option<String> {
    let words: Vec<_> = line.split([' ', '\t', ':', '/']).filter(|word| !word.is_empty()).collect();
    let [resource, used, available, _] = words[..] else { return None };
    (used.parse::<u64>().ok()? > available.parse().ok()?).then(|| {
        format!(
            "the design does not fit: it needs {used} {resource}, and the part has {available}\n"
        )
    })
}

/// What either of nextpnr's routers has left to do after a round.
fn work_left(line: &str) -> Option<(u64, &'static str)> {
    match figure(line, "overused=") {
        Some(wires) => Some((wires, "wires overused")),
        None => Some((line.split('|').nth(3)?.trim().parse().ok()?, "arcs left")),
    }
}

fn figure(line: &str, key: &str) -> Option<u64> {
    line.split(' ').find_map(|word| word.strip_prefix(key))?.parse().ok()
}

fn placing(line: &str) -> Option<String> {
    let rest = line.strip_prefix("at iteration #").or_else(|| line.strip_prefix("iter="))?;
    let work = if rest.contains("temp =") { "refining the placement" } else { "placing" };
    Some(format!("{work}, round {}", rest.split([',', ':', ' ']).next()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Why a router with so many overused wires in each round is stopped.
    fn verdict(mut rounds: impl Iterator<Item = u64>) -> Option<String> {
        let mut log = RouterLog::default();
        let line =
            |wires| format!("Info:     iter=1 wires=9 overused={wires} overuse=9 archfail=NA");
        rounds.try_for_each(|wires| log.follow(&line(wires), &mut |_| {})).break_value()
    }

    #[test]
    fn a_router_is_stopped_once_it_has_long_been_getting_worse() {
        let reason = verdict((0..500).map(|round: u64| 500 + 10 * round.abs_diff(19))).unwrap();
        assert!(reason.contains("500 wires overused in round 20, and 900 in round 60"), "{reason}");
    }

    #[test]
    fn a_router_that_wavers_near_its_end_or_relapses_briefly_goes_on() {
        assert_eq!(verdict((0..1000).map(|round| 1 + round % 30)), None);
        assert_eq!(verdict([900, 500].into_iter().chain([5000; 30]).chain([400, 0])), None);
    }

    #[test]
    fn a_router_that_cannot_reach_the_clock_is_stopped_the_sooner_the_farther_it_is() {
        let rounds = |late: u64| {
            let mut log = RouterLog::default();
            let line =
                format!("Info:  iter=1 wires=9 overused=0 overuse=0 tmgfail={late} archfail=NA");
            let rounds =
                (0..1000).take_while(|_| log.follow(&line, &mut |_| {}).is_continue()).count();
            (rounds, log.stopped)
        };
        assert_eq!([9000, 3, 0].map(rounds), [(6, true), (300, true), (1000, false)]);
    }

    #[test]
    fn hold_violations_are_counted() {
        let mut log = RouterLog::default();
        let line = "Info: 12 Hold/min time violations (showing 10 worst paths):";
        assert!(log.follow(line, &mut |_| {}).is_continue());
        assert_eq!(log.hold_violations, 12);
    }
}
