//! The kinds of rule, each as assertions about a unit's ports and as a sentence.

use std::cell::RefCell;
use std::collections::HashMap;

use heddle_hdl::{Design, Direction, PortInfo};

use crate::common::*;

/// More requests than any unit can hold.
const MOST_WAITING: usize = 4095;
/// More cycles than a unit that needs no memory can take over a request.
const PATIENCE: usize = 10_000;

pub struct Monitor<'a> {
    m: &'a Module,
    ports: Vec<PortInfo>,
    has_reset: bool,
    /// The ports that have been looked at so far.
    inputs: RefCell<HashMap<String, Bits>>,
    sentences: RefCell<Vec<String>>,
}

impl<'a> Monitor<'a> {
    pub fn new(m: &'a Module, unit: &Design) -> Self {
        let (ports, has_reset) = (unit.ports(), unit.modules()[0].has_reset);
        Self { m, ports, has_reset, inputs: Default::default(), sentences: Default::default() }
    }

    pub fn sentences(self) -> Vec<String> {
        self.sentences.into_inner()
    }

    fn say(&self, sentence: String) {
        self.sentences.borrow_mut().push(sentence);
    }

    fn names(&self, direction: Direction) -> impl Iterator<Item = &str> + Clone {
        self.ports.iter().filter(move |it| it.direction == direction).map(|it| &*it.name)
    }

    pub fn optional(&self, name: &str) -> Option<Bits> {
        let port = self.ports.iter().find(|it| it.name == name)?;
        let input = || self.m.input(name, Bits::zero(port.width));
        Some(*self.inputs.borrow_mut().entry(name.to_owned()).or_insert_with(input))
    }

    pub fn port(&self, name: &str) -> Bits {
        self.optional(name).unwrap_or_else(|| panic!("a rule names `{name}`, which is no port"))
    }

    /// A value passes. One that has no `ready` cannot be refused.
    pub fn fires(&self, stream: &str) -> Bit {
        self.port(&format!("{stream}_valid"))
            & self.optional(&format!("{stream}_ready")).unwrap_or(high())
    }

    /// A value is offered for the first time.
    pub fn begins(&self, stream: &str) -> Bit {
        let valid = self.port(&format!("{stream}_valid"));
        valid & !self.m.delay(&format!("{stream}_goes_on"), valid & !self.fires(stream))
    }

    pub fn output_streams(&self) -> Vec<String> {
        let streams = self.names(Direction::Input).filter_map(|name| name.strip_suffix("_ready"));
        let is_offered =
            |stream: &&str| self.names(Direction::Output).any(|it| it == format!("{stream}_valid"));
        streams.filter(is_offered).map(str::to_owned).collect()
    }

    /// Finds state that lacks a reset. Only the outputs that are `excepted` may be valid with no cause.
    pub fn starts_silent(&self, excepted: &[&str]) {
        let all = |direction| {
            self.names(direction).filter(|it| it.ends_with("valid") && !excepted.contains(it))
        };
        // One within a bundle means nothing unless that bundle is valid.
        let is_inner = |name: &str| {
            all(Direction::Output)
                .any(|outer| outer != name && name.starts_with(outer.trim_end_matches("valid")))
        };
        let flags = |direction| all(direction).filter(|it| !is_inner(it));
        if !self.has_reset || flags(Direction::Output).next().is_none() {
            return;
        }
        let is_first = self.m.register("is_first", 1, 1);
        is_first.load(low());
        let is_asked = flags(Direction::Input).fold(low(), |any, name| any | self.port(name));
        for name in flags(Direction::Output) {
            let is_silent = (is_first.value() & !is_asked).implies(!self.port(name));
            self.m.assert(&format!("{name}_is_low_after_reset"), is_silent);
        }
        self.say(
            "In the first cycle after reset, no `valid` output is high unless a `valid` input is."
                .into(),
        );
    }

    pub fn holds(&self, stream: &str) {
        let [valid, ready] = ["valid", "ready"].map(|it| self.port(&format!("{stream}_{it}")));
        let is_part = |port: &&PortInfo| {
            port.direction == Direction::Output
                && format!("{}_", port.name).starts_with(&format!("{stream}_"))
        };
        // Beside a command to read, the rest of a request means nothing.
        let writes = self.optional(&format!("{stream}_command_write")).unwrap_or(high());
        let meaningful = |port: &PortInfo| {
            let is_command = port.name.starts_with(&format!("{stream}_command_"));
            let is_always = is_command || port.name == format!("{stream}_valid");
            self.port(&port.name).gate(writes | Bits::from(is_always))
        };
        let offer = Bits::pack(self.ports.iter().filter(is_part).map(meaningful));
        let was_refused = self.m.delay(&format!("{stream}_was_refused"), valid & !ready);
        let before = self.m.capture(&format!("{stream}_before"), valid, offer);
        self.m.assert(
            &format!("{stream}_stays_until_it_is_taken"),
            was_refused.implies(offer.eq(before)),
        );
        self.say(format!("Once `{stream}_valid` is high, all of `{stream}` stays as it is until `{stream}_ready` takes it."));
    }

    /// Gives whether an answer is owed.
    pub fn answers(&self, question: &str, asked: Bit, answer: &str) -> Bit {
        let waiting = self.m.register("waiting", count_width(MOST_WAITING), 0);
        let [up, down] = [asked, self.fires(answer)].map(|it| it.extend(count_width(MOST_WAITING)));
        waiting.load(waiting.value() + up - down);
        let is_offered = self.port(&format!("{answer}_valid"));
        self.m.assert(
            &format!("{answer}_was_asked_for"),
            is_offered.implies(waiting.value().any() | asked),
        );
        self.say(format!("There is at most one `{answer}` for each {question} that it is given."));
        waiting.value().any()
    }

    pub fn is_prompt(&self, is_owed: Bit, answer: &str) {
        let silent = self.m.register("silent", count_width(PATIENCE), 0);
        silent.load((silent.value() + 1).gate(is_owed & !self.port(&format!("{answer}_valid"))));
        self.m.assert(
            &format!("{answer}_comes_for_all_that_was_taken"),
            silent.value().lt(PATIENCE as u64),
        );
        self.say(format!("While it owes a `{answer}`, it offers one within {PATIENCE} cycles."));
    }

    pub fn is_busy_while(&self, is_owed: Bit) {
        self.m.assert("is_not_idle_while_it_owes_an_answer", is_owed.implies(!self.port("idle")));
        self.say("`idle` is low while it owes an answer.".into());
    }

    /// For a stream of reads, or of reads and writes, that `fill` answers.
    pub fn has_distinct_ids(&self, stream: &str) {
        let write = self.optional(&format!("{stream}_command_write"));
        let id =
            self.port(&format!("{stream}_{}id", if write.is_some() { "command_" } else { "" }));
        let (reads, ids) = (self.fires(stream) & !write.unwrap_or(low()), 1 << id.width());
        let ended = only(
            self.port("fill_valid") & self.port("fill_last"),
            self.port("fill_id").resize(id.width()),
            ids,
        );
        let in_use = self.m.register("ids_in_use", ids, 0);
        in_use.load(in_use.value() & !ended | only(reads, id, ids));
        self.m.assert("reads_with_a_free_id", reads.implies(!(in_use.value() & !ended).bit_at(id)));
        self.say(format!(
            "A read on `{stream}` never has the id of one whose last `fill` is still to come."
        ));
    }

    pub fn grants(&self, grant: &str, requests: &str, is_granted: impl Fn(usize) -> Bit) {
        for (n, asks) in
            (0..).map_while(|n| self.optional(&format!("{requests}_{n}_valid"))).enumerate()
        {
            self.m.assert(
                &format!("{requests}_{n}_is_granted_only_if_valid"),
                is_granted(n).implies(asks),
            );
        }
        self.say(format!("{grant} is high only while `{requests}_N_valid` is."));
    }
}
