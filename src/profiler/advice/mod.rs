//! What holds a launch back, and what to try, in plain words.
//!
//! A launch is limited either by a unit that has no time left ([`busy`]), or by something that its
//! warps wait for while the units stand idle ([`waits`]). This file chooses among those limits. If much
//! of the limiting work need not have been done, the [`waste`] is named instead.

mod blame;
mod busy;
mod waits;
mod waste;

use serde::Serialize;

use self::blame::Blame;
use super::summary::Summary;

/// A launch that spends this share of its cycles on starting and ending is too short to judge.
const TOO_SHORT: f64 = 0.5;
/// A unit is saturated if it is busy for this share of the remaining cycles.
const SATURATED: f64 = 0.75;
/// If none is, the longest wait is the bottleneck, provided that it takes this share of the cycles, or
/// half as many as the busiest unit.
const DECISIVE: f64 = 0.2;
/// Beside a unit that is this busy, a shorter wait would gain nothing.
const FULL: f64 = 0.9;
/// Besides the bottleneck, a unit is mentioned if it is this busy.
const BUSY: f64 = 0.5;
/// Besides the bottleneck, a wait is mentioned if it takes this share of the cycles.
const LONG: f64 = 0.15;

/// The key of a cause in JSON, and its name in a sentence.
type Cause = (&'static str, &'static str);

#[derive(Serialize)]
pub struct Advice {
    pub cause: &'static str,
    pub title: &'static str,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub message: String,
}

impl Advice {
    fn new((cause, title): Cause, blame: Option<Blame>, mut message: String) -> Self {
        let blame = blame.filter(Blame::has_line);
        if let Some(Blame { line, copy, .. }) = blame {
            let callers = copy.map(|it| format!(" ({})", it.name())).unwrap_or_default();
            message = format!("{}: {message}{callers}", line.place.name());
        }
        let (file, line) = blame.map(|it| (it.line.place.file.clone(), it.line.place.line)).unzip();
        Self { cause, title, file, line, message }
    }

    /// For a `finding` about the whole launch, of which one line has the largest part.
    fn mostly(cause: Cause, blame: Option<Blame>, finding: &str, remedy: &str) -> Self {
        let here = match blame {
            Some(it) if it.has_line() => ", most of all here",
            Some(_) => ", most of all in code that has no line, such as the maths library's",
            None => "",
        };
        Self::new(cause, blame, format!("{finding}{here}; {remedy}"))
    }
}

/// Something that may be the bottleneck.
struct Limit {
    advice: Advice,
    /// The share of the cycles in which its unit was busy; 0 for a wait.
    busy: f64,
    /// The share of the schedulers' time that was spent waiting for it.
    lost: f64,
    /// The waste that accounts for much of it.
    root: Option<Cause>,
}

/// The place of the first limit with the greatest `key`.
fn greatest(limits: &[Limit], key: fn(&Limit) -> f64) -> usize {
    (0..limits.len())
        .rev()
        .max_by(|&a, &b| key(&limits[a]).total_cmp(&key(&limits[b])))
        .unwrap_or(0)
}

/// Takes the bottleneck out of `limits`, of which the first is the launch's start and end.
fn take_bottleneck(limits: &mut Vec<Limit>) -> Limit {
    let (busiest, longest) = (greatest(limits, |it| it.busy), greatest(limits, |it| it.lost));
    let (overhead, busy, lost) = (limits[0].lost, limits[busiest].busy, limits[longest].lost);
    limits.remove(match () {
        // DRAM goes on working while the launch ends, so a long end may be its fault.
        () if overhead >= TOO_SHORT && busy < SATURATED => 0,
        () if busy >= SATURATED * (1.0 - overhead) => busiest,
        () if lost >= DECISIVE.min(busy / 2.0) => longest,
        () => busiest,
    })
}

/// The bottleneck, then all waste, and then the lesser limits.
pub fn advise(launch: &Summary) -> Vec<Advice> {
    let mut limits = vec![waits::start_and_end(launch)];
    limits.extend(busy::limits(launch).into_iter().chain(waits::limits(launch)));
    let bottleneck = take_bottleneck(&mut limits);
    let has_slack = bottleneck.busy < FULL;
    limits.retain(|it| it.busy >= BUSY || it.lost >= LONG && (has_slack || it.busy > 0.0));
    limits.sort_by(|a, b| b.lost.total_cmp(&a.lost));

    let mut waste = waste::all(launch);
    let root = bottleneck.root.and_then(|(key, _)| waste.iter().position(|it| it.cause == key));
    let root = root.map(|place| waste.remove(place));
    let lesser = limits.into_iter().map(|it| it.advice);
    root.into_iter().chain([bottleneck.advice]).chain(waste).chain(lesser).collect()
}
