//! The tree of instances in a design, and which of them are lanes, units and parts.
//!
//! A *lane* is an instance of a module that is repeated. The simulator keeps a lane's work together, so that one
//! piece of machine code serves all of them. A *unit* is logic that tends to be busy or idle as a whole: one module,
//! or a row of small lanes. The *parts* are the copies of the top module's largest repeated module, such as SMs.

use super::flatten::Place;
use crate::Design;
use crate::netlist::{Definition, Op, Signal};

/// A smaller module is cheaper to inline than to call.
const SMALLEST_LANE: usize = 48;
/// So many small lanes side by side are a row, and work in step.
const SHORTEST_ROW: usize = 4;
/// These two are in nodes, with those of the instances inside.
const LARGEST_IN_A_ROW: usize = 3000;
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
    /// The first instance of its unit.
    pub unit: InstanceId,
    /// Whether that unit is a row.
    pub is_in_a_row: bool,
    /// The part that holds it, or the top.
    pub part: InstanceId,
}

/// Instances, parents first.
pub(crate) struct Hierarchy<'a> {
    pub instances: Vec<Instance<'a>>,
}

/// What is known of a definition from the design as a whole.
#[derive(Clone, Copy, Default)]
struct Census {
    copies: usize,
    /// These two count the instances inside it too.
    nodes: usize,
    has_state: bool,
}

fn census(design: &Design) -> Vec<Census> {
    let mut all = vec![Census::default(); design.definitions.len()];
    for (index, definition) in design.definitions.iter().enumerate().take(design.top + 1) {
        let inside = || definition.instances.iter().map(|child| all[child.definition]);
        all[index] = Census {
            copies: usize::from(index == design.top),
            nodes: definition.size() + inside().map(|it| it.nodes).sum::<usize>(),
            has_state: !definition.registers.is_empty()
                || !definition.memories.is_empty()
                || inside().any(|it| it.has_state),
        };
    }
    for index in (0..=design.top).rev() {
        for child in &design.definitions[index].instances {
            all[child.definition].copies += all[index].copies;
        }
    }
    all
}

impl<'a> Hierarchy<'a> {
    pub fn of(design: &'a Design) -> Self {
        let (census, top) = (census(design), &design.definitions[design.top]);
        let kinds = || top.instances.iter().map(|child| child.definition);
        let repeated = kinds().filter(|&kind| kinds().filter(|&it| it == kind).nth(1).is_some());
        let largest = repeated.max_by_key(|&kind| census[kind].nodes);
        let of_parts = largest.filter(|&kind| census[kind].nodes >= SMALLEST_PART);
        let root = Instance {
            definition: top,
            index: design.top,
            prefix: String::new(),
            parent: None,
            children: Vec::new(),
            lane: TOP,
            unit: TOP,
            is_in_a_row: false,
            part: TOP,
        };
        let mut hierarchy = Hierarchy { instances: vec![root] };
        hierarchy.add_children(design, &census, of_parts, TOP);
        hierarchy
    }

    /// Children of the definition `of_parts` are parts.
    fn add_children(
        &mut self,
        design: &'a Design,
        census: &[Census],
        of_parts: Option<usize>,
        parent: InstanceId,
    ) {
        let siblings = &self.definition(parent).instances;
        for (position, child) in siblings.iter().enumerate() {
            let (id, above, index) =
                (self.instances.len(), &self.instances[parent], child.definition);
            let (definition, Census { copies, nodes, has_state }) =
                (&design.definitions[index], census[index]);
            let is_small = definition.size() < SMALLEST_LANE;
            let is_part = of_parts == Some(index);
            let twins = || (0..siblings.len()).filter(|&it| siblings[it].definition == index);
            let is_in_a_row =
                !is_part && nodes <= LARGEST_IN_A_ROW && twins().count() >= SHORTEST_ROW;
            let first_twin = twins().next().and_then(|it| above.children.get(it)).copied();
            let (unit, is_in_a_row) = match is_in_a_row {
                _ if above.is_in_a_row || !has_state && !is_part && (is_small || is_in_a_row) => {
                    (above.unit, above.is_in_a_row)
                }
                true => (first_twin.unwrap_or(id), true),
                false => (id, false),
            };
            let is_lane = copies > census[above.index].copies && !is_small;
            self.instances.push(Instance {
                definition,
                index,
                prefix: format!("{}{}.", above.prefix, child.name),
                parent: Some((parent, position)),
                children: Vec::new(),
                lane: if is_lane || is_part { id } else { above.lane },
                unit,
                is_in_a_row,
                part: if is_part { id } else { above.part },
            });
            self.instances[parent].children.push(id);
            self.add_children(design, census, None, id);
        }
    }

    /// The parts, in order. The instances inside each follow it, in the same order in all.
    pub fn parts(&self) -> impl Iterator<Item = InstanceId> {
        self.instances[TOP].children.iter().copied().filter(|&id| self.instances[id].part == id)
    }

    pub fn definition(&self, instance: InstanceId) -> &'a Definition {
        self.instances[instance].definition
    }

    /// Whether a unit is a lane, or lies in one, that is neither its part nor one of its own row.
    pub fn has_twins(&self, unit: InstanceId) -> bool {
        let Instance { parent, is_in_a_row, part, .. } = self.instances[unit];
        let whole = parent.filter(|_| is_in_a_row).map_or(unit, |(parent, _)| parent);
        self.instances[whole].lane != part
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
