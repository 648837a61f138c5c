//! A device's launches, kept so that they can run again without the job or the program that made them.

use heddle_isa::abi::LINE_BYTES;

use crate::{Begun, Engine, EngineError, Memory};

/// Each launch, with the memory that it began with. It keeps one copy of memory, and what changed.
///
/// A new engine of the same kind repeats the launches cycle for cycle, unless the host wrote to memory
/// while a kernel ran.
#[derive(Default)]
pub struct Recording {
    launches: Vec<Recorded>,
    /// What the last launch began with.
    latest: Memory,
}

struct Recorded {
    begun: Begun,
    size: u32,
    host_visible: std::ops::Range<u32>,
    /// The runs of bytes that differ from what the launch before began with.
    changes: Vec<(u32, Vec<u8>)>,
}

impl Recorded {
    fn update(&self, memory: &mut Memory) {
        memory.resize(self.size);
        memory.set_host_visible(self.host_visible.clone());
        self.changes.iter().for_each(|(address, bytes)| memory.write(*address, bytes));
    }
}

impl Recording {
    /// Adds a launch that is about to start.
    pub fn add(&mut self, begun: &Begun, memory: &Memory) {
        self.latest.resize(memory.size());
        let line = |address: u32| {
            address as usize..memory.bytes().len().min(address as usize + LINE_BYTES)
        };
        let lines = memory.unlike_parts(&self.latest).flat_map(|part| part.step_by(LINE_BYTES));
        let mut changes = Vec::<(u32, Vec<u8>)>::new();
        for address in lines.filter(|&it| memory.bytes()[line(it)] != self.latest.bytes()[line(it)])
        {
            let new = &memory.bytes()[line(address)];
            match changes.last_mut() {
                Some((start, run)) if *start + run.len() as u32 == address => run.extend(new),
                _ => changes.push((address, new.to_vec())),
            }
        }
        let (size, host_visible) = (memory.size(), memory.host_visible());
        let recorded = Recorded { begun: begun.clone(), size, host_visible, changes };
        recorded.update(&mut self.latest);
        self.launches.push(recorded);
    }

    /// How many launches it has.
    pub fn count(&self) -> usize {
        self.launches.len()
    }

    /// One of them, counted from zero.
    pub fn launch(&self, index: usize) -> &Begun {
        &self.launches[index].begun
    }

    /// The memory that a launch began with.
    pub fn memory(&self, index: usize) -> Memory {
        if index + 1 == self.launches.len() {
            return self.latest.clone();
        }
        let mut memory = Memory::default();
        self.launches[..=index].iter().for_each(|launch| launch.update(&mut memory));
        memory
    }

    /// Runs the launches again, as far as a cycle of one of them, and then closes the engine.
    /// A launch that failed fails again, and that is no error.
    pub fn replay(
        &self,
        engine: &mut dyn Engine,
        (last, cycle): (usize, u64),
    ) -> Result<(), EngineError> {
        let mut start = Memory::default();
        for (index, recorded) in self.launches[..=last].iter().enumerate() {
            let Begun { ref launch, large_l1, max_cycles, .. } = recorded.begun;
            recorded.update(&mut start);
            large_l1.inspect(|&large_l1| engine.split(large_l1));
            let limit = if index == last { cycle.min(max_cycles) } else { max_cycles };
            let ended = engine.launch(launch, &mut start.clone(), limit, &mut |_| {});
            if let Err(error @ EngineError::Host(_)) = ended {
                return Err(error);
            }
        }
        engine.finish()
    }
}
