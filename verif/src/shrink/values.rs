//! Notes what each instruction wrote, so that a constant can take the place of its ancestry.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use heddle_isa::{Instruction, WARP_SIZE};
use heddle_runtime::trace::{Event, Mismatch, Observer};
use heddle_runtime::{Launch, Memory, Outcome};

/// An observer, whose clones share what it has seen.
#[derive(Clone)]
pub struct Values(Arc<Mutex<Seen>>);

struct Seen {
    code: Vec<Instruction>,
    /// The pc of the last instruction to write each register of each slot.
    writers: HashMap<(u32, u32), usize>,
    /// What each pc last wrote in each slot.
    results: HashMap<(usize, u32), [Option<u32>; WARP_SIZE]>,
}

impl Values {
    pub fn new(code: &[Instruction]) -> Self {
        let seen = Seen { code: code.to_vec(), writers: HashMap::new(), results: HashMap::new() };
        Self(Arc::new(Mutex::new(seen)))
    }

    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.0.lock().expect("only one thread uses it")
    }

    /// What an instruction last wrote in one thread.
    pub fn result(&self, pc: usize, slot: u32, lane: usize) -> Option<u32> {
        self.seen().results.get(&(pc, slot))?[lane]
    }
}

impl Observer for Values {
    fn begin(&mut self, _: &Launch, _: &Memory) {}

    fn event(&mut self, _: u64, event: &Event) -> Result<(), Mismatch> {
        let Seen { code, writers, results } = &mut *self.seen();
        match *event {
            Event::Issue { warp, pc, .. } => {
                let written =
                    code.get(pc as usize).into_iter().flat_map(Instruction::registers_written);
                writers.extend(written.map(|register| ((warp, register.0.into()), pc as usize)));
            }
            Event::Write { warp, register, mask, ref data } => {
                if let Some(&pc) = writers.get(&(warp, register)) {
                    let result = results.entry((pc, warp)).or_default();
                    crate::model::lanes(mask).for_each(|lane| result[lane] = Some(data[lane]));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn end(&mut self, _: &Outcome, _: &Memory) -> Result<(), Mismatch> {
        Ok(())
    }
}
