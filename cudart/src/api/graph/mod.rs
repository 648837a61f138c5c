//! Graphs: work and its order, kept to be submitted again and again.
//!
//! An executable graph is a copy of the one that it was made from, whose nodes remember their originals.

mod capture;
mod executable;
mod parameters;
mod shape;

use std::collections::{BTreeMap, BTreeSet, HashMap};

pub use self::capture::Capturing;
use super::pools::Held;
use super::queue::Ticket;
use super::work::Work;
use super::{Called, Code, Runtime, require};
use crate::host::Arguments;

/// What a node does.
#[derive(Clone)]
pub enum Action {
    Work(Work),
    /// Runs a graph, which the node owns.
    Child(u64),
    Wait(u64),
    Record(u64),
    Allocate(Held),
    Free(Held),
}

impl Action {
    /// Its `cudaGraphNodeType`.
    fn kind(&self) -> u32 {
        match self {
            Self::Work(Work::Launch(_)) => 0,
            Self::Work(Work::Copy(_)) => 1,
            Self::Work(Work::Fill(_)) => 2,
            Self::Work(Work::Function(_)) => 3,
            Self::Child(_) => 4,
            Self::Work(_) => 5,
            Self::Wait(_) => 6,
            Self::Record(_) => 7,
            Self::Allocate(_) => 10,
            Self::Free(_) => 11,
        }
    }
}

#[derive(Clone)]
struct Node {
    action: Action,
    after: Vec<u64>,
    is_enabled: bool,
}

#[derive(Clone, Default)]
struct Graph {
    /// By their handles, which is the order in which they were added.
    nodes: BTreeMap<u64, Node>,
    /// For a copy: the node that stands here for each of the original's, and of its children's.
    copies: HashMap<u64, u64>,
    /// Those that it was instantiated with, if it is executable.
    flags: Option<u64>,
    last_launch: Option<Ticket>,
}

impl Graph {
    fn edges(&self) -> impl Iterator<Item = (u64, u64)> {
        self.nodes.iter().flat_map(|(&to, node)| node.after.iter().map(move |&from| (from, to)))
    }

    /// Its nodes, each as early as it was added but after those that it waits for. None if they form a circle.
    fn order(&self) -> Option<Vec<u64>> {
        let mut awaited =
            HashMap::<_, _>::from_iter(self.nodes.iter().map(|(&it, node)| (it, node.after.len())));
        let mut ready = BTreeSet::from_iter(awaited.iter().filter(|it| *it.1 == 0).map(|it| *it.0));
        let (edges, mut order) = (BTreeSet::from_iter(self.edges()), Vec::new());
        while let Some(node) = ready.pop_first() {
            order.push(node);
            for &(_, follower) in edges.range((node, 0)..=(node, u64::MAX)) {
                let count = awaited.get_mut(&follower)?;
                *count -= 1;
                ready.extend((*count == 0).then_some(follower));
            }
        }
        (order.len() == self.nodes.len()).then_some(order)
    }
}

#[derive(Default)]
pub struct Graphs {
    graphs: HashMap<u64, Graph>,
    /// The graph of each node.
    owners: HashMap<u64, u64>,
    /// By the graphs that they add to.
    captures: BTreeMap<u64, capture::Capture>,
}

impl Runtime<'_, '_> {
    fn graph(&mut self, handle: u64) -> Called<&mut Graph> {
        self.context.graphs.graphs.get_mut(&handle).ok_or(Code::INVALID_VALUE)
    }

    fn owner(&self, node: u64) -> Called<u64> {
        self.context.graphs.owners.get(&node).copied().ok_or(Code::INVALID_VALUE)
    }

    fn node(&mut self, handle: u64) -> Called<&mut Node> {
        self.graph(self.owner(handle)?)?.nodes.get_mut(&handle).ok_or(Code::INVALID_VALUE)
    }

    fn new_graph(&mut self) -> u64 {
        let handle = self.new_handle();
        self.context.graphs.graphs.insert(handle, Graph::default());
        handle
    }

    /// Fails unless these are different nodes of a graph that can be changed.
    fn check_members(&mut self, graph: u64, nodes: &[u64]) -> Called {
        let graph = self.graph(graph)?;
        require(graph.flags.is_none() && nodes.iter().all(|node| graph.nodes.contains_key(node)))?;
        require(BTreeSet::from_iter(nodes).len() == nodes.len())
    }

    fn add_node(&mut self, graph: u64, action: Action, after: Vec<u64>) -> Called<u64> {
        let handle = self.new_handle();
        self.graph(graph)?.nodes.insert(handle, Node { action, after, is_enabled: true });
        self.context.graphs.owners.insert(handle, graph);
        Ok(handle)
    }

    fn copy_graph(&mut self, original: u64) -> Called<u64> {
        let (nodes, handle) = (self.graph(original)?.nodes.clone(), self.new_graph());
        let mut copies = HashMap::new();
        for (&node, Node { action, .. }) in &nodes {
            let action = match *action {
                Action::Child(child) => {
                    let child = self.copy_graph(child)?;
                    copies.extend(self.graph(child)?.copies.clone());
                    Action::Child(child)
                }
                _ => action.clone(),
            };
            copies.insert(node, self.add_node(handle, action, Vec::new())?);
        }
        for (node, Node { after, .. }) in nodes {
            self.node(copies[&node])?.after = after.iter().map(|earlier| copies[earlier]).collect();
        }
        self.graph(handle)?.copies = copies;
        Ok(handle)
    }

    /// Lets go of what an action owns.
    fn drop_action(&mut self, action: Action) {
        match action {
            Action::Child(child) => self.drop_graph(child),
            Action::Allocate(held) | Action::Free(held) => {
                drop(held);
                self.release_unheld();
            }
            _ => {}
        }
    }

    fn drop_graph(&mut self, handle: u64) {
        for (node, Node { action, .. }) in
            self.context.graphs.graphs.remove(&handle).unwrap_or_default().nodes
        {
            self.context.graphs.owners.remove(&node);
            self.drop_action(action);
        }
    }

    /// Whether a call has data for each edge among its arguments. Older forms lack that, and it changes nothing here.
    fn has_edge_data(&self, revision: u32, first_with_it: u32) -> bool {
        self.caller.version == 13 || revision >= first_with_it
    }

    /// The calls whose names begin with `cudaGraph` or `cuGraph`.
    pub(super) fn graph_call(&mut self, name: &str, revision: u32, arguments: Arguments) -> Called {
        let [a, b, c, ..] = arguments;
        match name {
            "Create" => {
                require(b as u32 == 0)?;
                let graph = self.new_graph();
                self.host.write_long(a, graph)
            }
            "Clone" => self.copy_graph(b).and_then(|graph| self.host.write_long(a, graph)),
            "NodeFindInClone" => {
                let node = *self.graph(c)?.copies.get(&b).ok_or(Code::INVALID_VALUE)?;
                self.owner(node).and_then(|_| self.host.write_long(a, node))
            }
            "Destroy" | "ExecDestroy" => {
                require(self.graph(a)?.flags.is_some() == (name != "Destroy"))?;
                if self.context.graphs.captures.contains_key(&a) {
                    return Err(Code::ILLEGAL_STATE);
                }
                self.drop_graph(a);
                Ok(())
            }
            _ => [Self::executable_call, Self::shape_call, Self::parameter_call]
                .into_iter()
                .map(|answer| answer(self, name, revision, arguments))
                .find(|result| *result != Err(Code::NO_SUCH_CALL))
                .unwrap_or(Err(Code::NO_SUCH_CALL)),
        }
    }
}
