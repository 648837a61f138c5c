//! The tree of instances in a design, and which of them are lanes and parts.
//!
//! A *lane* is an instance of a module that is repeated. The simulator keeps a lane's work
//! together, so that one piece of machine code serves all of them. A *part* is a large lane of the top
//! module, and may have a thread to itself.

use super::flatten::Place;
use crate::Design;
use crate::netlist::{Definition, Op, Signal};

/// A smaller module is cheaper to inline than to call.
const SMALLEST_LANE: usize = 48;
/// In nodes, with those of the instances inside.
const SMALLEST_PART: usize = 1000;

pub(crate) type InstanceId = usize;

pub(crate) const TOP: InstanceId = 0;

pub(crate) struct Instance<'a> {
    pub definition: &'a Definition,
    /// The definition's position in the design.
    pub index: usize,
    /// The instance names below the top, each followed by a dot.
    pub prefix: String,
    /// The parent, and this instance's position among its children.
    pub parent: Option<(InstanceId, usize)>,
    pub children: Vec<InstanceId>,
    /// The innermost lane that holds this instance, or the top.
    pub lane: InstanceId,
    /// The part that holds it, or the top.
    pub part: InstanceId,
}

/// Instances, parents first.
pub(crate) struct Hierarchy<'a> {
    pub instances: Vec<Instance<'a>>,
}

impl<'a> Hierarchy<'a> {
    pub fn of(design: &'a Design) -> Self {
        let mut copies = vec![0usize; design.definitions.len()];
        copies[design.top] = 1;
        for index in (0..=design.top).rev() {
            for child in &design.definitions[index].instances {
                copies[child.definition] += copies[index];
            }
        }
        let mut hierarchy = Hierarchy { instances: Vec::new() };
        hierarchy.add(design, &copies, design.top, None, String::new(), TOP);
        hierarchy.find_parts();
        hierarchy
    }

    fn find_parts(&mut self) {
        let children = self.instances[TOP].children.clone();
        let ends = children.iter().copied().skip(1).chain([self.instances.len()]);
        for (&child, end) in children.iter().zip(ends) {
            let inside = &mut self.instances[child..end];
            let nodes: usize = inside.iter().map(|it| it.definition.size()).sum();
            if inside[0].lane == child && nodes >= SMALLEST_PART {
                inside.iter_mut().for_each(|instance| instance.part = child);
            }
        }
    }

    fn add(
        &mut self,
        design: &'a Design,
        copies: &[usize],
        index: usize,
        parent: Option<(InstanceId, usize)>,
        prefix: String,
        lane: InstanceId,
    ) {
        let (id, definition) = (self.instances.len(), &design.definitions[index]);
        self.instances.push(Instance {
            definition,
            index,
            prefix,
            parent,
            children: Vec::new(),
            lane,
            part: TOP,
        });
        for (position, child) in definition.instances.iter().enumerate() {
            let child_id = self.instances.len();
            self.instances[id].children.push(child_id);
            let is_lane = copies[child.definition] > copies[index]
                && design.definitions[child.definition].size() >= SMALLEST_LANE;
            let prefix = format!("{}{}.", self.instances[id].prefix, child.name);
            let lane = if is_lane { child_id } else { lane };
            self.add(design, copies, child.definition, Some((id, position)), prefix, lane);
        }
    }

    pub fn definition(&self, instance: InstanceId) -> &'a Definition {
        self.instances[instance].definition
    }

    pub fn enclosing_lane(&self, lane: InstanceId) -> InstanceId {
        self.instances[lane].parent.map_or(TOP, |(parent, _)| self.instances[parent].lane)
    }

    /// What drives a node from the other side of a port.
    pub fn through_port(&self, (instance, node): Place) -> Option<Place> {
        match self.definition(instance).node(node).op {
            Op::Input(port) => {
                let (parent, position) = self.instances[instance].parent?;
                Some((parent, self.definition(parent).instances[position].inputs[port as usize]))
            }
            Op::InstanceOutput { instance: position, port } => {
                let child = self.instances[instance].children[position as usize];
                Some((child, self.definition(child).outputs[port as usize].node))
            }
            _ => None,
        }
    }

    /// Where a value is made, or where it leaves a foreign module.
    pub fn driver(&self, place: Place) -> Place {
        match self.through_port(place) {
            Some(next) if self.definition(next.0).foreign.is_none() => self.driver(next),
            _ => place,
        }
    }

    /// The instance at a dotted path below the top, which is at the empty path.
    pub fn find(&self, path: &str) -> Option<InstanceId> {
        path.split_terminator('.').try_fold(TOP, |parent, name| {
            let position =
                self.definition(parent).instances.iter().position(|it| it.name == name)?;
            Some(self.instances[parent].children[position])
        })
    }

    pub fn find_signal(&self, path: &str) -> Option<(InstanceId, &'a Signal)> {
        let (scope, name) = path.rsplit_once('.').unwrap_or(("", path));
        let instance = self.find(scope)?;
        Some((instance, self.definition(instance).signals().find(|signal| signal.name == name)?))
    }

    /// The dotted path of an instance below the top.
    pub fn path(&self, instance: InstanceId) -> &str {
        self.instances[instance].prefix.trim_end_matches('.')
    }
}
