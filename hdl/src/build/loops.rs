//! Finds combinational loops, through any number of instances.

use rustc_hash::{FxHashMap, FxHashSet};

use super::context::Builder;
use crate::Error;
use crate::netlist::{NodeId, Op};

/// A draft, and a node in it.
type Place = (usize, NodeId);

#[derive(Clone, Copy, PartialEq)]
enum Visit {
    New,
    Open,
    Done,
}

/// Every loop passes through a forward, so the search starts from those.
pub(super) fn check(builder: &Builder) -> Result<(), Error> {
    let mut visits: Vec<_> =
        builder.drafts.iter().map(|it| vec![Visit::New; it.graph.len()]).collect();
    let drivers = builder.drafts.iter().enumerate().flat_map(|(index, draft)| {
        draft.forwards.iter().filter_map(move |forward| Some((index, forward.driver?.0)))
    });
    let mut followed = FxHashMap::default();
    for start in drivers {
        let mut path = vec![(start, 0)];
        while let Some((place, position)) = path.last_mut() {
            visits[place.0][place.1 as usize] = Visit::Open;
            let next = match twin_output(builder, *place) {
                Some((twin, port)) => {
                    let key = (builder.original(twin), port);
                    let inputs =
                        followed.entry(key).or_insert_with(|| inputs_followed(builder, key));
                    inputs
                        .get(*position)
                        .map(|&input| (twin, builder.drafts[twin].inputs[input].node))
                }
                None => source(builder, *place, *position),
            };
            let Some(next) = next else {
                visits[place.0][place.1 as usize] = Visit::Done;
                path.pop();
                continue;
            };
            *position += 1;
            match visits[next.0][next.1 as usize] {
                Visit::New => path.push((next, 0)),
                Visit::Done => {}
                Visit::Open => {
                    let places = path.iter().map(|&(place, _)| place);
                    return Err(describe(builder, places.skip_while(|&it| it != next).collect()));
                }
            }
        }
    }
    Ok(())
}

/// The twin and the port that a node comes out of, if it does.
fn twin_output(builder: &Builder, (index, node): Place) -> Option<(usize, usize)> {
    let Op::InstanceOutput { instance, port } = builder.drafts[index].graph[node].op else {
        return None;
    };
    let child = builder.drafts[index].children[instance as usize];
    builder.drafts[child].twin_of.map(|_| (child, port as usize))
}

/// The inputs of a draft that one of its outputs depends on within a cycle.
fn inputs_followed(builder: &Builder, (index, port): (usize, usize)) -> Vec<usize> {
    let mut pending = vec![(index, builder.drafts[index].outputs[port].node)];
    let (mut seen, mut inputs) = (FxHashSet::default(), Vec::new());
    while let Some(place) = pending.pop() {
        match (&builder.drafts[place.0].graph[place.1].op, twin_output(builder, place)) {
            _ if !seen.insert(place) => {}
            (&Op::Input(input), _) if place.0 == index => inputs.push(input as usize),
            (_, Some((twin, port))) => {
                let inner = inputs_followed(builder, (builder.original(twin), port));
                pending.extend(
                    inner.into_iter().map(|it| (twin, builder.drafts[twin].inputs[it].node)),
                );
            }
            _ => pending.extend((0..).map_while(|position| source(builder, place, position))),
        }
    }
    inputs
}

/// One of the values that a node depends on within a cycle.
fn source(builder: &Builder, (index, node): Place, position: usize) -> Option<Place> {
    let draft = &builder.drafts[index];
    let node = &draft.graph[node];
    match (&node.op, position) {
        (&Op::Forward(forward), 0) => Some((index, draft.forwards[forward as usize].driver?.0)),
        (&Op::Input(port), 0) => Some((draft.parent?.0, draft.connections[port as usize])),
        (&Op::InstanceOutput { instance, port }, 0) => {
            let child = draft.children[instance as usize];
            Some((child, builder.drafts[child].outputs[port as usize].node))
        }
        _ => Some((index, *node.operands.get(position)?)),
    }
}

fn describe(builder: &Builder, places: Vec<Place>) -> Error {
    let mut names = Vec::new();
    let mut line = None;
    for &(index, node) in places.iter().rev() {
        let draft = &builder.drafts[index];
        if let Op::Forward(forward) = draft.graph[node].op {
            line = draft.forwards[forward as usize].driver.map(|(_, line)| line);
        }
        let mut signals = draft.inputs.iter().chain(&draft.wires).chain(&draft.outputs);
        let signal = signals.find(|signal| signal.node == node);
        names.extend(signal.map(|signal| format!("{}.{}", builder.path(index), signal.name)));
    }
    names.push(names[0].clone());
    Error::Misuse {
        line: line.expect("a loop passes through a driven forward"),
        message: format!("combinational loop: {}; break it with a register", names.join(" -> ")),
    }
}
