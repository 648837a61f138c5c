//! The memory behind a kernel's `printf` and `malloc`, which all modules share.

use heddle_isa::abi::area;

use super::{Device, LoadedModule, Pointer, Printed};
use crate::InputError;

struct Area {
    variable: &'static str,
    name: &'static str,
    bytes: u32,
    /// It is allocated when a module first needs it.
    start: Option<Pointer>,
    /// The variables that point at it.
    users: Vec<Pointer>,
}

type Pick = fn(&mut Areas) -> &mut Area;

const PICKS: [Pick; 2] = [|areas| &mut areas.output, |areas| &mut areas.heap];

pub(super) struct Areas {
    output: Area,
    heap: Area,
}

/// The sizes are CUDA's.
impl Default for Areas {
    fn default() -> Self {
        let new =
            |variable, name, bytes| Area { variable, name, bytes, start: None, users: Vec::new() };
        Self {
            output: new(area::OUTPUT, "the buffer of `printf`", 1 << 20),
            heap: new(area::HEAP, "the heap of `malloc`", 8 << 20),
        }
    }
}

impl Areas {
    pub fn forget(&mut self) {
        for area in [&mut self.output, &mut self.heap] {
            (area.start, area.users) = (None, Vec::new());
        }
    }
}

impl Device {
    /// The bytes for what one launch prints, and those for kernels' `malloc`.
    pub fn output_and_heap_bytes(&self) -> [u32; 2] {
        [self.areas.output.bytes, self.areas.heap.bytes]
    }

    /// Sets those sizes. An area whose size changes loses its contents.
    pub fn set_output_and_heap_bytes(&mut self, sizes: [u32; 2]) -> Result<(), InputError> {
        for (pick, bytes) in PICKS.into_iter().zip(sizes) {
            let area = pick(&mut self.areas);
            if std::mem::replace(&mut area.bytes, bytes) != bytes
                && let Some(start) = area.start.take()
            {
                let users = std::mem::take(&mut area.users);
                self.free(start)?;
                users.into_iter().try_for_each(|variable| self.attach(variable, pick))?;
            }
        }
        Ok(())
    }

    pub(super) fn attach_areas(&mut self, module: &LoadedModule) -> Result<(), InputError> {
        for pick in PICKS {
            if let Ok((variable, _)) = module.symbol(pick(&mut self.areas).variable) {
                self.attach(variable, pick)?;
            }
        }
        Ok(())
    }

    /// Points a module's variable at an area.
    fn attach(&mut self, variable: Pointer, pick: Pick) -> Result<(), InputError> {
        let Area { name, bytes, start, .. } = *pick(&mut self.areas);
        pick(&mut self.areas).users.push(variable);
        let start = match start {
            Some(start) => start,
            None => {
                // A board has little memory, and the kernel's own data comes first.
                let most = self.engine.memory_bytes().map_or(u32::MAX, |all| (all / 8) as u32);
                let capacity = bytes.min(most);
                let start = self.allocate(area::CONTENTS as usize + capacity as usize)?;
                self.write(start.offset(area::CAPACITY), &capacity.to_le_bytes())?;
                if let Some(sanitizer) = &mut self.sanitizer {
                    sanitizer.name(start, name.to_owned());
                }
                *pick(&mut self.areas).start.insert(start)
            }
        };
        self.write(variable, &start.bits().to_le_bytes())
    }

    /// Empties the output area.
    pub(super) fn take_printed(&mut self) -> Printed {
        let Some(start) = self.areas.output.start.map(Pointer::address) else {
            return Printed::default();
        };
        let [capacity, used, failed] =
            [area::CAPACITY, area::USED, area::FAILED].map(|at| self.memory.read_u32(start + at));
        // A wild store may have changed the header too.
        let contents = &mut self.memory.bytes_mut()[(start + area::CONTENTS) as usize..];
        let length = contents.len().min(used.min(capacity).min(self.areas.output.bytes) as usize);
        let printed = Printed::new(&contents[..length], used > capacity, failed != 0);
        contents[..length].fill(0);
        for word in [area::USED, area::FAILED] {
            self.memory.write(start + word, &[0; 4]);
        }
        printed
    }
}
