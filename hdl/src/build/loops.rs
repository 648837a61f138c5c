//! Finds combinational loops, through any number of instances.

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
    for start in drivers {
        let mut path = vec![(start, 0)];
        while let Some((place, position)) = path.last_mut() {
            visits[place.0][place.1 as usize] = Visit::Open;
            let Some(next) = source(builder, *place, *position) else {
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
