//! The memory behind a kernel's `printf`, `assert` and `malloc`, which all modules share.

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

const PICKS: [Pick; 3] =
    [|areas| &mut areas.output, |areas| &mut areas.heap, |areas| &mut areas.assertions];

pub(super) struct Areas {
    output: Area,
    heap: Area,
    assertions: Area,
}

impl Default for Areas {
    fn default() -> Self {
        let new =
            |variable, name, bytes| Area { variable, name, bytes, start: None, users: Vec::new() };
        let [output, heap] = Device::DEFAULT_OUTPUT_AND_HEAP_BYTES;
        Self {
            output: new(area::OUTPUT, "the buffer of `printf`", output),
            heap: new(area::HEAP, "the heap of `malloc`", heap),
            assertions: new(area::ASSERTIONS, "the buffer of `assert`", 1 << 20),
        }
    }
}

impl Areas {
    /// What a capture calls the one that starts here, if one does.
    pub fn name_of(&self, start: Pointer) -> Option<&'static str> {
        let all = [(&self.output, "printf"), (&self.heap, "heap"), (&self.assertions, "assert")];
        all.into_iter().find(|(area, _)| area.start == Some(start)).map(|(_, name)| name)
    }

    pub fn forget(&mut self) {
        for pick in PICKS {
            let area = pick(self);
            (area.start, area.users) = (None, Vec::new());
        }
    }
}

impl Device {
    /// The bytes that an H200 has for `printf` and for `malloc`, until a program sets them.
    pub const DEFAULT_OUTPUT_AND_HEAP_BYTES: [u32; 2] = [8448 << 10, 8 << 20];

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
                // The variables of a captured launch already point at its areas.
                let earlier = self.pointer(self.memory.read_u64(variable.address()));
                let earlier = earlier.filter(|&it| self.read(it, area::CONTENTS as usize).is_ok());
                let area = pick(&mut self.areas);
                area.start = area.start.or(earlier);
                self.attach(variable, pick)?;
            }
        }
        Ok(())
    }

    pub(super) fn detach_areas(&mut self, module: &LoadedModule) {
        for pick in PICKS {
            let area = pick(&mut self.areas);
            if let Ok((variable, _)) = module.symbol(area.variable) {
                area.users.retain(|&user| user != variable);
            }
        }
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
                self.sanitizer.iter_mut().for_each(|sanitizer| sanitizer.give_to_library(start));
                self.write(start.offset(area::CAPACITY), &capacity.to_le_bytes())?;
                if let Some(sanitizer) = &mut self.sanitizer {
                    sanitizer.name(start, name.to_owned());
                }
                *pick(&mut self.areas).start.insert(start)
            }
        };
        self.write(variable, &start.bits().to_le_bytes())
    }

    /// Forgets what kernels have taken from the heap.
    pub(super) fn empty_heap(&mut self) {
        self.areas.heap.start.inspect(|&start| self.clear_header(start));
    }

    fn clear_header(&mut self, start: Pointer) {
        const ZEROS: [u8; (area::CONTENTS - area::USED) as usize] = [0; _];
        self.memory.write(start.address() + area::USED, &ZEROS);
    }

    /// Empties an area. Gives its records, and whether more were left out.
    fn take_records(&mut self, pick: Pick) -> (Vec<u8>, bool) {
        let Area { start: Some(start), bytes, .. } = *pick(&mut self.areas) else {
            return (Vec::new(), false);
        };
        let [capacity, used] =
            [area::CAPACITY, area::USED].map(|at| self.memory.read_u32(start.address() + at));
        self.clear_header(start);
        // A wild store may have changed the header too.
        let first = start.address() + area::CONTENTS;
        let length = (self.memory.size() - first).min(used.min(capacity).min(bytes));
        let contents = self.memory.part_mut(first as usize..(first + length) as usize);
        (contents.iter_mut().map(std::mem::take).collect(), used > capacity)
    }

    /// Empties the areas of `printf` and `assert`.
    pub(super) fn take_printed(&mut self) -> Printed {
        let failed = |start: Pointer| self.memory.read_u32(start.address() + area::FAILED) != 0;
        let has_failed = self.areas.output.start.is_some_and(failed);
        let (output, is_cut_short) = self.take_records(|areas| &mut areas.output);
        let (assertions, more_failed) = self.take_records(|areas| &mut areas.assertions);
        Printed::new(&[output, assertions].concat(), is_cut_short || more_failed, has_failed)
    }
}
