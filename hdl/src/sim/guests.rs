//! Foreign modules, which another simulator runs while this one runs the rest.
//!
//! To the compiled design, a *guest*'s outputs are inputs, and its inputs are signals to watch. The two take turns
//! until no port changes, so a path may go in and out of a guest within one cycle.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::flatten::Place;
use super::hierarchy::{Hierarchy, InstanceId};
use super::islands::{Islands, Watched};
use crate::Design;
use crate::netlist::Op;

/// No path of a real design crosses between guests and the rest so often in one cycle.
const MOST_TURNS: usize = 200;
/// How many registers may lie between a guest's output and an assertion that is laid at its door.
const BLAMED_REGISTERS: usize = 1;

/// A running copy of a foreign module. It starts as it is after reset, with every input zero.
///
/// Its inputs and its outputs are numbered apart, each in the order of [`crate::ModuleInfo::ports`]. Values are
/// 64-bit words, the lowest first.
pub trait Guest: Send {
    /// Drives an input until it is set again.
    fn set(&mut self, input: usize, words: &[u64]);
    /// The value of an output, given the inputs as they are now.
    fn get(&mut self, output: usize, words: &mut [u64]);
    /// Runs one clock edge. An error says why the module has stopped.
    fn edge(&mut self, reset: bool) -> Result<(), String>;
    /// Starts afresh. A seed makes the state that has no reset random.
    fn power_up(&mut self, seed: Option<u64>);
    /// The dotted path and the width of each signal within it, for a waveform.
    fn signals(&self) -> Vec<(String, usize)>;
    /// Appends the value of one of those.
    fn read(&self, signal: usize, words: &mut Vec<u64>);
}

/// Starts a copy of the module that [`Design::replaced`] knows by this name.
pub type Host<'a> = &'a mut dyn FnMut(&str) -> Box<dyn Guest>;

struct Seated {
    guest: Box<dyn Guest>,
    instance: InstanceId,
    /// The module that it replaces, and the path of that instance.
    module: String,
    path: String,
    /// For each input, its place among the watched signals and the value that the guest has.
    inputs: Vec<(usize, Vec<u64>)>,
    outputs: Vec<usize>,
    /// Whether the rest of the design has yet to see its outputs.
    is_ahead: bool,
}

/// Every guest of a simulator.
pub(super) struct Guests {
    design: Design,
    seated: Vec<Seated>,
    words: Vec<u64>,
    /// Why one of them has stopped, until a step reports it.
    pub failure: Option<String>,
}

impl Guests {
    /// `watch` has a signal computed in every cycle, and gives its place among those that are.
    pub fn new(
        design: &Design,
        hierarchy: &Hierarchy,
        host: Host,
        mut watch: impl FnMut(Place) -> usize,
    ) -> Self {
        let mut seated = Vec::new();
        for module in design.replaced() {
            for path in design.instances_of(&module) {
                let shell = hierarchy.find(&path).expect("the design has this instance");
                let instance = hierarchy.instances[shell].children[0];
                let definition = hierarchy.definition(instance);
                let input = |node| {
                    (watch((instance, node)), vec![0; definition.node(node).width.div_ceil(64)])
                };
                let inputs = definition.inputs.iter().map(|it| it.node).map(input).collect();
                let outputs =
                    definition.outputs.iter().map(|it| watch((instance, it.node))).collect();
                let (guest, module) = (host(&module), module.clone());
                seated.push(Seated {
                    guest,
                    instance,
                    module,
                    path,
                    inputs,
                    outputs,
                    is_ahead: true,
                });
            }
        }
        Self { design: design.clone(), seated, words: Vec::new(), failure: None }
    }

    pub fn is_empty(&self) -> bool {
        self.seated.is_empty()
    }

    /// The number of the guest that stands in a foreign instance, and its signals.
    pub fn inside(&self, instance: InstanceId) -> (usize, Vec<(String, usize)>) {
        let number = self.seated.iter().position(|it| it.instance == instance);
        let number = number.expect("each foreign instance has a guest");
        (number, self.seated[number].guest.signals())
    }

    pub fn read(&self, guest: usize, signal: usize, words: &mut Vec<u64>) {
        self.seated[guest].guest.read(signal, words);
    }

    /// Copies outputs to the design, and says whether any has changed.
    pub fn take_outputs(&mut self, islands: &mut Islands, watched: &[Watched]) -> bool {
        let mut has_changed = false;
        for seated in self.seated.iter_mut().filter(|it| it.is_ahead) {
            seated.is_ahead = false;
            for (output, &signal) in seated.outputs.iter().enumerate() {
                self.words.resize(watched[signal].signal.limbs.len(), 0);
                seated.guest.get(output, &mut self.words);
                has_changed |= islands.drive(&watched[signal], &self.words);
            }
        }
        has_changed
    }

    /// Copies inputs from the design, which has settled, and then outputs back. Says whether the design needs
    /// another turn.
    pub fn take_turn(&mut self, turn: usize, islands: &mut Islands, watched: &[Watched]) -> bool {
        for seated in &mut self.seated {
            for (input, (signal, held)) in seated.inputs.iter_mut().enumerate() {
                let words = islands.read(&watched[*signal]);
                if !words.clone().eq(held.iter().copied()) {
                    held.iter_mut().zip(words).for_each(|(held, word)| *held = word);
                    seated.guest.set(input, held);
                    seated.is_ahead = true;
                }
            }
        }
        if let Some(restless) = self.seated.iter().find(|it| it.is_ahead && turn == MOST_TURNS) {
            let advice = "never settles: an output depends on an input that depends on it, in the same cycle";
            self.failure.get_or_insert(format!("{} {advice}", restless.name()));
            return false;
        }
        self.take_outputs(islands, watched)
    }

    pub fn edge(&mut self, reset: bool) {
        for seated in &mut self.seated {
            seated.is_ahead = true;
            if let Err(why) = seated.guest.edge(reset) {
                self.failure.get_or_insert(format!("{} has stopped: {why}", seated.name()));
            }
        }
    }

    pub fn power_up(&mut self, seed: Option<u64>) {
        self.failure = None;
        for (number, seated) in (0..).zip(&mut self.seated) {
            seated.guest.power_up(seed.map(|seed| seed ^ number << 20));
            seated.inputs.iter_mut().for_each(|(_, held)| held.fill(0));
            seated.is_ahead = true;
        }
    }

    /// Names the guests, and their outputs, that an instance's assertion looks at.
    pub fn blame(&self, instance: InstanceId, check: usize) -> Option<String> {
        let hierarchy = Hierarchy::of(&self.design);
        let mut pending =
            vec![((instance, hierarchy.definition(instance).checks[check].condition), 0)];
        let (mut seen, mut sources) = (FxHashSet::default(), BTreeSet::new());
        while let Some((place @ (instance, id), registers)) = pending.pop() {
            let definition = hierarchy.definition(instance);
            if !seen.insert((place, registers)) {
                continue;
            } else if definition.foreign.is_some() {
                sources.insert(place);
                continue;
            }
            let node = definition.node(id);
            let operands = node.operands.iter().map(|&operand| (instance, operand));
            pending.extend(operands.chain(hierarchy.through_port(place)).map(|it| (it, registers)));
            if let (Op::Register(index), ..BLAMED_REGISTERS) = (&node.op, registers) {
                let register = &definition.registers[*index as usize];
                pending.extend(
                    [register.next, register.enable].map(|id| ((instance, id), registers + 1)),
                );
            }
        }
        let seated =
            self.seated.iter().find(|it| sources.iter().any(|source| source.0 == it.instance))?;
        let outputs = hierarchy.definition(seated.instance).outputs.iter();
        let outputs = outputs.filter(|it| sources.contains(&(seated.instance, it.node)));
        let outputs = Vec::from_iter(outputs.map(|it| format!("`{}`", it.name))).join(", ");
        let is_own = hierarchy.instances[instance].prefix.starts_with(&format!("{}.", seated.path));
        Some(match is_own || seated.path.is_empty() {
            true => format!("{} breaks its protocol; look at {outputs}", seated.name()),
            false => format!("it depends on {outputs} of {}", seated.name()),
        })
    }
}

impl Seated {
    fn name(&self) -> String {
        match &*self.path {
            "" => format!("the replacement of `{}`", self.module),
            path => format!("the replacement of `{}` at `{path}`", self.module),
        }
    }
}
