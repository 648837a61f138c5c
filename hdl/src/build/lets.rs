//! Turns the variables that held hardware into distinct names of a module's signals.
//!
//! | A variable `sum` that | Is called |
//! | --- | --- |
//! | is the only one | `sum` |
//! | is in a loop or a closure | `sum_0`, `sum_1` |
//! | shadows another, or is assigned again | `sum_v2` |
//! | is in `add`, when a port, a register or a caller has the name | `add_sum` |
//! | is in `add`, which is called several times | `add0_sum`, `add1_sum` |

use std::collections::hash_map::Entry;

use rustc_hash::{FxHashMap, FxHashSet};

use super::context::Builder;
use crate::names::{is_identifier, join};
use crate::netlist::{Definition, Function, NodeId, Note, Origin, Rank, ScopeId, Signal, Source};

/// What a variable held of one module, at one time.
pub(super) struct Let {
    pub variable: &'static str,
    pub function: &'static Function,
    pub call: Option<ScopeId>,
    /// The `Module` whose prefix the name takes, by its position in the builder.
    pub module: Option<usize>,
    pub origin: Origin,
    pub leaves: Vec<Leaf>,
}

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Leaf {
    /// What follows the variable's name.
    pub suffix: String,
    /// The suffix does not say which member of the tuple it is.
    pub is_in_tuple: bool,
    pub node: NodeId,
    pub labels: Option<u16>,
}

/// A `let`, and what tells it from the others of the same statement.
struct Request<'a> {
    given: &'a Let,
    prefix: &'a str,
    /// How often the statement ran before in the same call, if it ran to other effect there.
    turn: Option<usize>,
    /// Which of the function's calls it is, if the statement ran to other effect in another.
    call: Option<usize>,
}

fn requests<'a>(builder: &'a Builder, lets: &'a [Let]) -> Vec<Request<'a>> {
    let statement = |it: &Request<'a>| (it.given.origin.line, it.given.variable, it.prefix);
    let mut calls = FxHashMap::<_, FxHashMap<_, usize>>::default();
    let mut turns = FxHashMap::<_, usize>::default();
    let mut seen = FxHashSet::default();
    let mut effects = FxHashMap::<_, FxHashMap<_, usize>>::default();
    let mut requests = Vec::new();
    for given in lets {
        let prefix = given.module.map_or("", |module| &builder.scopes[module].1);
        let mut request = Request { given, prefix, turn: None, call: None };
        let (key, calls) = (statement(&request), calls.entry(given.function.name).or_default());
        let (next_call, turn) = (calls.len(), turns.entry((key, given.call)).or_default());
        request.call = Some(*calls.entry(given.call).or_insert(next_call));
        request.turn = Some(std::mem::replace(turn, *turn + 1));
        if seen.insert((key, &given.leaves)) {
            *effects.entry(key).or_default().entry(given.call).or_default() += 1;
            requests.push(request);
        }
    }
    for request in &mut requests {
        let effects = &effects[&statement(request)];
        request.turn.take_if(|_| effects[&request.given.call] == 1);
        request.call.take_if(|_| effects.len() == 1);
    }
    requests
}

/// Adds a wire for each leaf. The names that the definition has already stay as they are.
pub(super) fn name(
    builder: &Builder,
    lets: &[Let],
    definition: &mut Definition,
    source: &mut Source,
) {
    let depth = |it: &Let| it.call.map_or(0, |id| builder.provenance.scopes[id as usize].depth);
    let mut requests = requests(builder, lets);
    requests.sort_by_key(|request| depth(request.given));
    let outermost = requests.first().map_or(0, |request| depth(request.given));

    let mut taken: FxHashMap<String, NodeId> =
        definition.signals().map(|it| (it.name.clone(), it.node)).collect();
    let outputs: FxHashMap<String, usize> =
        definition.outputs.iter().map(|it| it.name.clone()).zip(0..).collect();
    // What each call settled on for a variable, and how many versions of that it has tried.
    let mut settled = FxHashMap::<_, (String, usize)>::default();
    for Request { given, prefix, turn, call } in requests {
        let fits = |stem: &str| {
            let node = |leaf: &Leaf| taken.get(&format!("{stem}{}", leaf.suffix));
            given.leaves.iter().all(|leaf| node(leaf).is_none_or(|&node| node == leaf.node))
        };
        let variable = turn.map_or(given.variable.into(), |it| format!("{}_{it}", given.variable));
        let plain = join(prefix, &variable);
        let (first, version) = settled.entry((given.call, plain.clone())).or_insert_with(|| {
            let function = Some(given.function.name).filter(|it| is_identifier(it));
            let function = function.unwrap_or("call");
            let stem = match call {
                Some(call) => join(prefix, &format!("{function}{call}_{variable}")),
                None if fits(&plain) || depth(given) == outermost => plain.clone(),
                None => join(prefix, &format!("{function}_{variable}")),
            };
            (stem, 1)
        });
        let mut stem = first.clone();
        while !fits(&stem) {
            *version += 1;
            stem = format!("{first}_v{version}");
        }
        for leaf in &given.leaves {
            let mut name = format!("{stem}{}", leaf.suffix);
            // Only the members of a tuple can still clash.
            let mut versions = 2..;
            while taken.get(&name).is_some_and(|&node| node != leaf.node) {
                name = format!("{stem}{}_v{}", leaf.suffix, versions.next().unwrap_or_default());
            }
            let is_altered = turn.is_some() || stem != plain || leaf.is_in_tuple;
            let is_indirect = !leaf.suffix.is_empty() || leaf.is_in_tuple;
            let rank = Rank { is_altered, is_indirect, depth: depth(given) };
            let note = Note { origin: given.origin, rank, call: given.call, ..Note::default() };
            if let Entry::Vacant(entry) = taken.entry(name.clone()) {
                entry.insert(leaf.node);
                let labels = leaf.labels.map(|index| builder.labels[usize::from(index)].clone());
                definition.wires.push(Signal { name, node: leaf.node, labels });
                source.wires.push(note);
            } else if let Some(port) = outputs.get(&name).map(|&port| &mut source.outputs[port]) {
                (port.origin.line, port.rank, port.call) = (note.origin.line, rank, note.call);
            }
        }
    }
}
