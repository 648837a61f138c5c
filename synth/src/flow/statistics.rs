//! Counts a design's cells, module by module, from Yosys's `stat -json`.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Deserialize;

use super::Target;

/// An amount of hardware.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cells {
    /// Look-up tables, or generic gates. An ECP5's carry cell counts two.
    pub luts: u64,
    /// Flip-flops.
    pub ff: u64,
    /// 18-kilobit block RAMs.
    pub bram: u64,
    /// Multipliers.
    pub dsp: u64,
    /// Small RAMs, which are made of look-up tables that `luts` does not count.
    pub lut_ram: u64,
    /// The size of the memories that were left whole.
    pub memory_bits: u64,
}

/// All instances of a module at one place in the hierarchy.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Unit {
    /// Its name in the Verilog.
    pub module: String,
    /// How many units it is inside.
    pub depth: usize,
    /// How many of it the design has at this place.
    pub instances: u64,
    /// What those take together, with the units inside them.
    pub cells: Cells,
}

#[derive(Deserialize)]
pub(super) struct Statistics {
    modules: BTreeMap<String, Module>,
}

#[derive(Deserialize)]
struct Module {
    num_memory_bits: u64,
    num_cells_by_type: BTreeMap<String, u64>,
}

impl Statistics {
    fn module(&self, name: &str) -> Option<&Module> {
        self.modules.get(name).or_else(|| self.modules.get(&format!("\\{name}")))
    }

    /// The cells of a module and of all that is in it.
    pub fn cells(&self, target: Target, name: &str, instances: u64) -> Cells {
        let mut cells = Cells::default();
        let mut pending = vec![(name, instances)];
        while let Some((name, instances)) = pending.pop() {
            match self.module(name) {
                Some(module) => {
                    cells.memory_bits += module.num_memory_bits * instances;
                    let inside = module.num_cells_by_type.iter();
                    pending.extend(inside.map(|(kind, count)| (&**kind, count * instances)));
                }
                None => target.count(&mut cells, name, instances),
            }
        }
        cells
    }

    /// The hierarchy from `top` down: each unit, then those inside it, the largest first.
    pub fn units(&self, target: Target, top: &str) -> Vec<Unit> {
        let unit = |name: &str, depth, instances| Unit {
            module: name.to_owned(),
            depth,
            instances,
            cells: self.cells(target, name, instances),
        };
        let (mut units, mut pending) = (Vec::new(), vec![unit(top, 0, 1)]);
        while let Some(parent) = pending.pop() {
            let kinds =
                self.module(&parent.module).into_iter().flat_map(|it| &it.num_cells_by_type);
            let mut inside: Vec<_> = kinds
                .filter(|(kind, _)| self.module(kind).is_some())
                .map(|(kind, count)| unit(kind, parent.depth + 1, parent.instances * count))
                .collect();
            inside.sort_by_key(|unit| Reverse(unit.cells.luts));
            pending.extend(inside.into_iter().rev());
            units.push(parent);
        }
        units
    }
}
