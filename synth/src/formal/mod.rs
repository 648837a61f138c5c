//! Decides a design's assertions and covers for all inputs and all time.
//!
//! Yosys turns the exported Verilog into and-inverter graphs whose outputs are the checks. ABC's
//! `pdr` then finds, for an output, either an invariant that keeps it low or inputs that raise it.

mod model;
mod witness;

use std::time::Duration;

use heddle_hdl::Design;

use self::model::{ASSERTIONS, COVERS, Graph};
use crate::export::Scratch;
use crate::tool::Run;
use crate::{Error, Tool};

/// Whether an assertion can fail, or a cover can hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// No inputs make it happen, however long.
    Never,
    /// Some do.
    Reached,
    /// Time ran out, or the search ended at an assertion's failure.
    Undecided,
}

/// An assertion or a cover of one instance.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Check {
    /// The instances below the top and its own name, joined by dots.
    pub name: String,
    /// What was found.
    pub reach: Reach,
}

/// What [`model_check`] found, in order of name.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Findings {
    /// An assertion is proved if its failure is never reached.
    pub assertions: Vec<Check>,
    /// A cover that is never reached may mean that assertions hold only because nothing happens.
    pub covers: Vec<Check>,
    /// How the one assertion that was found to fail does so.
    pub counterexample: Option<Counterexample>,
}

/// A way in which an assertion fails. There may be shorter ones.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Counterexample {
    /// The cycle after reset in which it fails, counting from 0.
    pub cycle: usize,
    /// Every signal as VCD, from one cycle of reset until then.
    pub waveform: String,
}

impl Findings {
    /// Whether there are assertions, all are proved, and every cover is reached.
    pub fn hold(&self) -> bool {
        !self.assertions.is_empty()
            && self.assertions.iter().all(|check| check.reach == Reach::Never)
            && self.covers.iter().all(|check| check.reach == Reach::Reached)
    }
}

/// Checks `design` from one cycle of reset on, with any inputs, and with any values at first in
/// memories and unreset registers. The assertions get `limit`, and so do the covers.
pub fn model_check(design: &Design, limit: Duration) -> Result<Findings, Error> {
    check(design, limit, false)
}

/// The same with zeros there. That shows less, but lets the model checker treat a wide mask as a few bits.
pub fn model_check_from_zero(design: &Design, limit: Duration) -> Result<Findings, Error> {
    check(design, limit, true)
}

fn check(design: &Design, limit: Duration, starts_at_zero: bool) -> Result<Findings, Error> {
    Tool::Yosys.find().and(Tool::Abc.find())?;
    let scratch = Scratch::new(design)?;
    model::build(&scratch, design, starts_at_zero)?;
    let seconds = limit.as_secs().clamp(1, i32::MAX as u64);

    // A search that stops at the first failure gives no verdict if simplifying has settled every
    // output, so one step of a search for all goes first.
    let graph = Graph::read(&scratch, ASSERTIONS)?;
    let commands = format!("pdr -a -F 1; pdr -T {seconds}; write_cex -a {}", witness::INPUTS);
    let assertions = search(&scratch, &graph, &commands)?;
    let covers = Graph::read(&scratch, COVERS)?;
    if assertions.iter().any(|check| check.reach == Reach::Reached) {
        let covers = checks(&covers, std::iter::repeat(Reach::Undecided));
        let counterexample = Some(witness::replay(&scratch, &graph)?);
        return Ok(Findings { assertions, covers, counterexample });
    }
    let covers = search(&scratch, &covers, &format!("pdr -a -T {seconds}"))?;
    Ok(Findings { assertions, covers, counterexample: None })
}

fn checks(graph: &Graph, reaches: impl IntoIterator<Item = Reach>) -> Vec<Check> {
    let checks = graph.outputs.iter().cloned().zip(reaches);
    let mut checks: Vec<_> = checks.map(|(name, reach)| Check { name, reach }).collect();
    checks.sort_by(|one, other| one.name.cmp(&other.name));
    checks
}

fn search(scratch: &Scratch, graph: &Graph, commands: &str) -> Result<Vec<Check>, Error> {
    if graph.outputs.is_empty() {
        return Ok(Vec::new());
    }
    let script = format!("read_aiger {}.aig; scorr; dc2; {commands}", graph.name);
    let log = Tool::Abc.run(scratch.path(), ["-s", "-c", &script])?;
    let reaches = read_log(&log, graph.outputs.len()).ok_or_else(|| Tool::Abc.failed(&log))?;
    Ok(checks(graph, reaches))
}

/// What ABC says of each output, if it has searched at all. Its exit status tells nothing.
fn read_log(log: &str, outputs: usize) -> Option<Vec<Reach>> {
    let mut reaches = vec![Reach::Undecided; outputs];
    for line in log.lines() {
        let words: Vec<_> = line.split_whitespace().map(|it| it.trim_end_matches('.')).collect();
        match words[..] {
            ["Property", "proved", ..] => reaches.fill(Reach::Never),
            ["Proved", "output", output, ..] => {
                *reaches.get_mut(output.parse::<usize>().ok()?)? = Reach::Never;
            }
            ["Output", output, ..] if words.contains(&"asserted") => {
                *reaches.get_mut(output.parse::<usize>().ok()?)? = Reach::Reached;
            }
            _ => {}
        }
    }
    log.contains("Properties:").then_some(reaches)
}

#[cfg(test)]
mod tests;
