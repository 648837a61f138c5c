//! Which logic of a module is live, and whether that needs a clock and a reset.

use super::{Definition, Design, NodeId, Op};

/// Which of the implicit ports a module has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Clocking {
    pub clock: bool,
    pub reset: bool,
}

/// The implicit ports of each definition.
pub(crate) fn clocking(design: &Design) -> Vec<Clocking> {
    let mut all: Vec<Clocking> = Vec::new();
    for definition in design.definitions.iter() {
        let live = Liveness::of(definition);
        let checked = !definition.checks.is_empty();
        let mut own = Clocking { clock: checked, reset: checked };
        for register in definition.registers.iter().filter(|it| live.has(it.value)) {
            own.clock = true;
            own.reset |= register.reset.is_some();
        }
        for (memory, reads) in definition.memories.iter().zip(&live.reads) {
            let clocked = |&read: &NodeId| definition.node(read).operands.is_empty();
            own.clock |= reads.iter().any(|read| memory.write.is_some() || clocked(read));
        }
        for instance in &definition.instances {
            own.clock |= all[instance.definition].clock;
            own.reset |= all[instance.definition].reset;
        }
        all.push(definition.foreign.as_ref().map_or(own, |&(_, clocking)| clocking));
    }
    all
}

/// The nodes that reach an output, an instance, a check or an observer.
pub(crate) struct Liveness {
    /// How many times each node is used.
    pub uses: Vec<u32>,
    /// The live read nodes of each memory.
    pub reads: Vec<Vec<NodeId>>,
}

impl Liveness {
    pub fn of(definition: &Definition) -> Self {
        let mut uses = vec![0; definition.nodes.len()];
        let mut reads = vec![Vec::new(); definition.memories.len()];
        let mut pending: Vec<NodeId> = definition.outputs.iter().map(|port| port.node).collect();
        pending.extend(definition.instances.iter().flat_map(|instance| &instance.inputs));
        pending.extend(definition.checks.iter().map(|check| check.condition));
        pending.extend(definition.observed.iter().copied().chain(definition.resets_itself()));
        while let Some(id) = pending.pop() {
            uses[id as usize] += 1;
            if uses[id as usize] > 1 {
                continue;
            }
            let node = definition.node(id);
            pending.extend(&node.operands);
            if let Op::Register(index) = node.op {
                let register = &definition.registers[index as usize];
                pending.extend([register.enable, register.next]);
            }
            if let Op::ClockedRead { memory, port } = node.op {
                let port = &definition.memories[memory as usize].clocked_reads[port as usize];
                pending.extend([port.enable, port.address]);
            }
            if let Op::ClockedRead { memory, .. } | Op::AsyncRead(memory) = node.op {
                let write = &definition.memories[memory as usize].write;
                if let (Some(write), []) = (write, &reads[memory as usize][..]) {
                    pending.extend([write.enable, write.address, write.data, write.mask]);
                }
                reads[memory as usize].push(id);
            }
        }
        reads.iter_mut().for_each(|reads| reads.sort());
        Liveness { uses, reads }
    }

    pub fn has(&self, id: NodeId) -> bool {
        self.uses[id as usize] > 0
    }
}
